"""Growing, scoring and exporting single trees, from which every forest here is put together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from fluxglow.domain.errors import DataError
from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.export import Exported, checked

Tree: TypeAlias = DecisionTreeClassifier
Features = NDArray[np.float32]
Labels = NDArray[np.bool_]


@dataclass(frozen=True)
class Confusion:
    """Counts of regions, with an entry for each tree."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def f2(self) -> Floats:
        return 5 * self.tp / np.maximum(5 * self.tp + 4 * self.fn + self.fp, 1)


def require_both_classes(labels: Labels) -> None:
    if labels.all() or not labels.any():
        missing = "harmless marks" if labels.any() else "cracks"
        raise DataError(f"too few specimens show {missing}; a forest must see both cracks and harmless marks")


def grow_trees(features: Features, labels: Labels, count: int, seed: int) -> list[Tree]:
    """Breiman's trees, each on a bootstrap sample of the regions."""
    require_both_classes(labels)
    return list(RandomForestClassifier(count, random_state=seed).fit(features, labels).estimators_)


def votes(trees: Sequence[Tree], features: Features) -> Floats:
    """Each tree's crack probability for each region, as trees by regions."""
    rows = np.ascontiguousarray(features, np.float32)
    return np.array([tree.predict_proba(rows, check_input=False)[:, 1] for tree in trees])


def forest_scores(trees: Sequence[Tree], features: Features, weights: ArrayLike | None = None) -> Floats:
    shares = np.ones(len(trees)) if weights is None else np.asarray(weights, float)
    total = np.zeros(len(features))
    for tree, share in zip(trees, shares / shares.sum(), strict=True):
        total += share * votes([tree], features)[0]
    return total


def confusion(trees: Sequence[Tree], features: Features, labels: Labels) -> Confusion:
    called = votes(trees, features) > 0.5
    tp, fp = called[:, labels].sum(axis=1), called[:, ~labels].sum(axis=1)
    return Confusion(tp, fp, labels.sum() - tp, (~labels).sum() - fp)


def forest_graph(trees: Sequence[Tree], weights: ArrayLike | None = None) -> onnx.ModelProto:
    """The trees' weighted mean vote. The last column of its answer is the crack probability."""
    from skl2onnx import to_onnx  # here, since it takes a second to import

    forest, width = RandomForestClassifier(len(trees)), trees[0].n_features_in_
    forest.estimators_, forest.classes_, forest.n_classes_, forest.n_outputs_ = trees, np.arange(2), 2, 1
    opsets = {"": 17, "ai.onnx.ml": 3}
    model: onnx.ModelProto = to_onnx(
        forest, np.zeros((1, width), np.float32), options={"zipmap": False}, target_opset=opsets
    )
    if weights is not None:
        shares = np.asarray(weights, float) / np.mean(np.asarray(weights, float))
        fields = {field.name: field for field in model.graph.node[0].attribute}
        leaves = fields["class_weights"].floats
        leaves[:] = (np.array(leaves) * shares[list(fields["class_treeids"].ints)]).tolist()
    model.opset_import.sort(key=lambda each: each.domain)  # a seed should give one file
    return model


def checked_forest(graph: onnx.ModelProto, features: Features, crack: Floats) -> Exported:
    return checked(graph, features, np.column_stack([1 - crack, crack]))


def export_forest(trees: Sequence[Tree], features: Features, weights: ArrayLike | None = None) -> Exported:
    """The forest as ONNX, which must answer all of `features` as the trees do."""
    return checked_forest(forest_graph(trees, weights), features, forest_scores(trees, features, weights))
