"""Learning sizes from the examples.

Small neural networks give a first estimate, since the signal varies smoothly with a flaw's size. XGBoost
then learns from their errors on shapes that they never saw: what to add, and how far the truth may lie.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from xgboost import XGBRegressor

from fluxglow.methods.mfl.tube.features import CONTEXT, LOPSIDED, Measured
from fluxglow.methods.mfl.tube.settings import TrainingDomain
from fluxglow.methods.mfl.tube.sizing import ANSWERS, SURELY_DEEP, distance
from fluxglow.progress import track
from fluxglow_training.export import Exported, checked
from fluxglow_training.mfl.graphs import INPUT, Builder, add_trees
from fluxglow_training.mfl.tube.examples import Example
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.mfl.tube.solver import Floats

FOLDS = 3
LAYERS, DECAY = (96, 64, 64), 0.04
FEWEST_SHOWN = 80_000  # rows, over all epochs: with fewer, a network stops before it has learnt
SCHEDULE = ((4e-3, 0.5), (1.2e-3, 0.3), (3e-4, 0.2))  # learning rates, and their shares of the epochs
WEIGHTS = np.array([8, 1.5, 0.7, 1, 1])  # of the targets in the networks' loss: depth matters most
SIZES = 3  # the targets that have intervals
INTERVAL = (0.05, 0.95)
WORST = 0.985  # the share of like signals whose flaw is no deeper than `worst_depth`
TREES = {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.08, "min_child_weight": 200, "n_jobs": 1}
SHAPE_AXES = 7  # that the trees are given
WHITENING = 0.003  # of a signal's size: differences of shape below this are not magnified
PIT_ASPECT = 3  # a flaw whose length is over this many widths is a crack
# A signal is familiar if it is as near as this share of the solved ones, or within the margin of that share
# of the measured.
DOMAIN_SHARE, MEASURED_SHARE, DOMAIN_MARGIN = 0.99, 0.8, 1.5


def targets(shape: Shape, wall: float) -> list[float]:
    length = 1.0 if shape.is_ring else shape.length
    wide = shape.width > wall if shape.is_ring else PIT_ASPECT * shape.width > shape.length
    return [shape.depth / wall, np.log(length), np.log(shape.width), shape.side == "inner", wide]


@dataclass(frozen=True)
class Sizer:
    centre: Floats
    whitening: Floats
    networks: list[MLPRegressor]
    trees: list[XGBRegressor]  # for each size: its correction, low and high; then the worst depth
    # The answer is linear in the parts. Measured flaws adjust this last step.
    mixing: Floats
    offset: Floats

    def parts(self, features: Floats) -> Floats:
        """What the trees are given, and then what they say."""
        rows = (features - self.centre) @ self.whitening
        given = _for_trees(np.mean([each.predict(rows) for each in self.networks], axis=0) / WEIGHTS, rows)
        return np.column_stack([given, *(trees.predict(given) for trees in self.trees)]).astype(np.float64)

    def answer(self, features: Floats) -> Floats:
        return np.asarray(self.parts(features) @ self.mixing + self.offset)

    def export(self, features: Floats) -> Exported:
        """In double precision, so that no rounding sends a row down another branch of a tree."""
        build, features = Builder(), features.astype(np.float32)
        doubles = build.op("Cast", INPUT, to=TensorProto.DOUBLE)
        rows = build.op("MatMul", build.op("Sub", doubles, self.centre), self.whitening)
        total = build.op("Sum", *(_add_network(build, network, rows) for network in self.networks))
        first = build.op("Div", total, WEIGHTS * len(self.networks))
        given = build.op(
            "Concat", first, build.op("Gather", rows, np.arange(CONTEXT + SHAPE_AXES), axis=1), axis=1
        )
        floats = build.op("Cast", given, to=TensorProto.FLOAT)
        parts = build.op("Concat", given, *(add_trees(build, trees, floats) for trees in self.trees), axis=1)
        answer = build.op("Add", build.op("MatMul", parts, self.mixing), self.offset)
        return checked(build.finish(answer, features.shape[1], len(ANSWERS)), features, self.answer(features))


def _add_network(build: Builder, network: MLPRegressor, rows: str) -> str:
    for layer, (weights, biases) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        rows = build.op("MatMul", build.op("Tanh", rows) if layer else rows, weights.astype(np.float64))
        rows = build.op("Add", rows, biases.astype(np.float64))
    return rows


def _for_trees(first: Floats, rows: Floats) -> Floats:
    return np.hstack([first, rows[:, : CONTEXT + SHAPE_AXES]]).astype(np.float32)


def _principal(shapes: Floats) -> tuple[Floats, Floats]:
    """The axes as rows, the widest first, and the spread along each."""
    variances, axes = np.linalg.eigh(np.cov(shapes.T))
    return axes.T[::-1], np.sqrt(np.maximum(variances[::-1], 0))


def _whitening(features: Floats) -> Floats:
    axes, spread = _principal(features[:, CONTEXT:])
    whitening = np.zeros((features.shape[1],) * 2)
    whitening[:CONTEXT, :CONTEXT] = np.diag(1 / np.maximum(features[:, :CONTEXT].std(axis=0), 0.05))
    # Only half way: the faintest axes hold mostly noise, and the solver's own errors.
    whitening[CONTEXT:, CONTEXT:] = axes.T / np.sqrt(np.hypot(spread, WHITENING) * spread[0]) * 2
    return whitening


def _network(rows: Floats, wanted: Floats, epochs: int, seed: int) -> MLPRegressor:
    epochs = max(epochs, FEWEST_SHOWN // len(rows))
    network = MLPRegressor(hidden_layer_sizes=LAYERS, activation="tanh", alpha=DECAY, random_state=seed)
    network.set_params(batch_size=min(128, len(rows)), warm_start=True, n_iter_no_change=epochs)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, share in SCHEDULE:
            network.set_params(learning_rate_init=rate, max_iter=max(1, round(share * epochs)))
            network.fit(rows.astype(np.float32), (wanted * WEIGHTS).astype(np.float32))
    return network


def fit_sizer(examples: Sequence[Example], wall: float, epochs: int, seed: int) -> Sizer:
    features = np.array([example.measured.features for example in examples])
    wanted = np.array([targets(example.shape, wall) for example in examples], np.float64)
    numbers = {shape: number for number, shape in enumerate(dict.fromkeys(each.shape for each in examples))}
    folds = (
        np.random.default_rng(seed).permutation(len(numbers))[[numbers[each.shape] for each in examples]]
        % FOLDS
    )
    centre, whitening = features.mean(axis=0), _whitening(features)
    rows, first, networks = (features - centre) @ whitening, np.empty_like(wanted), []
    for fold in track(range(FOLDS), "Fitting sizes"):
        networks.append(_network(rows[folds != fold], wanted[folds != fold], epochs, seed + fold))
        first[folds == fold] = networks[-1].predict(rows[folds == fold]) / WEIGHTS
    given, errors = _for_trees(first, rows), wanted - first
    jobs = [(size, share) for size in range(SIZES) for share in (0.5, *INTERVAL)] + [(0, WORST)]
    trees = [
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=share, random_state=seed, **TREES).fit(
            given, errors[:, size]
        )
        for size, share in jobs
    ]
    starts = np.eye(given.shape[1])[:, [*(size for size, _ in jobs), *range(SIZES, len(WEIGHTS))]]
    mixing = np.vstack([starts, np.eye(len(trees), len(ANSWERS))])
    return Sizer(centre, whitening, networks, trees, mixing, np.zeros(len(ANSWERS)))


def learn_domain(examples: Sequence[Example], measured: Sequence[Measured], wall: float) -> TrainingDomain:
    """Wide enough for the solved signals, and for most of those that were `measured`."""
    solved = [example.measured for example in examples]
    shapes, noises = np.array([each.shape for each in solved]), np.array([each.noise for each in solved])
    clear = shapes[noises <= np.quantile(noises, 0.7)]
    axes, spread = _principal(clear)
    shallow = [each.measured.amplitude for each in examples if each.shape.depth <= SURELY_DEEP * wall]
    domain = TrainingDomain(
        centre=clear.mean(axis=0).round(5).tolist(),
        axes=axes.round(5).tolist(),
        spread=np.hypot(spread, WHITENING).round(5).tolist(),
        distance=0,
        strongest_shallow=max(shallow),
        lopsided=0,
    )

    solved_limit = np.quantile([distance(domain, each) for each in solved[::3]], DOMAIN_SHARE)
    distances, lopsided = np.quantile(
        [(distance(domain, m), m.lopsided) for m in measured] or [(0, 0)], MEASURED_SHARE, axis=0
    )
    limits = {
        "distance": max(solved_limit, DOMAIN_MARGIN * distances),
        "lopsided": max(LOPSIDED, DOMAIN_MARGIN * lopsided),
    }
    return domain.model_copy(update={name: float(limit) for name, limit in limits.items()})
