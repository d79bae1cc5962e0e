from collections import Counter

import pytest
from scipy.stats import binomtest

from fluxglow.audit.agreement import Agreement, Rate, clopper_pearson


@pytest.mark.parametrize(
    ("events", "trials"), [(0, 1), (1, 1), (0, 59), (3, 40), (29, 29), (7, 200_000), (500, 999)]
)
def test_the_bounds_are_scipys(events, trials):
    assert clopper_pearson(events, trials) == pytest.approx(
        binomtest(events, trials).proportion_ci(), abs=1e-9
    )


def test_no_miss_in_many_never_reads_as_a_rate_of_nought():
    assert Rate("", 0, 200_000).bounds == "0% to 0.01%"


def test_assisted_running_gives_each_rate_from_its_own_parts():
    counts = {("pass", "accept"): 90, ("pass", "reject"): 1, ("pass", "found"): 1, ("review", "accept"): 7}
    counts |= {("review", "reject"): 3, ("fail", "reject"): 5, ("fail", "accept"): 2, ("fail", None): 4}
    assisted = Agreement(False, "P", "m", Counter(counts))
    assert [(rate.events, rate.trials) for rate in assisted.rates] == [(2, 92), (95, 99), (8, 10), (9, 99)]
    assert assisted.undecided == "Not decided: 4 failed"
