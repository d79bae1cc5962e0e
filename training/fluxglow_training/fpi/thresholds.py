"""Where on the FROC curve a model works, and what no score may clear."""

import math
from dataclasses import dataclass

import numpy as np

from fluxglow.errors import DataError
from fluxglow.methods.fpi.conspicuity import BROADEST, NO_LINE, SHORTEST, conspicuity
from fluxglow.methods.fpi.regions import Floats
from fluxglow.methods.fpi.settings import ContrastSearch, Thresholds
from fluxglow_training.fpi.froc import Scores, scores_of
from fluxglow_training.fpi.table import RegionTable

# Shares of the images in which a harmless mark reaches the threshold.
FAILED, CHEAP, USUAL, MOST = 0.02, 0.03, 0.12, 0.3
MARGIN = 3  # times the hold-ups that it takes to find the weak cracks, if that is under the usual share
FEW_SPECIMENS = 0.3  # divided by their number, this is added: a few cracks do not show how weak one can be
WEAK = 0.02  # the share of the cracks that score lower than the weak ones
CLEARANCE = 2.5  # the threshold's odds are this many times less than a weak crack's, if that is cheap
TOO_MANY_MISSES = 1 / 3  # to stay under this, up to `MOST` are held up
# What nearly all the trees call a crack is never cleared, however many harmless marks scored as much.
REVIEW_RANGE, FAIL_RANGE = (0.06, 0.9), (0.5, 0.98)
DOUBTFUL_BAND = 0.1  # `fail` lies at least this share of the way from `review` to 1
HARMLESS_MARGIN, GUARDED_MARGIN = 1.25, 1.8  # the second where lines have a limit of their own
CONSPICUOUS_IMAGES = 0.04  # the share of the images whose harmless lines may be over the limit
CONSPICUOUS_MARGIN = 0.05
# In steps from the median to the 85th percentile. Under Gumbel's law of extremes, these are the 98th and the
# 99th: for the open surface, and for edges, whose glow varies more.
TAIL, TAIL_FOR_FEW = (2.4, 2.9), 6
MOST_TAIL = (0.2, 0.5)  # beyond what was seen


@dataclass(frozen=True)
class OperatingPoint:
    """The Level 3's choice of a point on the FROC curve. With neither, training chooses."""

    false_calls: float | None = None  # an image, at most
    detection: float | None = None  # the share of cracks, at least


def worst_harmless(table: RegionTable, values: Floats, least: float) -> Floats:
    """In each image, the highest of `values` on anything that touches no crack."""
    worst = np.full((len(table.frames), *values.shape[1:]), least, np.float64)
    np.maximum.at(worst, table.image[~table.touches], values[~table.touches])
    return worst


def harmless_limits(table: RegionTable) -> list[tuple[float, float]]:
    """The harmless marks that no other beats in both size and contrast, with a margin."""
    marks = np.unique(table.prominence[~table.touches], axis=0)[::-1]
    unbeaten = np.unique(np.maximum.accumulate(marks[:, 1]), return_index=True)[1]
    margin = GUARDED_MARGIN if table.flaws else HARMLESS_MARGIN
    limits = [(size, contrast) for size, contrast in (margin * marks[unbeaten]).tolist()]
    return limits or [(0, 0)]


def worst_lines(table: RegionTable) -> Floats:
    """In each image, the conspicuity of the worst harmless line: on the open surface, and anywhere."""
    assert table.flaws and isinstance(table.search, ContrastSearch)
    worst = worst_harmless(table, conspicuity(table.lines, table.flaws.colour), NO_LINE)
    # However clean the parts were, a line must be like a faint crack to count.
    faint = [
        crack.height * np.sqrt(SHORTEST * min(crack.width_px / table.search.unit, BROADEST))
        for crack in table.flaws.examples
    ]
    return np.asarray(np.maximum(worst, np.log(np.quantile(faint, 0.25))))


def conspicuous_limits(table: RegionTable) -> tuple[float, float] | None:
    """What harmless lines reach in nearly every image."""
    if not table.flaws or not isinstance(table.search, ContrastSearch):
        return None
    worst = worst_lines(table)
    # A few dozen images say little of the one in fifty, so the tail is also extrapolated from the bulk.
    middle, high, highest = np.quantile(worst, [0.5, 0.85, 1 - CONSPICUOUS_IMAGES], axis=0)
    specimens = len({frame.sample.specimen for frame in table.frames})
    tail = np.minimum(
        middle + (high - middle) * (np.array(TAIL) + TAIL_FOR_FEW / specimens), highest + MOST_TAIL
    )
    open_surface, anywhere = np.maximum(highest, tail) + CONSPICUOUS_MARGIN
    return float(open_surface), float(max(anywhere, open_surface))


def _holding_up(worst: Floats, share: float) -> float:
    """The threshold that a harmless mark is expected to reach in `share` of other images."""
    return float(np.quantile(worst, 1 - share, method="weibull")) + 1e-6


def _own_choice(table: RegionTable, curve: Scores, worst: Floats) -> float:
    weak = float(np.quantile(curve.cracks, WEAK))
    needed = float(np.mean(worst >= weak))
    cheap = CHEAP + FEW_SPECIMENS / len(set(table.specimen[table.label]))
    usual = _holding_up(worst, min(max(MARGIN * needed, cheap), USUAL))
    # Where cracks and harmless marks lie far apart, the threshold stays clear of the cracks.
    usual = min(usual, max(weak / (weak + CLEARANCE * (1 - weak)), _holding_up(worst, USUAL)))
    finding_enough = float(np.quantile(curve.cracks, TOO_MANY_MISSES, method="lower"))
    return float(np.clip(min(usual, max(finding_enough, _holding_up(worst, MOST))), *REVIEW_RANGE))


def _review(table: RegionTable, curve: Scores, worst: Floats, point: OperatingPoint) -> float:
    if point.false_calls is not None:
        return min(max(curve.threshold_at(point.false_calls), 0.01), 1.0)
    if point.detection is None:
        return _own_choice(table, curve, worst)
    lowest = float(np.sort(curve.cracks)[::-1][int(np.ceil(point.detection * len(curve.cracks) - 1e-9)) - 1])
    if lowest <= 0:
        raise DataError(
            f"no threshold finds {point.detection:.0%} of the cracks: at most "
            f"{np.mean(curve.cracks > 0):.0%} stand out at all; ask for less, or improve the images"
        )
    return lowest


def choose_thresholds(table: RegionTable, held_out: Floats, point: OperatingPoint) -> Thresholds:
    worst = worst_harmless(table, held_out, 0)
    review = _review(table, scores_of(table, held_out), worst, point)
    fail = max(float(np.clip(_holding_up(worst, FAILED), *FAIL_RANGE)), review + DOUBTFUL_BAND * (1 - review))
    fail = math.ceil(100 * fail - 1e-9) / 100  # so that it is printed exactly
    return Thresholds(
        review=review, fail=fail, harmless=harmless_limits(table), conspicuous=conspicuous_limits(table)
    )
