"""A choice of model and features for each dimension, as a model that a station can run."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from onnx import TensorProto
from sklearn.pipeline import Pipeline

from fluxglow.methods.mfl import glcm
from fluxglow_training.export import Exported, Trained, checked
from fluxglow_training.mfl.graphs import Builder
from fluxglow_training.mfl.sizers import OnColumns, Sizer, SizingExamples
from fluxglow_training.mfl.table import FeatureTable
from fluxglow_training.mfl.train import train_from
from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.experiments import MflFindings
from fluxglow_training.study.mfl.models import ChosenModel, fit
from fluxglow_training.study.mfl.problem import rmse

CHOSEN = "chosen"


@dataclass(frozen=True)
class Standardised(OnColumns):
    """A scaler and then a linear model, gblinear or least squares."""

    def export(self, rows: Array) -> Exported:
        # In double precision: GLCM features are nearly collinear, so the weights are large and cancel.
        scaler, linear = self.regressor[0], self.regressor[1]
        build = Builder()
        centred = build.op(
            "Sub", build.op("Cast", build.columns(self.columns), to=TensorProto.DOUBLE), scaler.mean_
        )
        product = build.op("MatMul", centred, (linear.coef_ / scaler.scale_)[:, None])
        bias = np.float64(linear.predict(np.zeros((1, len(self.columns))))[0])
        graph = build.finish(build.op("Add", product, bias), rows.shape[1])
        return checked(graph, rows, self.predict(rows), tolerance=1e-3)  # XGBoost sums in single precision


def learn(choice: ChosenModel, names: list[str], seed: int, examples: SizingExamples) -> dict[str, Sizer]:
    """Fit `choice`, whose subset counts among `names`, to rows of all of a station's features."""
    columns = [glcm.NAMES.index(names[index]) for index in choice.subset]
    regressor = fit(choice.model, examples.rows[:, columns], examples.sizes, seed)
    kind = Standardised if isinstance(regressor, Pipeline) else OnColumns
    return {str(choice): kind(regressor, columns)}


def deployable(
    table: FeatureTable, names: list[str], findings: dict[str, MflFindings], stage: str, seed: int
) -> Trained:
    """What `stage` chose, fitted to every flaw."""
    stages = {name: found.chosen if stage == CHOSEN else stage for name, found in findings.items()}
    learners = {name: partial(learn, findings[name].choices[stages[name]], names, seed) for name in findings}
    trained: Trained = train_from(table, learners, seed, f"study: {stage}")
    # The cross-validation in `trained` covers images that the choice was made on. This does not.
    untouched = {name: rmse(findings[name].errors[stages[name]]) for name in findings}
    return replace(trained, validation=trained.validation | {"untouched_rmse": untouched})
