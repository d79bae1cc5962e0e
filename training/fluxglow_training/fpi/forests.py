"""The pruned forests that `train` deploys."""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from fluxglow.methods.fpi.features import LOG_OF_LIGHT
from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import (
    Features,
    Labels,
    Tree,
    confusion,
    forest_scores,
    grow_trees,
    require_both_classes,
)

PAPER_TREES = 100
DEFAULT_TREES = 240
GROUPS = 8
EASY_MARKS, HARD_MARKS = 3000, 6000
EXPOSURES, FAINTEST, BRIGHTEST = 3, 0.6, 2.0


def _better_half(trees: list[Tree], features: Features, labels: Labels) -> list[Tree]:
    merit = confusion(trees, features, labels).f2
    return [trees[index] for index in np.argsort(-merit, kind="stable")[: len(trees) // 2]]


def paper_forest(table: RegionTable, seed: int) -> list[Tree]:
    """Grown on two thirds of the specimens; the half with the better F2 on the last third is kept."""
    first, second, third = specimen_folds(table, 3, seed)
    growing, judging = table.of(first | second), table.of(third)
    trees = grow_trees(growing.features, growing.label, PAPER_TREES, seed)
    return _better_half(trees, judging.features, judging.label)


def _extra_trees(features: Features, labels: Labels, count: int, seed: int) -> list[Tree]:
    """Random cuts give smoother scores than the best cuts do, which matters with few cracks."""
    require_both_classes(labels)
    forest = ExtraTreesClassifier(
        count, criterion="entropy", max_features=0.4, class_weight="balanced", random_state=seed
    )
    return list(forest.fit(features, labels).estimators_)


def _instructive(table: RegionTable, rng: np.random.Generator) -> Labels:
    """Cracks, a sample of the harmless marks, and the hard ones, which a first forest takes for cracks."""
    harmless = ~table.touches
    chosen: Labels = table.label | (harmless & (rng.random(len(harmless)) * harmless.sum() < EASY_MARKS))
    if (chosen >= harmless).all():
        return chosen
    first = _extra_trees(table.features[chosen], table.label[chosen], 30, int(rng.integers(2**31)))
    scores = forest_scores(first, table.features) * (harmless & ~chosen)
    hardest = np.argsort(-scores, kind="stable")[:HARD_MARKS]
    chosen[hardest[scores[hardest] > 0]] = True
    return chosen


def _with_other_exposures(
    table: RegionTable, rows: Labels, rng: np.random.Generator
) -> tuple[Features, Labels]:
    """The rows, and each crack again as it would be if it held less or more penetrant."""
    cracks = np.tile(table.features[rows & table.label], (EXPOSURES, 1))
    cracks += np.isin(table.names, LOG_OF_LIGHT) * rng.uniform(
        np.log(FAINTEST), np.log(BRIGHTEST), (len(cracks), 1)
    )
    return np.vstack([table.features[rows], cracks]), np.append(table.label[rows], np.ones(len(cracks), bool))


def default_forest(table: RegionTable, seed: int) -> list[Tree]:
    """Each group of specimens judges trees grown on the others, and keeps the half with the better F2."""
    rng = np.random.default_rng(seed)
    groups = specimen_folds(table, min(GROUPS, len(set(table.specimen[table.label]))), seed)
    instructive, kept = _instructive(table, rng), []
    for group in groups:
        judging = np.isin(table.specimen, list(group))
        examples = _with_other_exposures(table, instructive & ~judging, rng)
        trees = _extra_trees(*examples, DEFAULT_TREES // len(groups), int(rng.integers(2**31)))
        kept += _better_half(trees, table.features[instructive & judging], table.label[instructive & judging])
    return kept
