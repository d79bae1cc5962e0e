"""One DPGWO run at the paper's size, beside a plain loop of `XGBRegressor.fit` over the same subsets."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, side_by_side
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.mfl.table import feature_table
from fluxglow_training.simulate.mfl import write_dataset
from fluxglow_training.study.lab import open_lab
from fluxglow_training.study.mfl.boosting import Boosting, score_subset
from fluxglow_training.study.mfl.models import fit
from fluxglow_training.study.mfl.optimisers import Space
from fluxglow_training.study.mfl.problem import Problem
from fluxglow_training.study.mfl.search import SearchRun, search

IMAGES, TESTED = 115, 20
SPACE = Space(features=22, population=20, iterations=50)
# The paper's tuned models (its Table 9).
MODELS = {"width": Boosting("gbtree", 100, 1.0, 0.05), "length": Boosting("gblinear", 500, 1.0, 0.05)}


def _ours(problem: Problem, boosting: Boosting) -> SearchRun:
    """With an empty cache each time."""
    with tempfile.TemporaryDirectory() as folder, open_lab(Path(folder)) as lab:
        return search(lab, partial(score_subset, problem, boosting), SPACE, [("DPGWO", 0)], seed=0)[0]


def _loop(problem: Problem, boosting: Boosting, run: SearchRun) -> None:
    [(rows, _)] = problem.folds
    costs = []
    for subset in run.subsets:
        features = problem.features[:, list(subset)]
        regressor = fit(boosting, features[rows], problem.target[rows], seed=0)
        costs.append(problem.responses([regressor.predict(features)])[-1])
    np.testing.assert_allclose(costs, run.costs, rtol=1e-3)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_dataset(Path(folder), 0, 140)
        table = feature_table(load_mfl(Path(folder)))
    split = (np.arange(TESTED, IMAGES), np.arange(TESTED))
    for dimension, boosting in MODELS.items():
        problem = Problem(table.glcm[:IMAGES], table.targets[dimension][:IMAGES], (split,))
        run = _ours(problem, boosting)
        ours, peer = side_by_side(
            partial(_ours, problem, boosting), partial(_loop, problem, boosting, run), 3
        )
        work = (
            f"DPGWO, 20 wolves, 50 iterations, {boosting.booster} ({len(set(run.subsets))} distinct subsets)"
        )
        yield Row(work, ours / 1000, "XGBRegressor.fit in a loop", peer / 1000, "s", "3x")
