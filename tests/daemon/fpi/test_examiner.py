from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.domain.errors import ModelError
from fluxglow.domain.frame import Frame
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi import (
    candidates,
    contrast,
    examiner,
    probe,
    sections,
    sizing,
    strokes,
    usability,
    views,
)
from fluxglow.methods.fpi.examiner import FpiExaminer
from fluxglow.methods.fpi.settings import ContrastSearch, PaperSearch
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi import render_plate
from fluxglow_training.simulate.fpi_faults import FAULTS, like

CAUSES = {
    "black": "is black",
    "half black": "blank",
    "half shaded": "dark|dim",
    "small shadow": "partly hidden",
    "overexposed": "too bright",
    "washed out": "washed out",
    "far too dim": "far too dim",
    "smoothed": "defocused",
    "defocused": "defocused",
    "shaken": "shaken",
    "padded grey": "cut short",
    "cut short": "another size",
    "half size": "another size",
}


@pytest.fixture(scope="module")
def pipeline(fpi_model):
    return InspectionPipeline.load(fpi_model)


@pytest.fixture(scope="module")
def frames(fpi_unseen):
    return [read_frame(path) for path in sorted(fpi_unseen.glob("plate-?-???.png"))]


@pytest.fixture(scope="module")
def good(pipeline, frames):
    return next(frame.pixels for frame in frames[3::4] if pipeline.inspect_frame(frame).verdict == "pass")


def with_stroke(pixels, length, light, spread=0.9, zigzag=0.45):
    rng = np.random.default_rng(1)
    turns = np.repeat(rng.normal(0, zigzag, length // 5), 10)
    path = np.cumsum(marks.STEP * np.column_stack([np.cos(turns), np.sin(turns)]), axis=0)
    path += (256, 192) - path.mean(axis=0)
    taper = np.sqrt(1 - np.linspace(-0.95, 0.95, len(path)) ** 2)
    scene = pixels.astype(np.float32)
    marks.paint(scene, marks.Stroke(path, light * taper, spread, marks.PENETRANT, 0.2), 0.9)
    return Frame(scene.clip(0, 65535).astype(np.uint16))


def test_a_plain_crack_fails_with_its_size_and_outline(pipeline, good):
    finding = pipeline.inspect_frame(with_stroke(good, 100, 9000))
    (crack,) = finding.indications
    assert (finding.verdict, crack.doubt) == ("fail", None)
    assert crack.length_mm == pytest.approx(2.0, rel=0.1)
    assert crack.width_mm == pytest.approx(crack.width_px * marks.MM_PER_PX, rel=0.05)
    assert cv2.pointPolygonTest(np.array(crack.outline_px), (crack.x_px, crack.y_px), False) > 0
    assert set(finding.measures) | {"review_rate"} == set(pipeline.model.manifest.baseline)


@pytest.mark.parametrize(
    ("length", "light", "spread", "zigzag"),
    [(150, 40_000, 1, 0), (100, 40_000, 4, 0.45), (400, 60_000, 8, 0.45), (20, 60_000, 15, 0.45)],
    ids=["straight", "wide", "gross", "pool"],
)
def test_an_indication_beyond_all_in_training_does_not_pass(pipeline, good, length, light, spread, zigzag):
    assert pipeline.inspect_frame(with_stroke(good, length, light, spread, zigzag)).verdict != "pass"


def with_blob(pixels, radius, light):
    scene = pixels.astype(np.float32)
    marks.paint(scene, marks.Drop(np.array([256.0, 192]), (radius, radius), 0, light, marks.PENETRANT), 0.9)
    return Frame(scene.clip(0, 65535).astype(np.uint16))


def test_a_limit_on_pores_passes_smears_and_holds_a_pore(pipeline, good, tmp_path):
    (tmp_path / "recipe.toml").write_text('part_number = "P"\n[limits]\nlinear_mm = 0\nrounded_mm = 0.6\n')
    recipe, rng = load_recipe(tmp_path / "recipe.toml"), np.random.default_rng(0)
    plates = [Frame(render_plate(rng, cracks=0, size=(512, 384), distractors=30).pixels) for _ in range(20)]
    codes = [{cause.code for cause in pipeline.inspect_frame(plate, recipe).causes} for plate in plates]
    assert sum("possible_pore" in own for own in codes) <= 2
    assert all(
        pipeline.inspect_frame(with_blob(good, 18, light), recipe).verdict != "pass" for light in (3000, 9000)
    )


@pytest.mark.parametrize("radius", [20, 35, 50])
def test_a_blob_unlike_any_harmless_mark_is_held_with_no_limit_on_pores(pipeline, good, radius):
    assert pipeline.inspect_frame(with_blob(good, radius, 8000)).verdict != "pass"


def test_doubt_marks_the_review_band(pipeline, frames):
    fail = pipeline.examiner.settings.thresholds.fail
    found = [each for frame in frames for each in pipeline.examiner.examine(frame).indications]
    assert {each.doubt is None for each in found} == {True, False}
    assert all(each.doubt is None for each in found if each.score >= fail)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoiled_frame_goes_to_review_with_its_cause(pipeline, good, fault):
    finding = pipeline.inspect_frame(Frame(FAULTS[fault](good)))
    assert finding.verdict == "review"
    of_frame = next(each.text for each in finding.causes if not each.code.endswith("indication"))
    assert any(cause in of_frame for cause in CAUSES.get(fault, "the frame").split("|"))


def test_no_frame_passes_under_a_cast_that_gives_cracks_the_colour_of_lint(pipeline, frames):
    for frame in frames:
        finding = pipeline.inspect_frame(Frame(like(frame.pixels, frame.pixels * [1.5, 1, 2.2])))
        assert any("white balance" in reason for reason in finding.reasons)


@pytest.mark.parametrize("place", [(0.55, 0.5), (0.2, 0.8)])
def test_no_frame_passes_with_a_glare_of_white_light(pipeline, frames, place):
    y, x = np.mgrid[0:1:384j, 0:1:512j]
    bell = np.exp(-40 * ((x - place[0]) ** 2 + (y - place[1]) ** 2))[..., None]
    for frame in frames:
        finding = pipeline.inspect_frame(
            Frame(like(frame.pixels, frame.pixels + 5 * frame.pixels.mean() * bell))
        )
        assert "frame_lighting" in [cause.code for cause in finding.causes]


@pytest.mark.parametrize("fail", [0.85, 1], ids=["by its score", "as a line that scores less"])
def test_a_plain_crack_is_listed_in_a_frame_that_is_too_dim_to_be_trusted(pipeline, good, monkeypatch, fail):
    settings = pipeline.examiner.settings
    thresholds = settings.thresholds.model_copy(update={"fail": fail})
    monkeypatch.setattr(pipeline.examiner, "settings", settings.model_copy(update={"thresholds": thresholds}))
    finding = pipeline.inspect_frame(Frame(with_stroke(good, 100, 40_000).pixels // 3))
    assert finding.verdict == "review"
    assert [cause.code for cause in finding.causes] == ["doubtful_indication", "frame_lighting"]
    assert [(crack.certain, round(crack.length_mm)) for crack in finding.indications] == [(False, 2)]


@pytest.mark.parametrize("name", usability.CHECKS)
def test_a_check_of_the_frame_that_gets_no_number_is_not_passed(pipeline, good, monkeypatch, name):
    measure = views.measure_frame
    for module in (views, examiner):
        monkeypatch.setattr(module, "measure_frame", lambda *given: measure(*given) | {name: np.nan})
    (cause,) = pipeline.inspect_frame(Frame(good)).causes
    assert (cause.code, cause.parameters) == ("check_not_made", {"measure": name})


def test_the_tip_of_a_part_is_no_blank_line():
    grey, judged = np.random.default_rng(0).integers(59, 62, (200, 200), np.uint8), np.zeros((200, 200), bool)
    # The tip is the only point of the part in its row, and it has the part's usual level.
    judged[50:150, 50:150] = judged[49, 100] = True
    grey[49, 100] = 60
    assert usability.measure_frame(grey, grey, SEARCHES[0], judged)["blank_lines"] == 0
    grey[125:] = 0
    assert usability.measure_frame(grey, grey, SEARCHES[0], judged)["blank_lines"] == 25 / 101


def test_a_flood_is_refused_before_any_features(pipeline, good, monkeypatch):
    pixels = good.copy()
    for down, across in np.ndindex(2, 2):
        pixels[down::10, across::10] += np.array([300, 700, 80], np.uint16)
    monkeypatch.setattr(examiner, "faults_in", lambda *_: [])
    monkeypatch.delattr(candidates, "sections_of")
    assert "flooded" in pipeline.inspect_frame(Frame(pixels)).reasons[0]


def test_calls_past_the_limit_are_a_doubt(pipeline, frames, monkeypatch):
    monkeypatch.setattr(examiner, "MAX_CALLS", 1)
    seen = max(map(pipeline.examiner.examine, frames), key=lambda seen: len(seen.doubts))
    assert len(seen.indications) == 1
    assert "only the first 1" in seen.doubts[0].text


def test_threads_do_not_disturb_each_other(pipeline, frames):
    alone = [pipeline.examiner.examine(frame) for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pipeline.examiner.examine, frames)) == alone


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (contrast, "SPOT_LEVEL", 3.5),
        (sections, "CENTRING", sections.CENTRING * 3),
        (usability, "POOL", 4),
        (sizing, "TIP_LEVEL", 0.6),
        (strokes, "GAP", 2),
    ],
)
def test_a_model_is_refused_once_features_are_computed_differently(
    pipeline, monkeypatch, module, name, value
):
    monkeypatch.setattr(module, name, value)
    with pytest.raises(ModelError, match="differently; train it again"):
        FpiExaminer(pipeline.model)


def test_a_model_with_other_features_is_refused(pipeline):
    manifest = pipeline.model.manifest.model_copy(deep=True)
    manifest.settings["probe"]["features"]["moon_phase"] = 0.5
    with pytest.raises(ModelError, match="same features"):
        FpiExaminer(replace(pipeline.model, manifest=manifest))


SEARCHES = [
    PaperSearch(polarity="bright", level=0.015, local=False),
    *(PaperSearch(polarity=polarity, level=0.015, local=True) for polarity in ("bright", "dark")),
    *(
        ContrastSearch(route=route, polarity=polarity, cell=cell, least=50, revision=revision)
        for route, cells in (("spots", (1, 2, 4, 8)), ("lines", (1, 2, 4)))
        for cell in cells
        for revision in (1, 2)
        for polarity in ("bright", "dark")
    ),
    *(
        ContrastSearch(route="both", polarity=polarity, cell=cell, least=50, revision=3)
        for cell in (2, 4, 8)
        for polarity in ("bright", "dark")
    ),
]


@pytest.mark.parametrize("search", SEARCHES, ids=lambda search: "-".join(map(str, dict(search).values())))
def test_the_probe_survives_another_builds_rounding(search, monkeypatch):
    trained, exact, rng = probe.take_probe(search), probe._picture, np.random.default_rng(0)

    def rounded_otherwise(search):
        picture = exact(search)
        return (picture + rng.integers(-1, 2, (*picture.shape[:2], 1))).astype(np.uint16)

    monkeypatch.setattr(probe, "_picture", rounded_otherwise)
    for _ in range(3):
        probe.check_probe(search, trained)
