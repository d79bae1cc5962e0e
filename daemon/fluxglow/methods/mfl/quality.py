"""Whether a scan came whole from a healthy probe, at the scale that the model was trained on."""

from dataclasses import dataclass

import numpy as np

from fluxglow.domain.frame import Frame, PixelFormat, Pixels, conform
from fluxglow.errors import UnusableImageError
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.locate import Field
from fluxglow.methods.mfl.settings import Usable

MAX_READINGS = 12_000_000
MIN_SIDE = 16
SEARCHABLE = 1.75  # times the most noise that can pass

# What is wrong with a scan when a statistic is below its range, and when above. The likeliest cause is first.
CAUSES = {
    "railed": ("", "{sensor} is railed at the end of its range, or the scan was stretched"),
    "repeats": (
        "",
        "{sensor} is dead, stuck or saved in too few bits: one reading repeats {value:.0f} times",
    ),
    "level": ("the zero level is {value:.6g}, {usual}: wrong scale, or not a scan from this probe",) * 2,
    "grain_along": ("the scan is sharpened, or carries interference", "the scan is blurred along the tube"),
    "grain_across": (
        "the scan is blurred, resampled or turned: neighbouring sensors share their noise",
        "neighbouring sensors disagree: one is very noisy, or there is interference",
    ),
    "noise": (
        "the noise is {value:.3g}, {usual}: the gain is too low, or the scan was smoothed",
        "the noise is {value:.3g}, {usual}: the gain is too high, or there is interference",
    ),
    "plateau": ("", "the signal is clipped: {value:.0f} neighbouring readings share its extreme value"),
    "dropout": ("a column is missing: every sensor repeats its last reading, or all read alike", ""),
    "frozen": ("", "several sensors drop out together: {value:.0f} readings in one patch repeat the last"),
    "sensor_noise": ("{sensor} is dead or weak: it has {value:.0%} of the usual noise", "{sensor} is noisy"),
    "sensor_twin": ("{sensor} gives the same readings as the next", ""),
    "sensor_offset": ("", "{sensor} reads {value:.4g} away from its neighbours"),
    "sensor_pattern": ("the sensors lack their usual offsets: this is plain noise, or a processed scan", ""),
}


@dataclass(frozen=True)
class Scan:
    field: Field  # about the zero level
    noise: float
    level: float
    doubts: list[str]  # why it cannot pass, though it can be searched
    excess: float  # how many times noisier than usual it is at worst, if that is too noisy to pass; else 1
    gain_known: bool  # some of it has the usual noise


def readings(frame: Frame) -> Pixels:
    """The scan's numbers as they were saved. They are field strengths, so no format rescales them."""
    rows, columns = frame.pixels.shape[:2]
    if min(rows, columns) < MIN_SIDE or rows * columns > MAX_READINGS:
        raise UnusableImageError(
            f"the scan has {rows} sensors by {columns} columns; the limits are {MIN_SIDE} of each "
            f"and {MAX_READINGS:,} readings in all"
        )
    grid = conform(frame, PixelFormat(channels=1, sample=frame.format.sample))
    if grid.dtype.kind == "f" and not np.abs(grid).max() < 1e15:
        raise UnusableImageError("the scan has readings that are missing or not finite")
    return grid


def _cause(name: str, values: Pixels, low: float, high: float, stretch: int) -> str | None:
    outside = (values < low) | (values > high)
    if not outside.any():
        return None
    row, part = np.argwhere(outside)[0]
    others = int(outside.any(axis=1).sum()) - 1
    value = float(values[row, part])
    cause = CAUSES[name][value > high].format(
        sensor=f"sensor {row}" + (f" (and {others} more)" if others else ""),
        value=value,
        usual=f"outside the trained {low:.5g} to {high:.5g}",
    )
    return cause + (f", from about column {part * stretch}" if part else "")


def check(frame: Frame, usable: Usable) -> Scan:
    """The scan, ready to search, or `UnusableImageError` with the cause."""
    rows, columns = frame.pixels.shape[:2]
    if "uint8" in (frame.format.sample, usable.sample):
        frame = Frame(conform(frame, PixelFormat(channels=1, sample=usable.sample)))
    misfit = (
        f"the scan's size is {columns}x{rows}, but the model needs {usable.sensors} rows, one a sensor, "
        f"and at least {usable.min_columns} columns"
    )
    if rows < usable.sensors or columns < usable.min_columns:
        raise UnusableImageError(misfit)
    grid = readings(frame)
    if grid.min() == grid.max():
        raise UnusableImageError(f"the scan is blank: every sensor is dead or railed, reading {grid.min():g}")
    seen = health(grid.astype(np.float32) if usable.sample == "float32" else grid)
    causes = {
        name: _cause(name, seen.statistics[name], *usable.ranges[name], seen.stretch) for name in CAUSES
    }
    noise, (least, most) = seen.statistics["noise"], usable.ranges["noise"]
    # With these faults, or too many rows, a scan cannot pass, but the inspector is still shown its flaws.
    plain = causes.pop("sensor_pattern")
    noisy = causes.pop("noise") if least <= noise.min() and noise.max() <= SEARCHABLE * most else None
    if cause := next(filter(None, causes.values()), None):
        raise UnusableImageError(misfit if rows > usable.sensors else cause)
    field = grid.astype(np.float32) - np.float32(seen.level)
    excess = 2 * float(noise.max()) / (max(least, 0) + most) if noisy else 1.0
    doubts = [cause for cause in (misfit if rows > usable.sensors else None, noisy, plain) if cause]
    return Scan(field, seen.noise, seen.level, doubts, excess, gain_known=bool(noise.min() <= most))
