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
from fluxglow_training.mfl.gaussian_process import GaussianProcess, fit_process
from fluxglow_training.mfl.graphs import Builder, add_process, add_regressor

EVERY = range(len(features.NAMES))
SIGNAL = EVERY[features.SIGNAL_COLUMNS]
EXCESS = 4  # a wild signal's estimate stays within this factor of the sizes trained on
# Trees only mend a Gaussian process, so they are few and shallow. Alone they are for when it does not fit.
LIGHT = {"n_estimators": 10, "max_depth": 2, "learning_rate": 0.03}
HEAVY = {"n_estimators": 50, "max_depth": 3, "learning_rate": 0.06}
ALONE = {"n_estimators": 80, "max_depth": 3, "learning_rate": 0.1}
SAMPLING = {"max_bin": 64, "subsample": 0.8}  # coarse and varied, since there are few flaws


@dataclass(frozen=True)
class SizingExamples:
    rows: Floats
    lift: Floats  # how a lift-off error changes each row
    sizes: Floats

    def __getitem__(self, which: NDArray[np.bool_]) -> "SizingExamples":
        return SizingExamples(self.rows[which], self.lift[which], self.sizes[which])


class Sizer(Protocol):
    def predict(self, rows: Floats) -> Floats: ...

    def export(self, rows: Floats) -> Exported:
        """Its graph, which has been compared with it on `rows`."""


# Fits some sizers and names them. Cross-validation picks one.
Learner = Callable[[SizingExamples], dict[str, Sizer]]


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

    def learn(examples: SizingExamples) -> dict[str, Sizer]:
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

    base: GaussianProcess | None
    trees: XGBRegressor
    limits: tuple[float, float]

    def predict(self, rows: Floats) -> Floats:
        start = self.base.predict(rows[:, SIGNAL]) if self.base else 0.0
        return np.asarray(np.clip(start + self.trees.predict(rows).astype(np.float64), *self.limits) ** 2)

    def export(self, rows: Floats) -> Exported:
        build = Builder()
        root = add_regressor(build, self.trees, EVERY)
        if self.base:
            root = build.op("Add", root, add_process(build, self.base, SIGNAL))
        root = build.op("Clip", root, *np.array(self.limits))
        return checked(build.finish(build.op("Mul", root, root), rows.shape[1]), rows, self.predict(rows))


def boosted(seed: int) -> Learner:
    def trees(rows: Floats, target: Floats, settings: dict[str, Any]) -> XGBRegressor:
        return XGBRegressor(**settings | SAMPLING, random_state=seed, n_jobs=1).fit(rows, target)

    def learn(examples: SizingExamples) -> dict[str, Sizer]:
        # Errors grow with size, but less than in proportion; on the root they are about even.
        rows, target = examples.rows, np.sqrt(examples.sizes)
        limits = (target.min() / EXCESS**0.5, target.max() * EXCESS**0.5)
        base = fit_process(rows[:, SIGNAL], examples.lift[:, SIGNAL], target)
        left = target - base.predict(rows[:, SIGNAL])
        return {
            "Gaussian process and 10 trees": Boosted(base, trees(rows, left, LIGHT), limits),
            "Gaussian process and 50 trees": Boosted(base, trees(rows, left, HEAVY), limits),
            "80 trees": Boosted(None, trees(rows, target, ALONE), limits),
        }

    return learn
