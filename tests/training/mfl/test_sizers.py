import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from xgboost import XGBRegressor

from fluxglow.artifacts.model import Graph
from fluxglow.domain.errors import ModelError
from fluxglow.methods.mfl.sizing import half_interval
from fluxglow_training.mfl.calibrate import choose, conformal, specimen_folds
from fluxglow_training.mfl.gaussian_process import MAX_CENTRES, fit_process
from fluxglow_training.mfl.sizers import OnColumns, SizingExamples, on_columns

COLUMNS = [7, 0, 21, 3]


def table(count, seed=0):
    rows = np.random.default_rng(seed).normal(size=(count, 22)).astype(np.float32).astype(float)
    return rows, 5 + rows[:, 7] - 0.5 * rows[:, 21]


@pytest.mark.parametrize(
    "regressor",
    [
        XGBRegressor(n_estimators=20, n_jobs=1),
        XGBRegressor(n_estimators=20, n_jobs=1, base_score=0.25),
        XGBRegressor(n_estimators=20, n_jobs=1, booster="gblinear"),
        XGBRegressor(n_estimators=20, n_jobs=1, booster="gblinear", base_score=0.75),
        RandomForestRegressor(5, random_state=0),
    ],
)
def test_a_graph_answers_as_its_regressor_on_new_rows(regressor):
    (rows, sizes), (new, _) = table(60), table(40, 1)
    exported = OnColumns(regressor.fit(rows[:, COLUMNS], sizes), COLUMNS).export(rows)
    np.testing.assert_allclose(Graph(exported.onnx).run(new)[:, 0], regressor.predict(new[:, COLUMNS]), 1e-4)


def test_an_export_that_differs_fails():
    rows, sizes = table(60)
    regressor = XGBRegressor(n_estimators=5, n_jobs=1, booster="gblinear", objective="reg:gamma")
    with pytest.raises(ModelError, match="differs"):
        OnColumns(regressor.fit(rows[:, COLUMNS], sizes), COLUMNS).export(rows)


def test_the_smooth_model_is_bounded_and_learns_to_ignore_lift_off():
    rows = table(900)[0][:, :4]
    rows[:, 3] = rows[:, 2] + 0.01 * rows[:, 3]  # all but the same, until the probe lifts
    lift = np.tile([0, 0, 0, 0.05], (900, 1))
    process = fit_process(rows[:800], lift[:800], np.sin(rows[:800, 1]) + rows[:800, 3])
    assert len(process.centres) == MAX_CENTRES
    assert np.abs(process.predict(rows[800:]) - np.sin(rows[800:, 1]) - rows[800:, 3]).mean() < 0.03
    assert np.abs(process.predict(rows[800:] + lift[800:]) - process.predict(rows[800:])).mean() < 0.02


def test_intervals_hold_nine_in_ten_of_faint_and_of_strong_signals():
    rng = np.random.default_rng(0)
    estimates, strengths = rng.uniform(1, 5, 6000), np.exp(rng.uniform(0, 3, 6000))
    sizes = estimates + rng.normal(0, 0.05 * estimates * np.hypot(1, 4.5 / strengths))
    spread = conformal(sizes[:1000], estimates[:1000], strengths[:1000])
    held = (np.abs(sizes - estimates) <= half_interval(spread, estimates, strengths))[1000:]
    for part in (strengths[1000:] < 2, strengths[1000:] > 10):
        assert held[part].mean() == pytest.approx(0.9, abs=0.035)


def test_a_specimen_is_never_scored_by_a_model_that_saw_it():
    rows = np.repeat(table(30)[0], 2, axis=0)
    sizes = np.repeat(np.random.default_rng(2).uniform(1, 2, 30), 2)  # nothing to learn, much to remember
    folds = specimen_folds([f"tube {index // 2}" for index in range(60)], 5, 0)
    learn = on_columns({"trees": (COLUMNS, XGBRegressor(n_estimators=20, n_jobs=1))})
    choice = choose(learn, SizingExamples(rows, 0 * rows, sizes), np.ones(60), folds)
    assert (
        np.abs(choice.sizer.predict(rows) - sizes).mean()
        < 0.05
        < 0.2
        < np.abs(choice.estimates - sizes).mean()
    )


def test_cross_validation_picks_the_better_sizer():
    rows, sizes = table(60)
    linear = XGBRegressor(n_estimators=20, n_jobs=1, booster="gblinear")
    learn = on_columns({"blind": ([1, 2], linear), "sighted": (COLUMNS, linear)})
    assert (
        choose(learn, SizingExamples(rows, 0 * rows, sizes), np.ones(60), np.arange(60) % 3).name == "sighted"
    )
