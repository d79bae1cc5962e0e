"""From a file's readings to the two signals of a tube: what all sensors share, and what each adds."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame, PixelFormat, Pixels, Resampling, conform
from fluxglow.methods.median import median_along
from fluxglow.methods.mfl.repair import held, repeated
from fluxglow.methods.mfl.tube import causes
from fluxglow.methods.mfl.tube.fins import find_fins
from fluxglow.methods.mfl.tube.settings import Probe

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

FEWEST_COLUMNS = 256
MOST_READINGS = 12_000_000
LEAST_COLUMNS = 16  # a scan that is shorter than usual is still searched, down to this
STRETCH = 256  # columns whose noise is judged together: most of them lie outside any one flaw's signal
MIDDLE_HALF = 0.697  # the mean of the middle half of the sizes of unit normal noise
NOISE_RANGE = (0.45, 3.0)  # of a sensor in a stretch, against the scan's
SENSOR_GAIN_RANGE = (0.7, 1.4)
ROUNDING = 0.4  # counts: steadies comparisons of noise that is under one
CHANCE = 1e-11  # that a healthy sensor repeats a reading often enough to be called stuck
WEAKEST_END = 0.25  # of the ends in training
END_OPPOSITE = 0.4  # the most that the other lobe of an end may be; a flaw's two lobes are alike
END_ALONE = 6  # widths of its lobe, within which that other lobe is looked for
LIVE_SHARE = 0.9  # of the columns: with fewer that change, the others would move the median
CLIPPED = 0.5  # of the rail: a signal that clips comes this near it first, and a sensor that fails does not
AGREEING = 0.15  # a share: over a landmark, most sensors are this near their median
STRONG = 10  # times the noise: a landmark's signal that shows each sensor's gain
# A field that is read from a distance dies away gradually: the two readings beside one sum to at most this
# many times it, and this share of the step between them. Both were set on simulated inner cracks.
GRADUAL, KINK_SHARE = 3.0, 0.15
# Times the noise: the margin on that sum. It is less at a reading that repeats, as few do by chance.
KINK_NOISES, REPEAT_NOISES = 11.0, 6.0


@dataclass(frozen=True)
class End:
    column: float
    inside: int  # the first column on the tube's side that is not railed


@dataclass(frozen=True)
class SensorFault:
    problem: str
    where: Mask  # sensors x columns
    by_part: bool = False  # a flaw may be its cause


@dataclass(frozen=True)
class TubeScan:
    """A row for each sensor, running from the tube's start, whichever way the file was stored."""

    ring: Floats  # the mean round the tube: landmarks, and flaws that go all round
    local: Floats  # each sensor less that mean
    noise: float
    start: End | None
    finish: End | None
    faults: list[SensorFault]
    transposed: bool
    reversed: bool
    kinks: Floats  # the columns at which a sensor falls to its zero faster than a field can
    gains_known: bool = True  # a landmark or an end showed each sensor's gain
    # A filter averages fewer readings where they were taken far apart, so `noise` is this many times theirs.
    sparseness: float = 1.0
    fins: Floats | None = None  # the height of their ripple in each column, and the error in taking it away

    @property
    def inside(self) -> slice:
        return _between(self.start, self.finish, len(self.ring))

    def stored_column(self, column: float) -> float:
        """A column's place in the file, or the reverse."""
        return len(self.ring) - 1 - column if self.reversed else column


def _between(start: End | None, finish: End | None, columns: int) -> slice:
    return slice(start.inside if start else 0, finish.inside + 1 if finish else columns)


def readings(frame: Frame) -> Pixels:
    """The numbers as they were saved. The landmarks show their scale, so any format will do."""
    grid = conform(frame, PixelFormat(channels=1, sample=frame.format.sample))
    if not -1e15 < grid.min() < grid.max() < 1e15:
        raise UnusableImageError(causes.NO_READINGS())
    return grid


def centred(grid: Pixels) -> Floats:
    """Less each sensor's own zero. An instrument that stops may pad the file, which shows no zero."""
    live = np.flatnonzero((grid[:, 1:] != grid[:, :-1]).any(axis=0))
    some = grid[:, live] if 0 < len(live) < LIVE_SHARE * grid.shape[1] else grid
    zero = median_along(some[:, :: max(1, some.shape[1] // 4096)], axis=1)[:, None]
    return np.asarray(np.subtract(grid, zero, dtype=np.float32))


def runs(mask: Mask) -> NDArray[np.intp]:
    """The first column of each run of True, and the one after its last."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def _end(ring: Floats, first: int, stop: int) -> End | None:
    """The lobe in these columns as a tube's first end, unless it has a partner as a flaw's has."""
    peak = first + int(np.abs(ring[first:stop]).argmax())
    while True:  # those columns may hold only the end's shoulder
        lobe = ring / ring[peak]
        low, high = next(run for run in runs(lobe > 0.5) if run[1] > peak)
        reach = END_ALONE * (high - low)
        higher = peak + int(np.abs(lobe[peak : high + reach]).argmax())
        if abs(lobe[higher]) < 1 / END_OPPOSITE:
            break
        peak = higher
    if -lobe[max(0, low - reach) : high + reach].min() > END_OPPOSITE:
        return None
    if lobe[0] > lobe[1 : high + 1].max():  # the scan begins on the way down, inside the tube
        return None
    return End(float(np.average(np.arange(low, high), weights=lobe[low:high] - 0.5)), int(high))


def find_ends(ring: Floats, height: float) -> tuple[End | None, End | None]:
    """The first and last strong lobes, if they are a tube's ends. A lone one belongs to the nearer side."""
    lobes, last = runs(np.abs(ring) > WEAKEST_END * height), len(ring) - 1
    if not len(lobes):
        return None, None
    start = _end(ring, *lobes[0])
    finish = _end(ring[::-1], *(len(ring) - lobes[-1][::-1]))
    finish = finish and End(last - finish.column, last - finish.inside)
    if start and finish and (ratio := -ring[round(start.column)] / ring[round(finish.column)]) > 0:
        if END_OPPOSITE < ratio < 1 / END_OPPOSITE:
            return start, finish
        # The weaker is a sheet's lobe, in a scan that lacks that end.
        start, finish = (start, None) if ratio > 1 else (None, finish)
    if start and start.column < last / 2:
        return start, None
    return None, finish if finish and finish.column > last / 2 else None


def noise_by_stretch(field: Floats) -> Floats:
    """Sensors x stretches, from second differences. The last stretch overlaps the one before."""
    field = np.pad(field, ((0, 0), (0, max(0, STRETCH - field.shape[1]))), "reflect")
    whole = field.shape[1] // STRETCH * STRETCH
    levels = []
    for row in field:  # one at a time, which keeps a long tube within the processor's cache
        rough = np.abs(cv2.filter2D(row[None], -1, np.array([[1, -2, 1]], np.float32)))[0]
        stretches = np.concatenate([rough[:whole], rough[-STRETCH:]]).reshape(-1, STRETCH)
        stretches.sort()
        levels.append(stretches[:, STRETCH // 4 : -STRETCH // 4].mean(axis=1))
    return np.asarray(np.array(levels) / (MIDDLE_HALF * math.sqrt(6)))


def _longest_by_chance(noise: float, step: float) -> int:
    """How often noise lets a reading repeat, given the `step` between levels."""
    once = min(0.9, max(step / (3.5 * noise), 1e-3))
    return math.ceil(math.log(CHANCE) / math.log(once))


def _faults(grid: Pixels, levels: Floats, noise: float) -> tuple[list[SensorFault], Mask]:
    """Readings that are wrong, and those that are railed."""
    railed = np.zeros(grid.shape, bool)
    for extreme in (grid == grid.min(), grid == grid.max()):
        if np.count_nonzero(extreme) > len(grid):
            railed |= extreme
    steps = np.diff(np.unique(grid[0, :: max(1, grid.shape[1] // 4096)]))
    step = float(steps.min()) if len(steps) else 1.0
    length = _longest_by_chance(noise, step)
    stuck, twin = held(grid, length), repeated(grid == np.roll(grid, 1, axis=0), length)
    ratio = (levels + ROUNDING * step) / (noise + ROUNDING * step)

    def by_column(stretches: Mask) -> Mask:
        return np.repeat(stretches, STRETCH, axis=1)[:, : grid.shape[1]]

    return [
        SensorFault("dead or stuck", stuck),
        SensorFault("copying the next", twin & ~stuck),
        SensorFault("too quiet", by_column(ratio < NOISE_RANGE[0]) & ~stuck),
        SensorFault("noisy", by_column(ratio > NOISE_RANGE[1])),
    ], railed


def _clipped(field: Floats, railed: Mask) -> Mask:
    """The railed readings that a signal led up to. They still show that it was at least so strong."""
    clipped = np.zeros_like(railed)
    for sensor in np.flatnonzero(railed.any(axis=1)):
        row = field[sensor]
        for first, stop in runs(railed[sensor]).tolist():
            beside = (row[at] / row[first] for at in (first - 1, stop) if row[first] and 0 <= at < len(row))
            clipped[sensor, first:stop] = any(share > CLIPPED for share in beside)
    return clipped


def _sensor_gains(field: Floats, usable: Mask, noise: float) -> Floats | None:
    """Every sensor sees the same landmarks, so their differences there are those of their gains."""
    strong = field[:, usable & (np.abs(field.mean(axis=0)) > STRONG * noise)]
    if strong.shape[1] < STRONG:
        return None
    live = np.abs(strong).max(axis=1) > noise
    shared = median_along(strong[live], axis=0)
    gains = median_along(strong / np.where(shared, shared, np.inf), axis=1)
    if not np.median(np.abs(gains[live] - 1)) < AGREEING:  # these columns show a flaw, and no landmark
        return None
    # Then more exactly, without the columns where a flaw sets some sensors apart.
    apart = np.abs(strong - np.outer(gains, shared)).max(axis=0)
    even = apart <= max(float(np.median(apart)), 4 * noise) + 0.005 * np.abs(shared)
    return np.asarray(strong[:, even] @ shared[even] / max(shared[even] @ shared[even], 1e-30))


def _kinks(grid: Pixels, local: Floats, noise: float) -> Floats:
    """A dropout too brief to show as a stuck sensor still leaves a corner in a flaw's signal."""
    columns = 1 + np.flatnonzero(np.abs(local[:, :-2] + local[:, 2:]).max(axis=0) > REPEAT_NOISES * noise)
    raw, near = (each[:, np.add.outer((-1, 0, 1), columns)] for each in (grid, local))
    before, own, after = np.moveaxis(near - median_along(near, axis=0), 1, 0)
    margin = noise * np.where((raw[:, 1:] == raw[:, :-1]).any(axis=1), REPEAT_NOISES, KINK_NOISES)
    allowed = GRADUAL * np.abs(own) + KINK_SHARE * np.abs(before - after) + margin
    return np.asarray(columns[(np.abs(before + after) > allowed).any(axis=0)], np.float64)


def _upright(frame: Frame, probe: Probe) -> tuple[Pixels, bool]:
    rows, columns = frame.pixels.shape[:2]
    most = MOST_READINGS // probe.sensors
    transposed = rows != probe.sensors and not frame.channels
    sensors, steps = (columns, rows) if transposed else (rows, columns)
    if sensors != probe.sensors or not LEAST_COLUMNS <= steps <= most:
        raise UnusableImageError(
            causes.WRONG_PROBE(
                columns=columns, rows=rows, sensors=probe.sensors, fewest=LEAST_COLUMNS, most=most
            )
        )
    grid = readings(frame)
    return (grid.T if transposed else grid), transposed


def _evenly(scan: TubeScan, resampling: Resampling) -> TubeScan:
    among = len(scan.ring) - 1 - resampling.among[::-1] if scan.reversed else resampling.among
    evenly, nearest, every = (
        replace(resampling, among=among),
        among.round().astype(int),
        np.arange(len(among)),
    )

    def moved(end: End | None, inwards: Callable[[float], int]) -> End | None:
        return end and End(
            float(np.interp(end.column, among, every)), inwards(np.interp(end.inside, among, every))
        )

    sparseness = math.sqrt(resampling.coarseness)
    return replace(
        scan,
        ring=evenly(scan.ring[None])[0],
        local=evenly(scan.local),
        noise=scan.noise * sparseness,
        start=moved(scan.start, math.ceil),
        finish=moved(scan.finish, math.floor),
        faults=[
            replace(each, where=where) for each in scan.faults if (where := each.where[:, nearest]).any()
        ],
        kinks=np.interp(scan.kinks, among, every),
        sparseness=sparseness,
        fins=None if scan.fins is None else scan.fins[:, nearest],
    )


def prepare(frame: Frame, probe: Probe) -> TubeScan:
    """The probe's health is judged on the readings as they were taken, since resampling smooths noise."""
    scan = _as_taken(frame.as_taken(), probe)
    return _evenly(scan, frame.resampling) if frame.resampling else scan


def _as_taken(frame: Frame, probe: Probe) -> TubeScan:
    grid, transposed = _upright(frame, probe)
    ring = centred(grid.mean(axis=0, dtype=np.float32)[None])[0]
    start, finish = find_ends(ring, probe.end_height)
    # A probe that is pushed in, and not pulled out, meets each pole in the other order.
    sign = ring[round(start.column)] if start else -ring[round(finish.column)] if finish else 0
    reverse = bool(sign * probe.start_sign < 0)
    if reverse:
        grid, (start, finish) = grid[:, ::-1], find_ends(ring[::-1], probe.end_height)
    grid = np.ascontiguousarray(grid)
    field = centred(grid)
    field *= probe.polarity
    if fins := find_fins(field) if probe.removes_fins else None:
        field -= fins.ripple
    levels = noise_by_stretch(field)
    if not levels.any():
        raise UnusableImageError(causes.NO_READINGS())
    noise = float(np.median(levels[levels > 0]))  # of the sensors that work, however few
    inside = np.zeros(grid.shape[1], bool)
    inside[_between(start, finish, len(inside))] = True
    faults, railed = _faults(grid, levels, noise)
    wrong = np.logical_or.reduce([fault.where for fault in faults]) & inside
    clipped = _clipped(field, railed)
    wrong = (wrong | (railed & inside)) & ~clipped
    field[wrong] = 0
    measured = _sensor_gains(field, np.asarray(~clipped.any(axis=0)), noise)
    gains = (np.ones(len(field), np.float32) if measured is None else measured)[:, None]
    weak = ~((SENSOR_GAIN_RANGE[0] <= gains) & (gains <= SENSOR_GAIN_RANGE[1]))
    faults.append(SensorFault("weak, or too strong", weak & ~wrong))
    wrong |= weak
    field /= np.where(weak, 1, gains)
    field[wrong] = 0
    ring = field.sum(axis=0) / np.maximum(len(field) - wrong.sum(axis=0, dtype=np.float32), 1)
    field -= ring
    field[wrong | ~inside] = 0
    faults = [SensorFault(each.problem, each.where & ~railed) for each in faults if each.where.any()]
    faults += [SensorFault("railed", railed & ~clipped), SensorFault("clipped", clipped, by_part=True)]
    faults = [replace(each, where=each.where & inside) for each in faults if (each.where & inside).any()]
    ripple = np.array([fins.height, fins.error]) if fins else None
    kinks, gains_known = _kinks(grid, field, noise), measured is not None
    return TubeScan(
        ring, field, noise, start, finish, faults, transposed, reverse, kinks, gains_known, fins=ripple
    )
