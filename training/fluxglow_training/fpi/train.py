"""Training a penetrant model."""

import numpy as np

from fluxglow.progress import track
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import Trained
from fluxglow_training.fpi.assemble import assemble
from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.forests import paper_forest
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.search import paper_search
from fluxglow_training.fpi.table import region_table
from fluxglow_training.fpi.trees import export_forest, forest_scores

FOLDS = 4


def train_fpi(dataset: FpiDataset, seed: int, *, paper: bool) -> Trained:
    table = region_table(dataset, paper_search(dataset))
    folds = specimen_folds(table, FOLDS, seed)
    scores = np.zeros(len(table.features))
    for fold in track(folds, "Cross-validating"):
        held = np.isin(table.specimen, list(fold))
        trees = paper_forest(table.of(set().union(*folds) - fold), seed)
        scores[held] = forest_scores(trees, table.features[held])
    forest = export_forest(paper_forest(table, seed), table.features)
    return assemble("paper", table, forest, scores_of(table, scores))
