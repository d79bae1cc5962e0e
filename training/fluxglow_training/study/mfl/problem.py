"""One dimension to be estimated, the folds that score a try at it, and the paper's four responses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fluxglow_training.study.lab import Array

Fold = tuple[Array, Array]  # the rows to train on, and the rows to score


@dataclass(frozen=True)
class Problem:
    features: Array
    target: Array
    folds: tuple[Fold, ...]

    def responses(self, estimates: Iterable[Array]) -> Array:
        """R² and RMSE, of training and scored rows, pooled over the folds. Each fold estimates all rows."""
        errors = [each - self.target for each in estimates]
        r2, root = [], []
        for part in zip(*self.folds, strict=True):
            square = np.mean(np.concatenate([e[rows] for e, rows in zip(errors, part, strict=True)]) ** 2)
            variance = self.target[np.concatenate(part)].var()
            r2.append(1 - square / variance if variance > 0 else np.nan)
            root.append(np.sqrt(square))
        return np.array([*r2, *root])

    def errors(self, estimates: Iterable[Array]) -> Array:
        """Each row's error in the fold that scores it."""
        errors = np.full(len(self.target), np.nan)
        for (_, rows), each in zip(self.folds, estimates, strict=True):
            errors[rows] = each[rows] - self.target[rows]
        return errors


def rotate(groups: Array) -> tuple[Fold, ...]:
    """Folds that each score one group and train on the others."""
    return tuple((np.flatnonzero(groups != g), np.flatnonzero(groups == g)) for g in np.unique(groups))


def rmse(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
