"""XGBoost as the paper tunes it, and quick scoring of one setting on many subsets of features."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xgboost

from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.optimisers import Subset
from fluxglow_training.study.mfl.problem import Problem

BOOSTERS = ("gbtree", "gblinear")
# Table 8 of the paper.
ROUNDS = (100, 500, 900, 1100, 1500)
BASE_SCORES = (0.25, 0.5, 0.75, 1.0)
LEARNING_RATES = (0.05, 0.1, 0.15)
# The paper does not tune these. A hundred images cannot fill deeper trees or finer bins, which cost 5x.
TREE_SHAPE = {"max_depth": 3, "max_bin": 32}
SHORT_ROUNDS = (10, 20, 40, 80)
SHORT_RATE = 0.3  # XGBoost's default


@dataclass(frozen=True)
class Boosting:
    booster: str
    n_estimators: int
    base_score: float
    learning_rate: float

    def __str__(self) -> str:
        return f"{self.booster} ({self.n_estimators} rounds at {self.learning_rate} from {self.base_score})"

    @property
    def parameters(self) -> dict[str, Any]:
        """All but the number of rounds. One thread, since gblinear's threads race."""
        return {
            "booster": self.booster,
            "base_score": self.base_score,
            "learning_rate": self.learning_rate,
            "n_jobs": 1,
            **(TREE_SHAPE if self.booster == "gbtree" else {}),
        }

    def shorter(self) -> list["Boosting"]:
        """Fewer trees in longer steps, fewest first. Rounds of gblinear cost nothing, so it has none."""
        counts = SHORT_ROUNDS if self.booster == "gbtree" else ()
        return [replace(self, n_estimators=count, learning_rate=SHORT_RATE) for count in counts]


def draw_settings(count: int, rng: np.random.Generator) -> list[Boosting]:
    """A randomized search of Table 8: `count` different settings for each booster."""
    grid = list(itertools.product(ROUNDS, BASE_SCORES, LEARNING_RATES))
    return [Boosting(name, *grid[i]) for name in BOOSTERS for i in rng.permutation(len(grid))[:count]]


def _tree_estimates(boosting: Boosting, features: Array, target: Array, rows: Array) -> Array:
    training = xgboost.DMatrix(features[rows], target[rows], nthread=1)
    booster = xgboost.Booster(boosting.parameters, [training])
    for step in range(boosting.n_estimators):
        booster.update(training, step)
    return np.asarray(booster.inplace_predict(features))


def _linear_estimates(boosting: Boosting, features: Array, target: Array, rows: Array) -> Array:
    """What gblinear estimates from standardised features, without running its rounds.

    A round is one damped Gauss-Seidel sweep of the normal equations, bias first. That is an affine map of
    the weights, so 1500 rounds are a matrix power: a hundred times quicker, and equal but for rounding.
    """
    seen = features[rows].astype(np.float64)
    deviation = seen.std(axis=0)
    design = np.c_[np.ones(len(features)), (features - seen.mean(axis=0)) / np.where(deviation, deviation, 1)]
    design = design[:, design[rows].any(axis=0)]  # a column that is constant here gets no weight
    gram, size = design[rows].T @ design[rows], design.shape[1]
    sweep = np.tril(gram, -1) + np.diag(gram.diagonal() / boosting.learning_rate)
    one_round = np.eye(size + 1)
    one_round[:size] += np.linalg.solve(
        sweep, np.c_[-gram, (target[rows] - boosting.base_score) @ design[rows]]
    )
    weights = np.linalg.matrix_power(one_round, boosting.n_estimators)[:size, size]
    return np.asarray(boosting.base_score + design @ weights)


def estimates(problem: Problem, boosting: Boosting, subset: Subset) -> list[Array]:
    """For each fold, the estimates of all rows by a model of its training rows."""
    estimate = _tree_estimates if boosting.booster == "gbtree" else _linear_estimates
    features = problem.features[:, list(subset)]
    return [estimate(boosting, features, problem.target, rows) for rows, _ in problem.folds]


def score_subset(problem: Problem, boosting: Boosting, subset: Subset) -> Array:
    return problem.responses(estimates(problem, boosting, subset))
