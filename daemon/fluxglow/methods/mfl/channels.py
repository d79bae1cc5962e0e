"""What an instrument's other channels show: the wall's thickness, and other components of the field."""

from collections.abc import Iterator

import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.frame import Pixels, Resampling
from fluxglow.methods.mfl import causes
from fluxglow.methods.mfl.flaw import Flaw, Floats, Interval, Survey
from fluxglow.methods.mfl.tube.scan import runs
from fluxglow.methods.mfl.tube.search import DEVIATIONS, FINEST, responses
from fluxglow.methods.mfl.tube.separation import envelope, smoothed

# Shares of the wall. Tubes are made to within a tenth of it, so less loss than that is no flaw.
LEAST_LOSS, WALL_ERROR, THICKEST = 0.1, 0.05, 1.25
END_WALLS = 10  # over which an absolute coil feels the tube's end
END_PLACE_WALLS = 1.5  # by which the coil's end may lie from the sensors', whose signal is about that wide
NOISES = 5  # deviations of the smoothed channel, which noise alone does not reach
LEVELS = 5  # of the search, in which the components are compared; coarser ones show mostly drift
# In air the components of one field have the same spectrum, so at each scale they are about as strong. This
# factor allows for their different outlines, and the reach, in steps of that scale, for their tails.
ALIKE, REACH = 3.0, 12
STRONG = 20  # deviations: a signal that shows the ratio of two channels' gains
MOST_LISTED = 50
# Readings that lie more columns apart than this can miss the peaks of a narrow flaw, which then reads wide
# and shallow. On simulated tubes, such a flaw read as up to 3.2 of their steps wide.
WIDEST_STEP, FEWEST_READINGS = 1.5, 3.5
PEAKS_REACH = 6  # columns on each side of a flaw, over which the step is measured


def _deviation(values: Floats) -> float:
    """Of normal noise, from a quantile that flaws hardly move."""
    return float(np.quantile(np.abs(values), 0.8)) / 1.28


def is_undersampled(flaw: Flaw, resampling: Resampling) -> bool:
    """The probe passed it too fast for its size to be read."""
    column = round(flaw.x)
    near = resampling.among[max(column - PEAKS_REACH, 0) : column + PEAKS_REACH + 1]
    step = (len(near) - 1) / float(np.ptp(near)) if len(near) > 1 else 1.0
    return step > WIDEST_STEP and flaw.extent_px[0] < FEWEST_READINGS * step


def _beyond_ends(losses: list[Floats], per_wall: float) -> list[Floats]:
    """The share of the wall that is missing near each end, beyond what the end can explain.

    Each of `losses` runs inwards from an end, over the coil's reach. The end's own effect only falls on that
    way, is gone by the last column, and is the same at both ends.
    """
    if not losses or not all(each[-1] < 1 for each in losses):  # a dead channel has its own cause
        return [np.zeros_like(each) for each in losses]
    shares = [1 - (1 - each) / (1 - each[-1]) for each in losses]
    most = np.min([np.linspace(1, 0, len(shares[0])), *np.minimum.accumulate(shares, axis=1)], axis=0)
    shifted = np.pad(most.clip(0), (round(END_PLACE_WALLS * per_wall), 0), constant_values=1)
    return [each - shifted[: len(each)] for each in shares]


def wall_loss(channel: Pixels, survey: Survey, wall: float | None) -> tuple[list[Flaw], list[Cause]]:
    """Thinning, from a channel that reads the wall's mean thickness round the tube."""
    first, stop = survey.inside or (0, len(channel))
    usual = float(np.median(channel[first:stop]))
    if not wall:
        return [], [
            causes.CHECK_NOT_MADE(check="wall channel, since the model and the recipe give no wall_mm")
        ]
    found = [] if 0 < usual < THICKEST * wall else [causes.WALL_IMPLAUSIBLE(read_mm=usual, wall_mm=wall)]
    per_wall = wall / (survey.scene.mm_per_px or wall)
    loss = 1 - smoothed(channel[first:stop].astype(np.float64), per_wall) / wall
    noise = _deviation(np.diff(channel[first:stop], 2)) / np.sqrt(6 * max(per_wall, 1)) / wall
    if not NOISES * noise < 2 * LEAST_LOSS:
        found.append(causes.CHECK_NOT_MADE(check="wall channel, which is too noisy"))
    flaws, rows, least = [], survey.scene.size_px[1], max(LEAST_LOSS, NOISES * noise)
    if survey.inside:  # the coil reads ever less steel as it leaves the tube
        edge, columns = min(round(END_WALLS * per_wall), len(loss) // 2), np.arange(len(loss))
        sides = ((columns, first > 0), (columns[::-1], stop < len(channel)))
        ends = [inwards[: edge + 1] for inwards, is_end in sides if is_end]
        for inwards, excess in zip(ends, _beyond_ends([loss[each] for each in ends], per_wall), strict=True):
            # Two readings are compared, so their noises add.
            if (peak := float(excess.max())) > max(LEAST_LOSS, np.sqrt(2) * NOISES * noise):
                x, box = first + float(inwards[excess.argmax()]), (float(edge), float(rows))
                score, doubt = peak / (peak + least), "the tube's end cuts its signal in the wall channel"
                flaws.append(Flaw("thinning", x, None, box, box, score, None, doubt=doubt, certain=False))
            loss[inwards] = np.minimum(loss[inwards], loss[inwards[-1]])
    for start, end in runs(loss > least / 2).tolist():
        if usual <= 0 or (peak := float(loss[start:end].max())) <= least:
            continue
        # The deepest of many noisy readings lies over the truth, so it bounds the depth and is not its value.
        depth = float(np.median(loss[start:end][loss[start:end] > peak - NOISES * noise]))
        span = Interval(*np.clip([depth, depth - WALL_ERROR - 2 * noise, peak + WALL_ERROR], 0, 1).tolist())
        sizes, along = {"depth": span.times(wall)}, end - start
        if step := survey.scene.mm_per_px:
            girth = rows * (survey.scene.mm_per_row or step)
            sizes |= {
                "length": Interval(girth, girth, girth),
                "width": Interval(1, 0.7, 1.3).times(along * step),
            }
        flaws.append(
            Flaw(
                "thinning",
                first + (start + end - 1) / 2,
                None,
                extent_px=(along, rows),
                box_px=(along, rows),
                score=peak / (peak + least),
                amplitude=None,
                sizes=sizes,
                worst_depth=min(span.high + WALL_ERROR, 1) * wall,
            )
        )
    return sorted(flaws, key=lambda flaw: -flaw.score)[:MOST_LISTED], found


def _sizes(field: Floats) -> list[Floats]:
    """Of the response at each scale, against the usual at that scale."""
    field = field - np.median(field, axis=1, keepdims=True)
    return [np.abs(each) for each in responses(field.astype(np.float32))[:LEVELS]]


def _unmatched(other: Floats, readings: Floats) -> Iterator[tuple[int, int, float]]:
    """The sensor, column and strength of each signal in `other` where the `readings` show too little."""
    own, main = _sizes(other), _sizes(readings)
    noise, strongest = _deviation(main[0]), main[0].max()
    gain = _deviation(own[0]) / (noise + 1e-30)
    if strongest > STRONG * noise:
        gain = max(gain, own[0][:, main[0].max(axis=0) > strongest / 2].max() / strongest)
    excess = np.zeros(other.shape, np.float32)
    for level, (size, shown) in enumerate(zip(own, main, strict=True)):
        beyond = np.maximum(envelope(shown.max(axis=0), REACH) - DEVIATIONS / 2 * _deviation(shown), 0)
        ratio = size / (DEVIATIONS * _deviation(size) + ALIKE * gain * beyond + 1e-30)
        edge = int(3 * FINEST)  # where the filter runs off the scan
        ratio[:, :edge] = ratio[:, -edge:] = 0
        spread = ratio.repeat(2**level, axis=1)
        excess[:, : spread.shape[1]] = np.maximum(excess[:, : spread.shape[1]], spread)
    for start, stop in runs(envelope(excess.max(axis=0), 2**LEVELS) > 1).tolist():
        sensor, column = divmod(int(excess[:, start:stop].argmax()), stop - start)
        yield sensor, start + column, float(excess[sensor, start + column])


def only_in(name: str, component: Pixels, readings: Pixels) -> list[Flaw]:
    """The signals that another component shows and the readings do not, as where a sensor has failed.

    What all sensors share is compared apart from the rest, so that a landmark explains no local signal.
    """
    component, readings = component.astype(np.float32), readings.astype(np.float32)
    shared = component.mean(axis=0, keepdims=True)
    pairs = [(shared, readings)] + [(component - shared, readings - readings.mean(axis=0))] * (
        len(component) > 1
    )
    flaws: dict[int, Flaw] = {}
    for other, main in pairs:
        for sensor, column, strength in _unmatched(other, main):
            y = sensor * len(readings) / len(other) if len(other) > 1 else None
            extent = (2.0**LEVELS, 3.0 if y is not None else len(readings))
            flaws = {at: flaw for at, flaw in flaws.items() if abs(at - column) > 2 * extent[0]}
            doubt = f"only the {name} component shows it, so it cannot be sized"
            flaws[column] = Flaw(
                "flaw", column, y, extent, extent, strength / (1 + strength), None, doubt=doubt, certain=False
            )
    return sorted(flaws.values(), key=lambda flaw: -flaw.score)[:MOST_LISTED]
