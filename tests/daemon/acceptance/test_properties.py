from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import DisjointSet

from fluxglow.acceptance.geometry import Hulls, Surface
from fluxglow.domain.result import worst
from tests.daemon.acceptance.support import flaw, judged, mark

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)

marks = st.builds(mark, st.integers(0, 80), st.integers(0, 80), st.integers(1, 20), st.integers(1, 6))

sizes = st.sampled_from([0.25, 1.0, 2.0, 4.0])

limits = st.fixed_dictionaries(
    {"linear_mm": sizes, "rounded_mm": sizes},
    optional={
        "relevant_mm": sizes,
        "group_gap_mm": sizes,
        "group_by_size": st.booleans(),
        "aligned": st.fixed_dictionaries({"count": st.integers(2, 4), "gap_mm": sizes}),
        "density": st.fixed_dictionaries({"count": st.integers(2, 4), "area_mm2": st.just(25)}),
    },
).filter(
    lambda given: (
        not any(0 < given[key] < (given.get("relevant_mm") or 0) for key in ("linear_mm", "rounded_mm"))
    )
)


@seeded
@given(st.lists(marks, max_size=7), limits)
def test_verdicts_ignore_order_and_company_never_helps(found, limits):
    result = judged(found, **limits)
    verdicts = [each.verdict for each in result.indications]
    assert result.verdict == worst(["pass", *verdicts])
    assert bool(result.reasons) == (result.verdict != "pass")
    assert [each.verdict for each in judged(found[::-1], **limits).indications] == verdicts[::-1]
    for each, verdict in zip(found, verdicts, strict=True):
        assert worst([judged([each], **limits).verdict, verdict]) == verdict


def no_better(after, before):
    return worst([after.verdict, before.verdict]) == after.verdict


def grown(found, longer, wider):
    """By so many pixels at each end, and at each side."""
    x, y, across, down = found.box_px
    dx, dy = (longer, wider) if across >= down else (wider, longer)
    return mark(x - dx, y - dy, across + 2 * dx, down + 2 * dy, kind=found.kind)


near = st.builds(
    mark,
    st.integers(20, 36),
    st.integers(20, 36),
    st.integers(1, 8),
    st.integers(1, 8),
    kind=st.sampled_from(["crack", "crack", "mark"]),
)

ZONES = [
    {"name": "strict", "box_px": [0, 0, 22, 99], "limits": {"linear_mm": 0}},
    {"name": "clamp", "box_px": [34, 0, 30, 99], "ignore": True},
]

zones = st.sampled_from([[], ZONES])

searching = settings(seeded, max_examples=200)


# Each alone is acceptable under these, so that the verdict turns on how they are grouped.
small = st.builds(mark, st.integers(22, 32), st.integers(22, 32), st.integers(1, 4), st.integers(1, 2))
GROUPING = {"relevant_mm": 0.5, "linear_mm": 0.8, "rounded_mm": 4, "group_gap_mm": 0.5}
parts = st.tuples(st.lists(near, min_size=1, max_size=10), limits, zones) | st.tuples(
    st.lists(small, min_size=2, max_size=10), st.just(GROUPING), st.just([])
)


@searching
@given(parts)
def test_an_added_indication_never_improves_a_verdict(part):
    found, limits, zones = part
    verdicts = [judged(found[:count], zones, **limits) for count in range(len(found) + 1)]
    assert all(map(no_better, verdicts[1:], verdicts))


@searching
@given(parts, st.integers(1, 8))
def test_a_longer_indication_never_improves_a_verdict(part, by):
    found, limits, zones = part
    longer = [grown(found[0], by, 0), *found[1:]]
    assert no_better(judged(longer, zones, **limits), judged(found, zones, **limits))


@searching
@given(parts, st.integers(1, 4))
def test_bleeding_out_never_clears_a_part(part, by):
    found, limits, zones = part
    bled = [grown(each, by, by) for each in found]
    if judged(found, zones, **limits).verdict != "pass":
        assert judged(bled, zones, **limits).verdict != "pass"


@seeded
@given(st.lists(marks, max_size=7), limits, st.sampled_from(["linear_mm", "rounded_mm"]))
def test_a_tighter_limit_never_gives_a_better_verdict(found, limits, key):
    tight = judged(
        found, **limits | {key: max(limits[key] / 2, min(limits[key], limits.get("relevant_mm") or 0))}
    ).verdict
    assert worst([judged(found, **limits).verdict, tight]) == tight


@searching
@given(parts, st.sampled_from(["linear_mm", "rounded_mm"]))
def test_a_limit_that_is_left_out_is_the_tightest(part, key):
    found, limits, zones = part
    without = {name: limit for name, limit in limits.items() if name != key}
    assert no_better(judged(found, zones, **without), judged(found, zones, **limits))


@searching
@given(parts)
def test_a_doubt_never_improves_the_verdict_on_a_certain_flaw(part):
    found, limits, zones = part
    doubted = [found[0].model_copy(update={"doubt": "it is odd"}), *found[1:]]
    assert no_better(judged(doubted, zones, **limits), judged(found, zones, **limits))


@seeded
@given(
    st.floats(0.2, 1.8),
    st.booleans(),
    st.sampled_from([{"linear_mm": 50}, {"depth_percent": 40}, {"depth_percent": 100}]),
    st.sampled_from([[], [{"name": "sheet", "box_px": [0, 0, 599, 399], "ignore": True}]]),
)
def test_a_tube_signal_in_doubt_passes_nowhere_and_fails_only_if_it_is_certain(depth, certain, limits, zones):
    verdict = judged([flaw(depth, doubt="it is odd", certain=certain)], zones, **limits).verdict
    too_deep = certain and judged([flaw(depth)], **limits).verdict == "fail"
    assert verdict == ("fail" if too_deep else "review")


@seeded
@given(st.lists(marks, min_size=2, max_size=12), st.floats(0, 15))
def test_groups_are_those_of_a_comparison_of_all_pairs(found, gap):
    expected, boxes = DisjointSet(range(len(found))), np.array([each.box_px for each in found])
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    for a, b in combinations(range(len(found)), 2):
        if np.hypot(*np.maximum(np.maximum(low[a] - high[b], low[b] - high[a]), 0)) <= gap + 1e-6:
            expected.merge(a, b)
    groups = Hulls(found, Surface(1)).groups(range(len(found)), gap, False)
    assert sorted(group.members for group in groups) == sorted(
        sorted(s) for s in expected.subsets() if len(s) > 1
    )
