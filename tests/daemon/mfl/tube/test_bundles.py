"""U-legs, blocked tubes, fins, and tubes of another size."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.frame import Frame
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.simulate import tubes
from fluxglow_training.simulate.tubes import Feature
from tests.daemon.mfl.tube.test_tube_examiner import BY_HAND, codes, pit, scan

DAYS = [tubes.USUAL_DAY, *BY_HAND]
WHOLE = {"length_mm": 1500, "landmarks_mm": [100, 550, 1000, 1400]}
LEG = {"length_mm": 1200, "landmarks_mm": [100, 550, 1000], "open_end": True}


def recipe(**tube):
    return Recipe.model_validate({"part_number": "HX", "limits": {"depth_percent": 40}, "tube": tube})


@pytest.fixture
def inspect(stored_tube_pipeline):
    return lambda grid, tube=WHOLE: stored_tube_pipeline.inspect_frame(Frame(grid), recipe(**tube))


def up_to(mm):
    return lambda places: places[places < mm]


@pytest.mark.parametrize("day", DAYS)
def test_a_sound_leg_passes_pushed_or_pulled_and_only_with_an_open_end(inspect, day):
    grid = scan(day=day, route=up_to(1225))
    assert [inspect(each, LEG).verdict for each in (grid, grid[:, ::-1])] == ["pass", "pass"]
    assert inspect(grid, LEG | {"open_end": False}).verdict == "review"


def test_a_leg_may_show_the_end_that_training_scans_showed_last(inspect):
    finding = inspect(scan(pit(900), route=lambda mm: mm[mm > 280]), LEG | {"landmarks_mm": [100, 500, 950]})
    assert codes(finding) == ["rejectable_indication"]
    assert finding.indications[0].position_mm == pytest.approx(600, abs=3)


@pytest.mark.parametrize(
    "route",
    [
        up_to(1150),
        up_to(900),
        lambda mm: mm[(mm < 1290) & (abs(mm - 700) > 20)],
        lambda mm: np.minimum(mm, 800),
    ],
    ids=["short", "before a support", "a skip", "stuck"],
)
def test_a_leg_that_was_not_seen_whole_is_held(inspect, route):
    assert inspect(scan(route=route), LEG).verdict == "review"


@pytest.fixture
def textured_leg(stored_tube_pipeline, monkeypatch):
    """The scan of a wall with a grain of its own. The model's thresholds are raised, as training would."""
    detector = stored_tube_pipeline.examiner.detector
    background = detector.settings.background
    raised = {name: [3 * max(getattr(background, name))] for name in ("local", "ring")}
    settings = detector.settings.model_copy(update={"background": background.model_copy(update=raised)})
    monkeypatch.setattr(detector, "settings", settings)

    def leg(stuck_mm, seen_mm=1225):
        rng = np.random.default_rng(0)
        places = np.minimum(up_to(seen_mm)(tubes.pull(rng)), stuck_mm)
        grain = gaussian_filter1d(rng.normal(0, 90, (tubes.SENSORS, 6000)), 6)
        grid = tubes.render(rng, tubes.landmarks(WHOLE["landmarks_mm"]), places)
        return (grid + grain[:, (4 * places).astype(int)] * (places > 10)).round().astype(np.uint16)

    return leg


@pytest.mark.parametrize("way", [1, -1], ids=["pushed", "pulled"])
def test_a_leg_is_restricted_where_the_walls_grain_stops_though_the_scan_runs_on(inspect, textured_leg, way):
    (cause,) = inspect(textured_leg(1100)[:, ::way], LEG).causes
    assert (cause.code, cause.parameters["seen_mm"]) == ("restricted", pytest.approx(1100, abs=15))
    assert inspect(textured_leg(np.inf)[:, ::way], LEG).reasons == []
    assert inspect(textured_leg(1215, 1320)[:, ::way], LEG).reasons == []


@pytest.mark.parametrize("tube", [WHOLE, LEG])
@pytest.mark.parametrize(
    ("route", "seen"),
    [(up_to(420), 420), (up_to(800), 800), (lambda mm: np.minimum(mm, 800), 550)],
    ids=["early", "later", "still recording"],
)
def test_a_blocked_tube_is_restricted_with_the_length_that_was_seen(inspect, tube, route, seen):
    finding = inspect(scan(pit(300), route=route), tube)
    (cause,) = (each for each in finding.causes if each.code == "restricted")
    assert (cause.blames, cause.parameters["seen_mm"]) == ("part", pytest.approx(seen, abs=8))
    assert finding.indications[0].position_mm == pytest.approx(300, abs=3)


def test_a_late_start_is_placed_from_the_far_end_and_is_no_blockage(inspect):
    finding = inspect(scan(pit(1200), route=lambda mm: mm[mm > 700]))
    assert "restricted" not in codes(finding)
    assert finding.indications[0].position_mm == pytest.approx(1200, abs=3)
    assert [each.position_mm for each in finding.scenes[0].landmarks] == pytest.approx(
        [1000, 1400, 1500], abs=3
    )


def test_a_model_for_another_wall_is_refused(stored_tube_pipeline, mfl_pipeline, inspect):
    for pipeline in (stored_tube_pipeline, mfl_pipeline):
        assert [cause.code for cause in pipeline.misfits(recipe(wall_mm=2.77))] == ["wall_mismatch"]
        assert not pipeline.misfits(recipe(wall_mm=2.31))
    assert codes(inspect(scan(), WHOLE | {"wall_mm": 2.11})) == ["wall_mismatch"]


def finned(*flaws, day=tubes.USUAL_DAY, pitch=2.5, height=300, starts=0, lands=True):
    """With the ripple of rings or of a helix, which stops at the sheets and supports if there are `lands`."""
    rng = np.random.default_rng(0)
    places = tubes.pull(rng, day)
    phase = 2 * np.pi * (places / pitch + starts * np.arange(tubes.SENSORS)[:, None] / tubes.SENSORS)
    over = (places > 0) & (places < tubes.LENGTH_MM)
    if lands:
        over &= (abs(places - 750) < 600) & (np.abs(places[:, None] - tubes.LANDMARKS_MM).min(axis=1) > 30)
    ripple = day.gain * day.magnet * height * over * (np.sin(phase) + 0.2 * np.sin(2 * phase + 1))
    grid = tubes.render(rng, [*flaws, *tubes.landmarks()], places, day)
    return np.where((grid > 0) & (grid < 65535), grid + ripple, grid).clip(0, 65535).astype(np.uint16)


@pytest.mark.parametrize("day", [tubes.USUAL_DAY, BY_HAND[0]])
@pytest.mark.parametrize(
    "fins",
    [
        {},
        {"pitch": 1.6, "height": 60},
        {"pitch": 6, "lands": False},
        {"starts": 1, "height": 100, "lands": False},
    ],
    ids=str,
)
def test_fins_hold_no_sound_tube_and_hide_no_flaw(inspect, day, fins):
    assert inspect(finned(day=day, **fins)).reasons == []
    flaws = [pit(300, 0.45, size=1.2), Feature("crack", Shape("slot", np.inf, 0.1, 0.5 * tubes.WALL_MM), 580)]
    held = [
        each.position_mm
        for each in inspect(finned(*flaws, day=day, **fins)).indications
        if each.verdict != "pass"
    ]
    assert all(min(abs(at - flaw.position_mm) for at in held) < 8 for flaw in flaws)


def test_a_finned_leg_passes(inspect):
    grid = finned(height=500, lands=False, day=BY_HAND[1])
    assert inspect(grid[:, : grid.shape[1] * 83 // 100], LEG).reasons == []


@pytest.mark.parametrize("at", [520, 580, 700, 1380, 1480])
def test_tall_fins_hide_no_tight_crack_all_round(inspect, at):
    crack = Feature("crack", Shape("slot", np.inf, 0.05, 0.4 * tubes.WALL_MM), at)
    found = inspect(finned(crack, height=600)).indications
    assert any(each.verdict != "pass" and abs(each.position_mm - at) < 2 for each in found)


def test_a_row_of_pits_is_not_taken_for_fins(inspect):
    row = [pit(at, 0.5, size=1.2) for at in range(650, 900, 5)]
    assert inspect(scan(*row)).verdict != "pass"
