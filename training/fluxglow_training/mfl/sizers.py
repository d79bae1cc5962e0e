"""The models that can size one dimension of a flaw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from xgboost import XGBRegressor

from fluxglow.methods.mfl import features
from fluxglow.methods.mfl.glcm import Floats
from fluxglow_training.export import Exported, checked
from fluxglow_training.mfl.graphs import Builder, add_regressor, add_smooth
from fluxglow_training.mfl.smooth import Smooth, fit_smooth

EVERY = range(len(features.NAMES))
SIGNAL = EVERY[features.SIGNAL_COLUMNS]
EXCESS = 4  # a wild signal's estimate stays within this factor of the sizes trained on


@dataclass(frozen=True)
class Examples:
    rows: Floats
    lift: Floats  # how a lift-off error changes each row
    sizes: Floats

    def __getitem__(self, which: NDArray[np.bool_]) -> "Examples":
        return Examples(self.rows[which], self.lift[which], self.sizes[which])


class Sizer(Protocol):
    def predict(self, rows: Floats) -> Floats: ...

    def export(self, rows: Floats) -> Exported:
        """Its graph, which has been compared with it on `rows`."""


# Fits some sizers and names them. Cross-validation picks one.
Learner = Callable[[Examples], dict[str, Sizer]]


@dataclass(frozen=True)
class OnColumns:
    """A fitted XGBoost (gbtree or gblinear) or scikit-learn regressor that reads some of the features."""

    regressor: Any
    columns: Sequence[int]

    def predict(self, rows: Floats) -> Floats:
        return np.asarray(self.regressor.predict(rows[:, self.columns]), dtype=np.float64).ravel()

    def export(self, rows: Floats) -> Exported:
        build = Builder()
        graph = build.finish(add_regressor(build, self.regressor, self.columns), rows.shape[1])
        # A linear model sums large terms of both signs, and XGBoost does so in single precision.
        return checked(graph, rows, self.predict(rows), tolerance=1e-3)


def on_columns(choices: dict[str, tuple[Sequence[int], Any]]) -> Learner:
    """A learner from named pairs of feature columns and an unfitted regressor."""

    def learn(examples: Examples) -> dict[str, Sizer]:
        return {
            name: OnColumns(
                clone(regressor).fit(examples.rows[:, list(columns)], examples.sizes), list(columns)
            )
            for name, (columns, regressor) in choices.items()
        }

    return learn


@dataclass(frozen=True)
class Boosted:
    """Trees on every feature, which mend the root of the size that a smooth base gives."""

    base: Smooth | None
    trees: XGBRegressor
    limits: tuple[float, float]

    def predict(self, rows: Floats) -> Floats:
        start = self.base.predict(rows[:, SIGNAL]) if self.base else 0.0
        return np.asarray(np.clip(start + self.trees.predict(rows).astype(np.float64), *self.limits) ** 2)

    def export(self, rows: Floats) -> Exported:
        build = Builder()
        root = add_regressor(build, self.trees, EVERY)
        if self.base:
            root = build.op("Add", root, add_smooth(build, self.base, SIGNAL))
        root = build.op("Clip", root, *np.array(self.limits))
        return checked(build.finish(build.op("Mul", root, root), rows.shape[1]), rows, self.predict(rows))


def boosted(seed: int) -> Learner:
    def trees(rows: Floats, target: Floats, rounds: int, depth: int, rate: float) -> XGBRegressor:
        settings = {"n_estimators": rounds, "max_depth": depth, "learning_rate": rate, "max_bin": 64}
        return XGBRegressor(**settings, subsample=0.8, random_state=seed, n_jobs=1).fit(rows, target)

    def learn(examples: Examples) -> dict[str, Sizer]:
        # Errors grow with size, but less than in proportion; on the root they are about even.
        rows, target = examples.rows, np.sqrt(examples.sizes)
        limits = (target.min() / EXCESS**0.5, target.max() * EXCESS**0.5)
        base = fit_smooth(rows[:, SIGNAL], examples.lift[:, SIGNAL], target)
        left = target - base.predict(rows[:, SIGNAL])
        return {
            "Gaussian process and 10 trees": Boosted(base, trees(rows, left, 10, 2, 0.03), limits),
            "Gaussian process and 50 trees": Boosted(base, trees(rows, left, 50, 3, 0.06), limits),
            "80 trees": Boosted(None, trees(rows, target, 80, 3, 0.1), limits),
        }

    return learn
