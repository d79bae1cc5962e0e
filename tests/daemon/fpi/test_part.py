"""A model that has learnt a blade: it knows the part, follows it, and finds cracks at its holes and edges."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.domain.errors import ModelError
from fluxglow.domain.examination import Expectation
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.examiner import FpiExaminer
from fluxglow.methods.fpi.identity import PART_CHECKS
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi_faults import FAULTS
from fluxglow_training.simulate.fpi_parts import DESIGNS, render_part
from tests.support.fpi import BLADES

BLADE, SIZE = DESIGNS["blade"], BLADES["size"]
MIDDLE = complex(*SIZE) / 2


@pytest.fixture(scope="module")
def pipeline(blade_model):
    return InspectionPipeline.load(blade_model)


def photograph(design=BLADE, pose=(0, 0, 0), seed=0, **options):
    options = {"cracks": 0, "distractors": 6} | options
    return render_part(np.random.default_rng(seed), design, size=SIZE, pose=pose, **options).pixels


def with_marks(pixels, *added):
    scene = pixels.astype(np.float32)
    for mark in added:
        marks.paint(scene, mark, 0.9)
    return Frame(scene.clip(0, 65535).astype(np.uint16))


def pore(place, radius, colour=marks.PENETRANT):
    return marks.Drop(np.array([place.real, place.imag]), (radius, radius), 0, 8000, colour)


def test_a_sound_blade_passes_with_its_outline_and_holes(pipeline):
    finding = pipeline.inspect_frame(Frame(photograph()))
    assert finding.verdict == "pass", finding.reasons
    outline, *holes = sorted(finding.scenes[0].outline_px, key=lambda ring: -cv2.contourArea(np.array(ring)))
    assert len(holes) == len(BLADE.holes)
    for corner in MIDDLE + SIZE[0] * BLADE.outline:
        assert abs(cv2.pointPolygonTest(np.array(outline), (corner.real, corner.imag), True)) < 5


@pytest.mark.parametrize("pose", [(18, -10, 3), (-20, 12, -4), (0, 40, 0)])
def test_the_pose_is_true_within_its_stated_error(pipeline, pose):
    usual, moved = (
        pipeline.examiner.examine(Frame(photograph(pose=each))).pose for each in ((0, 0, 0), pose)
    )
    corners = MIDDLE + SIZE[0] * BLADE.outline
    points = np.array([[corners.real, corners.imag]]).transpose(0, 2, 1)
    found = cv2.transform(cv2.transform(points, cv2.invertAffineTransform(usual.matrix)), moved.matrix)[0]
    true = MIDDLE + complex(*pose[:2]) + (corners - MIDDLE) * np.exp(1j * np.radians(pose[2]))
    assert np.abs(found @ [1, 1j] - true).max() <= moved.error_px < 4
    assert 15 < moved.wander_px < 60


def clipped(most):
    outline = np.minimum(BLADE.outline.real, most) + 1j * BLADE.outline.imag
    return replace(BLADE, outline=outline, holes=tuple(h for h in BLADE.holes if h[0].real < most - 0.02))


@pytest.mark.parametrize(
    ("design", "pose", "code"),
    [
        (DESIGNS["disc"], (0, 0, 0), "wrong_part"),
        (clipped(0.25), (0, 0, 0), "part_incomplete"),
        (clipped(0.36), (0, 0, 0), "part_incomplete"),
        (replace(BLADE, holes=()), (0, 0, 0), "holes_missing"),
        (replace(BLADE, holes=BLADE.holes[1:]), (0, 0, 0), "holes_missing"),
        (replace(BLADE, holes=(*BLADE.holes, (0j, 0.02))), (0, 0, 0), "part_incomplete"),
        (BLADE, (0, 0, 20), "part_turned"),
        (BLADE, (0, 0, 180), "part_turned"),
        (BLADE, (90, 0, 0), "part_out_of_frame"),
    ],
)
def test_another_or_a_misplaced_part_is_held_with_its_cause(pipeline, design, pose, code):
    finding = pipeline.inspect_frame(Frame(photograph(design, pose)))
    assert finding.verdict != "pass"
    assert code in [cause.code for cause in finding.causes]


def test_a_blade_with_a_cooling_hole_out_of_place_is_held(pipeline):
    holes = list(BLADE.holes)
    holes[10] = (holes[10][0] + 5j / SIZE[0], holes[10][1])
    moved = replace(BLADE, holes=tuple(holes))
    assert [cause.code for cause in pipeline.inspect_frame(Frame(photograph(moved))).causes] == [
        "hole_differs"
    ]


def test_a_blade_with_a_small_notch_in_its_edge_is_held(pipeline):
    pixels = photograph()
    pixels[255:265, 304:312] = pixels[300:310, 304:312]  # the fixture shows 2 pixels deep
    finding = pipeline.inspect_frame(Frame(pixels))
    assert [cause.code for cause in finding.causes] == ["part_incomplete"]


def test_an_over_washed_blade_is_held_and_a_crack_on_it_still_fails(pipeline, monkeypatch):
    ring = marks.ring

    def washed_ring(*place):
        stroke = ring(*place)
        return replace(stroke, light=stroke.light / 5)

    monkeypatch.setattr(marks, "ring", washed_ring)
    blade = photograph()
    assert "glow_faint" in [cause.code for cause in pipeline.inspect_frame(Frame(blade)).causes]
    assert pipeline.inspect_frame(with_marks(blade, line(400 + 160j, 45))).verdict == "fail"


def test_a_missing_piece_is_named_though_the_part_is_turned_too(pipeline):
    causes = pipeline.inspect_frame(Frame(photograph(clipped(0.25), (0, 0, 20)))).causes
    assert {"part_turned": "image", "part_incomplete": "part"}.items() <= {
        c.code: c.blames for c in causes
    }.items()


@pytest.mark.parametrize(("name", "value"), [*((name, np.nan) for name in PART_CHECKS), ("edge_width", 0.0)])
def test_a_check_of_the_part_with_nothing_to_measure_is_not_passed(pipeline, monkeypatch, name, value):
    measures = PlacedPart.measures
    monkeypatch.setattr(PlacedPart, "measures", lambda *given: measures(*given) | {name: value})
    (cause,) = pipeline.inspect_frame(Frame(photograph())).causes
    assert (cause.code, cause.parameters) == ("check_not_made", {"measure": name})


def test_a_fit_that_is_no_number_does_not_read_as_a_true_scale(pipeline):
    part = pipeline.examiner.views.sight(photograph(), 1).part
    lost = replace(part.fit, motion=replace(part.fit.motion, turn=complex(np.nan)))
    assert np.isnan(replace(part, fit=lost).scale_error)


def test_an_empty_fixture_shows_no_part(pipeline):
    empty = np.random.default_rng(0).normal((24, 12, 84), 22, (*SIZE[::-1], 3)).clip(0).astype(np.uint16)
    assert [cause.code for cause in pipeline.inspect_frame(Frame(empty)).causes] == ["no_part"]


def test_a_blade_under_a_light_veil_is_held(pipeline):
    blade = photograph()
    (cause,) = pipeline.inspect_frame(Frame(blade + np.uint16(blade.mean() / 3))).causes
    assert cause.parameters["measure"] == "veil"


def test_a_zoomed_picture_has_no_scale(pipeline):
    zoom = cv2.getRotationMatrix2D((MIDDLE.real, MIDDLE.imag), 0, 1.07)
    seen = pipeline.examiner.examine(Frame(cv2.warpAffine(photograph(), zoom, SIZE)))
    assert ([doubt.code for doubt in seen.doubts], seen.scene.mm_per_px) == (["part_scale"], None)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoiled_picture_of_a_blade_does_not_pass(pipeline, fault):
    assert pipeline.inspect_frame(Frame(FAULTS[fault](photograph()))).verdict != "pass"


def test_a_blade_whose_tip_alone_is_out_of_focus_is_held(pipeline):
    pixels = photograph()
    # The lens blurs the scene, and leaves the sensor's noise as it was.
    noise = np.random.default_rng(0).normal(
        0, np.diff(pixels[180:200, 400:440], axis=1).astype(np.int16).std() / 2, pixels.shape
    )
    pixels[:, 400:] = (cv2.GaussianBlur(pixels, (0, 0), 4) + noise).clip(0)[:, 400:]
    assert [cause.code for cause in pipeline.inspect_frame(Frame(pixels)).causes] == ["part_defocused"]


def test_light_is_judged_on_the_part_and_not_on_the_fixture(pipeline):
    pixels = photograph()
    pixels[:40] = 0
    assert pipeline.inspect_frame(Frame(pixels)).verdict == "pass"


def test_an_8_bit_preview_gives_the_pose_and_cannot_pass(pipeline):
    pixels = photograph(pose=(10, 5, 2))
    preview = (255 * np.minimum(pixels / 24_000, 1) ** 0.45).astype(np.uint8)
    whole, small = (pipeline.examiner.examine(Frame(each)) for each in (pixels, preview))
    assert small.doubts
    assert small.pose.matrix == pytest.approx(whole.pose.matrix, abs=1.5)


@pytest.mark.parametrize(("bleed_out", "most"), [(False, 2), (True, 2)])
def test_most_single_cracks_at_holes_and_edges_are_held(pipeline, bleed_out, most):
    """The model saw 16 blades, and no bled crack: a short one at an edge can pass as the edge's glow."""
    blades = (photograph(pose=None, seed=seed, cracks=1, bleed_out=bleed_out) for seed in range(16))
    assert sum(pipeline.inspect_frame(Frame(pixels)).verdict == "pass" for pixels in blades) <= most


def test_every_pore_is_a_mark_and_no_hole_or_fibre_is(pipeline):
    pores = {MIDDLE - 60: 4, MIDDLE - 10: 10, MIDDLE + 70: 16}
    added = [pore(place, radius) for place, radius in pores.items()] + [
        pore(MIDDLE + 140, 5, marks.BRIGHTENER)
    ]
    frame = with_marks(photograph(distractors=0), *added)
    seen = pipeline.examiner.examine(frame, Expectation(every_mark=True))
    found = sorted(seen.marks + seen.indications, key=lambda mark: mark.x_px)
    assert [complex(mark.x_px, mark.y_px) for mark in found] == pytest.approx(list(pores), abs=3)
    assert [mark.length_px for mark in found] == pytest.approx(
        [2 * r for r in pores.values()], abs=2, rel=0.15
    )
    assert {mark.kind for mark in seen.marks} == {"mark"}
    assert not pipeline.examiner.examine(frame).marks


def line(start, length, light=9000):
    turns = np.pi / 2 + np.repeat(np.random.default_rng(3).normal(0, 0.4, length // 5), 10)
    path = start + np.cumsum(marks.STEP * np.exp(1j * turns))
    return marks.Stroke(
        np.column_stack([path.real, path.imag]), np.full(len(path), light), 0.9, marks.PENETRANT
    )


def test_a_straight_line_as_bright_as_a_usual_crack_is_held_whatever_it_scores(pipeline, monkeypatch):
    monkeypatch.setattr(pipeline.examiner.detector, "scores", lambda found: np.zeros(len(found.features)))
    blade, path = photograph(distractors=0), np.linspace((300, 175), (350, 195), 108)
    usual = 65535 * np.median([crack.height for crack in pipeline.examiner.settings.flaws.examples])
    verdicts = [
        pipeline.inspect_frame(
            with_marks(blade, marks.Stroke(path, np.full(108, light), 0.9, colour))
        ).verdict
        for light, colour in (
            (2 * usual, marks.PENETRANT),
            (usual / 2, marks.PENETRANT),
            (2 * usual, marks.BRIGHTENER),
        )
    ]
    assert verdicts[0] != "pass" and verdicts[1:] == ["pass", "pass"]


def recipe_from(folder, text):
    (folder / "recipe.toml").write_text('part_number = "BL-1"\n' + text)
    return load_recipe(folder / "recipe.toml")


@pytest.mark.parametrize(("radius", "light"), [(13, 12_000), (20, 4000)])
def test_a_blot_is_held_and_a_crack_beside_it_still_fails(pipeline, radius, light):
    blade, blot = photograph(distractors=0), replace(pore(MIDDLE, radius), light=light)
    alone = pipeline.inspect_frame(with_marks(blade, blot))
    assert "penetrant_pool" in [cause.code for cause in alone.causes]
    assert pipeline.inspect_frame(with_marks(blade, blot, line(400 + 160j, 45))).verdict == "fail"


def test_a_crack_from_a_hole_is_measured_without_the_ring(pipeline):
    centre, radius = (SIZE[0] * each for each in BLADE.holes[3])
    frame = with_marks(photograph(distractors=0), line(MIDDLE + centre + 1j * radius, 50))
    (crack,) = pipeline.inspect_frame(frame).indications
    assert crack.length_px == pytest.approx(52, abs=7)


@pytest.mark.parametrize("drawn_on", ["", 'drawn_on = "blade.png"\n'])
@pytest.mark.parametrize("shift", [-45, 45])
def test_a_crack_in_a_strict_zone_does_not_pass_on_a_shifted_blade(pipeline, tmp_path, drawn_on, shift):
    cv2.imwrite(str(tmp_path / "blade.png"), photograph()[..., ::-1])
    zone = '[[zones]]\nname = "fillet"\nbox_px = [160, 100, 30, 170]\nlimits = { linear_mm = 0 }\n'
    recipe = recipe_from(tmp_path, drawn_on + "[limits]\nlinear_mm = 2.0\nrounded_mm = 2.0\n" + zone)
    blade = photograph(pose=(shift, 0, 0), distractors=0)
    inside, outside = (with_marks(blade, line(complex(x + shift, 160), 45)) for x in (175, 400))
    assert [pipeline.inspect_frame(frame, recipe).verdict for frame in (inside, outside)] == ["fail", "pass"]


def test_a_crack_that_reads_just_under_its_limit_does_not_pass(pipeline, tmp_path):
    frame = with_marks(photograph(distractors=0), line(MIDDLE + 100 - 25j, 45))
    (crack,) = pipeline.inspect_frame(frame).indications
    recipe = recipe_from(tmp_path, f"[limits]\nlinear_mm = {crack.length_mm + 0.04}")
    assert crack.intervals_mm.length[0] < 45 * marks.MM_PER_PX < crack.intervals_mm.length[1]
    assert pipeline.inspect_frame(frame, recipe).verdict == "review"


def test_a_recipe_sees_a_pore_and_a_row_of_them(pipeline, tmp_path):
    limits = (
        "[limits]\nrelevant_mm = 0.1\nlinear_mm = 0\nrounded_mm = 0.25\naligned = { count = 4, gap_mm = 0.5 }"
    )
    recipe, blade = recipe_from(tmp_path, limits), photograph(distractors=0)
    small, large = (with_marks(blade, pore(MIDDLE, radius)) for radius in (4, 10))
    row = with_marks(blade, *(pore(MIDDLE + 28 * n, 5) for n in range(-3, 3)))
    assert [pipeline.inspect_frame(f, recipe).verdict for f in (small, large, row)] == [
        "pass",
        "review",
        "review",
    ]


def test_a_damaged_picture_of_the_part_refuses_the_model(pipeline):
    manifest = pipeline.model.manifest.model_copy(deep=True)
    manifest.settings["views"][0]["part"]["picture"] = "AAAA"
    with pytest.raises(ModelError, match="damaged"):
        FpiExaminer(replace(pipeline.model, manifest=manifest))
