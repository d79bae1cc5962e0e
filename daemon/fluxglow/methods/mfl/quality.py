"""Whether a scan came whole from a healthy probe, at the scale that the model was trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame, PixelFormat, Pixels, conform
from fluxglow.methods.mfl import causes
from fluxglow.methods.mfl.health import STRETCH, ProbeStatistics, health, lies_turned
from fluxglow.methods.mfl.locate import Field
from fluxglow.methods.mfl.repair import Mask, filled, held
from fluxglow.methods.mfl.settings import UsableScan

MAX_READINGS = 12_000_000
MIN_SENSORS = 8
MIN_COLUMNS = 16
SEARCHABLE = 1.75  # times the most noise that can pass
MOST_PIECES = 200  # that a faulty scan is cut into, to find where the fault lies

# What is wrong with a scan when a statistic is below its range, and when above. The likeliest cause is first.
FAULTS: dict[str, tuple[CauseKind | None, CauseKind | None]] = {
    "railed": (None, causes.SENSOR_RAILED),
    "repeats": (None, causes.SENSOR_STUCK),
    "level": (causes.SCAN_ZERO_LEVEL, causes.SCAN_ZERO_LEVEL),
    "grain_along": (causes.SCAN_SHARPENED, causes.SCAN_BLURRED_ALONG),
    "grain_across": (causes.SCAN_BLURRED_ACROSS, causes.SENSORS_DISAGREE),
    "noise": (causes.SCAN_GAIN_LOW, causes.SCAN_GAIN_HIGH),
    "plateau": (None, causes.SCAN_CLIPPED),
    "dropout": (causes.SCAN_COLUMN_MISSING, None),
    "frozen": (None, causes.SENSORS_DROP_OUT),
    "sensor_noise": (causes.SENSOR_WEAK, causes.SENSOR_NOISY),
    "sensor_twin": (causes.SENSOR_TWIN, None),
    "sensor_offset": (None, causes.SENSOR_OFFSET),
    "sensor_pattern": (causes.SCAN_PLAIN_NOISE, None),
    "texture": (causes.SCAN_PROBE_STILL, None),
}
# With these faults a scan cannot pass, but its readings need no repair.
MILD = ("sensor_pattern", "texture")
# These spoil some readings, which can be filled in, and leave the scale of the others as it was.
LOCAL = ("railed", "repeats", "plateau", "dropout", "frozen", "sensor_noise", "sensor_twin", "sensor_offset")


@dataclass(frozen=True)
class Stretch:
    """Columns of a scan that can be searched."""

    start: int
    sensors: int
    # About the zero level. A flat array's has as many rows of zeros again, which keep its edges apart.
    field: Field
    noise: float
    excess: float  # how many times noisier than usual it is at worst, if that is too noisy to pass; else 1
    gain_known: bool  # some of it has the usual noise
    usual: bool  # it has no fault at all
    repaired: bool = False  # it has a fault that spoils its readings


@dataclass(frozen=True)
class WindowScan:
    shape: tuple[int, int]  # sensors and columns
    stretches: list[Stretch]
    noise: float
    level: float
    doubts: list[Cause]  # why it cannot pass, though it can be searched


def readings(frame: Frame) -> Pixels:
    """The scan's numbers as they were saved. They are field strengths, so no format rescales them."""
    rows, columns = frame.pixels.shape[:2]
    if rows < MIN_SENSORS or columns < MIN_COLUMNS or rows * columns > MAX_READINGS:
        raise UnusableImageError(
            causes.SCAN_SIZE_LIMIT(
                rows=rows,
                columns=columns,
                least_rows=MIN_SENSORS,
                least_columns=MIN_COLUMNS,
                most=MAX_READINGS,
            )
        )
    grid = conform(frame, PixelFormat(channels=1, sample=frame.format.sample))
    if grid.dtype.kind == "f" and not np.abs(grid).max() < 1e15:
        raise UnusableImageError(causes.SCAN_NOT_FINITE())
    return grid


def wrong_size(shape: tuple[int, ...], usable: UsableScan) -> Cause:
    return causes.SCAN_SIZE(
        rows=shape[0], columns=shape[1], sensors=usable.sensors, least_columns=usable.min_columns
    )


def grid_for(frame: Frame, usable: UsableScan) -> tuple[Pixels, list[Cause]]:
    """The readings as taken, with a row for each sensor, and a cause if they are not of the model's size."""
    frame = frame.as_taken()
    if "uint8" in (frame.format.sample, usable.sample):
        frame = replace(frame, pixels=conform(frame, PixelFormat(channels=1, sample=usable.sample)))
    rows, columns = frame.pixels.shape[:2]
    # More rows than sensors may also be a wider probe, which the sensors' offsets tell apart.
    may_be_turned = not frame.channels and frame.pixels.ndim == 2 and rows != columns == usable.sensors
    if may_be_turned and lies_turned(frame.pixels):
        frame, rows, columns = Frame(frame.pixels.T), columns, rows
    steps = len(frame.resampling.among) if frame.resampling else columns
    odd = [wrong_size((rows, steps), usable)] * (rows != usable.sensors or steps < usable.min_columns)
    if odd and (rows < MIN_SENSORS or columns < MIN_COLUMNS):
        raise UnusableImageError(odd[0])
    grid = readings(frame)
    if grid.min() == grid.max():
        raise UnusableImageError(causes.SCAN_BLANK(value=float(grid.min())))
    return grid.astype(np.float32) if usable.sample == "float32" else grid, odd


def _outside(seen: ProbeStatistics, usable: UsableScan, name: str) -> Mask:
    """A statistic that could not be measured is NaN, which lies within no range."""
    values, (low, high) = seen.statistics[name], usable.ranges.get(name, (-np.inf, np.inf))
    return np.asarray(~((low <= values) & (values <= high)))


def faults(seen: ProbeStatistics, usable: UsableScan) -> dict[str, Cause]:
    """For each statistic that is outside its trained range, what that means."""
    found = {}
    for name, kinds in FAULTS.items():
        values, (low, high) = seen.statistics[name], usable.ranges.get(name, (-np.inf, np.inf))
        if not (outside := _outside(seen, usable, name)).any():
            continue
        row, part = np.argwhere(outside)[0].tolist()
        value, others = float(values[row, part]), int(outside.any(axis=1).sum()) - 1
        sensors = f"sensor {row}" + (f" (and {others} more)" if others else "")
        which: dict[str, int | str] = {"sensor": row, "sensors": sensors} if len(values) > 1 else {}
        if np.isnan(value):
            found[name] = causes.CHECK_NOT_MADE(check=name.replace("_", " "))
        elif kind := kinds[value > high]:
            found[name] = kind(value=value, low=low, high=high, column=part * seen.stretch, **which)
    return found


def worth_naming(found: dict[str, Cause]) -> list[Cause]:
    """The likeliest cause, since one fault moves many statistics, and each that may be the part's own."""
    return [cause for rank, cause in enumerate(found.values()) if not rank or cause.blames == "part"]


def _spoiling(seen: ProbeStatistics, usable: UsableScan) -> dict[str, Cause]:
    """The faults that make the readings unfit to search as they stand."""
    noise, (least, most) = seen.statistics["noise"], usable.ranges["noise"]
    searchable = least <= noise.min() and noise.max() <= SEARCHABLE * most
    mild = (*MILD, "noise") if searchable else MILD
    return {name: cause for name, cause in faults(seen, usable).items() if name not in mild}


def _bad_readings(grid: Pixels, seen: ProbeStatistics, usable: UsableScan) -> Mask:
    bad = held(grid, int(min(usable.ranges["repeats"][1], grid.shape[1])) + 1)
    if _outside(seen, usable, "railed").any():
        bad |= (grid == 0) | (grid == np.iinfo(grid.dtype).max)
    for name in ("sensor_noise", "sensor_offset"):
        odd = _outside(seen, usable, name)
        if odd.mean() < 1 / 2:  # or else it is the whole scan that differs, and no sensor is better
            bad |= odd.repeat(seen.stretch, axis=1)[:, : grid.shape[1]]
    return bad


def repaired(grid: Pixels, seen: ProbeStatistics, usable: UsableScan) -> Field:
    """With each faulty reading filled in from the nearest good sensors on both sides."""
    return filled(grid.astype(np.float32), _bad_readings(grid, seen, usable), usable.wraps)


def _stretch(grid: Pixels, start: int, seen: ProbeStatistics, usable: UsableScan) -> Stretch:
    noise, (least, most) = seen.statistics["noise"], usable.ranges["noise"]
    spoiling, field, level = _spoiling(seen, usable), grid.astype(np.float32), seen.level
    gain_known = bool(noise.min() <= most) and len(grid) >= usable.sensors
    if spoiling:
        field = repaired(grid, seen, usable)
        level, noise = float(np.median(field)), health(field).statistics["noise"]
        gain_known &= all(name in LOCAL for name in spoiling)
    field -= np.float32(level)
    if not usable.wraps:
        field = np.vstack([field, np.zeros_like(field)])
    excess = 2 * float(noise.max()) / (max(least, 0) + most) if noise.max() > most else 1.0
    usual = len(grid) == usable.sensors and not faults(seen, usable)
    return Stretch(start, len(grid), field, float(noise.mean()), excess, gain_known, usual, bool(spoiling))


def _pieces(grid: Pixels, usable: UsableScan) -> Iterator[Stretch]:
    """A faulty scan in runs of good and of spoilt columns, so that a fault leaves other sizes sure."""
    columns = grid.shape[1]
    cuts = np.linspace(0, columns, np.clip(columns // STRETCH, 1, MOST_PIECES) + 1).astype(int).tolist()
    for _, run in groupby(
        pairwise(cuts), lambda piece: not _spoiling(health(grid[:, slice(*piece)]), usable)
    ):
        pieces = list(run)
        part = grid[:, pieces[0][0] : pieces[-1][1]]
        yield _stretch(part, pieces[0][0], health(part), usable)


def _as_taken(frame: Frame, usable: UsableScan) -> WindowScan:
    grid, doubts = grid_for(frame, usable)
    seen, shape = health(grid), (len(grid), grid.shape[1])
    if not (spoiling := _spoiling(seen, usable)):
        doubts += faults(seen, usable).values()
        return WindowScan(shape, [_stretch(grid, 0, seen, usable)], seen.noise, seen.level, doubts)
    stretches = list(_pieces(grid, usable))
    unread = [
        causes.SCAN_STRETCH_UNREAD(first=each.start, last=each.start + each.field.shape[1] - 1)
        for each in stretches
        if each.repaired and len(stretches) > 1
    ]
    return WindowScan(
        shape, stretches, seen.noise, seen.level, [*doubts, *worth_naming(spoiling), *unread[:3]]
    )


def check(frame: Frame, usable: UsableScan) -> WindowScan:
    """The scan, ready to search whatever its faults, or `UnusableImageError` if it shows nothing."""
    scan, evenly = _as_taken(frame, usable), frame.resampling
    if not evenly:
        return scan
    stretches = [
        replace(
            each,
            start=int(np.searchsorted(evenly.among, each.start)),
            field=field,
            excess=each.excess * evenly.coarseness**0.5,  # a filter averages fewer readings
        )
        for each in scan.stretches
        if (field := evenly(each.field, each.start)).shape[1] >= MIN_COLUMNS
    ]
    return replace(scan, shape=(scan.shape[0], len(evenly.among)), stretches=stretches)
