"""How the optimisers compare over repeated runs."""

from dataclasses import dataclass

import numpy as np

from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.decision import RMSE_INNER, RMSE_TRAIN, deng
from fluxglow_training.study.mfl.indicators import igd, pareto_front, spacing
from fluxglow_training.study.mfl.optimisers import OPTIMISERS
from fluxglow_training.study.mfl.search import SearchRun

# On given images R² is a function of RMSE, so the paper's four objectives are these two.
OBJECTIVES = [RMSE_TRAIN, RMSE_INNER]


@dataclass(frozen=True)
class Contest:
    runs: list[SearchRun]  # by number, then in the order of `OPTIMISERS`
    fronts: list[Array]  # for each run, which of its evaluations are on its Pareto front
    measures: dict[str, Array]  # each with a row a run number and a column an optimiser

    def of(self, optimiser: str) -> list[SearchRun]:
        return [run for run in self.runs if run.optimiser == optimiser]

    def cost(self, measure: str) -> Array:
        """The measure, signed so that lower is better."""
        return -self.measures[measure] if measure == "deng" else self.measures[measure]


def judge(runs: list[SearchRun]) -> Contest:
    """The reference front is that of all runs together, and objectives are scaled to the runs' fronts."""
    fronts = [pareto_front(np.array(run.responses)[:, OBJECTIVES]) for run in runs]
    pooled = np.vstack([np.array(run.responses)[front] for run, front in zip(runs, fronts, strict=True)])
    points = pooled[:, OBJECTIVES]
    extent = np.ptp(points, axis=0)
    points = (points - points.min(axis=0)) / np.where(extent > 0, extent, 1)
    reference = points[pareto_front(points)]
    ends = np.cumsum([len(front) for front in fronts])[:-1]
    measures = {
        "rmse_inner": [run.costs.min() for run in runs],
        "deng": [scores.max() for scores in np.split(deng(pooled), ends)],
        "igd": [igd(front, reference) for front in np.split(points, ends)],
        "spacing": [spacing(front) for front in np.split(points, ends)],
    }
    return Contest(runs, fronts, {k: np.reshape(v, (-1, len(OPTIMISERS))) for k, v in measures.items()})
