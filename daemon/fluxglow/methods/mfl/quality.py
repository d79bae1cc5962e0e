"""Whether a scan came whole from a healthy probe, at the scale that the model was trained on."""

from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.frame import Frame, PixelFormat, Pixels, conform
from fluxglow.errors import UnusableImageError
from fluxglow.methods.mfl import causes
from fluxglow.methods.mfl.health import STRETCH, Health, health, lies_turned
from fluxglow.methods.mfl.locate import Field
from fluxglow.methods.mfl.settings import Usable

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
# With these faults a scan cannot pass, but its flaws can still be found.
MILD = ("sensor_pattern", "texture")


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


@dataclass(frozen=True)
class Scan:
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


def wrong_size(shape: tuple[int, ...], usable: Usable) -> Cause:
    return causes.SCAN_SIZE(
        rows=shape[0], columns=shape[1], sensors=usable.sensors, least_columns=usable.min_columns
    )


def grid_for(frame: Frame, usable: Usable) -> Pixels:
    """The readings with a row for each sensor, if they may be from the model's probe."""
    if "uint8" in (frame.format.sample, usable.sample):
        frame = Frame(conform(frame, PixelFormat(channels=1, sample=usable.sample)))
    rows, columns = frame.pixels.shape[:2]
    # More rows than sensors may also be a wider probe, which the sensors' offsets tell apart.
    if frame.pixels.ndim == 2 and rows != columns == usable.sensors and lies_turned(frame.pixels):
        frame, rows, columns = Frame(frame.pixels.T), columns, rows
    if rows < usable.sensors or columns < usable.min_columns:
        raise UnusableImageError(wrong_size((rows, columns), usable))
    grid = readings(frame)
    if grid.min() == grid.max():
        raise UnusableImageError(causes.SCAN_BLANK(value=float(grid.min())))
    return grid.astype(np.float32) if usable.sample == "float32" else grid


def faults(seen: Health, usable: Usable) -> dict[str, Cause]:
    """For each statistic that is outside its trained range, what that means."""
    found = {}
    for name, kinds in FAULTS.items():
        values, (low, high) = seen.statistics[name], usable.ranges.get(name, (-np.inf, np.inf))
        outside = (values < low) | (values > high)
        if not outside.any():
            continue
        row, part = np.argwhere(outside)[0].tolist()
        value, others = float(values[row, part]), int(outside.any(axis=1).sum()) - 1
        sensors = f"sensor {row}" + (f" (and {others} more)" if others else "")
        which: dict[str, int | str] = {"sensor": row, "sensors": sensors} if len(values) > 1 else {}
        if kind := kinds[value > high]:
            found[name] = kind(value=value, low=low, high=high, column=part * seen.stretch, **which)
    return found


def _spoiling(seen: Health, usable: Usable) -> Cause | None:
    """The first fault that makes the readings unfit to search."""
    noise, (least, most) = seen.statistics["noise"], usable.ranges["noise"]
    searchable = least <= noise.min() and noise.max() <= SEARCHABLE * most
    mild = (*MILD, "noise") if searchable else MILD
    return next((cause for name, cause in faults(seen, usable).items() if name not in mild), None)


def _stretch(grid: Pixels, start: int, seen: Health, usable: Usable) -> Stretch:
    field = grid.astype(np.float32) - np.float32(seen.level)
    if not usable.wraps:
        field = np.vstack([field, np.zeros_like(field)])
    noise, (least, most) = seen.statistics["noise"], usable.ranges["noise"]
    excess = 2 * float(noise.max()) / (max(least, 0) + most) if noise.max() > most else 1.0
    usual = len(grid) == usable.sensors and not faults(seen, usable)
    return Stretch(start, len(grid), field, seen.noise, excess, bool(noise.min() <= most), usual)


def _around_fault(grid: Pixels, usable: Usable, fault: Cause) -> Scan:
    """What is left of a scan without the pieces that show a fault."""
    columns = grid.shape[1]
    cuts = np.linspace(0, columns, np.clip(columns // STRETCH, 1, MOST_PIECES) + 1).astype(int).tolist()
    stretches, healths, unread = [], [], []
    for good, run in groupby(
        pairwise(cuts), lambda piece: not _spoiling(health(grid[:, slice(*piece)]), usable)
    ):
        pieces = list(run)
        start, stop = pieces[0][0], pieces[-1][1]
        if good and not _spoiling(seen := health(grid[:, start:stop]), usable):
            stretches.append(_stretch(grid[:, start:stop], start, seen, usable))
            healths.append(seen)
        else:
            unread.append(causes.SCAN_STRETCH_UNREAD(first=start, last=stop - 1))
    if not stretches:
        raise UnusableImageError(fault)
    return Scan((len(grid), columns), stretches, healths[0].noise, healths[0].level, [fault, *unread[:3]])


def check(frame: Frame, usable: Usable) -> Scan:
    """The scan, ready to search, or `UnusableImageError` if none of it can be."""
    grid = grid_for(frame, usable)
    seen = health(grid)
    too_wide = [wrong_size(grid.shape, usable)] if len(grid) > usable.sensors else []
    if fault := _spoiling(seen, usable):
        if too_wide:
            raise UnusableImageError(too_wide[0])
        return _around_fault(grid, usable, fault)
    doubts = [*too_wide, *faults(seen, usable).values()]
    return Scan((len(grid), grid.shape[1]), [_stretch(grid, 0, seen, usable)], seen.noise, seen.level, doubts)
