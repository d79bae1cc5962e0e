"""One rule sets every limit: a good part, with all its views, is held up at the target rate.

The checks of frame and part get a share of that rate, and so does the limit on lines. The threshold on scores
takes what they leave. Each is measured on specimens that it was not learnt from.
"""

import math
from dataclasses import dataclass

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.methods.fpi.conspicuity import BROADEST, NO_LINE, SHORTEST, conspicuity
from fluxglow.methods.fpi.examiner import beyond_harmless
from fluxglow.methods.fpi.regions import Flags, Floats
from fluxglow.methods.fpi.settings import ContrastSearch, Thresholds
from fluxglow.methods.fpi.usability import CHECKS
from fluxglow_training.fpi.envelope import Widening, widened_for
from fluxglow_training.fpi.folds import limit_folds
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.table import RegionTable

REVIEW_RATE = 0.125  # of good parts: one in eight, which a line can bear
FALSE_FAIL_SHARE, CHECKS_SHARE, LINES_SHARE, LEAST_SCORES_SHARE = 0.15, 0.2, 0.1, 0.4  # of that rate
MARGIN_BY_VIEWS = 0.3  # an extreme grows with the logarithm of the number of tries; tuned on six views
MOST_LINES_SHARE = 0.35
PLAIN_LENGTH, AS_BRIGHT = 50, 0.15  # in the search's unit; and the logarithm by which a line may fall short
ENOUGH_SOUND = 20  # images; with fewer, the harmless marks on cracked ones are counted too
# What nearly all the trees call a crack is never cleared, however many harmless marks scored as much.
REVIEW_RANGE, FAIL_RANGE = (0.06, 0.95), (0.85, 0.99)
# With few images, a handful of odd marks can push the threshold up among the cracks' scores. So it is drawn
# back towards this score, as far as they leave the rate in doubt. On five development sets the score held
# 4 to 17% of good images, and a higher one soon passed more cracks.
LIKELY_CRACK, FEW_IMAGES = 0.7, 75
DOUBTFUL_BAND = 0.1  # `fail` lies at least this share of the way from `review` to 1
HARMLESS_MARGIN, GUARDED_MARGIN = 1.25, 1.8  # the second where lines have a limit of their own
MOST_TAIL = (0.25, 0.55)  # a limit on lines lies no further past the worst seen: in the open, and at edges


@dataclass(frozen=True)
class OperatingPoint:
    """The Level 3's choice of a point on the FROC curve. With neither of the first two, the rate decides."""

    false_calls: float | None = None  # an image, at most
    detection: float | None = None  # the share of cracks, at least
    review_rate: float = REVIEW_RATE

    def image_rate(self, table: RegionTable) -> float:
        """For one view, if views are held up independently. If they are not, fewer parts are."""
        views = len({frame.sample.view for frame in table.frames})
        return float(1 - (1 - self.review_rate) ** (1 / views))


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


def harmless_pareto_front(table: RegionTable) -> list[tuple[float, float]]:
    """The harmless marks that no other beats in both size and contrast, with a margin."""
    marks = np.unique(table.prominence[~table.touches], axis=0)[::-1]
    unbeaten = np.unique(np.maximum.accumulate(marks[:, 1]), return_index=True)[1]
    margin = GUARDED_MARGIN if table.flaws else HARMLESS_MARGIN
    limits = [(size, contrast) for size, contrast in (margin * marks[unbeaten]).tolist()]
    return limits or [(0, 0)]


def _like_a_crack(table: RegionTable, length: float, share: float) -> float:
    """The conspicuity of a line of this `length` that outshines that `share` of the cracks."""
    assert table.flaws and isinstance(table.search, ContrastSearch)
    lines = [
        crack.height * np.sqrt(length * min(crack.width_px / table.search.unit, BROADEST))
        for crack in table.flaws.examples
    ]
    return float(np.log(np.quantile(lines, share)))


def worst_lines(table: RegionTable) -> Floats:
    """In each image, the conspicuity of the worst harmless line: on the open surface, and anywhere."""
    assert table.flaws
    worst = worst_harmless(table, conspicuity(table.lines, table.flaws.colour), NO_LINE)
    # However clean the parts were, a line must be like a faint crack to count.
    return np.asarray(np.maximum(worst, _like_a_crack(table, SHORTEST, 0.25)))


def conspicuous_limits(table: RegionTable, rate: float) -> tuple[float, float] | None:
    """What harmless lines exceed in `rate` of the images.

    A few dozen images say little of the one in a hundred. But an image's worst line is an extreme value, so
    Gumbel's law carries the tail on from the median and the 85th percentile.
    """
    if not table.flaws or not isinstance(table.search, ContrastSearch):
        return None
    shares = np.array([0.5, 0.85, 1 - rate])
    (middle, high, seen), reduced = np.quantile(worst_lines(table), shares, axis=0), -np.log(-np.log(shares))
    tail = middle + (high - middle) * (reduced[2] - reduced[0]) / (reduced[1] - reduced[0])
    open_surface, anywhere = np.clip(tail, seen + 0.05, seen + MOST_TAIL)
    if table.search.polarity == "bright":
        # However straight, a line that glows as a usual crack does is held, if that can be afforded.
        affordable = np.quantile(worst_lines(table)[:, 0], 1 - rate * MOST_LINES_SHARE / LINES_SHARE)
        open_surface = min(open_surface, max(_like_a_crack(table, PLAIN_LENGTH, 0.5) - AS_BRIGHT, affordable))
    return float(open_surface), float(max(anywhere, open_surface))


def _guards(table: RegionTable, rate: float) -> Thresholds:
    """With thresholds that no score reaches."""
    lines = conspicuous_limits(table, LINES_SHARE * rate)
    return Thresholds(
        review=1, fail=1, harmless=harmless_pareto_front(table), conspicuous=lines, smear=table.smear
    )


def _called_by_guards(table: RegionTable, rate: float) -> Flags:
    called = np.zeros(len(table.features), bool)
    for rest, own in limit_folds(table):
        rows = own[table.image]
        excess, larger = beyond_harmless(
            table.prominence[rows], table.lines[rows], _guards(rest, rate), table.flaws
        )
        called[rows] = (excess > 0) | larger
    return called


def threshold_at_rate(worst: Floats, rate: float) -> float:
    """The score that the `worst` harmless mark is expected to reach in `rate` of other images.

    Several quantiles about it are averaged, so that it does not hang on one image.
    """
    shares = (1 - rate * np.linspace(0.5, 1.5, 5)).clip(0, 1)
    return float(np.quantile(worst, shares, method="weibull").mean()) + 1e-6 if len(worst) else 0.0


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
    """`relief` is how many times fewer good parts the exported forest holds than its folds do alone."""
    rate, good, worst = point.image_rate(table), good_images(table), worst_harmless(table, held_out, 0)
    (widening, refused), called = (
        widened_for(table, good, CHECKS_SHARE * rate),
        _called_by_guards(table, rate),
    )
    if (views := len({frame.sample.view for frame in table.frames})) > 1:
        # Each view has its own ranges, from few images, and any one of them can hold the part.
        widening |= {
            name: max(widening.get(name, 1), 1 + MARGIN_BY_VIEWS * math.log(views)) for name in CHECKS
        }
    held = refused | (worst_harmless(table, called * 1.0, 0) > 0)
    if point.false_calls is not None:
        review = min(max(scores_of(table, held_out).threshold_at(point.false_calls), 0.01), 1.0)
    elif point.detection is not None:
        review = _for_detection(scores_of(table, held_out).cracks, point.detection)
    else:
        left = max(rate - float(held[good].mean()), LEAST_SCORES_SHARE * rate)
        review = float(np.clip(threshold_at_rate(worst[good & ~held], relief * left), *REVIEW_RANGE))
        if relief > 1:
            plausible = threshold_at_rate(worst[good], rate * (1 + FEW_IMAGES / good.sum()))
            review = min(review, max(LIKELY_CRACK, plausible))
    fail = float(np.clip(threshold_at_rate(worst[good], FALSE_FAIL_SHARE * rate), *FAIL_RANGE))
    fail = max(fail, review + DOUBTFUL_BAND * (1 - review))
    scores = {"review": review, "fail": math.ceil(100 * fail - 1e-9) / 100}  # so that it is printed exactly
    return ChosenLimits(_guards(table, rate).model_copy(update=scores), widening, called, refused)
