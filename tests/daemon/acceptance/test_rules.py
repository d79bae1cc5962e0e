from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import DisjointSet

from fluxglow.acceptance.geometry import Layout
from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.acceptance.rules import MAX_REASONS, judge
from fluxglow.domain.result import Indication, Intervals, worst
from fluxglow.errors import SettingsError

SCALE = 0.125
EXAMPLE = Path(__file__).parents[3] / "deploy/examples/recipe.toml"
seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def mark(x, y, across, down, **fields):
    length, width = max(across, down), min(across, down)
    sizes = {"length_px": length, "width_px": width, "length_mm": length * SCALE, "width_mm": width * SCALE}
    return Indication(
        x_px=x + across // 2, y_px=y + down // 2, box_px=(x, y, across, down), score=0.9, **sizes | fields
    )


def flaw(depth, y=100, length=(4, 4), width=(0.5, 0.5), **fields):
    """A tube flaw, 4 mm long, in a 2 mm wall."""
    intervals = Intervals(length=length, width=width, depth=(depth - 0.1, depth + 0.1))
    return mark(100, y, 4, 32, depth_mm=depth, depth_percent=50 * depth, intervals_mm=intervals, **fields)


def judged(indications, zones=(), scale=SCALE, view=1, views=1, **limits):
    recipe = Recipe.model_validate({"part_number": "P", "views": views, "limits": limits, "zones": zones})
    return judge(indications, recipe, view=view, shape=(400, 600), mm_per_px=scale)


def test_without_a_recipe_every_crack_fails():
    found = [mark(0, 0, 14, 2, length_mm=1.8), mark(50, 0, 2, 2, doubt="may be a crack")]
    result = judge(found, None, view=1, shape=(400, 600), mm_per_px=SCALE)
    assert result.reasons == ["1.8 mm linear crack", "0.25 mm rounded indication: may be a crack"]
    assert [result.verdict, *(each.verdict for each in result.indications)] == ["fail", "fail", "review"]
    assert judge([], None, view=1, shape=(400, 600), mm_per_px=None).verdict == "pass"


@pytest.mark.parametrize(
    ("across", "down", "verdict", "rule"),
    [
        (4, 1, "pass", "not relevant"),
        (8, 2, "pass", "within the linear limit of 1 mm"),
        (9, 2, "fail", "over the linear limit of 1 mm"),
        (12, 4, "pass", "within the rounded limit"),
        (13, 4, "fail", "over the linear limit"),
        (17, 16, "fail", "over the rounded limit of 2 mm"),
    ],
)
def test_linear_and_rounded_limits(across, down, verdict, rule):
    result = judged([mark(0, 0, across, down)], relevant_mm=0.5, linear_mm=1, rounded_mm=2)
    assert result.verdict == verdict
    assert rule in result.indications[0].rule


def test_a_kind_with_no_limit_is_rejected():
    assert judged([mark(0, 0, 8, 1)], rounded_mm=5).verdict == "fail"
    assert judged([mark(0, 0, 8, 1)]).verdict == "fail"


@pytest.mark.parametrize("limit", [{"depth_mm": 0.8}, {"depth_percent": 40}])
@pytest.mark.parametrize(
    ("depth", "verdict"), [(0.6, "pass"), (0.75, "review"), (0.85, "review"), (1, "fail")]
)
def test_a_depth_limit_inside_the_interval_gives_review(limit, depth, verdict):
    assert judged([flaw(depth)], **limit).verdict == verdict


def test_intervals_of_length_and_shape():
    assert judged([flaw(0.5, length=(3.8, 4.2))], linear_mm=4.1).verdict == "review"
    assert judged([flaw(0.5, width=(0.4, 1.5))], linear_mm=1, rounded_mm=9).verdict == "review"
    assert judged([flaw(0.5, width=(0.4, 1.5))], linear_mm=1, rounded_mm=2).verdict == "fail"
    assert judged([flaw(1.9)], relevant_mm=9, depth_percent=40).verdict == "fail"


def test_what_cannot_be_measured_never_passes():
    unscaled = mark(0, 0, 2, 1, length_mm=None, width_mm=None)
    for found in ([], [unscaled]):
        result = judged(found, scale=None, relevant_mm=5)
        assert result.verdict == "review"
        assert "no scale" in result.reasons[0]
    assert judged([mark(0, 0, 2, 1)], depth_mm=1).verdict == "review"
    assert judged([mark(0, 0, 2, 1, doubt="faint")], relevant_mm=5).verdict == "review"
    assert judged([], [{"name": "far", "box_px": [900, 0, 9, 9], "limits": {}}]).verdict == "review"


def test_neighbours_are_judged_as_one():
    dashes = [mark(x, 0, 6, 1) for x in (0, 10, 20)]
    assert judged(dashes, relevant_mm=1, group_gap_mm=0.4).verdict == "pass"
    assert judged(dashes, relevant_mm=1, group_gap_mm=0.5).reasons[0].startswith("3.25 mm linear group of 3")
    assert judged(dashes, relevant_mm=1, group_by_size=True).verdict == "fail"


def test_gaps_are_measured_between_outlines_not_boxes():
    slants = [mark(x, 0, 41, 41, outline_px=[(x, 0), (x + 40, 40)]) for x in (0, 30)]
    assert judged(slants, rounded_mm=6, group_gap_mm=2).verdict == "pass"
    assert judged(slants, rounded_mm=6, group_gap_mm=3).verdict == "fail"


def test_a_tube_has_no_edge_at_its_seam():
    assert judged([flaw(0.5, 0), flaw(0.5, 366)], linear_mm=5, group_gap_mm=0.5).verdict == "fail"
    across = flaw(1.5, 0).model_copy(update={"y_px": 2, "box_px": (100, 0, 4, 19)})
    assert judged([across], [{"name": "top", "box_px": [0, 0, 600, 50], "ignore": True}]).verdict == "fail"


@pytest.mark.parametrize("step", [(12, 0), (0, 12), (9, 9), (11, -5)])
def test_aligned(step):
    rule = {"rounded_mm": 5, "aligned": {"count": 4, "gap_mm": 1.5}}
    line = [mark(100 + n * step[0], 100 + n * step[1], 4, 4) for n in range(4)]
    result = judged([*line, mark(300, 300, 4, 4)], **rule)
    assert [each.verdict for each in result.indications] == ["fail"] * 4 + ["pass"]
    assert judged(line[:3], **rule).verdict == "pass"
    assert judged(line, relevant_mm=0.5, **rule).verdict == "pass"
    assert judged([mark(x, y, 4, 4) for x in (0, 12) for y in (0, 12)], **rule).verdict == "pass"


def test_density():
    crowd = [mark(x, y, 4, 4) for x in (0, 40, 80) for y in (0, 80)]
    assert judged(crowd, rounded_mm=5, density={"count": 6, "area_mm2": 100}).verdict == "fail"
    assert judged(crowd, rounded_mm=5, density={"count": 6, "area_mm2": 99}).verdict == "pass"


def test_only_what_lies_wholly_in_an_ignored_area_is_ignored():
    notched = [[0, 0], [40, 0], [40, 80], [60, 80], [60, 0], [99, 0], [99, 99], [0, 99]]
    zones = [{"name": "clamp", "view": 2, "polygon_px": notched, "ignore": True}]
    found = [mark(0, 90, 100, 2), mark(1, 95, 100, 2), mark(30, 10, 40, 2)]
    result = judged(found, zones, view=2, views=2)
    assert [each.verdict for each in result.indications] == ["pass", "fail", "fail"]
    assert judged(found[:1], zones, view=1, views=2).verdict == "fail"


def test_an_indication_across_zones_meets_the_limits_of_each():
    zones = [
        {"name": "root", "box_px": [0, 0, 100, 100], "limits": {"linear_mm": 0.5}},
        {"name": "tip", "box_px": [200, 0, 100, 100], "limits": {"linear_mm": 9}},
    ]
    found = [
        mark(99, 0, 6, 1),
        mark(100, 9, 6, 1),
        mark(200, 0, 40, 1),
        mark(199, 9, 40, 1),
        mark(0, 0, 4, 4),
    ]
    result = judged(found, zones, linear_mm=1, rounded_mm=1)
    assert [each.verdict for each in result.indications] == ["fail", "pass", "pass", "fail", "pass"]
    assert result.indications[0].rule == "0.75 mm linear crack in root: over the linear limit of 0.5 mm"


def test_thousands_of_indications_give_few_reasons():
    boxes = np.random.default_rng(0).integers((0, 0, 1, 1), (5000, 3600, 30, 9), (3000, 4)).tolist()
    result = judge(
        [mark(*box) for box in boxes], load_recipe(EXAMPLE), view=1, shape=(3648, 5472), mm_per_px=SCALE
    )
    assert len(result.reasons) == MAX_REASONS + 1
    assert all(each.rule for each in result.indications)


marks = st.builds(mark, st.integers(0, 80), st.integers(0, 80), st.integers(1, 20), st.integers(1, 6))
sizes = st.sampled_from([0.25, 1.0, 2.0, 4.0])
limits = st.fixed_dictionaries(
    {"linear_mm": sizes, "rounded_mm": sizes},
    optional={
        "relevant_mm": sizes,
        "group_gap_mm": sizes,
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


@seeded
@given(st.lists(marks, max_size=7), limits, st.sampled_from(["linear_mm", "rounded_mm"]))
def test_a_tighter_limit_never_gives_a_better_verdict(found, limits, key):
    tight = judged(
        found, **limits | {key: max(limits[key] / 2, min(limits[key], limits.get("relevant_mm") or 0))}
    ).verdict
    assert worst([judged(found, **limits).verdict, tight]) == tight


@seeded
@given(st.lists(marks, min_size=2, max_size=12), st.floats(0, 15))
def test_groups_are_those_of_a_comparison_of_all_pairs(found, gap):
    expected, boxes = DisjointSet(range(len(found))), np.array([each.box_px for each in found])
    low, high = boxes[:, :2], boxes[:, :2] + boxes[:, 2:]
    for a, b in combinations(range(len(found)), 2):
        if np.hypot(*np.maximum(np.maximum(low[a] - high[b], low[b] - high[a]), 0)) <= gap + 1e-6:
            expected.merge(a, b)
    assert sorted(Layout(found, None).groups(gap, False)) == sorted(
        sorted(s) for s in expected.subsets() if len(s) > 1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[limits]\nlinear = 1", "limits.linear: unknown key"),
        ("[limits]\nlinear_mm = true", "linear_mm"),
        ("[limits]\nlinear_mm = -1", "linear_mm"),
        ("[[zones]]\nname = 'a'\nignore = true", "box_px or polygon_px"),
        ("[[zones]]\nname = 'a'\nbox_px = [0, 0, 5, 5]", "ignore = true or limits"),
        ("[[zones]]\nname = 'a'\nbox_px = [0, 0, 0, 5]\nignore = true", "no area"),
        ("views = 2\n[[zones]]\nname = 'a'\nbox_px = [0, 0, 5, 5]\nignore = true", "needs a view"),
    ],
)
def test_a_faulty_recipe_is_refused_by_name(tmp_path, text, cause):
    (path := tmp_path / "recipe.toml").write_text(f"part_number = 'P'\n{text}")
    with pytest.raises(SettingsError, match=cause):
        load_recipe(path)


def test_a_depth_limit_does_not_switch_off_a_limit_on_length():
    zone = {"name": "z", "box_px": (0, 0, 600, 400), "limits": {"depth_percent": 40}}
    assert judged([flaw(0.5)], depth_mm=1).verdict == "pass"
    assert judged([flaw(0.5)], [zone], relevant_mm=1).verdict == "fail"


def test_a_depth_limit_beyond_the_wall_clears_nothing():
    assert "more than the wall" in judged([flaw(1.5)], depth_mm=40).reasons[0]


def test_a_doubtful_tube_signal_is_not_ignored():
    zone = {"name": "clamp", "box_px": (0, 0, 600, 300), "ignore": True}
    assert judged([flaw(1)], [zone]).verdict == "pass"
    assert judged([flaw(1, doubt="lopsided")], [zone]).verdict == "review"


def test_a_limit_under_the_relevant_size_is_refused():
    with pytest.raises(ValueError, match="no effect"):
        judged([], relevant_mm=12, linear_mm=1)


def test_a_tube_model_needs_a_scale_only_for_neighbours():
    for limits, verdict in [({"linear_mm": 5}, "pass"), ({"linear_mm": 5, "group_gap_mm": 1}, "review")]:
        recipe = Recipe.model_validate({"part_number": "P", "limits": limits})
        assert (
            judge([flaw(1)], recipe, view=1, shape=(400, 600), mm_per_px=None, sized_in_mm=True).verdict
            == verdict
        )
