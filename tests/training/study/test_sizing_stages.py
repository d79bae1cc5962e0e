from dataclasses import replace

import numpy as np
import pytest

from fluxglow.artifacts.model import Graph
from fluxglow.domain.errors import DataError
from fluxglow_training.mfl.sizers import SizingExamples
from fluxglow_training.study.mfl.boosting import Boosting, draw_settings, estimates
from fluxglow_training.study.mfl.deploy import learn
from fluxglow_training.study.mfl.experiments import ExperimentPlan, study_dimension
from fluxglow_training.study.mfl.models import ChosenModel, fit
from fluxglow_training.study.mfl.optimisers import Space
from fluxglow_training.study.mfl.problem import rmse
from fluxglow_training.study.mfl.run import gather
from fluxglow_training.study.mfl.selection_bias import measure_selection_bias
from fluxglow_training.study.mfl.taguchi import relevance
from fluxglow_training.study.noise import rmse_difference

TREES, LINEAR = Boosting("gbtree", 30, 0.25, 0.1), Boosting("gblinear", 500, 0.75, 0.05)
SUBSET = tuple(range(1, 19))


@pytest.mark.parametrize("boosting", [TREES, LINEAR, replace(LINEAR, n_estimators=7)], ids=str)
def test_the_quick_scorer_answers_as_xgbregressor_does(cracks, boosting):
    problem = cracks.problem("length", 0)
    features = (problem.features + 5 * problem.features[:, :1] + 100).astype(np.float32).astype(float)
    features[:, 4] = 3
    problem = replace(problem, features=features)
    columns = features[:, list(SUBSET)]
    for (rows, _), quick in zip(problem.folds, estimates(problem, boosting, SUBSET), strict=True):
        assert quick == pytest.approx(
            fit(boosting, columns[rows], problem.target[rows], 0).predict(columns), rel=1e-4
        )


@pytest.mark.parametrize("model", ["DT", "LiR", "XGB", "ABR", "RF", TREES, LINEAR], ids=str)
def test_whatever_can_win_exports(cracks, model):
    rows, sizes = cracks.features, cracks.sizes["length"]
    examples = SizingExamples(rows, np.zeros_like(rows), sizes)
    [sizer] = learn(ChosenModel(model, SUBSET, np.zeros(4)), cracks.names, 0, examples).values()
    unseen = (rows + rows[::-1]).astype(np.float32).astype(float) / 2
    assert Graph(sizer.export(rows).onnx).run(unseen).ravel() == pytest.approx(
        sizer.predict(unseen), rel=1e-4
    )


def test_both_rankings_find_the_feature_that_matters(cracks):
    features = cracks.features.copy()
    features[:, 0] = 1
    scores = relevance(features, 3 * features[:, 7] + features[:, 8] / 9, 0)
    assert scores.argmax(axis=1).tolist() == [7, 7]
    assert scores[:, 0].tolist() == [0, 0]


def test_tuning_tries_both_boosters_without_repeats():
    settings = draw_settings(20, np.random.default_rng(0))
    assert len(set(settings)) == 40
    assert sum(each.booster == "gblinear" for each in settings) == 20


def test_no_specimen_is_on_both_sides_of_a_split(cracks):
    inner = cracks.specimens[~cracks.untouched]
    assert not set(inner) & set(cracks.specimens[cracks.untouched])
    for trained, scored in cracks.problem("length", 0).folds:
        assert not set(inner[trained]) & set(inner[scored])


def test_the_untouched_images_choose_nothing(lab, cracks):
    plan = ExperimentPlan(draws=1, population=5, iterations=3, runs=2)
    spoiled = replace(cracks, sizes={"length": cracks.sizes["length"] + 50 * cracks.untouched})
    true, false = (study_dimension(lab, each, "length", plan, 0) for each in (cracks, spoiled))
    assert true.chosen == false.chosen
    for stage, choice in true.choices.items():
        assert (choice.model, choice.subset) == (false.choices[stage].model, false.choices[stage].subset)
        assert true.errors[stage] - false.errors[stage] == pytest.approx(50)
    assert rmse(true.errors[true.chosen]) < 0.6 * cracks.sizes["length"].std()


def test_choosing_on_the_test_set_flatters_pure_noise(lab, cracks):
    noise = np.random.default_rng(1).normal(size=60)
    found = measure_selection_bias(
        lab, cracks.features, noise, cracks.groups, LINEAR, Space(22, 10, 10), 0, ""
    )
    assert rmse_difference(found.claimed, found.fresh, cracks.specimens, 0).high < 0


def test_like_errors_are_within_noise():
    errors = np.random.default_rng(0).normal(size=40)
    others = errors[::-1]
    assert "within noise" in rmse_difference(errors, others, np.arange(40), 0).spelled()
    assert not rmse_difference(3 * errors, others, np.arange(40), 0).within_noise


def regather(cracks, **changes):
    given = {"features": cracks.features, "sizes": cracks.sizes, "specimens": list(cracks.specimens)}
    return gather(cracks.names, **(given | changes), seed=0)


def test_a_constant_feature_is_dropped_and_too_many_are_named(cracks):
    assert regather(cracks, features=cracks.features * (np.arange(22) > 0)).names == cracks.names[1:]
    with pytest.raises(DataError, match=r"UNF, ETR.* are constant"):
        regather(cracks, features=cracks.features * (np.arange(22) > 6))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"specimens": list("abcde") * 12}, "60 from 5 specimens; the study needs at least 30 from 6"),
        ({"specimens": ["a"] * 55 + list("bcdef")}, "a few specimens hold nearly all"),
        ({"sizes": {"width": np.r_[2, np.ones(59)]}}, "width_mm is constant"),
    ],
)
def test_what_the_data_lacks_is_named(cracks, changes, message):
    with pytest.raises(DataError, match=message):
        regather(cracks, **changes)
