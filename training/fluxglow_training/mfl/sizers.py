"""The models that can size one dimension of a flaw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.base import clone
from xgboost import XGBRegressor

from fluxglow.mfl import features
from fluxglow.mfl.glcm import Floats
from fluxglow_training.export import Exported, checked
from fluxglow_training.mfl.graphs import Builder, add_regressor, add_smooth
from fluxglow_training.mfl.smooth import Smooth, fit_smooth

EVERY = range(len(features.NAMES))
SIGNAL = EVERY[features.SIGNAL_COLUMNS]
EXCESS = np.log(4)  # a wild signal's estimate stays within this factor of the sizes trained on


class Sizer(Protocol):
    def predict(self, rows: Floats) -> Floats: ...

    def export(self, rows: Floats) -> Exported:
        """Its graph, which has been compared with it on `rows`."""


# Fits some sizers to rows of features and their sizes, and names them. Cross-validation picks one.
Learner = Callable[[Floats, Floats], dict[str, Sizer]]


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

    def learn(rows: Floats, sizes: Floats) -> dict[str, Sizer]:
        return {
            name: OnColumns(clone(regressor).fit(rows[:, list(columns)], sizes), list(columns))
            for name, (columns, regressor) in choices.items()
        }

    return learn


@dataclass(frozen=True)
class Boosted:
    """Trees on every feature, which mend the log size that a smooth base gives from the signal features."""

    base: Smooth | None
    trees: XGBRegressor
    limits: tuple[float, float]

    def predict(self, rows: Floats) -> Floats:
        start = self.base.predict(rows[:, SIGNAL]) if self.base else 0.0
        return np.asarray(np.exp(np.clip(start + self.trees.predict(rows).astype(np.float64), *self.limits)))

    def export(self, rows: Floats) -> Exported:
        build = Builder()
        log_size = add_regressor(build, self.trees, EVERY)
        if self.base:
            log_size = build.op("Add", log_size, add_smooth(build, self.base, SIGNAL))
        size = build.op("Exp", build.op("Clip", log_size, *np.array(self.limits)))
        return checked(build.finish(size, rows.shape[1]), rows, self.predict(rows))


def boosted(seed: int) -> Learner:
    def trees(rows: Floats, target: Floats, rounds: int, depth: int, rate: float) -> XGBRegressor:
        settings = {"n_estimators": rounds, "max_depth": depth, "learning_rate": rate, "max_bin": 64}
        return XGBRegressor(**settings, subsample=0.8, random_state=seed, n_jobs=1).fit(rows, target)

    def learn(rows: Floats, sizes: Floats) -> dict[str, Sizer]:
        target = np.log(sizes)
        limits = (target.min() - EXCESS, target.max() + EXCESS)
        base = fit_smooth(rows[:, SIGNAL], target)
        left = target - base.predict(rows[:, SIGNAL])
        return {
            "Gaussian process and 10 trees": Boosted(base, trees(rows, left, 10, 2, 0.03), limits),
            "Gaussian process and 50 trees": Boosted(base, trees(rows, left, 50, 3, 0.06), limits),
            "80 trees": Boosted(None, trees(rows, target, 80, 3, 0.1), limits),
        }

    return learn
