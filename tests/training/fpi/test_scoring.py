import numpy as np
import pytest

from fluxglow.artifacts.model import Graph
from fluxglow.domain.errors import ModelError
from fluxglow.methods.fpi.regions import connected
from fluxglow_training.fpi import trees
from fluxglow_training.fpi.folds import deal
from fluxglow_training.fpi.froc import Scores, best_of_each
from fluxglow_training.fpi.truth import Truth


def test_froc_counts_ties_against_the_model():
    false_calls = np.array([0.8, 0.5, 0.5, 0.1])
    scores = Scores(np.array([0.9, 0.5, 0.2, 0.0]), false_calls, np.linspace(1, 0, 10), np.arange(10) < 3)
    assert scores.froc() == [(0.0, 0.25, 0.9), (0.3, 0.5, 0.5), (0.3, 0.75, 0.2)]
    assert [scores.found_at(rate) for rate in (0, 0.1, 0.2, 0.3, 5)] == [1, 1, 1, 3, 3]
    assert scores.image_ap() == 1


def test_a_mark_and_its_parts_make_one_call():
    assert best_of_each(np.array([0, 1, 0, 1]), np.array([0.2, 0.9, 0.7, 0.1])).tolist() == [2, 1]


def test_a_candidate_must_lie_along_a_crack_and_not_just_cross_it():
    mask = np.zeros((100, 100), bool)
    mask[50, 10:40] = mask[50, 44:90] = mask[10, 10:20] = True
    truth = Truth(mask)
    assert len(truth.cracks) == 2
    assert truth.length(1) == pytest.approx(79, abs=1)
    along = truth.hits(connected(np.arange(20, 30), np.full(10, 52), 1))
    across = truth.hits(connected(np.full(60, 60), np.arange(20, 80), 1))
    assert (along.crack.tolist(), across.crack.tolist(), across.touches.tolist()) == ([1], [-1], [True])


def test_folds_share_out_the_cracked_specimens():
    cracked = {f"s{number}": number < 4 for number in range(14)}
    folds = deal(cracked, 4, 0)
    assert sorted(name for fold in folds for name in fold) == sorted(cracked)
    assert [sum(cracked[name] for name in fold) for fold in folds] == [1, 1, 1, 1]


@pytest.fixture(scope="module")
def grown():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 5)).astype(np.float32)
    labels = rows[:, 0] + rng.normal(size=300) > 1
    return trees.grow_trees(rows[:200], labels[:200], 12, 0), rows[200:], labels[200:]


def test_f2_is_scikit_learns(grown):
    from sklearn.metrics import fbeta_score

    forest, rows, labels = grown
    expected = [fbeta_score(labels, tree.predict(rows), beta=2) for tree in forest]
    assert trees.confusion(forest, rows, labels).f2 == pytest.approx(expected)


def test_weights_reach_the_exported_forest(grown):
    forest, rows, _ = grown
    weights = np.array([5, 0, 1, 1, 2, 0.5] * 2)
    answer = Graph(trees.export_forest(forest, rows, weights).onnx).run(rows)[:, -1]
    assert answer == pytest.approx(np.average(trees.votes(forest, rows), 0, weights), abs=1e-5)


def test_an_export_that_differs_from_its_trees_fails(grown, monkeypatch):
    forest, rows, _ = grown
    wrong = trees.forest_graph(forest[:3])
    monkeypatch.setattr(trees, "forest_graph", lambda *_: wrong)
    with pytest.raises(ModelError, match="differs"):
        trees.export_forest(forest, rows)
