"""All of the paper's stages, for one dimension."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fluxglow_training.mfl.calibrate import specimen_folds
from fluxglow_training.study.lab import Array, Lab
from fluxglow_training.study.mfl.boosting import BOOSTERS, Boosting, draw_settings, score_subset
from fluxglow_training.study.mfl.contest import Contest, judge
from fluxglow_training.study.mfl.models import ChosenModel, fit
from fluxglow_training.study.mfl.optimisers import OPTIMISERS, Space
from fluxglow_training.study.mfl.problem import Problem, rotate
from fluxglow_training.study.mfl.search import SearchRun, search
from fluxglow_training.study.mfl.selection_bias import SelectionBias, measure_selection_bias
from fluxglow_training.study.mfl.taguchi import Taguchi, run_taguchi

GROUPS = 6  # the first is left untouched: the paper tests on 20 images of 115
INNER_FOLDS = 3
AS_GOOD = 1.05  # the search uses the fewest trees whose RMSE is within this factor of the tuned model's


@dataclass(frozen=True)
class ExperimentPlan:
    draws: int  # from Table 8, for each booster
    population: int
    iterations: int
    runs: int


PAPER = ExperimentPlan(draws=20, population=20, iterations=50, runs=25)
QUICK = ExperimentPlan(draws=4, population=10, iterations=6, runs=7)


@dataclass(frozen=True)
class Cracks:
    """The cracked images of a data set."""

    names: list[str]  # of the features
    features: Array
    sizes: dict[str, Array]
    specimens: Array
    groups: Array

    @property
    def untouched(self) -> Array:
        return np.asarray(self.groups == 0)

    def problem(self, dimension: str, seed: int) -> Problem:
        """The inner folds. The untouched images are not in it, so nothing can be chosen on them."""
        rows = ~self.untouched
        inner = specimen_folds(self.specimens[rows].tolist(), INNER_FOLDS, seed)
        return Problem(self.features[rows], self.sizes[dimension][rows], rotate(inner))


@dataclass(frozen=True)
class MflFindings:
    taguchi: Taguchi
    tuning: list[ChosenModel]
    searched: ChosenModel  # the model that the optimisers used, on all features
    contest: Contest
    choices: dict[str, ChosenModel]  # by the stage that made each
    chosen: str  # the stage with the least inner RMSE
    errors: dict[str, Array]  # of each choice on the untouched images
    unselected: Array  # the same for `searched`
    selection_bias: SelectionBias


def _least(choices: list[ChosenModel]) -> ChosenModel:
    return min(choices, key=lambda choice: choice.inner_rmse)


def _on_all_features(problem: Problem, boosting: Boosting) -> Array:
    return score_subset(problem, boosting, tuple(range(problem.features.shape[1])))


def _try_settings(lab: Lab, problem: Problem, settings: list[Boosting], task: str = "") -> list[ChosenModel]:
    responses = lab.map(partial(_on_all_features, problem), settings, task)
    everything = tuple(range(problem.features.shape[1]))
    return [ChosenModel(setting, everything, each) for setting, each in zip(settings, responses, strict=True)]


def _shortened(lab: Lab, problem: Problem, tuned: ChosenModel) -> ChosenModel:
    """A stand-in for the tuned model that is cheap enough to fit a hundred thousand times."""
    assert isinstance(tuned.model, Boosting)
    shorter = _try_settings(lab, problem, tuned.model.shorter())
    enough = [each for each in shorter if each.inner_rmse <= AS_GOOD * tuned.inner_rmse]
    return enough[0] if enough else _least(shorter or [tuned])


def _best_found(runs: list[SearchRun], boosting: Boosting) -> ChosenModel:
    return _least([ChosenModel(boosting, run.subsets[run.best], run.responses[run.best]) for run in runs])


def study_dimension(lab: Lab, cracks: Cracks, dimension: str, plan: ExperimentPlan, seed: int) -> MflFindings:
    problem, sizes = cracks.problem(dimension, seed), cracks.sizes[dimension]
    taguchi = run_taguchi(lab, problem, dimension, seed)
    settings = draw_settings(plan.draws, np.random.default_rng(seed))
    tuning = _try_settings(lab, problem, settings, f"{dimension}: Table 8")
    searched = _shortened(lab, problem, _least(tuning))
    boosting = searched.model
    assert isinstance(boosting, Boosting)

    space = Space(len(cracks.names), plan.population, plan.iterations)
    wanted = [(optimiser, number) for number in range(plan.runs) for optimiser in OPTIMISERS]
    score = partial(score_subset, problem, boosting)
    contest = judge(search(lab, score, space, wanted, seed, f"{dimension}: optimisers' iterations"))

    choices = {"L16": taguchi.best()}
    for booster in BOOSTERS:
        choices[booster] = _least([c for c, s in zip(tuning, settings, strict=True) if s.booster == booster])
    choices |= {optimiser: _best_found(contest.of(optimiser), boosting) for optimiser in OPTIMISERS}

    def untouched_errors(choice: ChosenModel) -> Array:
        columns = list(choice.subset)
        regressor = fit(choice.model, problem.features[:, columns], problem.target, seed)
        return np.asarray(
            regressor.predict(cracks.features[cracks.untouched][:, columns]) - sizes[cracks.untouched]
        )

    return MflFindings(
        taguchi,
        tuning,
        searched,
        contest,
        choices,
        chosen=min(choices, key=lambda stage: choices[stage].inner_rmse),
        errors={stage: untouched_errors(choice) for stage, choice in choices.items()},
        unselected=untouched_errors(searched),
        selection_bias=measure_selection_bias(
            lab, cracks.features, sizes, cracks.groups, boosting, space, seed, f"{dimension}: the paper's way"
        ),
    )
