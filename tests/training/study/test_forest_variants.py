import numpy as np
import pytest
from sklearn import metrics

from fluxglow.artifacts.model import Graph
from fluxglow_training.fpi.trees import Confusion, forest_graph, forest_scores, grow_trees
from fluxglow_training.study.fpi.learners import draw_learners
from fluxglow_training.study.fpi.merit import THRESHOLDS, Threshold, retrain, tree_metrics, weights
from fluxglow_training.study.fpi.rotation import roles


def test_the_six_metrics_agree_with_scikit_learn():
    truth, called = np.repeat([1, 0, 1, 0], [6, 9, 2, 83]), np.repeat([1, 1, 0, 0], [6, 9, 2, 83])
    five = [
        metrics.precision_score(truth, called),
        metrics.recall_score(truth, called),
        metrics.f1_score(truth, called),
        metrics.fbeta_score(truth, called, beta=2),
        metrics.accuracy_score(truth, called),
    ]
    ours = np.array(list(tree_metrics(Confusion(*np.array([[6, 0], [9, 0], [2, 8], [83, 92]]))).values()))
    assert ours[:, 0] == pytest.approx([*five, sum(five)])
    assert ours[:, 1] == pytest.approx([0, 0, 0, 0, 0.92, 0.92])  # a tree that calls nothing


def test_the_six_thresholds():
    scores = np.array([8.0, 1, 7, 3, 6.5, 5, 7.5, 6])
    kept = {str(each): sorted(scores[each.kept(scores)]) for each in THRESHOLDS}
    assert {name: values[0] for name, values in kept.items()} == {
        "rank25": 5, "rank50": 6.5, "rank75": 7.5, "value25": 3, "value50": 5, "value75": 6,
    }  # fmt: skip
    assert [len(each.kept(np.zeros(8))) for each in THRESHOLDS] == [6, 4, 2, 8, 8, 8]


def test_weights():
    assert weights(np.array([2.7, 5.4]), 2) == pytest.approx([0.2, 0.8])
    assert weights(np.zeros(2), 2) == pytest.approx([0.5, 0.5])


def test_retraining_takes_the_first_trees_that_pass():
    found = retrain(np.array([1, 9, 2, 8, 3, 8, 4, 9, 9]), 4, Threshold("rank", 50))
    assert (found.trees.tolist(), found.attempts, found.short) == ([1, 3, 5, 7], 4, 0)


def test_retraining_stops_at_the_bound_with_a_whole_forest():
    found = retrain(np.array([1, 9, 2, 8, 3, 8, 4]), 4, Threshold("rank", 50))
    assert (found.trees.tolist(), found.attempts, found.short) == ([1, 3, 5, 6], 3, 1)


def test_each_group_is_tested_once_and_has_one_role_in_a_rotation():
    turns = [roles(turn) for turn in range(4)]
    assert all(sorted([*grow, judge, test]) == [0, 1, 2, 3] for grow, judge, test in turns)
    assert [test for _, _, test in turns] == [3, 0, 1, 2]


@pytest.fixture(scope="module")
def slanted():
    """Regions whose cracks lie in a slanted band, with features of very different scales."""
    rng = np.random.default_rng(0)
    plain = rng.normal(size=(3000, 3))
    features = np.c_[plain * [1, 1e4, 1e-3] + [0, 1e5, 0], np.ones(3000)].astype(np.float32)
    labels = np.abs(plain[:, 0] - plain[:, 1]) < 0.3
    derived = draw_learners(features[:300], labels[:300], rng)
    return features, labels, derived, grow_trees(derived.extend(features[:300]), labels[:300], 20, 0)


def test_each_learner_has_its_shape_and_the_trees_use_all_four(slanted):
    features, _, derived, trees = slanted
    extended = derived.extend(features)
    shifted = features - derived.median
    u, v = ((shifted / (abs(shifted) + derived.spread))[:, derived.pairs] - derived.centres).swapaxes(0, 1)

    def spanned_by(column, *terms):
        design = np.column_stack([term[:, column] for term in terms])
        wanted = extended[:, 4 + column]
        return np.allclose(design @ np.linalg.lstsq(design, wanted)[0], wanted, atol=1e-4)

    assert (extended[:, :4] == features).all()
    assert all(spanned_by(column, u, v) for column in range(4))
    assert all(spanned_by(column, u, v, u * u, u * v, v * v) for column in range(4, 8))
    assert not any(spanned_by(column, u, v) for column in range(4, 8))
    assert extended[:, 12:] == pytest.approx((u * u + v * v)[:, 8:], abs=1e-5)
    assert {column // 4 for tree in trees for column in tree.tree_.feature if column >= 0} == {0, 1, 2, 3}


def test_the_graph_takes_the_same_branch_a_last_bit_from_a_threshold(slanted):
    features, _, derived, trees = slanted

    def scores(rows):
        return forest_scores(trees, derived.extend(rows))

    # Close in on a step of the forest's score from both sides.
    low, high = features[:500].copy(), features[500:1000].copy()
    for _ in range(40):
        middle = (low + high) / 2
        same = (scores(middle) == scores(low))[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    assert np.mean(scores(low) != scores(high)) > 0.5

    model = derived.ahead_of(forest_graph(trees))
    rows = np.vstack([low, high])
    assert Graph(model.SerializeToString()).run(rows)[:, -1] == pytest.approx(scores(rows), abs=1e-5)
    assert {node.domain for node in model.graph.node} <= {"", "ai.onnx.ml"}
