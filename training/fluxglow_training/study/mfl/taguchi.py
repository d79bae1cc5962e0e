"""The paper's first three stages: rank the features, run the L16 array, and pick a row."""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.feature_selection import f_regression, mutual_info_regression

from fluxglow_training.study.lab import Array, Lab
from fluxglow_training.study.mfl.anova import Setting, fitted
from fluxglow_training.study.mfl.decision import RMSE_INNER, desirability
from fluxglow_training.study.mfl.models import MODELS, ChosenModel, fit
from fluxglow_training.study.mfl.optimisers import FEWEST, MOST, Subset
from fluxglow_training.study.mfl.problem import Problem

SELECTIONS = ("FS", "MIS")
COUNTS = (15, 17, 19, 21)
# An L16 has room for four models. These are the paper's for each dimension.
LEVELS = {
    "length": ("DT", "LiR", "LoR", "XGB"),
    "width": ("ABR", "LiR", "RF", "XGB"),
    "depth": ("ABR", "LiR", "RF", "XGB"),
}


def l16(models: tuple[str, ...]) -> list[Setting]:
    return [
        Setting(SELECTIONS[(row // 2) ^ (column // 2)], model, count)
        for row, model in enumerate(models)
        for column, count in enumerate(COUNTS)
    ]


def relevance(features: Array, sizes: Array, seed: int) -> Array:
    """Each feature's F-score, and in a second row its mutual information with the size."""
    features = features.astype(np.float64)
    varied = np.ptp(features, axis=0) > 0
    scores = np.zeros((len(SELECTIONS), features.shape[1]))
    scores[0, varied] = f_regression(features[:, varied], sizes)[0]
    scores[1, varied] = mutual_info_regression(features[:, varied], sizes, random_state=seed)
    return scores


def _leading(scores: Array, setting: Setting) -> Subset:
    order = np.argsort(-scores[SELECTIONS.index(setting.selection)], kind="stable")
    return tuple(sorted(order[: setting.features].tolist()))


def _estimates(problem: Problem, scores: list[Array], seed: int, setting: Setting) -> Array:
    estimates = []
    for (rows, _), fold_scores in zip(problem.folds, scores, strict=True):
        features = problem.features[:, list(_leading(fold_scores, setting))]
        estimates.append(fit(setting.model, features[rows], problem.target[rows], seed).predict(features))
    return np.array(estimates)


@dataclass(frozen=True)
class Taguchi:
    relevance: Array
    settings: list[Setting]
    responses: Array  # a row for each setting
    model_errors: dict[str, Array]  # of each of the six models on all features, out of fold

    def best(self) -> ChosenModel:
        """The row with the least inner RMSE. Logistic regression knows only a few sizes, so cannot win."""
        rows = [row for row, setting in enumerate(self.settings) if setting.model != "LoR"]
        row = min(rows, key=lambda row: self.responses[row, RMSE_INNER])
        setting = self.settings[row]
        return ChosenModel(setting.model, _leading(self.relevance, setting), self.responses[row])

    def most_desirable(self) -> tuple[Setting, Array, float]:
        """The setting, run or not, whose fitted responses are the most desirable; those; and how much."""
        models = sorted({each.model for each in self.settings})
        grid = [Setting(*each) for each in itertools.product(SELECTIONS, models, range(FEWEST, MOST + 1))]
        responses = fitted(self.settings, self.responses, grid)
        scores = desirability(responses, self.responses)
        best = int(scores.argmax())
        return grid[best], responses[best], float(scores[best])


def run_taguchi(lab: Lab, problem: Problem, dimension: str, seed: int) -> Taguchi:
    # Ranked within each fold, or the ranking would have seen the images that score it.
    scores = [relevance(problem.features[rows], problem.target[rows], seed) for rows, _ in problem.folds]
    array = l16(LEVELS[dimension])
    whole = [Setting(SELECTIONS[0], model, problem.features.shape[1]) for model in MODELS]
    estimates = lab.map(partial(_estimates, problem, scores, seed), [*array, *whole], f"{dimension}: L16")
    return Taguchi(
        relevance(problem.features, problem.target, seed),
        array,
        np.array([problem.responses(each) for each in estimates[: len(array)]]),
        dict(zip(MODELS, map(problem.errors, estimates[len(array) :]), strict=True)),
    )
