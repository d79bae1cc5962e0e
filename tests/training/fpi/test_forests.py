from dataclasses import replace

import numpy as np
import pytest

from fluxglow.model import Graph
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.fpi import forests, trees
from fluxglow_training.fpi.examples import Examples, shares_of
from fluxglow_training.fpi.froc import Scores
from fluxglow_training.fpi.network import ADDED, learn_network, with_networks
from fluxglow_training.fpi.search import paper_search
from fluxglow_training.fpi.table import region_table


def test_the_candidates_on_one_crack_share_its_weight():
    assert shares_of(np.array([7, 2, 7, 7, 7])).tolist() == [0.25, 1, 0.25, 0.25, 0.25]


def test_cracks_under_more_false_calls_cost_more_to_find():
    def cost(*cracks):
        return Scores(
            np.array(cracks), np.array([0.2, 0.4, 0.6]), np.zeros(10), np.ones(10, bool)
        ).cost_of_finding()

    assert cost(0.9, 0.7) == cost(0.9, 0.9) < cost(0.9, 0.5) < cost(0.9, 0.3)
    assert cost(0.5, 0.5) == pytest.approx(np.log(0.1))


def test_the_exported_graph_adds_what_the_network_adds_even_to_wild_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(3, 2, (300, 5)).astype(np.float32)
    labels = rows[:, 0] > rows[:, 1]
    network = learn_network(rows, labels, np.ones(300), 0)
    assert network.extended(rows).shape == (300, 5 + ADDED)
    forest = trees.grow_trees(network.extended(rows), labels, 8, 0)
    wild = rows * rng.choice([1, 50], rows.shape).astype(np.float32)
    answers = Graph(with_networks(trees.forest_graph(forest), [network]).SerializeToString()).run(wild)
    assert answers[:, -1] == pytest.approx(trees.forest_scores(forest, network.extended(wild)), abs=1e-5)


@pytest.fixture(scope="module")
def table(fpi_data):
    plates = load_fpi(fpi_data)
    return region_table(plates, paper_search(plates))


def uses_network(table, monkeypatch, like_drawn):
    """Cracks differ in the first feature. Drawn ones also lie off a diagonal that no one feature shows."""
    rng = np.random.default_rng(0)

    def rows(cracks, off_diagonal):
        features = rng.normal(size=(len(cracks), 30))
        features += (off_diagonal * cracks - features.mean(axis=1))[:, None]
        features[:, 0] = rng.normal(3.0 * cracks)
        return features.astype(np.float32)

    cracks = np.arange(4000) % 2 == 0
    drawn = Examples(rows(cracks, 0.2), rng.integers(len(table.frames), size=4000), cracks, np.ones(4000))
    monkeypatch.setattr(forests, "drawn_examples", lambda *_: drawn)
    monkeypatch.setattr(forests, "TREES_A_FOLD", 8)
    labelled = replace(table, features=rows(table.label, 0.2 * like_drawn))
    return b"Relu" in forests.default_forest(labelled, 0).exported.onnx


def test_a_network_is_dropped_if_it_misses_real_cracks_or_too_few_could_show_that(table, monkeypatch):
    assert uses_network(table, monkeypatch, like_drawn=True)
    assert not uses_network(table, monkeypatch, like_drawn=False)
    monkeypatch.setattr(forests, "NETWORK_SPECIMENS", len(table.frames))
    assert not uses_network(table, monkeypatch, like_drawn=True)
