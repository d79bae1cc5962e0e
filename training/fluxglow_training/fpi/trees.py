"""Growing, scoring and exporting single trees, from which every forest here is put together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from fluxglow.errors import DataError
from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.export import Exported, checked

Tree: TypeAlias = DecisionTreeClassifier
Features = NDArray[np.float32]
Labels = NDArray[np.bool_]

BATCH = 10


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


def _converted(trees: Sequence[Tree]) -> tuple[onnx.ModelProto, dict[str, onnx.AttributeProto]]:
    """The trees as skl2onnx converts them, and the attributes of the node that holds them."""
    forest = RandomForestClassifier(len(trees))
    forest.estimators_, forest.classes_ = list(trees), np.arange(2)
    forest.n_classes_, forest.n_outputs_ = 2, 1
    example = np.zeros((1, trees[0].n_features_in_), np.float32)
    graph = to_onnx(forest, example, options={"zipmap": False}, target_opset=17)
    (node,) = (node for node in graph.graph.node if node.op_type == "TreeEnsembleClassifier")
    return graph, {part.name: part for part in node.attribute}


def forest_graph(trees: Sequence[Tree], weights: ArrayLike | None = None) -> onnx.ModelProto:
    """The trees' weighted mean vote. The last column of the last output is the crack probability."""
    shares = np.ones(len(trees)) if weights is None else np.asarray(weights, float)
    batches = []
    # In batches, because the converter holds several Python objects for every node.
    for first in range(0, len(trees), BATCH):
        batch = trees[first : first + BATCH]
        graph, parts = _converted(batch)
        for ids in (parts["nodes_treeids"].ints, parts["class_treeids"].ints):
            ids[:] = np.array(ids) + first
        # It knows only equal votes, so each leaf is scaled afterwards.
        leaves = parts["class_weights"].floats
        leaves[:] = np.array(leaves) * len(batch) * shares[parts["class_treeids"].ints] / shares.sum()
        batches.append(parts)
    for parts in batches[:-1]:
        for name, part in parts.items():
            if name.startswith(("nodes_", "class_")):
                batches[-1][name].MergeFrom(part)
    return graph


def export_forest(trees: Sequence[Tree], features: Features, weights: ArrayLike | None = None) -> Exported:
    """The forest as ONNX, which must answer all of `features` as the trees do."""
    crack = forest_scores(trees, features, weights)
    return checked(forest_graph(trees, weights), features, np.column_stack([1 - crack, crack]))
