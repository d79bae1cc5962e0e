"""Taking the fields of nearby flaws out of a flaw's signal, so that it is sized as if it stood alone."""

from dataclasses import replace

import numpy as np

from fluxglow.methods.mfl.locate import Field, Peak, flaw_response, near, peak_at, rows_apart
from fluxglow.methods.mfl.settings import Signature

REACH = 2.75  # in half windows; further off, a flaw adds only a slope, which the features ignore
MOST = 4
# A flaw's field is modelled by line dipoles at these depths, in filter scales, and shares of its extent.
DEPTHS = (1.0, 2.0, 4.0, 8.0)
LENGTHS = (0.5, 1.0)
RIDGE = 1e-5


def neighbours_of(peak: Peak, peaks: list[Peak], signature: Signature) -> list[Peak]:
    """The flaws whose fields reach `peak` most."""
    others = [other for other in near(peaks, peak.x, REACH * signature.half_columns) if other is not peak]
    return sorted(others, key=lambda o: (abs(o.x - peak.x) + signature.half_columns) ** 4 / o.strength)[:MOST]


def overlap(peak: Peak, other: Peak, signature: Signature, sensors: int) -> bool:
    """Whether the two are too close for their fields to be told apart."""
    gap = abs(rows_apart(peak.y, other.y, sensors)) - (peak.extent + other.extent) / 2
    return bool(
        np.hypot(max(gap, 0) * 2 / signature.rows_per_column, other.x - peak.x) < signature.half_columns
    )


def _dipoles(source: Peak, shape: tuple[int, ...], signature: Signature) -> Field:
    """The field of each line dipole under `source`, one a row, less each sensor's mean."""
    sensors, columns = shape
    x = (np.arange(columns + 1) - 0.5 - source.x).astype(np.float32)
    y = np.abs(rows_apart(source.y, np.arange(float(sensors)), sensors))
    depth = np.float32(signature.scale_px) * np.array(DEPTHS, np.float32)[:, None, None, None]
    squared = x**2 + depth**2
    halves = np.array(LENGTHS)[:, None] * source.extent / 2
    charge = np.zeros((len(DEPTHS), len(LENGTHS), sensors, columns + 1), np.float32)
    for tip in (
        halves + y,
        halves - y,
        halves + sensors - y,
        halves - sensors + y,
    ):  # both ways round the tube
        reach = (tip / signature.rows_per_column).astype(np.float32)[..., None]
        charge += reach / np.sqrt(squared + reach**2)
    fields = np.diff(charge * ((depth if signature.order == 1 else x) / squared))
    rows = (fields - fields.mean(axis=-1, keepdims=True)).reshape(len(DEPTHS) * len(LENGTHS), -1)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), dtype=np.float32)


def isolate(field: Field, peak: Peak, others: list[Peak], signature: Signature) -> tuple[Field, Peak]:
    """A stretch of the scan without the fields of `others`, and where `peak` lies in it."""
    places = [round(flaw.x) for flaw in (peak, *others)]
    start = max(0, min(places) - signature.half_columns - 4)
    stretch = field[:, start : max(places) + signature.half_columns + 5]
    stretch = stretch - stretch.mean(axis=1, keepdims=True)
    flaws = [replace(flaw, x=flaw.x - start) for flaw in (peak, *others)]
    sources = np.vstack([_dipoles(flaw, stretch.shape, signature) for flaw in flaws]).astype(np.float64)
    moments = np.linalg.solve(sources @ sources.T + RIDGE * np.eye(len(sources)), sources @ stretch.ravel())
    own = len(sources) // len(flaws)
    alone = (stretch - (moments[own:] @ sources[own:]).reshape(stretch.shape)).astype(np.float32)
    response = flaw_response(alone, signature)
    row, column = round(peak.y) % len(field), round(flaws[0].x)
    if response[row, column] <= 0:
        return alone, flaws[0]
    return alone, peak_at(response, row, column)
