"""Growing, scoring and exporting single trees, from which every forest here is put together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import AttributeProto, TensorProto, helper
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from fluxglow.errors import DataError
from fluxglow.methods.fpi.regions import Floats, Ints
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


def forest_graph(
    trees: Sequence[Tree], weights: ArrayLike | None = None, columns: Sequence[Ints] | None = None
) -> onnx.ModelProto:
    """The trees' weighted mean vote, which is the crack probability.

    `columns` gives, for each tree, where its features lie in a wider row. skl2onnx can do neither.
    """
    shares = np.ones(len(trees)) if weights is None else np.asarray(weights, float)
    columns = columns or [np.arange(trees[0].n_features_in_)] * len(trees)
    parts = []
    for number, (tree, share, own) in enumerate(zip(trees, shares / shares.sum(), columns, strict=True)):
        nodes, leaf = tree.tree_, tree.tree_.children_left < 0
        # Rounded down, a cut sends every 32-bit value the way that it went in the tree.
        cuts = nodes.threshold.astype(np.float32)
        cuts = np.where(cuts > nodes.threshold, np.nextafter(cuts, np.float32(-np.inf)), cuts)
        parts.append(
            {
                "nodes_treeids": np.full(len(leaf), number),
                "nodes_nodeids": np.arange(len(leaf)),
                "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
                "nodes_featureids": own[np.maximum(nodes.feature, 0)],
                "nodes_values": cuts,
                "nodes_truenodeids": np.maximum(nodes.children_left, 0),
                "nodes_falsenodeids": np.maximum(nodes.children_right, 0),
                "target_treeids": np.full(leaf.sum(), number),
                "target_nodeids": np.flatnonzero(leaf),
                "target_ids": np.zeros(leaf.sum(), int),
                "target_weights": share * nodes.value[leaf, 0, 1],
            }
        )
    node = helper.make_node("TreeEnsembleRegressor", ["rows"], ["crack"], domain="ai.onnx.ml", n_targets=1)
    for name in parts[0]:
        values = np.concatenate([part[name] for part in parts])
        kind = {"i": AttributeProto.INTS, "f": AttributeProto.FLOATS, "U": AttributeProto.STRINGS}[
            values.dtype.kind
        ]
        node.attribute.append(helper.make_attribute(name, values.tolist(), attr_type=kind))
    rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, int(np.max(columns)) + 1])
    crack = helper.make_tensor_value_info("crack", TensorProto.FLOAT, [None, 1])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(
        helper.make_graph([node], "forest", [rows], [crack]), opset_imports=opsets, ir_version=8
    )


def export_forest(trees: Sequence[Tree], features: Features, weights: ArrayLike | None = None) -> Exported:
    """The forest as ONNX, which must answer all of `features` as the trees do."""
    return checked(forest_graph(trees, weights), features, forest_scores(trees, features, weights))
