"""From readings taken in time, with the encoder's position for each, to readings at even steps."""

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


def _slip(readings: Pixels, travel: Pixels, used: Pixels, places: Pixels) -> int | None:
    """The first reading that was left out, and is unlike those that were used from the same place."""
    if not len(others := np.setdiff1d(np.arange(len(travel)), used)):
        return None
    first = readings[:, used].astype(np.float32)
    near = np.ones((1, 2 * int(np.ceil(BACKLASH_MM / np.quantile(np.diff(places), 0.1))) + 3), np.uint8)
    near = near[:, : 2 * len(used) + 1]
    at = np.searchsorted(places, travel[others]).clip(max=len(used) - 1)
    low, high = cv2.erode(first, near)[:, at], cv2.dilate(first, near)[:, at]
    noise = np.quantile(np.abs(np.diff(first)), 0.75, axis=1, keepdims=True) / 1.63  # as for normal noise
    level = np.median(first, axis=1, keepdims=True)
    room = REPEATABLE * noise + SIGNAL_REPEATABLE * np.maximum(high - level, level - low)
    again = readings[:, others]
    unlike = ~((low - room <= again) & (again <= high + room)).all(axis=0)
    return int(others[unlike.argmax()]) if unlike.any() else None


def follow_encoder(readings: Pixels, position: Pixels, step_mm: float | None) -> Course:
    """`readings` has a row for each channel. With no `step_mm`, the encoder's usual step is taken."""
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
    if (slip := _slip(readings, travel, used, places)) is not None:
        found.append(causes.ENCODER_SLIPPED(at_mm=float(position[slip])))
    resampling = None
    if np.abs(columns - np.arange(len(used))).max() > EVEN:
        whole = np.delete(steps, gaps) if len(gaps) < len(steps) else steps
        coarse = np.quantile(whole, COARSE_SHARE, weights=whole, method="inverted_cdf") / step
        among = np.interp(np.arange(int(columns[-1]) + 1), columns, np.arange(len(used)))
        resampling = Resampling(among, max(float(coarse), 1.0))
    spans = [(int(columns[at]), int(np.ceil(columns[at + 1]))) for at in gaps]
    return Course(used, resampling, (travel - places[0]) / step, spans, found)
