"""Regressors as ONNX graphs. Each reads a whole row of features and answers with one number."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from onnxmltools.convert.xgboost import convert as convert_xgboost
from xgboost import XGBRegressor

from fluxglow_training.mfl.gaussian_process import GaussianProcess

INPUT = "features"
OPSETS = {"": 15, "ai.onnx.ml": 1}  # the most that the XGBoost converter writes


class Builder:
    """Collects nodes. An input is a tensor's name or a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def _name(self, value: ArrayLike) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
        return self._constants[-1].name

    def op(self, kind: str, *inputs: ArrayLike, **attributes: Any) -> str:
        output = f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, [self._name(i) for i in inputs], [output], **attributes))
        return output

    def splice(self, model: onnx.ModelProto, source: str) -> str:
        """Feeds `source` to another model's graph, and gives its answer as one column of doubles."""
        graph = onnx.compose.add_prefix_graph(model.graph, f"s{len(self._nodes)}_")
        self._nodes += [helper.make_node("Identity", [source], [graph.input[0].name]), *graph.node]
        self._constants += graph.initializer
        column = self.op("Reshape", graph.output[0].name, np.array([-1, 1], np.int64))
        return self.op("Cast", column, to=TensorProto.DOUBLE)

    def columns(self, columns: Sequence[int]) -> str:
        return self.op("Gather", INPUT, np.array(columns, np.int64), axis=1)

    def finish(self, answer: str, width: int, answers: int = 1) -> onnx.ModelProto:
        output = self.op("Cast", answer, to=TensorProto.FLOAT)
        graph = helper.make_graph(
            self._nodes,
            "sizing",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [None, width])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, [None, answers])],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def _linear(build: Builder, regressor: XGBRegressor, source: str) -> str:
    """The converter has no gblinear. Its bias is the intercept plus the base score."""
    learner = json.loads(regressor.get_booster().save_raw("json"))["learner"]
    *weights, intercept = learner["gradient_booster"]["model"]["weights"]
    bias = intercept + float(learner["learner_model_param"]["base_score"].strip("[]"))
    product = build.op("MatMul", build.op("Cast", source, to=TensorProto.DOUBLE), np.array(weights)[:, None])
    return build.op("Add", product, np.float64(bias))


def add_trees(build: Builder, regressor: XGBRegressor, source: str) -> str:
    types = [("x", FloatTensorType([None, regressor.n_features_in_]))]
    return build.splice(convert_xgboost(regressor, "trees", types, target_opset=OPSETS[""]), source)


def add_regressor(build: Builder, regressor: Any, columns: Sequence[int]) -> str:
    """An XGBoost or scikit-learn regressor that was fitted to those `columns` of the features."""
    source = build.columns(columns)
    if not isinstance(regressor, XGBRegressor):
        from skl2onnx import to_onnx

        return build.splice(
            to_onnx(regressor, np.zeros((1, len(columns)), np.float32), target_opset=OPSETS), source
        )
    if regressor.booster == "gblinear":
        return _linear(build, regressor, source)
    return add_trees(build, regressor, source)


def add_process(build: Builder, process: GaussianProcess, columns: Sequence[int]) -> str:
    """In double precision, because the weights are large and of both signs."""
    rows = build.op("Cast", build.columns(columns), to=TensorProto.DOUBLE)
    z = build.op("MatMul", build.op("Sub", rows, process.mean), process.axes)
    own = build.op("MatMul", build.op("Mul", z, z), -(process.sharpness[:, None] ** 2) / 2)
    cross = build.op("MatMul", z, (process.centres * process.sharpness).T)
    exponent = build.op("Add", build.op("Add", cross, own), -(process.centres**2).sum(axis=1) / 2)
    bumps = build.op("MatMul", build.op("Exp", exponent), process.weights[:, None])
    trend = build.op("Add", build.op("MatMul", z, process.slope[:, None]), np.float64(process.offset))
    return build.op("Add", bumps, trend)
