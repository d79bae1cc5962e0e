"""Weighted sums of the features, along which the trees may cut as well as along the features themselves.

What tells a short crack from a droplet is often a ratio of several features, which takes a tree many cuts to
follow. A small network is fitted only to find such sums: its first layer is kept, and its verdict is not.
"""

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier

from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.fpi.trees import Features, Labels

Directions = NDArray[np.float64]  # features by sums

SUMS = 48
BATCH, UPDATES, PASSES = 256, 2500, (6, 20)
WILDEST = 5  # deviations; a feature counts for no more in the fit


def learn_directions(
    features: Features, labels: Labels, weights: Floats, seed: int
) -> tuple[Directions, Floats]:
    """Also gives how like a crack the network found each row, by which the hard ones can be picked."""
    spread = features.std(axis=0) + 1e-2
    rows = np.clip((features - features.mean(axis=0)) / spread, -WILDEST, WILDEST)
    passes = int(np.clip(UPDATES * BATCH / len(rows), *PASSES))
    network = MLPClassifier((SUMS,), alpha=0.01, batch_size=min(BATCH, len(rows)), learning_rate_init=0.003)
    network.set_params(random_state=np.random.RandomState(seed))
    for _ in range(passes):  # stopping early keeps the sums from fitting single marks
        network.partial_fit(rows, labels, sample_weight=weights.astype(np.float32), classes=[False, True])
    first, second = network.coefs_
    likeness = np.maximum(rows @ first + network.intercepts_[0], 0) @ second[:, 0]
    return np.asarray(first / spread[:, None], np.float64), likeness


def extended(features: Features, directions: Directions) -> Features:
    # In double precision, so that any machine rounds a sum to the same side of a tree's cut.
    return np.hstack([features, (features @ directions).astype(np.float32)])


def with_directions(forest: onnx.ModelProto, directions: Directions) -> onnx.ModelProto:
    """A graph that extends its rows as `extended` does, and hands them to `forest`."""
    graph, wide = forest.graph, forest.graph.input[0].name
    steps = [
        helper.make_node("Cast", ["features"], ["precise"], to=TensorProto.DOUBLE),
        helper.make_node("MatMul", ["precise", "directions"], ["precise_sums"]),
        helper.make_node("Cast", ["precise_sums"], ["sums"], to=TensorProto.FLOAT),
        helper.make_node("Concat", ["features", "sums"], [wide], axis=1),
    ]
    for step in reversed(steps):
        graph.node.insert(0, step)
    graph.initializer.append(numpy_helper.from_array(directions, "directions"))
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, len(directions)])
    )
    return forest
