"""The pruned forests that `train` deploys."""

import numpy as np

from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import Tree, confusion, grow_trees

PAPER_TREES = 100


def paper_forest(table: RegionTable, seed: int) -> list[Tree]:
    """Grown on two thirds of the specimens; the half with the better F2 on the last third is kept."""
    first, second, third = specimen_folds(table, 3, seed)
    growing, judging = table.of(first | second), table.of(third)
    trees = grow_trees(growing.features, growing.label, PAPER_TREES, seed)
    merit = confusion(trees, judging.features, judging.label).f2
    return [trees[index] for index in np.argsort(-merit, kind="stable")[: len(trees) // 2]]
