"""The first rotation's forests as ONNX, and what each costs to run."""

import time
from dataclasses import dataclass
from functools import cache
from statistics import median

import numpy as np

from fluxglow.artifacts.model import Graph
from fluxglow.runtime.progress import track
from fluxglow_training.export import Exported
from fluxglow_training.fpi.trees import checked_forest, export_forest, forest_graph, forest_scores
from fluxglow_training.study.fpi.learners import LEARNERS
from fluxglow_training.study.fpi.rotation import BLOCK, Rotation
from fluxglow_training.study.fpi.variants import FULL, SPLIT_LEARNERS
from fluxglow_training.study.lab import Array

TIMING_ROUNDS = 101


@dataclass(frozen=True)
class Forests:
    graphs: dict[str, Exported]
    milliseconds: dict[str, float]  # for one image's regions
    learner_shares: dict[str, float]  # of the split-learner forest's nodes


def _split_learners(rotation: Rotation, features: Array) -> tuple[Exported, dict[str, float]]:
    derived = rotation.derived
    nursery = rotation.nursery.extended(derived)
    blocks = range(len(rotation.committees[FULL].trees) // BLOCK)
    trees = [tree for block in track(blocks, "Exporting split learners") for tree in nursery.grow(block)]
    crack = forest_scores(trees, derived.extend(features))
    exported = checked_forest(derived.ahead_of(forest_graph(trees)), features, crack)
    columns = np.concatenate([tree.tree_.feature for tree in trees])
    counts = np.bincount(columns[columns >= 0] // features.shape[1], minlength=len(LEARNERS))
    return exported, dict(zip(LEARNERS, (counts / max(counts.sum(), 1)).tolist(), strict=True))


def _timings(graphs: dict[str, Exported], rows: Array) -> dict[str, float]:
    """Processor time, with the forests taking turns so that a busy moment costs them all."""
    sessions = {name: Graph(exported.onnx) for name, exported in graphs.items()}
    spent: dict[str, list[float]] = {name: [] for name in graphs}
    for _ in range(TIMING_ROUNDS):
        for name, session in sessions.items():
            session.run(rows)  # or its time would depend on which forest last filled the processor's cache
            start = time.thread_time()
            session.run(rows)
            spent[name].append(1000 * (time.thread_time() - start))
    return {name: median(times) for name, times in spent.items()}


def export_forests(rotation: Rotation, names: list[str], features: Array, regions_an_image: int) -> Forests:
    """`names` and the split learners. Each graph must answer all of `features` as its trees do."""
    grow = cache(rotation.nursery.grow)
    graphs = {}
    for name in track([name for name in names if name != SPLIT_LEARNERS], "Exporting forests"):
        committee = rotation.committees[name]
        trees = [grow(index // BLOCK)[index % BLOCK] for index in committee.trees.tolist()]
        graphs[name] = export_forest(trees, features, committee.weights)
    graphs[SPLIT_LEARNERS], shares = _split_learners(rotation, features)
    return Forests(graphs, _timings(graphs, features[rotation.tested][:regions_an_image]), shares)
