"""Learning sizes from the examples.

Small neural networks give a first estimate, since the signal varies smoothly with a flaw's size. XGBoost has
the last word. It learns from their errors on shapes that they never saw: the size, its interval, and the
worst depth, each as a quantile.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from fluxglow.methods.mfl.tube.features import CONTEXT, LOPSIDED, Measured
from fluxglow.methods.mfl.tube.settings import TubeDomain
from fluxglow.methods.mfl.tube.sizing import ANSWERS, SURELY_DEEP, distance
from fluxglow_training.export import Exported, checked
from fluxglow_training.mfl.graphs import INPUT, Builder, add_trees
from fluxglow_training.mfl.tube.examples import Example
from fluxglow_training.mfl.tube.solver import Floats

FOLDS = 3
LAYERS, DECAY = (96, 64, 64), 0.1
FEWEST_SHOWN = 80_000  # rows, over all epochs: with fewer, a network stops before it has learnt
SCHEDULE = ((4e-3, 0.5), (1.2e-3, 0.3), (3e-4, 0.2))  # learning rates, and their shares of the epochs
WEIGHTS = np.array([2, 1.5, 0.7, 1, 1, 5, 2, 1.5])  # of the `targets` in the networks' loss
SIZES = (
    3  # the first targets, which have intervals. The next two are answers too, and the rest guide the trees
)
# Errors grow with depth, so depth is learnt as the logarithm of its share of the wall plus this.
DEPTH_OFFSET = 0.05
DEEP, DEEP_EDGE = 0.37, 0.03  # of the wall: a soft step just under the usual limit
INTERVAL = (0.05, 0.95)
WORST = 0.99  # the share of like signals whose flaw is no deeper than `worst_depth`
TREES = {"n_estimators": 150, "max_depth": 5, "learning_rate": 0.1, "max_bin": 64, "n_jobs": 1}
LEAF_ROWS = 200  # so that a leaf holds some rows beyond each quantile
SHAPE_AXES = 7  # that the trees are given
WHITENING = 0.003  # of a signal's size: differences of shape below this are not magnified
PIT_ASPECT = 3  # a flaw whose length is over this many widths is a crack
# A signal is familiar if it is as near as this share of the solved ones, or within the margin of that share
# of the measured.
DOMAIN_SHARE, MEASURED_SHARE, DOMAIN_MARGIN = 0.99, 0.8, 1.5
_IS_DEPTH = np.array(["depth" in name for name in ANSWERS])


def as_learnt(depth: Floats) -> Floats:
    return np.asarray(np.log(depth + DEPTH_OFFSET))


def as_depth(learnt: Floats) -> Floats:
    return np.asarray(np.exp(learnt) - DEPTH_OFFSET)


def targets(example: Example, wall: float) -> list[float]:
    shape, depth = example.shape, example.shape.depth / wall
    length = 1.0 if shape.is_ring else shape.length
    wide = shape.width > wall if shape.is_ring else PIT_ASPECT * shape.width > shape.length
    sizes = [float(as_learnt(np.array(depth))), np.log(length), np.log(shape.width)]
    guides = [depth, min(2 * example.lift, 1), expit((depth - DEEP) / DEEP_EDGE)]
    return [*sizes, shape.side == "inner", wide, *guides]


@dataclass(frozen=True)
class TubeSizer:
    centre: Floats
    whitening: Floats
    networks: list[MLPRegressor]
    trees: list[XGBRegressor]  # for each size: its median, low and high; then the worst depth
    # Measured flaws correct the first estimates by this affine map of them, before the trees see them.
    correction: Floats
    offset: Floats
    # From what the trees are given and what they say to `ANSWERS`. Measured flaws scale the intervals here.
    mixing: Floats

    def first(self, inputs: Floats) -> Floats:
        """The networks' estimates, and the main features, before any correction."""
        rows = (inputs - self.centre) @ self.whitening
        return _for_trees(np.mean([each.predict(rows) for each in self.networks], axis=0) / WEIGHTS, rows)

    def final(self, given: Floats) -> Floats:
        """With depths as they are learnt."""
        said = [trees.predict(given.astype(np.float32)) for trees in self.trees]
        return np.asarray(np.column_stack([given, *said]) @ self.mixing)

    def answer(self, inputs: Floats) -> Floats:
        answer = self.final(self.first(inputs) @ self.correction + self.offset)
        return np.where(_IS_DEPTH, as_depth(answer), answer)

    def export(self, inputs: Floats) -> Exported:
        """In double precision, so that no rounding sends a row down another branch of a tree."""
        build, inputs = Builder(), inputs.astype(np.float32)
        doubles = build.op("Cast", INPUT, to=TensorProto.DOUBLE)
        rows = build.op("MatMul", build.op("Sub", doubles, self.centre), self.whitening)
        total = build.op("Sum", *(_add_network(build, network, rows) for network in self.networks))
        first = build.op("Div", total, WEIGHTS * len(self.networks))
        main = build.op("Gather", rows, np.arange(CONTEXT + SHAPE_AXES), axis=1)
        given = build.op("MatMul", build.op("Concat", first, main, axis=1), self.correction)
        given = build.op("Add", given, self.offset)
        floats = build.op("Cast", given, to=TensorProto.FLOAT)
        parts = build.op("Concat", given, *(add_trees(build, trees, floats) for trees in self.trees), axis=1)
        answer = build.op("MatMul", parts, self.mixing)
        depths = build.op("Sub", build.op("Exp", answer), np.float64(DEPTH_OFFSET))
        graph = build.finish(build.op("Where", _IS_DEPTH, depths, answer), inputs.shape[1], len(ANSWERS))
        return checked(graph, inputs, self.answer(inputs))


def _add_network(build: Builder, network: MLPRegressor, rows: str) -> str:
    for layer, (weights, biases) in enumerate(zip(network.coefs_, network.intercepts_, strict=True)):
        rows = build.op("MatMul", build.op("Relu", rows) if layer else rows, weights.astype(np.float64))
        rows = build.op("Add", rows, biases.astype(np.float64))
    return rows


def _for_trees(first: Floats, rows: Floats) -> Floats:
    return np.hstack([first, rows[:, : CONTEXT + SHAPE_AXES]])


def _principal(shapes: Floats) -> tuple[Floats, Floats]:
    """The axes as rows, the widest first, and the spread along each."""
    variances, axes = np.linalg.eigh(np.cov(shapes.T))
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])  # libraries differ in the signs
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
    network = MLPRegressor(hidden_layer_sizes=LAYERS, activation="relu", alpha=DECAY, random_state=seed)
    network.set_params(batch_size=min(128, len(rows)), warm_start=True, n_iter_no_change=epochs)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, share in SCHEDULE:
            network.set_params(learning_rate_init=rate, max_iter=max(1, round(share * epochs)))
            network.fit(rows.astype(np.float32), (wanted * WEIGHTS).astype(np.float32))
    return network


@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]  # more threads change the last digits
def fit_sizer(examples: Sequence[Example], wall: float, epochs: int, seed: int) -> TubeSizer:
    features = np.array([example.measured.inputs for example in examples])
    wanted = np.array([targets(example, wall) for example in examples], np.float64)
    numbers = {shape: number for number, shape in enumerate(dict.fromkeys(each.shape for each in examples))}
    folds = (
        np.random.default_rng(seed).permutation(len(numbers))[[numbers[each.shape] for each in examples]]
        % FOLDS
    )
    centre, whitening = features.mean(axis=0), _whitening(features)
    rows, first, networks = (features - centre) @ whitening, np.empty_like(wanted), []
    for fold in range(FOLDS):
        networks.append(_network(rows[folds != fold], wanted[folds != fold], epochs, seed + fold))
        first[folds == fold] = networks[-1].predict(rows[folds == fold]) / WEIGHTS
    given, errors = _for_trees(first, rows), wanted - first
    jobs = [(size, share) for size in range(SIZES) for share in (0.5, *INTERVAL)] + [(0, WORST)]
    trees = [
        XGBRegressor(
            objective="reg:quantileerror",
            quantile_alpha=share,
            min_child_weight=LEAF_ROWS,
            random_state=seed,
            **TREES,
        ).fit(given, errors[:, size])
        for size, share in jobs
    ]
    same = np.eye(given.shape[1])
    starts = same[:, [*(size for size, _ in jobs), SIZES, SIZES + 1]]
    mixing = np.vstack([starts, np.eye(len(trees), len(ANSWERS))])
    return TubeSizer(centre, whitening, networks, trees, same, np.zeros(len(same)), mixing)


def learn_domain(examples: Sequence[Example], measured: Sequence[Measured], wall: float) -> TubeDomain:
    """Wide enough for the solved signals, and for most of those that were `measured`."""
    examples = [example for example in examples if example.plain]
    solved = [example.measured for example in examples]
    shapes, noises = np.array([each.shape for each in solved]), np.array([each.noise for each in solved])
    clear = shapes[noises <= np.quantile(noises, 0.7)]
    axes, spread = _principal(clear)
    shallow = [each.measured.amplitude for each in examples if each.shape.depth <= SURELY_DEEP * wall]
    domain = TubeDomain(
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
