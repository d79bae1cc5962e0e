"""How much it flatters a model to choose its features on the test set, as the paper does."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fluxglow.runtime.progress import track
from fluxglow_training.study.lab import Array, Lab
from fluxglow_training.study.mfl.boosting import Boosting, estimates, score_subset
from fluxglow_training.study.mfl.optimisers import Space
from fluxglow_training.study.mfl.problem import Problem, rmse
from fluxglow_training.study.mfl.search import search


@dataclass(frozen=True)
class SelectionBias:
    """Two errors for every image."""

    claimed: Array  # when it was in the test set that chose the features
    fresh: Array  # when it had no part in training or choosing

    @property
    def understated(self) -> float:
        """As a share of the fresh RMSE."""
        return 1 - rmse(self.claimed) / rmse(self.fresh) if self.fresh.any() else 0.0


def measure_selection_bias(
    lab: Lab,
    features: Array,
    target: Array,
    groups: Array,
    boosting: Boosting,
    space: Space,
    seed: int,
    task: str,
) -> SelectionBias:
    """In turn, DPGWO chooses on one group, the next is kept fresh, and the rest train.

    Both errors are then of the same images and the same models, so choosing is all that sets them apart.
    """
    claimed, fresh = np.zeros(len(target)), np.zeros(len(target))
    count = int(groups.max()) + 1
    for turn in track(range(count), task):
        tested, unseen = groups == turn, groups == (turn + 1) % count
        problem = Problem(features, target, ((np.flatnonzero(~tested & ~unseen), np.flatnonzero(tested)),))
        [run] = search(lab, partial(score_subset, problem, boosting), space, [("DPGWO", turn)], seed)
        errors = estimates(problem, boosting, run.subsets[run.best])[0] - target
        claimed[tested], fresh[unseen] = errors[tested], errors[unseen]
    return SelectionBias(claimed, fresh)
