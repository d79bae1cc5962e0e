import math

import numpy as np
import pytest

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.errors import ModelError
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.mfl.tube import features
from fluxglow.methods.mfl.tube.calibration import read_tube
from fluxglow.methods.mfl.tube.scan import prepare
from fluxglow.methods.mfl.tube.separation import patterns_of
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.simulate import tubes
from fluxglow_training.simulate.tubes import Day, Feature

WALL = tubes.WALL_MM
BY_HAND = [Day(1.2, 0.1, 0.75, 0.7), Day(0.8, 0.1, 1.3, 1.05), Day(1.0, 0.1, 1.0, 0.8)]


def pit(at, share=0.7, sensor=8.0, size=4.0):
    return Feature("pit", Shape("flat pit", size, size, share * WALL), at, sensor)


def thinning(at, share, span):
    return Feature("thinning", Shape("gradual", math.inf, span, share * WALL), at)


def scan(*flaws, day=tubes.USUAL_DAY, seed=0, route=lambda places: places, landmarks=tubes.LANDMARKS_MM):
    rng = np.random.default_rng(seed)
    return tubes.render(rng, [*flaws, *tubes.landmarks(landmarks)], route(tubes.pull(rng, day)), day)


def codes(finding):
    return [cause.code for cause in finding.causes]


def recipe_for(landmarks, length=tubes.LENGTH_MM):
    tube = {"length_mm": length, "landmarks_mm": list(landmarks)}
    return Recipe.model_validate({"part_number": "HX", "limits": {"depth_percent": 40}, "tube": tube})


@pytest.fixture
def inspect(stored_tube_pipeline):
    usual = recipe_for(tubes.LANDMARKS_MM)
    return lambda grid, recipe=usual: stored_tube_pipeline.inspect_frame(Frame(grid), recipe)


@pytest.mark.parametrize("day", [tubes.USUAL_DAY, *BY_HAND])
def test_a_sound_tube_passes_and_its_landmarks_show_the_pull(inspect, day):
    finding = inspect(scan(Feature("weld", tubes.WELD, 300), day=day))
    assert (finding.verdict, finding.indications) == ("pass", [])
    marks = finding.scenes[0].landmarks
    assert [mark.kind for mark in marks] == ["end", "sheet", "weld", "support", "support", "sheet", "end"]
    assert [mark.position_mm for mark in marks] == pytest.approx([0, 100, 300, 550, 1000, 1400, 1500], abs=12)
    assert finding.measures["gain"] == pytest.approx(day.gain * day.magnet, rel=0.04)
    assert finding.measures["magnet"] == pytest.approx(day.magnet, rel=0.04)
    assert finding.measures["speed"] == pytest.approx(day.speed, rel=0.04)


def test_a_weld_passes_though_none_was_trained_on(inspect, stored_tube_pipeline, monkeypatch):
    monkeypatch.delitem(stored_tube_pipeline.examiner.detector._patterns, "weld")
    finding = inspect(scan(Feature("weld", tubes.WELD, 780)))
    assert (finding.verdict, finding.indications, finding.scenes[0].landmarks[3].kind) == ("pass", [], "weld")


@pytest.mark.parametrize("at", [15, 100, 120, 300, 550, 556, 1485])
def test_a_pit_reads_the_same_at_a_landmark_as_in_free_span(inspect, at):
    (free,), (found,) = (inspect(scan(pit(place, 0.5))).indications for place in (700, at))
    assert (found.kind, found.side, found.doubt) == ("pit", "outer", None)
    assert (found.position_mm, found.clock_deg) == (pytest.approx(at, abs=1.5), pytest.approx(90, abs=4))
    assert found.depth_percent == pytest.approx(free.depth_percent, abs=4)


@pytest.mark.parametrize("at", [5, 1494])
def test_a_flaw_whose_signal_the_tubes_end_cuts_is_in_doubt(inspect, at):
    found = inspect(scan(pit(at, 0.15))).indications
    assert "the tube's end cuts its signal" in {each.doubt for each in found}


@pytest.mark.parametrize(("at", "kind", "span"), [(100, "sheet", 30), (550, "support", 100)])
def test_a_landmark_that_thinning_swamps_is_found_and_taken_away(inspect, at, kind, span):
    (free,), finding = (
        inspect(scan(thinning(780, 0.5, span))).indications,
        inspect(scan(thinning(at, 0.5, span))),
    )
    (found,), marks = finding.indications, finding.scenes[0].landmarks
    assert (found.doubt, found.amplitude) == (None, pytest.approx(free.amplitude, rel=0.15))
    assert [mark.kind for mark in marks if abs(mark.position_mm - at) < span] == [kind]


@pytest.mark.parametrize(
    ("floor", "span", "share", "at"),
    [("gradual", 25, 0.6, 557), ("slot", 8, 0.42, 540), ("slot", 14, 0.42, 544)],
)
def test_thinning_over_a_support_is_held_as_a_flaw_and_is_no_weld_or_spoiled_pull(
    inspect, floor, span, share, at
):
    finding = inspect(scan(Feature("thinning", Shape(floor, math.inf, span, share * WALL), at)))
    assert any(found.verdict != "pass" for found in finding.indications)
    assert "tube_layout_mismatch" not in codes(finding)
    assert "weld" not in [mark.kind for mark in finding.scenes[0].landmarks]


def test_thinning_of_which_a_part_may_have_been_taken_for_a_weld_has_no_bound(inspect):
    found = inspect(scan(thinning(780, 0.15, 60), Feature("weld", tubes.WELD, 800))).indications
    assert {(each.verdict, each.worst_depth_mm) for each in found} == {("review", WALL)}


@pytest.mark.parametrize(("at", "span"), [(570, 350), (572, 350), (100, 130), (102, 130)])
def test_long_thinning_under_a_plate_does_not_pass_for_shallow(inspect, at, span):
    eroded = Feature("thinning", Shape("gradual", math.inf, span, 0.41 * WALL, "inner"), at)
    for seed in range(3):
        finding = inspect(scan(eroded, seed=seed))
        assert finding.verdict == "review"
        assert all(each.doubt for each in finding.indications)


@pytest.mark.parametrize(
    ("at", "span", "share", "side"), [(558, 150, 0.6, "outer"), (100, 60, 0.42, "inner")]
)
def test_no_size_is_trusted_of_thinning_that_a_plate_makes_read_shallow(inspect, at, span, share, side):
    finding = inspect(scan(Feature("thinning", Shape("gradual", math.inf, span, share * WALL, side), at)))
    assert {(bool(each.doubt), each.verdict) for each in finding.indications} == {(True, "review")}


@pytest.mark.parametrize(("at", "span"), [(40, 600), (1470, 450)])
def test_long_thinning_that_runs_out_of_the_tube_is_held(inspect, at, span):
    finding = inspect(scan(Feature("thinning", Shape("gradual", math.inf, span, 0.46 * WALL, "inner"), at)))
    (found,) = finding.indications
    assert (finding.verdict, found.depth_mm) == ("review", None)
    assert abs(found.position_mm - at) < 0.7 * span


def lifted_crack(at, length, width):
    """It is 42% deep, and the probe is 1.5 mm further from it than usual."""
    places = tubes.pull(np.random.default_rng(0))
    field = tubes._field(Shape("pointed crack", length, width, 0.42 * WALL))
    return (
        (scan() + tubes.RIG.read(field, places - at, 8, tubes.RIG.lift_off + 1.5)).round().astype(np.uint16)
    )


@pytest.mark.parametrize(("length", "width"), [(4, 0.02), (8, 0.015)])
def test_a_tight_crack_that_no_one_sensor_shows_is_held(inspect, length, width):
    finding = inspect(lifted_crack(530, length, width))
    (found,) = finding.indications
    assert (finding.verdict, found.position_mm) == ("review", pytest.approx(530, abs=3))
    assert found.clock_deg == pytest.approx(90, abs=25)


def test_a_faint_crack_is_not_sized_as_a_shallow_groove_all_round(inspect):
    (groove,) = (each for each in inspect(lifted_crack(780, 8, 0.015)).indications if each.depth_mm)
    assert (groove.doubt, groove.worst_depth_mm) == ("the signal is too faint to be sized", WALL)


def test_a_shallow_flaw_does_not_stand_in_for_a_missing_support(inspect):
    finding = inspect(scan(pit(1000, 0.1), landmarks=(100, 550, 1400)))
    assert [each.doubt for each in finding.indications] == [
        "it hides a sheet or support, whose signal could not be taken away"
    ]


def test_a_weld_beside_a_support_passes(inspect):
    assert inspect(scan(Feature("weld", tubes.WELD, 568))).verdict == "pass"


@pytest.mark.parametrize("day", BY_HAND)
def test_a_bad_day_is_corrected_before_any_sizer_sees_the_signal(stored_tube_pipeline, day):
    """No fit comes into this, so it is the same on every machine."""
    settings = stored_tube_pipeline.examiner.detector.settings

    def measured(day):
        prepared = prepare(Frame(scan(pit(780, 0.55), day=day)), settings.probe)
        pull = read_tube(prepared, settings, patterns_of(settings.templates))
        return pull.measure_local(pull.seen.local[0])

    usual, bad = measured(tubes.USUAL_DAY), measured(day)
    assert (bad.amplitude, bad.scale_mm) == pytest.approx((usual.amplitude, usual.scale_mm), rel=0.1)
    assert np.linalg.norm(bad.shape - usual.shape) < 0.08


def test_a_bad_day_is_corrected_and_never_passes_a_deep_flaw(inspect):
    (usual,) = inspect(scan(pit(780, 0.55))).indications
    for day in BY_HAND:
        finding = inspect(scan(pit(780, 0.55), day=day))
        assert finding.verdict != "pass"
        assert finding.indications[0].depth_percent == pytest.approx(55, abs=10)
        assert finding.indications[0].amplitude == pytest.approx(
            usual.amplitude * day.gain * day.magnet, rel=0.15
        )


@pytest.mark.parametrize(
    "flaw",
    [
        Feature("crack", Shape("thumbnail", 3, 0.05, 0.5 * WALL), 700, 31.6),
        Feature("crack", Shape("slot", 6, 0.08, 0.5 * WALL, "inner"), 1003, 5),
        Feature("crack", Shape("slot", math.inf, 0.1, 0.5 * WALL), 550),
        Feature("crack", Shape("pointed crack", 8, 0.015, 0.5 * WALL), 700, 9),
        Feature("crack", Shape("slot", 30, 0.2, 0.5 * WALL), 700, 3),
        Feature("pit", Shape("cone", 1.5, 1.5, 0.55 * WALL), 700, 4.5),
        Feature("thinning", Shape("slot", math.inf, 12, 0.5 * WALL), 550),
        Feature("thinning", Shape("slot", math.inf, 200, 0.5 * WALL), 780),
        Feature("thinning", Shape("gradual", 18, 80, 0.5 * WALL), 780, 9),
        thinning(780, 0.5, 40),
        thinning(780, 0.5, 600),
        thinning(750, 0.5, 750),
        thinning(550, 0.5, 30),
        thinning(130, 0.5, 120),
    ],
    ids=lambda flaw: f"{flaw.shape.floor} {flaw.shape.length}x{flaw.shape.width}",
)
def test_no_flaw_of_half_the_wall_passes(inspect, flaw):
    finding = inspect(scan(flaw))
    assert any(found.verdict != "pass" for found in finding.indications)
    assert (
        min(abs(found.position_mm - flaw.position_mm) for found in finding.indications)
        < 3 + flaw.shape.width / 2
    )


@pytest.mark.parametrize(
    "shape",
    [
        Shape("flat pit", 4.0, 4.0, 0.45 * WALL),
        Shape("flat pit", 2.0, 2.0, 0.5 * WALL, "inner"),
        Shape("slot", 6, 0.08, 0.5 * WALL, "inner"),
        Shape("thumbnail", 6, 0.3, 0.5 * WALL),
        Shape("slot", math.inf, 0.1, 0.5 * WALL),
    ],
    ids=lambda shape: f"{shape.floor} {shape.length}x{shape.width}",
)
def test_no_deep_flaw_passes_under_a_deposit_that_lifts_the_probe(inspect, shape):
    places = tubes.pull(np.random.default_rng(0))
    lifted = tubes.RIG.read(tubes._field(shape), places - 780, 8, tubes.RIG.lift_off + 1.5)
    (found,) = inspect((scan() + lifted).round().clip(0, 65535).astype(np.uint16)).indications
    assert found.verdict != "pass"


def test_a_shallow_pit_passes(inspect):
    finding = inspect(scan(pit(780, 0.18)))
    assert (finding.verdict, len(finding.indications)) == ("pass", 1)


def test_each_kind_is_named_and_listed_in_order(inspect):
    crack = Feature("crack", Shape("slot", 6, 0.3, 1.2, "inner"), 300, 31.7)
    found = inspect(scan(thinning(1200, 0.5, 60), pit(700), crack)).indications
    assert [(each.kind, each.doubt) for each in found] == [("crack", None), ("pit", None), ("thinning", None)]
    assert (found[0].clock_deg, found[2].clock_deg) == (pytest.approx(357, abs=3), None)
    assert found[2].width_mm == pytest.approx(60, rel=0.3)


def test_a_pit_in_a_thinned_wall_has_the_depth_of_both(inspect):
    (alone,) = inspect(scan(pit(780, 0.25))).indications
    both = {each.kind: each for each in inspect(scan(pit(780, 0.25), thinning(780, 0.25, 60))).indications}
    assert both["pit"].depth_percent == pytest.approx(
        alone.depth_percent + both["thinning"].depth_percent, abs=3
    )
    assert both["pit"].verdict != "pass"


@pytest.mark.parametrize(("apart", "sensor"), [(0, 24), (4, 8), (6, 14)])
def test_a_deep_pinhole_is_not_lost_beside_a_shallow_pit(inspect, apart, sensor):
    found = inspect(scan(pit(700, 0.15, size=6), pit(700 + apart, 0.6, sensor, size=1.2))).indications
    assert any(each.doubt for each in found)


def crack(at, sensor=8.5, floor="pointed crack", length=4, width=0.02):
    return Feature("crack", Shape(floor, length, width, 0.42 * WALL), at, sensor)


@pytest.mark.parametrize(
    ("shallow", "deep"),
    [
        (pit(780, 0.18, size=7), crack(780, 13)),
        (pit(780, 0.18, size=7), crack(784, 16)),
        (pit(780, 0.18, size=7), crack(786, 8)),
        (thinning(780, 0.18, 100), thinning(790, 0.42, 420)),
        (
            Feature("thinning", Shape("slot", math.inf, 6, 0.15 * WALL), 780),
            crack(800, floor="slot", length=math.inf),
        ),
    ],
    ids=["round from a pit", "across from a pit", "along from a pit", "round thinning", "beside a groove"],
)
def test_a_deep_flaw_with_a_weak_signal_is_not_lost_in_a_shallow_ones_echo(inspect, shallow, deep):
    assert inspect(scan(shallow)).verdict == "pass"
    (found,) = inspect(scan(shallow, deep)).indications
    assert (found.verdict, found.doubt) == ("review", "its signal may hide that of another flaw")


def test_a_support_under_one_side_of_shallow_thinning_is_not_taken_for_a_hidden_flaw(inspect):
    assert inspect(scan(thinning(575, 0.16, 61))).verdict == "pass"


@pytest.mark.parametrize("stored", [np.asarray, np.fliplr])
@pytest.mark.parametrize(("columns", "noise"), [(2, 0), (3, 0), (3, tubes.NOISE_COUNTS)])
def test_a_brief_dropout_does_not_pass_a_deep_crack_as_a_shallow_pit(inspect, stored, columns, noise):
    over = slice(3200, 3200 + columns)
    grid = scan(crack(tubes.pull(np.random.default_rng(0))[over].mean(), floor="slot", width=0.04))
    grid[8:10, over] = np.random.default_rng(0).normal(tubes.ZERO, noise, (2, columns))
    (found,) = inspect(stored(grid)).indications
    assert (found.verdict, found.doubt) == ("review", "a sensor over it may have dropped out for a moment")


@pytest.mark.parametrize(
    ("spoilt", "code"),
    [
        ({"day": Day(magnet=0)}, "tube_not_seen"),
        ({"day": Day(magnet=0.5)}, "tube_magnet_out_of_range"),
        ({"day": Day(gain=0.35)}, "tube_gain_out_of_range"),
        ({"day": Day(speed=1.6)}, "tube_speed_out_of_range"),
        ({"route": lambda mm: mm[mm < 1450]}, "tube_end_missing"),
        ({"route": lambda mm: mm[mm > 3]}, "tube_end_missing"),
        ({"route": lambda mm: np.minimum(mm, 700)}, "tube_end_missing"),
        ({"route": lambda mm: mm[(mm < 700) | (mm > 714)]}, "tube_layout_mismatch"),
        ({"route": lambda mm: mm[(mm < 700) | (mm > 800)], "day": BY_HAND[2]}, "tube_layout_mismatch"),
        ({"route": lambda mm: np.sort([*mm, *[700] * 300])}, "tube_layout_mismatch"),
        ({"landmarks": (100, 550, 1400)}, "tube_layout_mismatch"),
        ({"landmarks": (100, 550, 800, 1000, 1400)}, "tube_layout_mismatch"),
    ],
)
def test_a_spoilt_pull_cannot_pass_with_or_without_a_recipe(inspect, spoilt, code):
    grid = scan(**spoilt)
    for finding in (inspect(grid), inspect(grid, None)):
        assert (finding.verdict, code in codes(finding)) == ("review", True)


def test_a_tube_unlike_those_trained_on_needs_its_layout_and_may_be_entered_from_either_end(inspect):
    places = (100, 400, 1100, 1400)
    uneven = (100, 400, 750, 1400)
    assert inspect(scan(landmarks=places), None).verdict == "review"
    assert inspect(scan(landmarks=places), recipe_for(places)).verdict == "pass"
    turned = scan(pit(1200), landmarks=[1500 - mm for mm in reversed(uneven)])
    (found,) = inspect(turned, recipe_for(uneven)).indications
    assert found.position_mm == pytest.approx(300, abs=2)


@pytest.mark.parametrize("stored", [np.fliplr, np.transpose, lambda grid: grid.astype(np.float32) - 32768])
def test_the_way_a_scan_is_stored_changes_no_flaw(inspect, stored):
    grid = scan(pit(300))
    (usual,), (found,) = inspect(grid).indications, inspect(stored(grid)).indications
    assert (found.position_mm, found.depth_mm) == pytest.approx((usual.position_mm, usual.depth_mm), abs=0.01)
    assert found.x_px == (grid.shape[1] - 1 - usual.x_px if stored is np.fliplr else usual.x_px)


def _dead(grid):
    grid[20, 3000:3040] = 32768


def _all_lost(grid):
    grid[:, 3000:3010] = 0


def _noisy(grid):
    grid[20, 2800:3600] += np.random.default_rng(0).integers(0, 500, 800, np.uint16)


def _weak(grid):
    grid[24] = grid[24] // 2 + 16384


def _twin(grid):
    grid[24] = grid[23]


@pytest.mark.parametrize("spoil", [_dead, _all_lost, _noisy, _weak, _twin])
def test_a_faulty_sensor_holds_a_sound_tube_and_spoils_only_its_own_stretch(inspect, spoil):
    sound, pitted = scan(), scan(pit(300, 0.8))
    (usual,) = inspect(pitted).indications
    spoil(sound), spoil(pitted)
    assert (inspect(sound).verdict, "tube_sensor_fault" in codes(inspect(sound))) == ("review", True)
    found = inspect(pitted).indications[0]
    assert (found.doubt, found.depth_percent) == (None, pytest.approx(usual.depth_percent, abs=4))


def put(grid, where, value):
    grid[where] = value
    return grid


RUINED = {
    "stopped early": lambda grid: grid[:, :1500],
    "a scrap of a scan": lambda grid: grid[:, 1230:1420],
    "padded with zeros": lambda grid: put(grid, np.s_[:, 1500:], 0),
    "frozen": lambda grid: put(grid, np.s_[:, 1500:], grid[:, 1500:1501]),
    "most sensors dead": lambda grid: put(grid, np.s_[13:], 32768),
    "a sensor railed": lambda grid: put(grid, 9, 65535),
    "clipped": lambda grid: grid.clip(31800, 33700),
    "no gain": lambda grid: grid // 8,
}


@pytest.mark.parametrize("ruin", RUINED)
def test_a_deep_flaw_is_reported_whatever_else_is_wrong(inspect, ruin):
    finding = inspect(RUINED[ruin](scan(pit(300, 0.74))))
    assert any(found.verdict != "pass" and abs(found.y_px - 8) < 3 for found in finding.indications)


def test_a_clipped_signal_blames_the_part_and_a_railed_sensor_does_not(inspect):
    clipped, railed = scan(pit(300, 0.9)).clip(max=36000), put(scan(), np.s_[9, 2000:2100], 65535)
    assert ("tube_signal_clipped", "part") in {(each.code, each.blames) for each in inspect(clipped).causes}
    assert [each.blames for each in inspect(railed).causes] == ["station"]


@pytest.mark.parametrize("check", ["distance", "lopsided", "gains"])
def test_a_check_that_cannot_be_made_is_not_passed(inspect, monkeypatch, check):
    lenient = Recipe.model_validate({"part_number": "HX", "limits": {"depth_percent": 100}})
    grid = scan(pit(300, 0.3))
    assert inspect(grid, lenient).verdict == "pass"
    target, answer = {
        "distance": ("detector.distance", math.nan),
        "lopsided": ("features._lopsided", math.nan),
        "gains": ("scan._sensor_gains", None),
    }[check]
    monkeypatch.setattr(f"fluxglow.methods.mfl.tube.{target}", lambda *_: answer)
    assert inspect(grid, lenient).verdict == "review"


def test_a_flaw_under_a_dead_sensor_is_listed_in_doubt(inspect):
    grid = scan(pit(300, 0.3))
    grid[8] = 32768
    assert {found.doubt for found in inspect(grid).indications} == {"a sensor over it is dead or stuck"}


def test_a_size_in_doubt_has_wide_intervals_and_no_bound(inspect):
    grid = scan(pit(300, 0.3))
    (sure,) = inspect(grid).indications
    grid[14] = 32768
    (doubted,) = inspect(grid).indications
    assert np.ptp(doubted.intervals_mm.depth) > 1.4 * np.ptp(sure.intervals_mm.depth)
    assert doubted.worst_depth_mm == WALL


def test_a_flat_array_cannot_size_what_runs_past_its_edge(inspect, stored_tube_pipeline, monkeypatch):
    probe = stored_tube_pipeline.examiner.detector.settings.probe
    monkeypatch.setattr(
        stored_tube_pipeline.examiner.detector, "_probe", probe.model_copy(update={"wraps": False})
    )
    found = inspect(scan(pit(300, 0.2, sensor=30.5), thinning(780, 0.15, 60))).indications
    assert len(found) >= 2
    assert all(each.doubt and each.clock_deg is None for each in found)


def test_added_metal_on_one_side_is_in_doubt(inspect):
    with_pit, sound = scan(pit(300)).astype(int), scan().astype(int)
    (found,) = inspect(np.clip(2 * sound - with_pit, 0, 65535).astype(np.uint16)).indications
    assert (found.kind, found.verdict, found.depth_mm) == ("flaw", "review", None)
    assert found.rule.startswith("unsized signal")


@pytest.mark.parametrize(
    ("grid", "code"),
    [
        (np.zeros((32, 6000), np.uint16), "tube_no_readings"),
        (np.full((32, 6000), np.nan, np.float32), "tube_no_readings"),
        (np.eye(96, dtype=np.uint16), "tube_wrong_probe"),
        (np.eye(32, 12, dtype=np.uint16), "tube_wrong_probe"),
        (np.eye(32, 6000, dtype=np.uint16), "tube_no_readings"),
    ],
)
def test_what_is_no_scan_of_this_probe_is_refused(inspect, grid, code):
    assert codes(inspect(grid)) == [code]


def test_a_model_is_refused_by_a_version_that_computes_otherwise(stored_tube_pipeline, monkeypatch):
    monkeypatch.setattr(features, "LOCAL_SCALES", 1.1 * features.LOCAL_SCALES)
    with pytest.raises(ModelError, match="train the model again"):
        InspectionPipeline(stored_tube_pipeline.model)
