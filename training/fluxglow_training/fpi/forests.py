"""The pruned forests that `train` deploys, and scores from trees that never saw the specimen."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.export import Exported, checked
from fluxglow_training.fpi.examples import Examples, drawn_examples, shares_of
from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.network import ADDED, Network, learn_network, with_networks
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

Lessons = tuple[Features, Labels, Floats]  # and the weight of each row

FOLDS = 4
PAPER_TREES = 100
TREES_A_FOLD, SCOUTS = 48, 8
NETWORK_SPECIMENS = (
    16  # with fewer that are cracked, cross-validation could not show that a network does harm
)
CHANCE = 0.1  # a network is dropped if its cracks cost this share more false calls; less than that is luck
MOST_MARKS = 60_000  # harmless ones, of which the trees see only:
EASY_MARKS, HARD_MARKS = 2000, 4000
# Beside a harmless mark's weight of 1. The labelled cracks hold their share against however many are drawn.
LABELLED_WEIGHT, LABELLED_SHARE = (4.0, 20.0), 0.3
LIGHTEST_LEAF = 1.5  # so a few drawn cracks cannot make a leaf of their own among harmless marks
CUT_CHOICES = 0.1  # the share of the features that each cut is chosen from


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

    scores = _held_out(table, folds, list(each(score, folds, "Cross-validating")))
    return Forest(export_forest(paper_trees(table, seed), table.features), scores)


@dataclass(frozen=True)
class _Grove:
    """The trees that were grown without one fold."""

    network: Network | None
    kept: list[Tree]
    scores: Floats  # of the fold's rows, from all the trees: those kept were chosen on this very fold


def _extended(features: Features, network: Network | None) -> Features:
    return network.extended(features) if network else features


def _lessons(table: RegionTable, drawn: Examples, images: Labels, rng: np.random.Generator) -> Lessons:
    """The labelled cracks, drawn cracks and harmless marks in some `images`, and the weight of each."""
    rows, own = images[table.image], images[drawn.image]
    cracks, marks = table.features[rows & table.telling], np.flatnonzero(rows & ~table.touches)
    marks = rng.permutation(marks)[:MOST_MARKS]
    shares = shares_of((table.image << 32 | table.crack)[rows & table.telling])
    weight = LABELLED_SHARE * drawn.weight[own & drawn.crack].sum() / max(1, shares.sum())
    return (
        np.vstack([cracks, drawn.features[own], table.features[marks]]),
        np.concatenate([np.ones(len(cracks), bool), drawn.crack[own], np.zeros(len(marks), bool)]),
        np.concatenate([shares * np.clip(weight, *LABELLED_WEIGHT), drawn.weight[own], np.ones(len(marks))]),
    )


def _grown(lessons: Lessons, count: int, rng: np.random.Generator) -> list[Tree]:
    """Random cuts give smoother scores than the best cuts do, which matters with few cracks."""
    features, labels, weights = lessons
    forest = ExtraTreesClassifier(
        count,
        criterion="entropy",
        max_features=CUT_CHOICES,
        min_weight_fraction_leaf=min(0.1, LIGHTEST_LEAF / weights.sum()),
        random_state=int(rng.integers(2**31)),
    )
    return list(forest.fit(features, labels, weights).estimators_)


def _hard_lessons(lessons: Lessons, rng: np.random.Generator) -> Lessons:
    """The cracks, the harmless marks that a few quick trees take for cracks, and a sample of the others."""
    features, labels, weights = lessons
    easy, rest = np.split(rng.permutation(np.flatnonzero(~labels)), [EASY_MARKS])
    chosen = np.append(np.flatnonzero(labels), easy)
    if len(rest) > HARD_MARKS:
        scouts = _grown((features[chosen], labels[chosen], weights[chosen]), SCOUTS, rng)
        rest = rest[np.argsort(-forest_scores(scouts, features[rest]), kind="stable")[:HARD_MARKS]]
    chosen = np.append(chosen, rest)
    return features[chosen], labels[chosen], weights[chosen]


def _groves(
    table: RegionTable, drawn: Examples, seed: int, item: tuple[int, set[str]], *, try_network: bool
) -> list[_Grove]:
    """For one fold: without a network, and then with one."""
    number, fold = item
    rng = np.random.default_rng([seed, number])
    held = np.array([frame.sample.specimen in fold for frame in table.frames])
    lessons, (judged, truth, _) = _lessons(table, drawn, ~held, rng), _lessons(table, drawn, held, rng)
    require_both_classes(lessons[1])
    features, labels, weights = _hard_lessons(lessons, rng)

    def grove(network: Network | None) -> _Grove:
        trees = _grown((_extended(features, network), labels, weights), TREES_A_FOLD, rng)
        scores = forest_scores(trees, _extended(table.features[held[table.image]], network))
        return _Grove(network, _better_half(trees, _extended(judged, network), truth), scores)

    return [grove(None), *([grove(learn_network(*lessons, int(rng.integers(2**31))))] if try_network else [])]


def _held_out(table: RegionTable, folds: list[set[str]], scores: Iterable[Floats]) -> Floats:
    gathered = np.zeros(len(table.features))
    for fold, own in zip(folds, scores, strict=True):
        gathered[np.isin(table.specimen, list(fold))] = own
    return gathered


def _exported(groves: Sequence[_Grove], rows: Features) -> Exported:
    count, networks = rows.shape[1], [grove.network for grove in groves if grove.network]
    added = np.arange(ADDED if networks else 0)
    columns = [
        np.append(np.arange(count), count + number * ADDED + added)
        for number, grove in enumerate(groves)
        for _ in grove.kept
    ]
    graph = forest_graph([tree for grove in groves for tree in grove.kept], columns=columns)
    answers = np.mean([forest_scores(grove.kept, _extended(rows, grove.network)) for grove in groves], axis=0)
    return checked(with_networks(graph, networks) if networks else graph, rows, answers)


def default_forest(table: RegionTable, seed: int) -> Forest:
    """Each fold of specimens judges trees grown on the others, and keeps the half with the better F2."""
    folds = specimen_folds(table, FOLDS, seed)
    enough = len(set(table.specimen[table.label])) >= NETWORK_SPECIMENS
    work = partial(_groves, table, drawn_examples(table, seed), seed, try_network=enough)
    groves, *others = zip(*each(work, list(enumerate(folds)), "Growing trees"), strict=True)
    held_out = _held_out(table, folds, (grove.scores for grove in groves))
    for helped in others:
        scores = _held_out(table, folds, (grove.scores for grove in helped))
        if scores_of(table, scores).cost_of_finding() < scores_of(table, held_out).cost_of_finding() + CHANCE:
            groves, held_out = helped, scores
    # The highest scores are the ones that decide, so the export is checked on those and on a sample.
    ranked = np.argsort(-held_out, kind="stable")
    rows = table.features[np.append(ranked[:HARD_MARKS], ranked[:: len(ranked) // EASY_MARKS + 1])]
    return Forest(_exported(groves, rows), held_out)
