"""Further features for the trees, which a small network works out from the measured ones.

What tells a short crack from a droplet is often a ratio of several features, which takes a tree many cuts to
follow. But a network also learns how drawn cracks differ from real ones, so training may leave it out.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier

from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.fpi.trees import Features, Labels

# In double precision, so that any machine rounds a sum to the same side of a tree's cut.
Precise = NDArray[np.float64]

LAYERS = (80, 32)
ADDED = LAYERS[-1] + 1  # features: the last hidden layer's sums, and the network's own answer
BATCH, UPDATES, PASSES = 256, 2500, (6, 20)
WILDEST = 5.0  # deviations; a feature counts for no more


@dataclass(frozen=True)
class Network:
    centre: Precise
    spread: Precise
    layers: list[tuple[Precise, Precise]]  # weights and offsets

    def extended(self, features: Features) -> Features:
        values, sums = np.clip((features - self.centre) / self.spread, -WILDEST, WILDEST), []
        for weights, offsets in self.layers:
            sums.append(values @ weights + offsets)
            values = np.maximum(sums[-1], 0)
        return np.hstack([features, *sums[-2:]], dtype=np.float32)


def learn_network(features: Features, labels: Labels, weights: Floats, seed: int) -> Network:
    centre, spread = features.mean(axis=0), features.std(axis=0) + 1e-2
    rows = np.clip((features - centre) / spread, -WILDEST, WILDEST)
    passes = int(np.clip(UPDATES * BATCH / len(rows), *PASSES))
    fitted = MLPClassifier(LAYERS, alpha=0.02, batch_size=min(BATCH, len(rows)), learning_rate_init=0.003)
    fitted.set_params(random_state=np.random.RandomState(seed))
    history = []
    for _ in range(passes):  # stopping early keeps it from fitting single marks
        fitted.partial_fit(rows, labels, sample_weight=weights.astype(np.float32), classes=[False, True])
        history.append([values.astype(np.float64) for values in fitted.coefs_ + fitted.intercepts_])
    # Each pass ends wherever its last batches led, and the mean of several is steadier.
    mean = [np.mean(values, axis=0) for values in zip(*history[passes // 2 :], strict=True)]
    layers = list(zip(mean[: len(LAYERS) + 1], mean[len(LAYERS) + 1 :], strict=True))
    return Network(centre.astype(np.float64), spread.astype(np.float64), layers)


def with_networks(forest: onnx.ModelProto, networks: list[Network]) -> onnx.ModelProto:
    """A graph that adds to its rows what each of the `networks` adds, and hands them to `forest`."""
    graph = forest.graph
    steps: list[onnx.NodeProto] = []

    def step(operation: str, *inputs: str | Precise | float, **attributes: int) -> str:
        name, names = f"step_{len(steps)}", []
        for number, given in enumerate(inputs):
            names.append(given if isinstance(given, str) else f"{name}_{number}")
            if not isinstance(given, str):
                graph.initializer.append(numpy_helper.from_array(np.asarray(given, np.float64), names[-1]))
        steps.append(helper.make_node(operation, names, [name], **attributes))  # type: ignore[arg-type]
        return name

    precise, columns = step("Cast", "features", to=TensorProto.DOUBLE), ["features"]
    for network in networks:
        standard = step("Div", step("Sub", precise, network.centre), network.spread)
        sums = [step("Clip", standard, -WILDEST, WILDEST)]
        for depth, (weights, offsets) in enumerate(network.layers):
            values = step("Relu", sums[-1]) if depth else sums[-1]
            sums.append(step("Add", step("MatMul", values, weights), offsets))
        columns += [step("Cast", each, to=TensorProto.FLOAT) for each in sums[-2:]]
    steps.append(helper.make_node("Concat", columns, [graph.input[0].name], axis=1))
    for node in reversed(steps):
        graph.node.insert(0, node)
    shape = [None, len(networks[0].centre)]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("features", TensorProto.FLOAT, shape))
    return forest
