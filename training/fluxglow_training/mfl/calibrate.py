"""Choosing a sizer by cross-validation, and giving it conformal intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.settings import Spread
from fluxglow.methods.mfl.sizing import SMALLEST, half_interval
from fluxglow_training.mfl.sizers import Learner, Sizer, SizingExamples

COVERAGE = 0.9
FOLDS = 5
POWERS = (0, 0.5, 1)  # of the size, that an interval may grow with
KNEES = np.array([0, 0.5, 1, 2, 4])  # times the usual strength, below which it may widen as noise does


@dataclass(frozen=True)
class Choice:
    name: str
    sizer: Sizer  # fitted to every row
    spread: Spread
    # For each row, from a sizer that was fitted, chosen and calibrated on the other folds.
    estimates: Floats
    halves: Floats


def specimen_folds(specimens: Sequence[str], folds: int, seed: int) -> NDArray[np.intp]:
    """The fold of each row. A specimen lies in one fold."""
    names, which = np.unique(specimens, return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(len(names))[which] % folds, dtype=np.intp)


def conformal(sizes: Floats, estimates: Floats, strengths: Floats) -> Spread:
    """Intervals that hold 90% of these held-out errors, shaped to how they grow with size and faintness."""
    errors = np.abs(estimates - sizes)

    def cost(shape: Spread) -> float:  # Laplace's likelihood, which one wild error does not rule
        scales = half_interval(shape, estimates, strengths)
        return float(np.log(np.mean(errors / scales) + 1e-12) + np.log(scales).mean())

    knees = np.median(strengths) * KNEES
    shape = min((Spread(factor=1, power=p, knee=k) for p, k in product(POWERS, knees)), key=cost)
    scores = np.sort(errors / half_interval(shape, estimates, strengths))
    rank = min(ceil((len(scores) + 1) * COVERAGE), len(scores))
    return Spread(factor=scores[rank - 1], power=shape.power, knee=shape.knee)


def choose(learn: Learner, examples: SizingExamples, strengths: Floats, folds: NDArray[np.intp]) -> Choice:
    rows, sizes = examples.rows, examples.sizes
    held_out: dict[str, Floats] = {}
    tests = [folds == fold for fold in np.unique(folds)]
    for test in tests:
        for name, sizer in learn(examples[~test]).items():
            estimate = np.maximum(sizer.predict(rows[test]), SMALLEST * sizes.min())
            held_out.setdefault(name, np.empty(len(sizes)))[test] = estimate

    def best(among: NDArray[np.bool_]) -> tuple[str, Spread]:
        name = min(held_out, key=lambda name: np.mean((held_out[name] - sizes)[among] ** 2))
        return name, conformal(sizes[among], held_out[name][among], strengths[among])

    estimates, halves = np.empty((2, len(sizes)))
    for test in tests:
        name, spread = best(~test)
        estimates[test] = held_out[name][test]
        halves[test] = half_interval(spread, estimates[test], strengths[test])
    name, spread = best(np.ones(len(sizes), bool))
    return Choice(name, learn(examples)[name], spread, estimates, halves)
