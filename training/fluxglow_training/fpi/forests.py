"""The pruned forests that `train` deploys, and scores from trees that never saw the specimen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from fluxglow.methods.fpi.regions import Floats, Ints
from fluxglow.methods.fpi.settings import GRAPH, SUMMARY_GRAPH, NetworkSettings
from fluxglow.runtime.progress import track
from fluxglow_training.export import Exported, checked
from fluxglow_training.fpi.backbone import GraphBuilder
from fluxglow_training.fpi.examples import Examples, shares_of
from fluxglow_training.fpi.folds import FOLDS, specimen_folds
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.perceptron import Hyperparameters, fit_perceptron, mean_of
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import (
    Features,
    Labels,
    Tree,
    confusion,
    export_forest,
    forest_scores,
    grow_trees,
    require_both_classes,
)

PAPER_TREES = 100
# All tuned on the training specimens of the scoreboard's sets.
SUMMARY = Hyperparameters(hidden_units=(80, 32), weight_decay=0.15, updates=2000)
MOST_MARKS = 60_000  # harmless candidates that are learnt from
# Of the harmless marks whose summary is under EASY_LOG_ODDS, one in EASY_SAMPLING stands for the rest.
EASY_LOG_ODDS, EASY_SAMPLING = -4.0, 10
LABELLED_SHARE = 0.3  # the labelled cracks together weigh this share of what the drawn ones do
LABELLED_WEIGHT = (4.0, 20.0)  # but each within this range, where a harmless mark weighs 1
TREES_A_GROVE = 24
JUDGING_SHARE = 0.2  # of the images, which a tree is not grown on but judged by
# One fold's score is noisier than the mean of all four, so more harmless marks reach a threshold by it.
# On six development sets the ratio lay between 1 and 3.
ENSEMBLE_RELIEF = 1.5
CHECKED_ROWS = 2000


@dataclass(frozen=True)
class Grove:
    """Trees of one sort."""

    on_summaries: bool  # they cut only on the perceptron's and the network's answers
    cut_choices: float  # the share of their features that each cut is chosen from
    lightest_leaf: float  # so that a few drawn cracks cannot make a leaf of their own among harmless marks


# The first sort does best with many labelled cracks, and the second with a handful.
GROVES = (Grove(True, 1.0, 12.0), Grove(False, 0.3, 3.0))


@dataclass(frozen=True)
class Forest:
    graphs: dict[str, Exported]
    held_out: Floats  # for each row of the table
    network: NetworkSettings | None = None
    relief: float = 1  # it holds so many times fewer good parts than `held_out` does


def _better_half(trees: list[Tree], features: Features, labels: Labels) -> list[Tree]:
    merit = confusion(trees, features, labels).f2
    return [trees[index] for index in np.argsort(-merit, kind="stable")[: len(trees) // 2]]


def paper_trees(table: RegionTable, seed: int) -> list[Tree]:
    """Grown on two thirds of the specimens; the half with the better F2 on the last third is kept."""
    first, second, third = specimen_folds(table, 3, seed)
    growing, judging = table.of(first | second), table.of(third)
    trees = grow_trees(growing.features, growing.label, PAPER_TREES, seed)
    return _better_half(trees, judging.features, judging.label)


def paper_forest(table: RegionTable, seed: int) -> Forest:
    folds = specimen_folds(table, FOLDS, seed)

    def score(fold: set[str]) -> Floats:
        return forest_scores(paper_trees(table.of(set().union(*folds) - fold), seed), table.of(fold).features)

    scores = _held_out(table, folds, list(each(score, folds, "Cross-validating")))
    return Forest({GRAPH: export_forest(paper_trees(table, seed), table.features)}, scores)


def _held_out(table: RegionTable, folds: list[set[str]], scores: Iterable[Floats]) -> Floats:
    gathered = np.zeros(len(table.features))
    for fold, own in zip(folds, scores, strict=True):
        gathered[np.isin(table.specimen, list(fold))] = own
    return gathered


def _training_set(table: RegionTable, drawn: Examples, rng: np.random.Generator) -> Examples:
    """The labelled cracks, the harmless marks and the `drawn` examples."""
    cracks, marks = (
        np.flatnonzero(table.clean_positive),
        rng.permutation(np.flatnonzero(~table.touches))[:MOST_MARKS],
    )
    shares = shares_of((table.image << 32 | table.crack)[cracks])
    weight = np.clip(
        LABELLED_SHARE * drawn.weight[drawn.crack].sum() / max(1, shares.sum()), *LABELLED_WEIGHT
    )
    rows, weights = np.append(cracks, marks), np.append(shares * weight, np.ones(len(marks)))
    return Examples.together(
        [Examples(table.features[rows], table.image[rows], table.clean_positive[rows], weights), drawn]
    )


def _pruned(examples: Examples, grove: Grove, summaries: Labels, rng: np.random.Generator) -> list[Tree]:
    """Extremely randomised trees. The half with the better F2 on images that they never saw is kept."""
    columns = summaries | (not grove.on_summaries)
    features = np.asfortranarray(examples.features * columns)  # a tree never cuts on a constant
    trees, merits = [], []
    for _ in range(TREES_A_GROVE):
        judging = (rng.random(examples.image.max() + 1) < JUDGING_SHARE)[examples.image]
        weights = examples.weight * (~judging | judging.all())
        tree = ExtraTreeClassifier(
            criterion="entropy",
            max_features=len(columns) if grove.cut_choices == 1 else grove.cut_choices,
            min_weight_fraction_leaf=min(0.1, grove.lightest_leaf / weights.sum()),
            random_state=int(rng.integers(2**31)),
        )
        trees.append(tree.fit(features, examples.crack, weights))
        merits.append(confusion([tree], features[judging], examples.crack[judging]).f2[0])
    return [trees[index] for index in np.argsort(merits, kind="stable")[len(trees) // 2 :]]


def default_forest(table: RegionTable, drawn: Examples, fold_of: Ints, seed: int) -> Forest:
    """`fold_of` deals the table's images. Each fold is scored by the very trees that are exported.

    What tells a short crack from a droplet is often a ratio of several features, which takes a tree many cuts
    to follow. So a perceptron sums each row up, as one more feature. Trees learn only from its answers on
    specimens that it never saw.
    """
    examples, folds = _training_set(table, drawn, np.random.default_rng(seed)), range(FOLDS)
    rngs = [np.random.default_rng([seed, fold]) for fold in folds]

    def without(fold: int, rows: Examples) -> Examples:
        rest = rows.only(fold_of[rows.image] != fold)
        require_both_classes(rest.crack)
        return rest

    def summed_up(features: Features, image: Ints) -> Features:
        answers = np.array([perceptron(features) for perceptron in perceptrons])
        return np.column_stack([features, answers[fold_of[image], np.arange(len(image))]])

    lessons = (without(fold, examples) for fold in folds)
    perceptrons = [
        fit_perceptron(own.features, own.crack, own.weight, SUMMARY, rng)
        for own, rng in zip(track(lessons, "Summing up", FOLDS), rngs, strict=True)
    ]
    features = summed_up(examples.features, examples.image)
    easy = ~examples.crack & (features[:, -1] < EASY_LOG_ODDS)
    weights = np.where(easy, EASY_SAMPLING * (np.cumsum(easy) % EASY_SAMPLING == 1), 1) * examples.weight
    hard = Examples(features, examples.image, examples.crack, weights).only(weights > 0)
    summaries = np.array([*(name.startswith("network_") for name in table.names), True])

    def grown(fold: int) -> list[Tree]:
        return [
            tree for grove in GROVES for tree in _pruned(without(fold, hard), grove, summaries, rngs[fold])
        ]

    trees, rows = list(each(grown, folds, "Growing trees")), summed_up(table.features, table.image)
    held_out = np.zeros(len(rows))
    for fold in folds:
        own = fold_of[table.image] == fold
        held_out[own] = forest_scores(trees[fold], rows[own])
    graph, sample = GraphBuilder(), hard.features[:: len(hard.features) // CHECKED_ROWS + 1]
    summary = graph.model("rows", [None, len(table.names)], mean_of(perceptrons, graph, "rows"))
    answers = np.mean([perceptron(sample[:, :-1]) for perceptron in perceptrons], axis=0)
    graphs = {
        SUMMARY_GRAPH: checked(summary, sample[:, :-1], answers, 1e-2),
        GRAPH: export_forest([tree for own in trees for tree in own], sample),
    }
    return Forest(graphs, held_out, relief=ENSEMBLE_RELIEF)
