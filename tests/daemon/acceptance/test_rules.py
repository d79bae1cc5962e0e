import numpy as np
import pytest

from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.acceptance.rules import MAX_REASONS, judge
from fluxglow.acceptance.zones import place
from fluxglow.domain.result import Intervals
from fluxglow.domain.scene import Scene
from tests.daemon.acceptance.support import EXAMPLE, SCALE, flaw, judged, mark


def test_without_a_recipe_every_crack_fails():
    found = [mark(0, 0, 14, 2, length_mm=1.8), mark(50, 0, 2, 2, doubt="may be a crack")]
    result = judge(found, None, Scene(size_px=(600, 400), mm_per_px=SCALE), "fpi")
    assert result.reasons == ["1.8 mm linear crack", "0.25 mm rounded indication: may be a crack"]
    assert [cause.code for cause in result.causes] == ["rejectable_indication", "doubtful_indication"]
    assert [result.verdict, *(each.verdict for each in result.indications)] == ["fail", "fail", "review"]
    assert judge([], None, Scene(size_px=(600, 400)), "fpi").verdict == "pass"


@pytest.mark.parametrize(
    ("across", "down", "verdict", "rule"),
    [
        (4, 1, "pass", "not relevant"),
        (8, 2, "pass", "within the linear limit of 1 mm"),
        (9, 2, "fail", "over the linear limit of 1 mm"),
        (12, 8, "pass", "within the rounded limit"),
        (12, 4, "review", "may be a rejectable linear crack that has bled wide"),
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
    assert judged([unscaled], scale=None, relevant_mm=5).verdict == "review"
    assert judged([mark(0, 0, 2, 1)], depth_mm=1).verdict == "review"
    assert judged([mark(0, 0, 2, 1, doubt="faint")], relevant_mm=5).verdict == "review"


def test_neighbours_are_judged_as_one():
    dashes = [mark(x, 0, 6, 1) for x in (0, 10, 20)]
    assert judged(dashes, relevant_mm=1, group_gap_mm=0.4).verdict == "pass"
    assert judged(dashes, relevant_mm=1, group_gap_mm=0.5).reasons[0].startswith("3.25 mm linear group of 3")
    assert judged(dashes, relevant_mm=1, group_by_size=True).verdict == "fail"


def test_gaps_are_measured_between_outlines_not_boxes():
    slants = [mark(x, 0, 41, 41, kind="flaw", outline_px=[(x, 0), (x + 40, 40)]) for x in (0, 30)]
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


def test_thousands_of_indications_give_few_reasons():
    boxes = np.random.default_rng(0).integers((0, 0, 1, 1), (5000, 3600, 30, 9), (3000, 4)).tolist()
    recipe = load_recipe(EXAMPLE)
    scene = Scene(size_px=(5472, 3648), mm_per_px=SCALE, zones=[place(z, None, None) for z in recipe.zones])
    result = judge([mark(*box) for box in boxes], recipe, scene, "fpi")
    assert len(result.reasons) == MAX_REASONS + 1
    assert all(each.rule for each in result.indications)


def test_a_depth_limit_does_not_switch_off_a_limit_on_length():
    zone = {"name": "z", "box_px": (0, 0, 600, 400), "limits": {"depth_percent": 40}}
    assert judged([flaw(0.5)], depth_mm=1).verdict == "pass"
    assert judged([flaw(0.5)], [zone], relevant_mm=1).verdict == "fail"


def test_a_depth_limit_beyond_the_wall_clears_nothing():
    assert "more than the wall" in judged([flaw(1.5)], depth_mm=40).reasons[0]


def test_depth_alone_is_judged_where_the_model_gives_no_other_size():
    sizes = {"length_mm": None, "width_mm": None, "depth_mm": 0.7, "depth_percent": 35}
    for high, verdict in [(0.75, "pass"), (0.85, "review")]:
        found = mark(100, 100, 4, 32, intervals_mm=Intervals(depth=(0.6, high)), **sizes)
        assert judged([found], depth_percent=40).verdict == verdict


def test_neighbours_round_a_tube_are_measured_at_the_sensors_pitch():
    recipe = Recipe.model_validate({"part_number": "P", "limits": {"linear_mm": 2, "group_gap_mm": 3}})
    pair = [mark(100, y, 1, 2, length_mm=1, depth_mm=0.5) for y in (10, 30)]
    scene = Scene(size_px=(600, 400), mm_per_px=SCALE, wraps=True)
    assert judge(pair, recipe, scene, "mfl").verdict == "fail"
    assert judge(pair, recipe, scene.model_copy(update={"mm_per_row": 1}), "mfl").verdict == "pass"


def test_a_third_crack_beside_a_linear_group_does_not_round_it_off():
    limits = load_recipe(EXAMPLE).limits.model_dump(exclude_none=True)
    pair = [mark(100, 100, 4, 1), mark(106, 100, 4, 1)]
    for found in (pair, [*pair, mark(103, 104, 4, 1)]):
        result = judged(found, **limits)
        assert result.verdict == "fail"
        assert result.reasons[0] == "1.26 mm linear group of 2: over the linear limit of 0.8 mm"


def test_a_round_cluster_of_pores_is_held_to_the_rounded_limit():
    cluster = [mark(x, y, 4, 4, kind="flaw") for x in (0, 5) for y in (0, 5)]
    assert judged(cluster, linear_mm=0, rounded_mm=2, group_gap_mm=0.125).verdict == "pass"
    assert judged(cluster, linear_mm=0, rounded_mm=1.5, group_gap_mm=0.125).verdict == "fail"


def test_a_pore_does_not_pass_by_growing_into_a_line():
    assert judged([mark(0, 0, 4, 4)], linear_mm=4, rounded_mm=0.25).verdict == "fail"
    assert judged([mark(0, 0, 16, 4)], linear_mm=4, rounded_mm=0.25).verdict == "fail"


def droplet(x, y, side):
    return mark(x, y, side, side, kind="mark")


def test_a_mark_that_would_be_rejectable_as_a_pore_gives_review():
    result = judged([droplet(0, 0, 4), droplet(50, 0, 2)], relevant_mm=0.1, linear_mm=0, rounded_mm=0.25)
    assert result.reasons == [
        "0.5 mm mark: over the rounded limit of 0.25 mm if it is a pore and not a droplet"
    ]
    assert (result.verdict, result.causes[0].code, len(result.indications)) == ("review", "possible_pore", 1)


def test_a_recipe_that_allows_no_rounded_indication_allows_no_pore():
    assert judged([droplet(0, 0, 16)], linear_mm=1, rounded_mm=1.5).verdict == "review"
    assert judged([droplet(0, 0, 16)], linear_mm=1).verdict == "review"
    assert judged([droplet(0, 0, 4)], linear_mm=1, relevant_mm=0.6).verdict == "pass"


def test_marks_count_towards_lines_and_crowds_but_cannot_fail_a_part():
    row = [droplet(5 * n, 0, 2) for n in range(6)]
    line, crowd = {"aligned": {"count": 4, "gap_mm": 0.5}}, {"density": {"count": 6, "area_mm2": 16}}
    for rule in (line, crowd):
        assert judged(row, rounded_mm=1, **rule).verdict == "review"
        assert judged(row[:3], rounded_mm=1, **rule).verdict == "pass"
        assert judged(row, relevant_mm=0.3, **rule).verdict == "pass"


@pytest.mark.parametrize("limit", [{"depth_mm": 0.8}, {"depth_percent": 40}])
def test_a_signal_that_a_deeper_flaw_could_give_is_not_cleared(limit):
    assert judged([flaw(0.4, worst_depth_mm=0.79)], **limit).verdict == "pass"
    assert "could give the same signal" in judged([flaw(0.4, worst_depth_mm=0.81)], **limit).reasons[0]
    assert judged([flaw(1, worst_depth_mm=2)], **limit).verdict == "fail"
