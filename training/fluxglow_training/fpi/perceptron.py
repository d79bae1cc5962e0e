"""Small perceptrons, which are fitted by scikit-learn and run as plain sums."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from fluxglow.methods.fpi.network import Plane
from fluxglow.methods.fpi.regions import Flags, Floats
from fluxglow_training.fpi.backbone import GraphBuilder

BATCH, MOST_EPOCHS = 256, 30
WILDEST = 5.0  # deviations; a feature counts for no more


@dataclass(frozen=True)
class Hyperparameters:
    hidden_units: tuple[int, ...]
    weight_decay: float
    updates: int  # of the weights, each from one batch


@dataclass(frozen=True)
class Perceptron:
    """Gives log-odds. The first layer takes the features as they come, once clipped to their bounds."""

    bounds: tuple[Plane, Plane]
    layers: list[tuple[Plane, Plane]]  # weights and biases

    def __call__(self, features: NDArray[np.floating]) -> Plane:
        values = np.clip(features.astype(np.float32), *self.bounds)
        for depth, (weights, biases) in enumerate(self.layers):
            values = (np.maximum(values, 0) if depth else values) @ weights + biases
        return np.asarray(values[:, 0])

    def nodes(self, graph: GraphBuilder, features: str) -> str:
        """For features along the last axis."""
        values = graph.add("Min", graph.add("Max", features, self.bounds[0]), self.bounds[1])
        for depth, (weights, biases) in enumerate(self.layers):
            values = graph.add(
                "Add", graph.add("MatMul", graph.add("Relu", values) if depth else values, weights), biases
            )
        return values


def mean_of(perceptrons: Sequence[Perceptron], graph: GraphBuilder, features: str) -> str:
    return graph.add("Mean", *(each.nodes(graph, features) for each in perceptrons))


def fit_perceptron(
    features: Plane, labels: Flags, weights: Floats | None, recipe: Hyperparameters, rng: np.random.Generator
) -> Perceptron:
    centre, spread = features.mean(axis=0), features.std(axis=0) + np.float32(1e-2)
    fitted = MLPClassifier(
        recipe.hidden_units,
        alpha=recipe.weight_decay,
        batch_size=min(BATCH, len(labels)),
        max_iter=min(MOST_EPOCHS, -(-recipe.updates * BATCH // len(labels))),
        random_state=int(rng.integers(2**31)),
    )
    shares = None if weights is None else (weights / weights.mean()).astype(np.float32)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted.fit(np.clip((features - centre) / spread, -WILDEST, WILDEST), labels, shares)
    (first, bias), *rest = zip(fitted.coefs_, fitted.intercepts_, strict=True)
    first = first / spread[:, None]
    return Perceptron(
        (centre - WILDEST * spread, centre + WILDEST * spread), [(first, bias - centre @ first), *rest]
    )
