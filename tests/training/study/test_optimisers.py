import numpy as np
import pytest

from fluxglow_training.study.mfl.contest import judge
from fluxglow_training.study.mfl.indicators import friedman, igd, pareto_front, spacing, wilcoxon
from fluxglow_training.study.mfl.optimisers import MATURE_AGE, OPTIMISERS, Pack, Space, dpgwo
from fluxglow_training.study.mfl.search import search

SPACE = Space(features=22, population=20, iterations=50)
WORTH = np.r_[np.linspace(-1, -0.2, 6), np.linspace(0.2, 1, 16)]  # the first six features do harm


def cost(subset):
    return WORTH[6:].sum() - WORTH[list(subset)].sum()


def score(subset):
    return np.array([1, 1, 1 / len(subset), cost(subset)])


def contest(lab, seed=0):
    wanted = [(name, number) for number in range(3) for name in OPTIMISERS]
    return judge(search(lab, score, SPACE, wanted, seed))


def test_all_get_the_same_evaluations_and_the_optimisers_beat_chance(lab):
    result = contest(lab)
    assert {len(run.subsets) for run in result.runs} == {1000}
    assert {len(subset) for run in result.runs for subset in run.subsets} == set(range(15, 22))
    assert len({tuple(run.subsets[:20]) for run in result.runs}) == 3  # paired by run number
    *optimisers, chance = result.measures["rmse_inner"].mean(axis=0)
    assert max(optimisers) < chance / 2


def test_a_run_depends_on_its_seed_and_not_on_its_company(lab):
    def last(wanted, seed):
        return search(lab, score, Space(22, 8, 10), wanted, seed)[-1].subsets

    alone = last([("DPGWO", 1)], 0)
    assert alone == last([("MFO", 0), ("DPGWO", 1)], 0)
    assert alone != last([("DPGWO", 1)], 1)


def test_the_pack_grows_by_breeding_and_disease_holds_it():
    steps = dpgwo(SPACE, np.random.default_rng(0))
    wolves, sizes = next(steps), []
    while sum(sizes) < SPACE.evaluations:
        sizes.append(len(wolves))
        wolves = steps.send(np.array([cost(subset) for subset in SPACE.subsets(wolves)]))
    assert sizes[:MATURE_AGE] == [20] * MATURE_AGE
    assert 25 < max(sizes) < 40
    assert min(np.diff(sizes)) < 0


def test_a_wolf_is_replaced_when_its_life_is_over():
    pack = Pack(np.zeros((3, 23)), lives=np.array([4, 5, 6]), ages=np.full(3, 4))
    pack.renew(5, SPACE, np.random.default_rng(0))
    assert pack.ages.tolist() == [4, 0, 0]
    assert pack.positions.any(axis=1).tolist() == [False, True, True]
    assert (pack.lives > 5).all()


def test_only_the_fittest_mature_wolves_breed():
    pack = Pack(
        np.repeat(np.arange(2.0, 8)[:, None], 23, axis=1), np.full(6, 50), np.array([0, 3, 3, 3, 3, 3])
    )
    rng = np.random.default_rng(0)
    cubs = np.vstack([pack.breed(np.arange(6), np.zeros((3, 23)), rng) for _ in range(400)])
    assert set(cubs.max(axis=1)) == {3, 4, 5}
    assert len(cubs) / 1200 == pytest.approx(0.45, abs=0.04)


def test_pareto_front():
    points = np.array([[2, 2], [1, 3], [2, 2], [3, 2], [1, 4], [4, 0]])
    assert points[pareto_front(points)].tolist() == [[1, 3], [2, 2], [4, 0]]


def test_igd_and_spacing():
    assert igd(np.array([[0, 0]]), np.array([[3, 4], [0, 1]])) == 3
    assert spacing(np.array([[0, 2], [1, 1], [2, 0]])) == 0
    assert spacing(np.array([[0, 4], [1, 3], [4, 0]])) == pytest.approx(np.std([2, 2, 6], ddof=1))
    assert np.isnan(spacing(np.eye(2)))


def test_friedman_gives_the_papers_p_from_its_mean_ranks_for_length():
    ranks, p = friedman(np.array([[2, 1, 3]] * 8 + [[3, 1, 2]] * 10 + [[1, 3, 2]] * 5 + [[2, 3, 1]] * 2))
    assert ranks == pytest.approx([2.2, 1.56, 2.24])
    assert p == pytest.approx(0.0263, abs=5e-5)


def test_runs_that_all_tie_differ_in_nothing():
    assert friedman(np.ones((5, 4)))[1] == wilcoxon(np.ones(5), np.ones(5)) == 1
