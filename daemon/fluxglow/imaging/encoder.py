"""From readings taken in time, with the encoder's position for each, to readings at even steps."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.frame import Pixels, Resampling
from fluxglow.imaging import causes

# A longer step is a gap. The narrowest signal in a tube's wall is about this long, so it could fall in one.
GAP_MM, GAP_STEPS = 1.25, 2.5
ONE_COUNT = 8  # readings: so few at one position lie between two counts of the encoder, and more are a pause
BACKLASH_MM = 1.0  # by which a probe that is pushed back may lag its encoder
REPEATABLE = 8.0  # deviations of the noise, within which a second reading of one place agrees with the first
SIGNAL_REPEATABLE = 0.1  # of the signal there, since the probe does not ride the same way twice
WALL_REPEATABLE = 0.05  # of the wall: the error that is allowed for in a wall channel
RUN = 33  # readings: about 8 mm of a usual pull, which is short against any thinning too weak for one reading
NOISE_SPAN = 6.0  # deviations: the range of the few readings within the backlash, where there is only noise
FEWEST_COLUMNS, MOST_READINGS = 16, 12_000_000
EVEN = 0.02  # of a step: readings that are this near to even steps are left as they are
COARSE_SHARE = 0.95  # the quantile of the steps by which the noise of the resampled scan is judged


@dataclass(frozen=True)
class Course:
    """The readings that first reached each place, and how to carry them to even steps."""

    used: Pixels  # their numbers in the file
    resampling: Resampling | None  # None if they are to stand as they are
    columns: Pixels  # where each reading of the file lies in the scan
    gaps: list[tuple[int, int]]  # the first and last column of each stretch that has no reading
    causes: list[Cause]


def _forwards(position: Pixels) -> Pixels:
    """Rising with the pull, and without any single wild count."""
    ends = np.pad(position, 1, "edge")
    steady = np.median([ends[:-2], position, ends[2:]], axis=0)
    return np.asarray(steady if steady.argmin() <= steady.argmax() else -steady)


def _first_pass(travel: Pixels) -> tuple[Pixels, Pixels]:
    """The readings that were not taken in a pause or on ground already covered, and their positions."""
    first = int(travel.argmin())
    reached = np.maximum.accumulate(travel[first:])
    counts = first + np.flatnonzero(np.diff(reached, prepend=-np.inf) > 0)
    every = np.arange(first, counts[-1] + 1)
    last = np.searchsorted(counts, every, "right") - 1
    brief = np.diff(counts, append=counts[-1] + 1)[last] <= ONE_COUNT
    used = every[(every == counts[last]) | (brief & (travel[every] == travel[counts[last]]))]
    return used, np.interp(used, counts, travel[counts])


def _running_mean(values: Pixels) -> Pixels:
    return np.asarray(cv2.blur(values, (RUN, 1), borderType=cv2.BORDER_CONSTANT))


def _unlike(first: Pixels, again: Pixels, at: Pixels, reach: int, *, absolute: bool) -> Pixels:
    """Which readings of `again` differ from those of `first` at the columns `at`, alone or in a run.

    Both have a row for each channel. Unless those are `absolute`, their zeros may drift between the passes.
    """
    near = np.ones((1, 2 * min(reach, first.shape[1]) + 1), np.uint8)
    low, high = cv2.erode(first, near)[:, at], cv2.dilate(first, near)[:, at]
    noise = np.quantile(np.abs(np.diff(first)), 0.75, axis=1, keepdims=True) / 1.63  # as for normal noise
    level = np.median(first, axis=1, keepdims=True)
    room = SIGNAL_REPEATABLE * np.maximum(high - level, level - low) + absolute * WALL_REPEATABLE * level
    beyond = np.abs(again - np.clip(again, low, high)) > room + REPEATABLE * noise
    # Long thinning has a weak signal, which only the mean of a run of readings shows.
    change = again - first[:, at]
    change -= 0 if absolute else np.median(change, axis=1, keepdims=True)
    room += np.maximum(high - low - NOISE_SPAN * noise, 0)
    excess = _running_mean(change - np.clip(change, -room, room))
    moved = np.diff(at, prepend=-1)[None] != 0
    places = RUN * _running_mean(moved.astype(np.float32))  # a pause has only one
    error = noise * np.sqrt(1 / RUN + 1 / np.maximum(places, 1))
    return np.asarray((beyond | (np.abs(excess) > REPEATABLE * error)).any(axis=0))


def _slip(series: Mapping[str, Pixels], travel: Pixels, used: Pixels, places: Pixels) -> int | None:
    """The first reading that was left out, and is in any channel unlike those used from the same place."""
    if not len(others := np.setdiff1d(np.arange(len(travel)), used)):
        return None
    reach = int(np.ceil(BACKLASH_MM / np.quantile(np.diff(places), 0.1))) + 1
    at = np.searchsorted(places, travel[others]).clip(max=len(used) - 1)
    unlike = np.zeros(len(others), bool)
    for key, values in series.items():
        rows = np.vstack([values, values.mean(axis=0)], dtype=np.float32)  # the mean shows a loss all round
        unlike |= _unlike(rows[:, used], rows[:, others], at, reach, absolute=key == "wall_mm")
    return int(others[unlike.argmax()]) if unlike.any() else None


def follow_encoder(series: Mapping[str, Pixels], position: Pixels, step_mm: float | None) -> Course:
    """`series` has the rows of each key of `[columns]`. With no `step_mm`, the usual step is taken."""
    readings = series["readings"]
    travel = _forwards(position)
    used, places = _first_pass(travel)
    steps, length = np.diff(places), float(np.ptp(places))
    step = step_mm or (float(np.median(steps)) if len(steps) else 1.0)
    if len(used) < FEWEST_COLUMNS or not FEWEST_COLUMNS <= length / step <= MOST_READINGS / len(readings):
        every = np.arange(len(position))
        return Course(
            every, None, every, [], [causes.ENCODER_UNUSABLE(length_mm=length, readings=len(every))]
        )
    found, columns = [], (places - places[0]) / step
    gaps = np.flatnonzero(steps > max(GAP_MM, GAP_STEPS * step))
    if len(gaps):
        at = int(steps.argmax())
        found.append(
            causes.ENCODER_GAP(length_mm=float(steps[at]), at_mm=float(position[used[at]]), count=len(gaps))
        )
    if (slip := _slip(series, travel, used, places)) is not None:
        found.append(causes.ENCODER_SLIPPED(at_mm=float(position[slip])))
    resampling = None
    if np.abs(columns - np.arange(len(used))).max() > EVEN:
        whole = np.delete(steps, gaps) if len(gaps) < len(steps) else steps
        coarse = np.quantile(whole, COARSE_SHARE, weights=whole, method="inverted_cdf") / step
        among = np.interp(np.arange(int(columns[-1]) + 1), columns, np.arange(len(used)))
        resampling = Resampling(among, max(float(coarse), 1.0))
    spans = [(int(columns[at]), int(np.ceil(columns[at + 1]))) for at in gaps]
    return Course(used, resampling, (travel - places[0]) / step, spans, found)
