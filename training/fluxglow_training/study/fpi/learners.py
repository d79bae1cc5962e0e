"""The four split learners (stump, 2-D linear, conic, radial basis) as features derived inside the graph.

Each learner thresholds one number made from one or two features. So a pool of such numbers, drawn at random,
lets an ordinary tree choose among the learners at each node, and an ordinary ONNX tree ensemble run it.

A last bit's difference beside a threshold would send a region down another branch. Hence only elementwise
float32 arithmetic, which IEEE 754 rounds alike everywhere: no matrix product, logarithm or exponential. The
radial basis needs none, since a threshold on exp(-d²) is a threshold on d².
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fluxglow_training.study.lab import Array

LEARNERS = ("stump", "linear", "conic", "radial")


@dataclass(frozen=True)
class Derived:
    """Each derived column is u (a u + b v + c) + v (d v + e), of a pair of features (u, v) less a centre."""

    median: Array
    spread: Array
    pairs: Array  # 2 x columns
    centres: Array  # 2 x columns
    coefficients: Array  # a to e, 5 x columns

    def extend(self, features: Array) -> Array:
        """The features, then as many columns again for each of the other three learners."""
        features = features.astype(np.float32)
        shifted = features - self.median
        # Areas and peaks have long tails, which would swamp the other feature of a pair.
        squashed = shifted / (np.abs(shifted) + self.spread)
        u, v = (squashed[:, pair] - centre for pair, centre in zip(self.pairs, self.centres, strict=True))
        a, b, c, d, e = self.coefficients
        return np.hstack([features, u * (a * u + b * v + c) + v * (d * v + e)])

    def ahead_of(self, forest: onnx.ModelProto) -> onnx.ModelProto:
        """`forest`, which takes extended features, behind the nodes that do what `extend` does."""
        model = onnx.ModelProto()
        model.CopyFrom(forest)
        graph = model.graph
        nodes: list[onnx.NodeProto] = []

        def node(kind: str, *inputs: str | Array, axis: int | None = None) -> str:
            name = f"derived{len(nodes)}"
            names = [each if isinstance(each, str) else f"{name}_constant" for each in inputs]
            graph.initializer.extend(
                numpy_helper.from_array(each, f"{name}_constant")
                for each in inputs
                if not isinstance(each, str)
            )
            nodes.append(helper.make_node(kind, names, [name], name, axis=axis))
            return name

        features = graph.input[0].name
        shifted = node("Sub", features, self.median)
        squashed = node("Div", shifted, node("Add", node("Abs", shifted), self.spread))
        u, v = (
            node("Sub", node("Gather", squashed, pair, axis=1), centre)
            for pair, centre in zip(self.pairs, self.centres, strict=True)
        )
        a, b, c, d, e = self.coefficients
        first = node("Mul", u, node("Add", node("Add", node("Mul", u, a), node("Mul", v, b)), c))
        second = node("Mul", v, node("Add", node("Mul", v, d), e))
        extended = node("Concat", features, node("Add", first, second), axis=1)

        for each in graph.node:
            each.input[:] = [extended if name == features else name for name in each.input]
        for place, each in enumerate(nodes):
            graph.node.insert(place, each)
        graph.input[0].type.tensor_type.shape.dim[1].dim_value = len(self.median)
        return model


def draw_learners(features: Array, cracks: Array, rng: np.random.Generator) -> Derived:
    """Random learners, scaled to the training regions. Conics and circles are centred on cracks."""
    count = features.shape[1]
    low, median, high = np.percentile(features, [25, 50, 75], axis=0)
    spread = np.where(high > low, high - low, np.ptp(features, axis=0))
    spread = np.where(spread > 0, spread, 1)
    pairs = np.array([rng.choice(count, 2, replace=False) for _ in range(3 * count)], dtype=np.int64).T
    shifted = features[rng.choice(np.flatnonzero(cracks), 3 * count)] - median
    centres = (shifted / (np.abs(shifted) + spread))[np.arange(3 * count), pairs]
    angle, zero, one = rng.uniform(0, np.pi, count), np.zeros(count), np.ones(count)
    linear = [zero, zero, np.cos(angle), zero, np.sin(angle)]
    radial = [one, zero, zero, one, zero]
    coefficients = np.hstack([linear, rng.normal(size=(5, count)), radial])
    single = np.float32
    return Derived(
        median.astype(single),
        spread.astype(single),
        pairs,
        centres.astype(single),
        coefficients.astype(single),
    )
