"""Two ways to fold several responses into one score: Deng's similarity and composite desirability."""

import numpy as np

from fluxglow_training.study.lab import Array

# The paper's four responses. Where it scores on its test set, we score on inner folds.
RESPONSES = ("r2_train", "r2_inner", "rmse_train", "rmse_inner")
HIGHER_IS_BETTER = np.array([True, True, False, False])
RMSE_TRAIN, RMSE_INNER = 2, 3


def deng(responses: Array) -> Array:
    """Each row's likeness to the ideal row, as a share of its likeness to the ideal and the worst.

    It depends on the other rows and can rise when a response gets worse, so it is reported and no more.
    """
    norms = np.linalg.norm(responses, axis=0)
    scaled = responses / np.where(norms > 0, norms, 1)
    best = np.where(HIGHER_IS_BETTER, scaled.max(axis=0), scaled.min(axis=0))
    worst = np.where(HIGHER_IS_BETTER, scaled.min(axis=0), scaled.max(axis=0))
    to_best, to_worst = scaled @ best / (best @ best), scaled @ worst / (worst @ worst)
    return np.asarray(to_best / (to_best + to_worst))


def desirability(responses: Array, observed: Array) -> Array:
    """The geometric mean of each response's place between the worst and best that were `observed`."""
    low, high = observed.min(axis=0), observed.max(axis=0)
    gained = np.where(HIGHER_IS_BETTER, responses - low, high - responses)
    places = np.divide(gained, high - low, out=np.ones_like(gained), where=high > low)
    return np.asarray(places.clip(0, 1).prod(axis=1) ** (1 / len(RESPONSES)))
