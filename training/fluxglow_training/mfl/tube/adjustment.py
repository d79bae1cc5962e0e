"""Correcting a sizer's first estimates by the measured flaws, and checking its intervals on them.

The correction is a ridge regression, so six flaws move the sizer little and a hundred move it as far as they
show. Each flaw is scored by a correction that was fitted without its specimen.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.mfl.settings import DIMENSIONS
from fluxglow.methods.mfl.tube.features import CONTEXT
from fluxglow.methods.mfl.tube.sizing import ANSWERS
from fluxglow_training.mfl.figures import Figures, sizing_figures
from fluxglow_training.mfl.tube.known import Known
from fluxglow_training.mfl.tube.sizer import SHAPE_AXES, SIZES, WEIGHTS, TubeSizer, as_depth, as_learnt
from fluxglow_training.mfl.tube.solver import Floats

# The parts that a correction may use: the networks' estimates and the signal's shape, and not the pull.
USED = [*range(SIZES + 2), *range(len(WEIGHTS) + CONTEXT, len(WEIGHTS) + CONTEXT + SHAPE_AXES)]
RIDGE = 12.0  # flaws' worth of belief that no part needs correcting
COVERAGE = 0.9
FEWEST_TO_NARROW, NARROWEST = 30, 0.75  # flaws, and a factor on the intervals
FEWEST_SPECIMENS = 5  # with fewer, each flaw is held out and not each specimen


@dataclass(frozen=True)
class Adjusted:
    sizer: TubeSizer
    flaws: int
    by_specimen: bool
    figures: dict[str, Figures]  # by dimension, in mm


def _ridge(basis: Floats, errors: Floats, weights: Floats) -> Floats:
    weighted = basis.T * weights
    return np.linalg.solve(weighted @ basis + RIDGE * np.eye(basis.shape[1]), weighted @ errors)


def _widening(errors: Floats, below: Floats, above: Floats, shares: Floats) -> float:
    """A factor on the intervals. It leaves 1 only if chance does not explain the share that they hold."""
    scores, flaws = np.where(errors > 0, errors / above, -errors / below), shares.sum()
    chance = np.sqrt(COVERAGE * (1 - COVERAGE) / flaws)  # the standard error of that share
    levels = np.clip([COVERAGE - chance, COVERAGE + chance], 0.5, 1)
    least, most = np.quantile(scores, levels, weights=shares, method="inverted_cdf")
    return float(max(least, min(most, 1), NARROWEST if flaws >= FEWEST_TO_NARROW else 1))


def _adjust_one(
    sizer: TubeSizer, name: str, known: list[Known], wall: float, groups: Floats
) -> tuple[TubeSizer, Figures]:
    def in_mm(values: Floats) -> NDArray[np.float64]:
        return np.asarray(
            np.clip(as_depth(values), 0, 1) * wall if name == "depth" else np.exp(values), np.float64
        )

    true = np.array([getattr(each.label, f"{name}_mm") for each in known])
    at, first = ANSWERS.index(name), sizer.first(np.array([each.measured.inputs for each in known]))
    given, own = first @ sizer.correction + sizer.offset, at // 3
    used, (value, low, high) = first[:, USED], sizer.final(given)[:, at : at + 3].T
    wanted = as_learnt(true / wall) if name == "depth" else np.log(true)
    errors = wanted - value
    below, above = np.maximum([value - low, high - value], 0.01)
    pulls = Counter(each.identity for each in known)
    shares = np.array([1 / pulls[each.identity] for each in known])
    # An error counts against the interval's width, and a gross one, as from a mistyped label, for little.
    weights = shares * (np.median(high - low) / np.hypot(below + above, errors)) ** 2
    centre, spread = used.mean(axis=0), np.maximum(used.std(axis=0), 0.25)
    basis = np.column_stack([(used - centre) / spread, np.full(len(used), 2)])
    for out in (groups == group for group in np.unique(groups)):
        given[out, own] += basis[out] @ _ridge(basis[~out], errors[~out], weights[~out])
    said, low, high = sizer.final(given)[:, at : at + 3].T
    below, above = np.maximum([said - low, high - said], 0.01)
    widening, fitted = _widening(wanted - said, below, above, shares), _ridge(basis, errors, weights)

    correction, offset, mixing = sizer.correction.copy(), sizer.offset.copy(), sizer.mixing.copy()
    correction[USED, own] += fitted[:-1] / spread
    offset[own] += 2 * fitted[-1] - fitted[:-1] @ (centre / spread)
    mixing[:, [at + 1, at + 2]] = mixing[:, [at]] + widening * (mixing[:, [at + 1, at + 2]] - mixing[:, [at]])
    if name == "depth":
        worst = ANSWERS.index("worst_depth")
        mixing[:, worst] = mixing[:, at] + max(widening, 1) * (mixing[:, worst] - mixing[:, at])
    figures = sizing_figures(
        true, in_mm(said), in_mm(said - widening * below), in_mm(said + widening * above)
    )
    return replace(sizer, correction=correction, offset=offset, mixing=mixing), figures


def adjust(sizer: TubeSizer, known: Sequence[Known], wall: float) -> Adjusted:
    by_specimen, figures = len({each.sample.specimen for each in known}) >= FEWEST_SPECIMENS, {}
    for name in DIMENSIONS:
        if sized := [
            each
            for each in known
            if getattr(each.label, f"{name}_mm") and not (each.ring and name == "length")
        ]:
            groups = np.array(
                [each.sample.specimen if by_specimen else repr(each.identity) for each in sized]
            )
            sizer, figures[name] = _adjust_one(sizer, name, sized, wall, groups)
    return Adjusted(sizer, len({each.identity for each in known}), by_specimen, figures)
