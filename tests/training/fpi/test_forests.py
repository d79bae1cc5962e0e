import numpy as np
import pytest

from fluxglow.artifacts.model import Graph
from fluxglow_training.fpi import forests, trees
from fluxglow_training.fpi.backbone import GraphBuilder
from fluxglow_training.fpi.examples import Examples, shares_of
from fluxglow_training.fpi.perceptron import Hyperparameters, fit_perceptron, mean_of

ROWS = np.random.default_rng(0).normal(3, 2, (600, 5)).astype(np.float32)
LABELS = ROWS[:, 0] > ROWS[:, 1]


def test_the_candidates_on_one_crack_share_its_weight():
    assert shares_of(np.array([7, 2, 7, 7, 7])).tolist() == [0.25, 1, 0.25, 0.25, 0.25]


def test_exported_perceptrons_answer_as_fitted_even_to_wild_rows():
    rng, graph = np.random.default_rng(0), GraphBuilder()
    fitted = [fit_perceptron(ROWS, LABELS, None, Hyperparameters((40, 20), 0.01, 100), rng) for _ in range(2)]
    assert np.mean((fitted[0](ROWS) > 0) == LABELS) > 0.85
    wild = ROWS * rng.choice([1, 50], ROWS.shape).astype(np.float32)
    model = graph.model("rows", [None, 5], mean_of(fitted, graph, "rows"))
    answers = Graph(model.SerializeToString()).run(wild)[:, 0]
    assert answers == pytest.approx(np.mean([each(wild) for each in fitted], axis=0), abs=1e-4)


def test_a_grove_keeps_half_its_trees_and_may_cut_on_summaries_alone():
    examples = Examples(ROWS, np.arange(len(ROWS)) // 10, LABELS, np.ones(len(ROWS)))
    summaries, rng = np.arange(5) < 2, np.random.default_rng(0)
    narrow, broad = (forests._pruned(examples, grove, summaries, rng) for grove in forests.GROVES)
    assert len(narrow) == len(broad) == forests.TREES_A_GROVE // 2
    assert [max(tree.tree_.feature.max() for tree in own) for own in (narrow, broad)] == [1, 4]
    assert np.mean((trees.forest_scores(narrow, ROWS) > 0.5) == LABELS) > 0.9
