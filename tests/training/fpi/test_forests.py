import numpy as np
import pytest
from scipy.special import expit

from fluxglow.model import Graph
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.fpi import forests, trees
from fluxglow_training.fpi.examples import shares_of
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


@pytest.mark.parametrize(
    ("plain", "helped", "specimens", "kept"),
    [(1, 3, 16, True), (3, 3, 16, True), (3, 1, 16, False), (1, 3, 24, False)],
)
def test_a_network_is_dropped_if_it_costs_cracks_or_too_few_could_show_that(
    table, monkeypatch, plain, helped, specimens, kept
):
    """`plain` and `helped` are how far the held-out cracks stand clear, without the network and with it."""
    noise = np.random.default_rng(0).normal(size=len(table.label))

    def groves(_table, _drawn, _seed, item, *, try_network):
        own = np.isin(table.specimen, list(item[1]))
        rivals = [(None, plain), ("network", helped)][: 1 + try_network]
        return [forests._Grove(name, [], expit(noise + clear * table.label)[own]) for name, clear in rivals]

    monkeypatch.setattr(forests, "NETWORK_SPECIMENS", specimens)
    monkeypatch.setattr(forests, "drawn_examples", lambda *_: None)
    monkeypatch.setattr(forests, "_groves", groves)
    monkeypatch.setattr(forests, "_exported", lambda chosen, _: {grove.network for grove in chosen})
    assert forests.default_forest(table, 0).exported == {"network" if kept else None}
