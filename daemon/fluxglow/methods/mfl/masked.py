"""Finding flaws that a stronger one masks: its response is fitted and taken away, and the rest searched."""

from bisect import insort
from dataclasses import replace

import numpy as np

from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field, Peak, kernels, peak_at, rows_apart
from fluxglow.methods.mfl.neighbours import neighbours_of
from fluxglow.methods.mfl.settings import Detection, Signature

REACH = 1.4  # of a shape along the tube, in half windows
SHIFTED = 3  # this many shapes may also move a little, since a masked flaw pulls the other's centre
FAR = 0.3  # of a flaw's strength counts towards the fit's error at every sensor, however far off
CLEAR = 2  # times the error that a fit may have
RIDGE = 1e-6
FEWEST = 3  # columns in which shapes can be fitted


def stretch_of(peak: Peak, columns: int, signature: Signature) -> slice:
    """The columns round `peak`, but for those where the filter runs off the scan."""
    edge, reach = len(kernels(signature)[0]) // 2, REACH * signature.half_columns
    start, stop = max(edge, round(peak.x - reach)), min(columns - edge, round(peak.x + reach) + 1)
    if stop - start < FEWEST:  # the filter is nearly as long as the scan
        start, stop = max(0, round(peak.x - reach)), min(columns, round(peak.x + reach) + 1)
    return slice(start, stop)


def waves(peak: Peak, sensors: int, stretch: slice, signature: Signature) -> tuple[Floats, Floats]:
    """Cosines about `peak`, round the tube and along it, one a column. The filter passes none finer."""
    reach = REACH * signature.half_columns
    dy = (np.arange(sensors) - peak.y) / (sensors / 2)
    dx = np.abs(np.arange(stretch.start, stretch.stop) - peak.x) / reach
    around = np.cos(np.pi * np.outer(dy, np.arange(sensors / 2 / max(signature.scale_rows, 1))))
    along = np.cos(np.pi * np.outer(np.minimum(dx, 1), np.arange(reach / signature.scale_px)))
    return around, along / np.maximum(dx, 1)[:, None] ** 3  # further off, it falls as a dipole's does


def _shapes_at(peak: Peak, shapes: Floats, sensors: int, stretch: slice, signature: Signature) -> Floats:
    around, along = waves(peak, sensors, stretch, signature)
    placed = around @ shapes @ along.T
    return np.concatenate([placed, *np.gradient(placed[:SHIFTED], axis=(1, 2))])


def leftover(
    response: Field, stretch: slice, flaws: list[Peak], shapes: Floats, signature: Signature
) -> tuple[Floats, Floats]:
    """What `flaws` leave of the response in `stretch`, and what the error of their fit is a share of."""
    seen = response[:, stretch]
    basis = np.concatenate([_shapes_at(flaw, shapes, len(seen), stretch, signature) for flaw in flaws])
    basis = basis.reshape(len(basis), -1)
    gram = basis @ basis.T
    weights = np.linalg.solve(gram + RIDGE * gram.max() * np.eye(len(gram)), basis @ seen.ravel())
    fitted = (weights @ basis).reshape(seen.shape)
    by_sensor = np.abs(fitted).max(axis=1, keepdims=True)
    return seen - fitted, by_sensor + FAR * by_sensor.max()


def _beside(peak: Peak, flaw: Peak, sensors: int, signature: Signature) -> bool:
    """Whether `peak` may be no more than an odd shape of `flaw`."""
    rows = abs(rows_apart(flaw.y, peak.y, sensors)) - flaw.extent / 2
    return bool(rows < signature.scale_rows and abs(peak.x - flaw.x) < signature.half_columns)


def _strongest_left(
    response: Field, flaws: list[Peak], shapes: Floats, signature: Signature, detection: Detection
) -> Peak | None:
    """The strongest signal near the first of `flaws` that is more than an error of their fit.

    It is marked as a masked flaw if it stands well clear of that error, and of each of the flaws.
    """
    stretch = stretch_of(flaws[0], response.shape[1], signature)
    left, scale = leftover(response, stretch, flaws, shapes, signature)
    errors = left / (detection.threshold + detection.leftover * scale)
    if errors.max() <= 1:
        return None
    row, column = divmod(int(np.where(errors > 1, left, 0).argmax()), left.shape[1])
    peak = peak_at(left.astype(np.float32), row, column)
    peak = replace(peak, x=peak.x + stretch.start)
    apart = not any(_beside(peak, flaw, len(left), signature) for flaw in flaws)
    return replace(peak, masked=apart and bool(errors.max() > CLEAR))


def unmask(
    response: Field, found: list[Peak], signature: Signature, detection: Detection
) -> tuple[list[Peak], list[Peak]]:
    """The flaws `found` with those that they mask, and the signals that are still unexplained."""
    shapes, peaks, unexplained = np.array(detection.shapes), list(found), []
    for peak in sorted(found, key=lambda peak: -peak.strength):
        flaws = [peak, *neighbours_of(peak, peaks, signature)]
        new = _strongest_left(response, flaws, shapes, signature, detection)
        if new and new.masked:
            insort(peaks, new)
            # Its place is rough, so what it leaves in turn is too uncertain to be called a flaw.
            new = _strongest_left(response, [*flaws, new], shapes, signature, detection)
        unexplained += [new] if new else []
    return peaks, unexplained
