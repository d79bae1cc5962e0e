"""Finding flaws in a scan of any length. Rows are sensors round the tube: the last lies beside the first."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.mfl.settings import Detection, Signature

Field = NDArray[np.float32]
Rows = TypeVar("Rows", float, NDArray[np.float64])

SADDLE = 0.85  # two peaks on one ridge are two flaws if it falls below this share of the lesser
COLUMNS_A_FLAW = 8  # more crowded than this, a scan is not sized
MAX_FLAWS = 2000
TAIL = 12  # half windows over which a flaw's field is allowed for
ALLOWED = 0.1  # of a harmless signal may be left over when its example is taken away
SWELL_BLOCK = 5  # filter scales over which the field is averaged, each way, to show a swell
RING_READINGS = 4000  # are averaged to show a swell of the whole ring, which leaves a sixtieth of the noise


@dataclass(frozen=True, order=True)
class Peak:
    x: float
    y: float
    strength: float
    extent: int  # how many rows answer with over half the strength
    masked: bool = False  # it showed only once a stronger flaw was taken away


@lru_cache(maxsize=16)
def _kernels(order: int, scale: float, scale_rows: float) -> tuple[Field, Field]:
    """A Gaussian's derivative along the tube, which no sensor's offset passes, and a Gaussian round it."""
    t = np.arange(-np.ceil(3.5 * scale), np.ceil(3.5 * scale) + 1) / scale
    along = (-t if order == 1 else 1 - t**2) * np.exp(-(t**2) / 2)
    along -= along.mean()
    u = np.arange(-np.ceil(3 * scale_rows), np.ceil(3 * scale_rows) + 1) / scale_rows
    across = np.exp(-(u**2) / 2)
    return (along / along[along > 0].sum()).astype(np.float32), (across / across.sum()).astype(np.float32)


def kernels(signature: Signature) -> tuple[Field, Field]:
    return _kernels(signature.order, signature.scale_px, signature.scale_rows)


def flaw_response(field: Field, signature: Signature) -> Field:
    """The filter's response, in the scan's own counts. It is positive over a flaw."""
    along, across = kernels(signature)
    pad = len(across) // 2
    ring = field.take(np.arange(-pad, len(field) + pad), axis=0, mode="wrap")
    response = cv2.sepFilter2D(ring, -1, along, across, borderType=cv2.BORDER_REFLECT)
    return signature.sign * np.asarray(response[pad:-pad], dtype=np.float32)


def summits(response: Field, threshold: float) -> list[tuple[int, int]]:
    """Row and column of each local maximum over `threshold`, strongest first."""
    ring = np.concatenate([response[-1:], response, response[:1]])
    highest = cv2.dilate(ring, np.ones((3, 3), np.uint8))[1:-1]
    at = np.flatnonzero((response >= highest) & (response > threshold))
    at = at[np.argsort(-response.ravel()[at], kind="stable")]
    return [divmod(int(index), response.shape[1]) for index in at]


def rows_apart(first: float, second: Rows, sensors: int) -> Rows:
    """From `first` to `second` the short way round, signed."""
    return (second - first + sensors / 2) % sensors - sensors / 2


def peak_at(response: Field, row: int, column: int) -> Peak:
    """The centre, between pixels, of the ridge that has a summit here."""
    sensors, columns = response.shape
    steps = np.arange(sensors) - sensors // 2
    ridge = response[(row + steps) % sensors, column].astype(np.float64)
    strength = float(response[row, column])
    low = np.flatnonzero(ridge < strength / 2)
    start = max(low[low < sensors // 2], default=-1) + 1
    stop = min(low[low > sensors // 2], default=sensors)
    weights = ridge[start:stop] - strength / 2
    y = (row + weights @ steps[start:stop] / weights.sum()) % sensors
    x = float(column)
    if 0 < column < columns - 1:
        before, at, after = weights @ response[(row + steps[start:stop]) % sensors, column - 1 : column + 2]
        if (bend := before - 2 * at + after) < 0:
            x += float(np.clip((before - after) / (2 * bend), -1, 1))
    return Peak(x, float(y), strength, int(stop - start))


def near(peaks: list[Peak], x: float, reach: float) -> list[Peak]:
    """Those of the sorted `peaks` that lie within `reach` columns of `x`."""
    start, stop = (bisect_left(peaks, end, key=lambda peak: peak.x) for end in (x - reach, x + reach))
    return peaks[start:stop]


def _on_ridge_of(peak: Peak, response: Field, row: int, column: int, threshold: float) -> bool:
    """Whether the response stays high all the way from `peak` to a lesser summit."""
    sensors = len(response)
    down = rows_apart(peak.y, row, sensors)
    along = np.linspace(0, 1, int(abs(down) + abs(column - peak.x)) + 2)
    rows = np.rint(peak.y + along * down).astype(int) % sensors
    columns = np.rint(peak.x + along * (column - peak.x)).astype(int)
    return bool(response[rows, columns].min() > SADDLE * response[row, column] - threshold / 2)


def most_peaks(columns: int) -> int:
    return min(8 + columns // COLUMNS_A_FLAW, MAX_FLAWS)


def find_peaks(response: Field, signature: Signature, detection: Detection) -> list[Peak]:
    """One peak a flaw, in order along the tube. The search stops at one more than `most_peaks`."""
    limit = most_peaks(response.shape[1])
    peaks: list[Peak] = []
    for row, column in summits(response, detection.threshold):
        if not any(
            response[row, column] < detection.echo * peak.strength
            for peak in near(peaks, column, detection.echo_columns)
        ) and not any(
            _on_ridge_of(peak, response, row, column, detection.threshold)
            for peak in near(peaks, column, 3 * signature.scale_px)
        ):
            insort(peaks, peak_at(response, row, column))
        if len(peaks) > limit:
            break
    return peaks


def _tails(peaks: list[Peak], columns: int, reach: int) -> Field:
    """For each column, a generous bound on the field that the flaws at `peaks` spread there."""
    bound = np.zeros(columns, np.float32)
    for peak in peaks:
        at = np.arange(max(0, int(peak.x) - TAIL * reach), min(columns, int(peak.x) + TAIL * reach))
        bound[at] += peak.strength / (1 + ((at - peak.x) / reach) ** 2)
    return bound


@dataclass(frozen=True)
class Unexplained:
    """For each column, what no flaw accounts for."""

    contrary: Field  # a response of the wrong sign
    swell: Field  # a slow rise or fall under some of the sensors
    ring: Field  # the same under all of them, where far less of it stands out from the noise


def unexplained(
    field: Field, response: Field, peaks: list[Peak], signature: Signature, harmless: Sequence[Peak] = ()
) -> Unexplained:
    """A `harmless` signal has been taken away, but for its far tails."""
    rows, columns = field.shape
    tails = _tails(peaks, columns, signature.half_columns)
    block = max(2, round(SWELL_BLOCK * signature.scale_px))
    block_rows = max(1, round(block * signature.rows_per_column))
    coarse = cv2.resize(field, (columns, max(1, rows // block_rows)), interpolation=cv2.INTER_AREA)
    swell = np.abs(cv2.blur(coarse, (block, 1))).max(axis=0)
    mean, span = field.mean(axis=0), RING_READINGS // rows + 1
    cleared = _tails(list(harmless), columns, signature.half_columns)
    allowed = 2 * (tails + cleared)
    mean -= np.median(mean[allowed <= np.median(allowed)])
    # Averaging spreads a flaw's field, so what is allowed for it is spread alike.
    ring, allowed = cv2.blur(np.stack([mean, allowed]), (span, 1), borderType=cv2.BORDER_REFLECT)
    swell -= 2 * tails + ALLOWED * cleared
    return Unexplained(-response.min(axis=0) - tails, swell, np.abs(ring) - allowed)
