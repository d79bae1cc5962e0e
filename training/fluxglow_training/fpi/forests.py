"""The pruned forests that `train` deploys, and scores from trees that never saw the specimen."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.export import Exported, checked
from fluxglow_training.fpi.directions import Directions, extended, learn_directions, with_directions
from fluxglow_training.fpi.examples import Examples, drawn_examples
from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import (
    Features,
    Labels,
    Tree,
    confusion,
    export_forest,
    forest_graph,
    forest_scores,
    grow_trees,
    require_both_classes,
)

FOLDS = 4
PAPER_TREES = 100
TREES_A_FOLD = 60
MOST_MARKS, EASY_MARKS, HARD_MARKS = (
    60_000,
    2000,
    4000,
)  # harmless ones: for the directions, and for the trees
# Beside a harmless mark's weight of 1. The labelled cracks hold their share against however many are drawn.
LABELLED_WEIGHT, LABELLED_SHARE = (2.0, 20.0), 0.3
LIGHTEST_LEAF = 1.5  # so a few drawn cracks cannot make a leaf of their own among harmless marks
CUT_CHOICES = 0.25  # the share of the features and sums that each cut is chosen from


@dataclass(frozen=True)
class Forest:
    exported: Exported
    held_out: Floats  # for each row of the table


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

    scores = np.zeros(len(table.features))
    for fold, own in zip(folds, list(each(score, folds, "Cross-validating")), strict=True):
        scores[np.isin(table.specimen, list(fold))] = own
    return Forest(export_forest(paper_trees(table, seed), table.features), scores)


@dataclass(frozen=True)
class _Grove:
    """The trees that were grown without one fold."""

    directions: Directions
    kept: list[Tree]
    scores: Floats  # of the fold's rows, from all the trees: those kept were chosen on this very fold


def _lessons(
    table: RegionTable, drawn: Examples, images: Labels, rng: np.random.Generator
) -> tuple[Features, Labels, Floats]:
    """The labelled cracks, drawn cracks and harmless marks in some `images`, and the weight of each."""
    rows, own = images[table.image], images[drawn.image]
    cracks, marks = table.features[rows & table.telling], np.flatnonzero(rows & ~table.touches)
    marks = rng.permutation(marks)[:MOST_MARKS]
    weight = LABELLED_SHARE * drawn.weight[own & drawn.crack].sum() / max(1, len(cracks))
    return (
        np.vstack([cracks, drawn.features[own], table.features[marks]]),
        np.concatenate([np.ones(len(cracks), bool), drawn.crack[own], np.zeros(len(marks), bool)]),
        np.concatenate(
            [np.full(len(cracks), np.clip(weight, *LABELLED_WEIGHT)), drawn.weight[own], np.ones(len(marks))]
        ),
    )


def _grove(table: RegionTable, drawn: Examples, seed: int, item: tuple[int, set[str]]) -> _Grove:
    number, fold = item
    rng = np.random.default_rng([seed, number])
    held = np.array([frame.sample.specimen in fold for frame in table.frames])
    features, labels, weights = _lessons(table, drawn, ~held, rng)
    require_both_classes(labels)
    directions, likeness = learn_directions(features, labels, weights, int(rng.integers(2**31)))
    marks = np.flatnonzero(~labels)[np.argsort(-likeness[~labels], kind="stable")]
    easy = rng.permutation(marks[HARD_MARKS:])[:EASY_MARKS]
    chosen = np.concatenate([np.flatnonzero(labels), marks[:HARD_MARKS], easy])
    # Random cuts give smoother scores than the best cuts do, which matters with few cracks.
    trees = ExtraTreesClassifier(
        TREES_A_FOLD,
        criterion="entropy",
        max_features=CUT_CHOICES,
        min_weight_fraction_leaf=min(0.1, LIGHTEST_LEAF / weights[chosen].sum()),
        random_state=int(rng.integers(2**31)),
    )
    trees.fit(extended(features[chosen], directions), labels[chosen], weights[chosen])
    features, labels, _ = _lessons(table, drawn, held, rng)
    kept = _better_half(trees.estimators_, extended(features, directions), labels)
    scores = forest_scores(trees.estimators_, extended(table.features[held[table.image]], directions))
    return _Grove(directions, kept, scores)


def default_forest(table: RegionTable, seed: int) -> Forest:
    """Each fold of specimens judges trees grown on the others, and keeps the half with the better F2."""
    folds = specimen_folds(table, FOLDS, seed)
    work = partial(_grove, table, drawn_examples(table, seed), seed)
    groves = list(each(work, list(enumerate(folds)), "Growing trees"))
    held_out, count, columns = np.zeros(len(table.features)), table.features.shape[1], []
    for number, (fold, grove) in enumerate(zip(folds, groves, strict=True)):
        held_out[np.isin(table.specimen, list(fold))] = grove.scores
        sums = grove.directions.shape[1]
        columns += [np.append(np.arange(count), count + number * sums + np.arange(sums))] * len(grove.kept)
    graph = forest_graph([tree for grove in groves for tree in grove.kept], columns=columns)
    graph = with_directions(graph, np.hstack([grove.directions for grove in groves]))
    # The highest scores are the ones that decide, so the export is checked on those and on a sample.
    ranked = np.argsort(-held_out, kind="stable")
    rows = table.features[np.append(ranked[:HARD_MARKS], ranked[:: len(ranked) // EASY_MARKS + 1])]
    answers = np.mean([forest_scores(each.kept, extended(rows, each.directions)) for each in groves], axis=0)
    return Forest(checked(graph, rows, answers), held_out)
