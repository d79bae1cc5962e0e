"""One rule sets every limit: a good part, with all its views, is held up at the target rate.

The checks of frame and part get a share of that rate, and so do the limits on lines. The network's own word
and the forest's score divide what they leave. Each is measured on specimens that it was not learnt from.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from fluxglow.domain.errors import DataError
from fluxglow.methods.fpi.candidates import UNSUSPECTED
from fluxglow.methods.fpi.conspicuity import NO_LINE, conspicuity
from fluxglow.methods.fpi.guards import guard_calls
from fluxglow.methods.fpi.regions import Flags, Floats
from fluxglow.methods.fpi.settings import ContrastSearch, Thresholds
from fluxglow_training.fpi.envelope import Widening, widened_for
from fluxglow_training.fpi.folds import limit_folds
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.table import RegionTable

REVIEW_RATE = 0.125  # of good parts: one in eight, which a line can bear
ENOUGH_SOUND = 20  # images; with fewer, the harmless marks on cracked ones are counted too


@dataclass(frozen=True)
class Budget:
    """Shares of the rate at which good parts are held up. Set by judgement, and tried on the scoreboard."""

    checks: float = 0.2  # of frame and part, at most
    lines: float = 0.1
    fine_lines: float = 0.2
    least_for_scores: float = 0.4  # whatever those three take
    false_fails: float = 0.15  # of the good parts that are held up, these may be failed


BUDGET = Budget()
# What nearly all the trees call a crack is never cleared, however many harmless marks scored as much.
REVIEW_RANGE, FAIL_RANGE = (0.06, 0.95), (0.85, 0.97)
# With few images, a handful of odd marks can push the threshold up among the cracks' scores. So it is drawn
# back towards this score, as far as they leave the rate in doubt. On five development sets the score held
# 4 to 17% of good images, and a higher one soon passed more cracks.
LIKELY_CRACK, FEW_IMAGES = 0.7, 75
DOUBTFUL_BAND = 0.1  # `fail` lies at least this share of the way from `review` to 1
HARMLESS_MARGIN = 1.25  # times the largest and strongest harmless marks, for the paper's method
GUARDED_MARGIN = 1.8  # the same for ours, where lines have limits of their own
MOST_TAIL = (0.25, 0.55)  # a limit on lines lies no further past the worst seen: in the open, and at edges


@dataclass(frozen=True)
class OperatingPoint:
    """The Level 3's choice of a point on the FROC curve. With neither of the first two, the rate decides."""

    false_calls: float | None = None  # an image, at most
    detection: float | None = None  # the share of cracks, at least
    review_rate: float = REVIEW_RATE

    def image_rate(self, table: RegionTable) -> float:
        """For one view, if views are held up independently. If they are not, fewer parts are."""
        return float(1 - (1 - self.review_rate) ** (1 / table.view_count))


@dataclass(frozen=True)
class ChosenLimits:
    """What was chosen, and what limits learnt from other specimens made of the table."""

    thresholds: Thresholds
    widening: Widening
    called: Flags  # the rows that no score clears
    refused: Flags  # the images that fail a check


def good_images(table: RegionTable) -> Flags:
    """Those that stand for good parts."""
    sound = np.array([not frame.cracks for frame in table.frames])
    return sound if sound.sum() >= ENOUGH_SOUND else np.ones(len(sound), bool)


def worst_harmless(table: RegionTable, values: Floats, least: float) -> Floats:
    """In each image, the highest of `values` on anything that lies clear of the cracks."""
    worst = np.full((len(table.frames), *values.shape[1:]), least, np.float64)
    np.maximum.at(worst, table.image[~table.near], values[~table.near])
    return worst


def threshold_at_rate(worst: Floats, rate: float) -> float:
    """The score that the `worst` harmless mark is expected to reach in `rate` of other images.

    Several quantiles about it are averaged, so that it does not hang on one image.
    """
    shares = (1 - rate * np.linspace(0.5, 1.5, 5)).clip(0, 1)
    return float(np.quantile(worst, shares, method="weibull").mean()) + 1e-6 if len(worst) else 0.0


def harmless_pareto_front(table: RegionTable) -> list[tuple[float, float]]:
    """The harmless marks that no other beats in both size and contrast, with a margin."""
    marks = np.unique(table.prominence[~table.touches], axis=0)[::-1]
    unbeaten = np.unique(np.maximum.accumulate(marks[:, 1]), return_index=True)[1]
    margin = GUARDED_MARGIN if table.flaws else HARMLESS_MARGIN
    limits = [(size, contrast) for size, contrast in (margin * marks[unbeaten]).tolist()]
    return limits or [(0, 0)]


def _shortest_cracks(table: RegionTable) -> Floats:
    """For each crack, the conspicuity of the shortest line that is as bright and as wide."""
    assert table.flaws and isinstance(table.search, ContrastSearch)
    rule, unit = table.search.lines, table.search.unit
    heights, widths = np.array([(crack.height, crack.width_px) for crack in table.flaws.examples]).T
    return np.asarray(np.log(heights * np.sqrt(rule.shortest * np.minimum(widths / unit, rule.broadest))))


def worst_lines(table: RegionTable) -> Floats:
    """In each image, the conspicuity of the worst harmless line, by each of its three measures.

    However clean the parts were, it is no less than that of the shortest line as bright as a faint crack.
    """
    assert table.flaws
    worst = worst_harmless(table, conspicuity(table.lines, table.flaws), NO_LINE)
    return np.asarray(np.maximum(worst, np.quantile(_shortest_cracks(table), 0.25)))


def _fine_line_limit(table: RegionTable, worst: Floats, rate: float) -> float:
    """One or two bright scratches in training must not clear every line that is as bright as the usual crack.

    So the limit overruns its share of the `rate` to stay under such a line, but never the whole of it.
    """
    strictest, loosest = np.quantile(worst, [1 - rate, 1 - BUDGET.fine_lines * rate])
    return float(np.clip(np.median(_shortest_cracks(table)), strictest, loosest))


def _gumbel_limits(worst: Floats, rate: float) -> tuple[float, float]:
    """What the `worst` lines, in the open and anywhere, exceed in `rate` of the images.

    A few dozen images say little of the one in a hundred. But an image's worst line is an extreme value, so
    Gumbel's law carries the tail on from the median and the 85th percentile.
    """
    shares = np.array([0.5, 0.85, 1 - rate])
    (middle, high, seen), reduced = np.quantile(worst, shares, axis=0), -np.log(-np.log(shares))
    tail = middle + (high - middle) * (reduced[2] - reduced[0]) / (reduced[1] - reduced[0])
    open_surface, anywhere = np.clip(tail, seen + 0.05, seen + MOST_TAIL)
    return float(open_surface), float(max(anywhere, open_surface))


def _guards(table: RegionTable, rate: float) -> Thresholds:
    """With thresholds that no score reaches."""
    guards = Thresholds(review=1, fail=1, harmless=harmless_pareto_front(table), smear=table.smear)
    if not table.flaws or not isinstance(table.search, ContrastSearch):
        return guards
    worst = worst_lines(table)
    # A fine dark line is mostly the part's own, such as a wire or a machining mark.
    glows = table.search.polarity == "bright"
    limits = {
        "conspicuous": _gumbel_limits(worst[:, :2], BUDGET.lines * rate),
        "fine_line": _fine_line_limit(table, worst[:, 2], rate) if glows else None,
    }
    return guards.model_copy(update=limits)


def _called_by_guards(table: RegionTable, rate: float) -> Flags:
    called = np.zeros(len(table.features), bool)
    for rest, own in limit_folds(table):
        called |= own[table.image] & guard_calls(table, _guards(rest, rate), table.flaws).called
    return called


def _suspicion_limit(table: RegionTable, scores: Floats, counted: Flags, rate: float) -> float | None:
    """The network's limit, which takes its share of `rate` of the `counted` images. None with no network.

    The network and the forest divide the rate as they do the labelled cracks that only one of them finds.
    By Laplace's rule of succession that is evenly where there are few, so a handful cannot silence either.
    """
    if not (table.suspicion > UNSUSPECTED).any():
        return None

    def limit(values: Floats, share: float) -> float:
        return threshold_at_rate(worst_harmless(table, values, values.min())[counted], share * rate)

    # Both are judged on every candidate, since one proposal may cover several cracks and count for only one.
    peaks = table.features[:, table.names.index("network_peak")]
    by_network, by_forest = (
        scores_of(table, 1.0 * (own >= limit(own, 1))).cracks > 0 for own in (peaks, scores)
    )
    share = (np.sum(by_network & ~by_forest) + 1) / (np.sum(by_network != by_forest) + 2)
    return max(limit(table.suspicion, share), float(logit(REVIEW_RANGE[0])))


def _for_detection(cracks: Floats, share: float) -> float:
    if not len(cracks):
        raise DataError("--detection needs labelled cracks on the parts; use --review-rate")
    lowest = float(np.sort(cracks)[::-1][int(np.ceil(share * len(cracks) - 1e-9)) - 1])
    if lowest <= 0:
        raise DataError(
            f"no threshold finds {share:.0%} of the cracks: at most "
            f"{np.mean(cracks > 0):.0%} stand out at all; ask for less, or improve the images"
        )
    return lowest


def choose_limits(
    table: RegionTable, held_out: Floats, point: OperatingPoint, relief: float = 1
) -> ChosenLimits:
    """`relief` is how many times fewer good parts the exported model holds than its folds do alone."""
    rate, good, worst = point.image_rate(table), good_images(table), worst_harmless(table, held_out, 0)
    widening, refused = widened_for(table, good, BUDGET.checks * rate)
    called = _called_by_guards(table, rate)

    def not_held() -> Flags:
        return np.asarray(good & ~refused & (worst_harmless(table, called * 1.0, 0) == 0))

    unguarded = not_held()
    # Checks that overrun their share hold more good parts, and must not make the scores pass more cracks.
    overrun = max(refused[good].mean() - BUDGET.checks * rate, 0)
    left = relief * max(rate + overrun - 1 + unguarded[good].mean(), BUDGET.least_for_scores * rate)
    if (suspicion := _suspicion_limit(table, held_out, unguarded, left)) is not None:
        called |= table.suspicion > suspicion
    if point.false_calls is not None:
        review = min(max(scores_of(table, held_out).threshold_at(point.false_calls), 0.01), 1.0)
    elif point.detection is not None:
        review = _for_detection(scores_of(table, held_out).cracks, point.detection)
    else:
        by_network = (unguarded.sum() - not_held().sum()) / good.sum()
        for_forest = max(left - by_network, BUDGET.least_for_scores * left)
        review = float(np.clip(threshold_at_rate(worst[not_held()], for_forest), *REVIEW_RANGE))
        if relief > 1:
            plausible = threshold_at_rate(worst[good], rate * (1 + FEW_IMAGES / good.sum()))
            review = min(review, max(LIKELY_CRACK, plausible))
    fail = float(np.clip(threshold_at_rate(worst[good], BUDGET.false_fails * rate), *FAIL_RANGE))
    fail = max(fail, review + DOUBTFUL_BAND * (1 - review))
    fail = math.ceil(100 * fail - 1e-9) / 100  # so that it is printed exactly
    limits = {"review": review, "fail": fail, "suspicion": suspicion}
    return ChosenLimits(_guards(table, rate).model_copy(update=limits), widening, called, refused)
