"""Comparing optimisers: Pareto fronts, IGD, spacing and rank tests. Every objective is minimised."""

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from fluxglow_training.study.lab import Array


def pareto_front(points: Array) -> Array:
    """The indices of the points, of two objectives, that no other betters; a repeated point counts once."""
    order = np.lexsort((points[:, 1], points[:, 0]))
    second = points[order, 1]
    return np.asarray(order[second < np.minimum.accumulate(np.r_[np.inf, second[:-1]])])


def igd(front: Array, reference: Array) -> float:
    """Inverted generational distance: how far the reference front is from `front`, on average."""
    return float(cdist(reference, front).min(axis=1).mean())


def spacing(front: Array) -> float:
    """Schott's spacing: how unevenly the points lie. NaN for under three, which cannot be uneven."""
    if len(front) < 3:
        return float("nan")
    distances = cdist(front, front, "cityblock")
    np.fill_diagonal(distances, np.inf)
    return float(distances.min(axis=1).std(ddof=1))


def friedman(costs: Array) -> tuple[Array, float]:
    """Each column's mean rank over the rows (1 is the lowest cost), and the test's p-value."""
    ranks = stats.rankdata(costs, axis=1).mean(axis=0)
    if (costs == costs[:, :1]).all():
        return ranks, 1.0
    return ranks, float(stats.friedmanchisquare(*costs.T).pvalue)


def wilcoxon(costs: Array, others: Array) -> float:
    """The two-sided p-value that paired runs differ."""
    return 1.0 if (costs == others).all() else float(stats.wilcoxon(costs, others).pvalue)
