"""Whether a scan came whole from a healthy probe, at the scale that the model was trained on."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.errors import UnusableImageError
from fluxglow.imaging.frame import Frame, PixelFormat, Pixels, conform
from fluxglow.mfl.locate import Field
from fluxglow.mfl.settings import Usable

MAX_READINGS = 12_000_000
MIN_SIDE = 16
STRETCH = 96  # columns judged together, so that a fault in part of a long scan is not averaged away
ROUGH = np.array([[-1, 3, -3, 1]], np.float32) / np.float32(np.sqrt(20))  # passes white noise at unit gain
SEARCHABLE = 1.75  # times the most noise that can pass
ROUNDING = 0.4  # counts
DEVIATIONS = 1.2533  # standard deviations in a mean absolute one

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
    "sensor_noise": ("{sensor} is dead or weak: it has {value:.0%} of the usual noise", "{sensor} is noisy"),
    "sensor_twin": ("{sensor} gives the same readings as the next", ""),
    "sensor_offset": ("", "{sensor} reads {value:.4g} away from its neighbours"),
    "sensor_pattern": ("the sensors lack their usual offsets: this is plain noise, or a processed scan", ""),
}


@dataclass(frozen=True)
class Health:
    """A scan's statistics. Each has a column for each stretch, and one row or a row for each sensor."""

    statistics: dict[str, Pixels]
    stretch: int  # columns from one to the next

    @property
    def noise(self) -> float:
        return float(self.statistics["noise"].mean())

    @property
    def level(self) -> float:
        return float(self.statistics["level"].mean())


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


def _stretches(values: Pixels, width: int) -> Pixels:
    """Sensors x stretches x columns. The last stretch overlaps the one before, so as to be as long."""
    last = values.shape[1] - width
    starts = np.minimum(np.arange(0, last + width, width), last)
    return np.lib.stride_tricks.sliding_window_view(values, width, axis=1)[:, starts]


def _median(values: Pixels) -> Pixels:
    return np.sort(values, axis=-1)[..., values.shape[-1] // 2]


def _by_column(rough: Pixels) -> Pixels:
    """The noise in each stretch. A flaw's few steep columns do not move the median."""
    return _median(np.abs(rough).mean(axis=0) * DEVIATIONS)[None]


def _by_sensor(rough: Pixels, ceiling: Pixels) -> Pixels:
    """Each sensor's noise in each stretch, leaving out differences over `ceiling`, which a flaw gives."""
    size = np.abs(rough)
    quiet = size <= ceiling
    # A sensor with no quiet difference at all comes out at the ceiling.
    mean = ((size * quiet).sum(axis=2) + 0.01 * ceiling[:, 0]) / (quiet.sum(axis=2) + 0.01)
    return np.asarray(mean * DEVIATIONS)


def _repeats(grid: Pixels) -> Pixels:
    """Each sensor's longest run of one reading."""
    changes = np.ones(grid.shape, bool)
    changes[:, 1:] = grid[:, 1:] != grid[:, :-1]
    starts = np.flatnonzero(changes)
    runs = np.diff(starts, append=grid.size)
    return np.maximum.reduceat(runs, np.searchsorted(starts, np.arange(len(grid)) * grid.shape[1]))[:, None]


def _plateau(grid: Pixels, extreme: float) -> int:
    """How many readings of `extreme` lie beside another."""
    flat = grid == extreme
    return int(np.count_nonzero(flat[1:] & flat[:-1]) + np.count_nonzero(flat[:, 1:] & flat[:, :-1]))


def _dropout(field: Field, width: int) -> Pixels:
    """In each stretch, the least that a column differs from the last one, or within itself."""
    along, across = (cv2.absdiff(field[:, 1:], field[:, :-1]), cv2.absdiff(field[1:], field[:-1]))
    change = across.mean(axis=0)
    change[1:] = np.minimum(change[1:], along.mean(axis=0))
    return np.asarray(_stretches(change[None], width).min(axis=-1))


def health(grid: Pixels) -> Health:
    field: Field = grid.astype(np.float32)
    width = min(STRETCH, field.shape[1])
    levels = _median(_stretches(field, width))
    level = _median(levels.ravel())
    rough = _stretches(cv2.filter2D(field - level, -1, ROUGH), width)[..., 2:-1]
    # For white noise these two are as strong as `rough`; for noise that was smoothed they are not.
    slower = (rough[..., 1:] + rough[..., :-1]) * np.float32(np.sqrt(2))
    apart = (rough - np.roll(rough, -1, axis=0)) / np.float32(np.sqrt(2))
    noise = _by_column(rough)
    # Noise under a count shows in fits and starts, so comparisons of it are steadied by a part of one.
    rounding = ROUNDING if grid.dtype.kind == "u" else 1e-20
    unit = noise + rounding
    ceiling = 4 * unit.T
    beside = np.stack([np.roll(levels, shift, axis=0) for shift in (-2, -1, 0, 1, 2)], axis=-1)
    lowest, highest = grid.min(axis=1, keepdims=True), grid.max(axis=1, keepdims=True)
    rails = (0, np.iinfo(grid.dtype).max) if grid.dtype.kind == "u" else (-np.inf, np.inf)
    extremes = [e for e in (float(lowest.min()), float(highest.max())) if abs(e - level) > 10 * unit.max()]
    offsets = np.abs(levels - _median(beside))
    statistics = {
        "railed": ((lowest <= rails[0]) | (highest >= rails[1])).astype(np.float32),
        "level": np.full((1, 1), level),
        "grain_along": _median((_by_column(slower) + rounding) / unit)[None],
        "grain_across": _median((_by_column(apart) + rounding) / unit)[None],
        "repeats": _repeats(grid),
        "noise": noise,
        "plateau": np.full((1, 1), max((_plateau(grid, extreme) for extreme in extremes), default=0)),
        "dropout": (_dropout(field, width) + rounding) / unit,
        "sensor_noise": (_by_sensor(rough, ceiling) + rounding) / unit,
        "sensor_twin": (_by_sensor(apart, ceiling) + rounding) / unit,
        "sensor_offset": offsets,
        "sensor_pattern": ((offsets.mean(axis=0) + rounding) / unit).max(axis=1, keepdims=True),
    }
    return Health(statistics, width)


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
    if rows != usable.sensors or columns < usable.min_columns:
        raise UnusableImageError(
            f"the scan's size is {columns}x{rows}, but the model needs {usable.sensors} rows, one a sensor, "
            f"and at least {usable.min_columns} columns"
        )
    grid = readings(frame)
    if grid.min() == grid.max():
        raise UnusableImageError(f"the scan is blank: every sensor is dead or railed, reading {grid.min():g}")
    seen = health(grid.astype(np.float32) if usable.sample == "float32" else grid)
    causes = {
        name: _cause(name, seen.statistics[name], *usable.ranges[name], seen.stretch) for name in CAUSES
    }
    noise, (least, most) = seen.statistics["noise"], usable.ranges["noise"]
    # With these two faults a scan cannot pass, but the inspector is still shown its flaws.
    plain = causes.pop("sensor_pattern")
    noisy = causes.pop("noise") if least <= noise.min() and noise.max() <= SEARCHABLE * most else None
    if cause := next(filter(None, causes.values()), None):
        raise UnusableImageError(cause)
    field = grid.astype(np.float32) - np.float32(seen.level)
    excess = 2 * float(noise.max()) / (max(least, 0) + most) if noisy else 1.0
    return Scan(
        field, seen.noise, seen.level, list(filter(None, (noisy, plain))), excess, bool(noise.min() <= most)
    )
