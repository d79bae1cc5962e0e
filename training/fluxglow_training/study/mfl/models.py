"""The paper's six regressors, and a choice of one with its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import AdaBoostRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.boosting import Boosting
from fluxglow_training.study.mfl.decision import RMSE_INNER
from fluxglow_training.study.mfl.optimisers import Subset

MODELS = {
    "DT": "decision tree",
    "LoR": "logistic regression",
    "LiR": "linear regression",
    "XGB": "XGBoost",
    "ABR": "AdaBoost",
    "RF": "random forest",
}
SIZE_CLASSES = 8


class SizeClasses(BaseEstimator):  # type: ignore[misc]
    """Logistic regression as a regressor, as the paper has it: the mean size of the likeliest class."""

    def fit(self, features: Array, sizes: Array) -> "SizeClasses":
        edges = np.quantile(sizes, np.linspace(0, 1, SIZE_CLASSES + 1)[1:-1])
        classes = np.searchsorted(edges, sizes, "left") + np.searchsorted(edges, sizes, "right")
        classes = np.unique(classes, return_inverse=True)[1]
        self.sizes_ = np.bincount(classes, sizes) / np.bincount(classes)
        self.classifier_ = LogisticRegression(max_iter=1000).fit(features, classes)
        return self

    def predict(self, features: Array) -> Array:
        return np.asarray(self.sizes_[self.classifier_.predict(features)])


def fit(model: str | Boosting, features: Array, sizes: Array, seed: int) -> Any:
    """One of `MODELS` at its library's defaults, or tuned XGBoost. Linear models standardise first."""
    if isinstance(model, Boosting):
        regressor = XGBRegressor(n_estimators=model.n_estimators, **model.parameters)
        linear = model.booster == "gblinear"
    else:
        regressor = {
            "DT": DecisionTreeRegressor(random_state=seed),
            "LoR": SizeClasses(),
            "LiR": LinearRegression(),
            "XGB": XGBRegressor(n_jobs=1),
            "ABR": AdaBoostRegressor(random_state=seed),
            "RF": RandomForestRegressor(random_state=seed),
        }[model]
        linear = model in ("LoR", "LiR")
    if linear:
        return make_pipeline(StandardScaler(), regressor).fit(features.astype(np.float64), sizes)
    return regressor.fit(features, sizes)


@dataclass(frozen=True)
class ChosenModel:
    """A model and its features, with the responses on the inner folds that it was chosen by."""

    model: str | Boosting
    subset: Subset
    responses: Array

    @property
    def inner_rmse(self) -> float:
        return float(self.responses[RMSE_INNER])

    def __str__(self) -> str:
        name = MODELS[self.model] if isinstance(self.model, str) else str(self.model)
        return f"{name} on {len(self.subset)} features"
