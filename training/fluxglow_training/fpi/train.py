"""Training a penetrant model."""

from collections.abc import Callable

import numpy as np

from fluxglow.errors import DataError
from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import Trained
from fluxglow_training.fpi.assemble import assemble
from fluxglow_training.fpi.envelope import learn_usable
from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.forests import default_forest, paper_forest
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.search import default_search, paper_search
from fluxglow_training.fpi.table import RegionTable, region_table
from fluxglow_training.fpi.trees import Tree, export_forest, forest_scores

FOLDS = 4


def _held_out_scores(table: RegionTable, grow: Callable[[RegionTable, int], list[Tree]], seed: int) -> Floats:
    """Each region's score from a forest that was grown and pruned without its specimen."""
    folds = specimen_folds(table, FOLDS, seed)

    def score(fold: set[str]) -> Floats:
        return forest_scores(grow(table.of(set().union(*folds) - fold), seed), table.of(fold).features)

    scores = np.zeros(len(table.features))
    for fold, own in zip(folds, list(each(score, folds, "Cross-validating")), strict=True):
        scores[np.isin(table.specimen, list(fold))] = own
    return scores


def train_fpi(dataset: FpiDataset, seed: int, *, paper: bool) -> Trained:
    specimens = len({sample.specimen for sample in dataset.samples})
    if specimens < FOLDS:
        raise DataError(
            f"the data set has {specimens} specimens; at least {FOLDS} with cracks are needed, "
            "so that trees can be scored on specimens that they never saw"
        )
    table = region_table(dataset, paper_search(dataset) if paper else default_search(dataset, seed))
    learn_usable(table)  # so that a spoiled image is named before the long part
    grow = paper_forest if paper else default_forest
    held_out = scores_of(table, _held_out_scores(table, grow, seed))
    forest = export_forest(grow(table, seed), table.features)
    return assemble("paper" if paper else "default", table, forest, held_out)
