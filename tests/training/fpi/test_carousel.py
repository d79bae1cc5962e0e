"""A curved part in a lit basket, in two views at differing distances, taught with one mask for each."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.acceptance.zones import is_other_part
from fluxglow.domain.errors import DataError
from fluxglow.domain.examination import Examination
from fluxglow.domain.scene import Scene
from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.picture import png
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.identity import locate
from fluxglow.methods.fpi.usual_light import dark_area
from fluxglow.records.database import Database
from fluxglow.retraining.dataset import export_dataset
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.datasets.part_masks import read_part_mask
from fluxglow_training.fpi.fixtures import outline_doubt, usual_light
from fluxglow_training.fpi.search import default_search
from fluxglow_training.fpi.shapes import learn_viewpoints
from fluxglow_training.fpi.survey import survey
from fluxglow_training.fpi.table import region_table
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.carousel import (
    CarouselLine,
    design_of,
    make_specimen,
    photograph,
    write_part_number,
)
from tests.daemon.console.support import record, say

LINE = CarouselLine(curved=True, basket=True, size=(480, 320), distractors=10)
HEAD = 'part_number = "PN-1"\nviews = 2\n'


@pytest.fixture(scope="module")
def taught(built_once, cli):
    def teach(path):
        write_part_number(path / "data", 1, 12, 1, LINE)
        (path / "bare.toml").write_text(HEAD)
        options = ("--out", path / "pn1.model", "--recipe", path / "bare.toml", "--backbone", "none")
        done = cli("train", "fpi", path / "data", *options)
        assert done.returncode == 0, done.stderr
        (path / "said.txt").write_text(done.stdout)

    return built_once("carousel", teach)


@pytest.fixture(scope="module")
def pipeline(taught):
    return InspectionPipeline.load(taught / "pn1.model")


def recipe_of(folder, text=""):
    (folder / "recipe.toml").write_text(HEAD + text)
    return load_recipe(folder / "recipe.toml")


def picture(seed, view=1, line=LINE, design=None, crack_mm=0, **options):
    rng = np.random.default_rng([9, seed])
    specimen = make_specimen(rng, design or design_of(1), line, **options)
    if crack_mm:
        crack = marks.crack(rng, np.array([250.0, 190]), crack_mm, crack_mm)
        along = np.linspace(-0.5, 0.5, len(crack.path)) * crack_mm / marks.MM_PER_PX
        path = np.column_stack([230 + along, 190 + 1.5 * np.sin(along / 3)])
        marks.paint(specimen.light, replace(crack, path=path, light=np.full(len(path), 9000.0)), 0.1)
    return photograph(rng, specimen, line, view).plate.pixels


def inspect(pipeline, recipe, seed, view=1, **options):
    return pipeline.inspect(png(picture(seed, view, **options)), "a.png", recipe, view)


def codes(finding):
    return {cause.code for cause in finding.causes}


def test_a_crack_has_one_length_in_both_views(pipeline, tmp_path):
    recipe = recipe_of(tmp_path, "[limits]\nlinear_mm = 1.6")
    for view, scale in enumerate(LINE.scales, 1):
        finding = inspect(pipeline, recipe, 0, view, crack_mm=2.0, line=replace(LINE, distractors=0))
        assert finding.scenes[0].mm_per_px == scale
        assert codes(finding) & {"rejectable_indication", "doubtful_indication"}
        assert max(found.length_mm for found in finding.indications) == pytest.approx(2.0, abs=0.3)


def test_one_scale_is_not_taken_for_all_of_a_recipe_s_views(taught, fpi_data, tmp_path, cli):
    done = cli("train", "fpi", fpi_data, "--out", tmp_path / "a.model", "--recipe", taught / "bare.toml")
    assert done.returncode and "mm_per_px = [0.02, 0.02]" in done.stderr


def test_the_mask_keeps_the_basket_out_of_the_part(pipeline, taught):
    assert "in doubt" not in (taught / "said.txt").read_text()
    sample = load_fpi(taught / "data").samples[5]
    scene = pipeline.inspect_frame(read_frame(sample.image), view=2).scenes[0]
    area = max(cv2.contourArea(np.array(ring)) for ring in scene.outline_px)
    true = cv2.contourArea((480 / 1.7 * design_of(1).outline).view(float).reshape(-1, 2).astype("f4"))
    assert area == pytest.approx(true, rel=0.08)
    assert sum(inspect(pipeline, None, seed, 2).verdict == "pass" for seed in range(8)) >= 5
    assert all(inspect(pipeline, None, n, 2, cracks=1, penetrant=False).verdict == "review" for n in range(6))
    assert "wrong_part" in codes(inspect(pipeline, None, 0, 2, design=design_of(2)))


def test_the_dim_end_holds_the_part_until_a_zone_names_it(pipeline, taught, tmp_path):
    said = (taught / "said.txt").read_text()
    assert "Coverage of view 2: 100% of" in said and "Every part will be held" in said
    near, far = (cv2.imread(str(taught / f"pn1.coverage-{view}.png")) for view in (1, 2))
    assert near.shape == far.shape == (320, 480, 3)
    orange = np.nonzero(near[..., 2] > 200)[1]
    assert 300 < orange.min() < 370 and not (far[..., 2] > 200).any()

    (gap,) = pipeline.misfits(recipe_of(tmp_path))
    assert all("surface_not_covered" in codes(inspect(pipeline, None, seed)) for seed in range(3))
    zone = f'[[zones]]\nname = "tip"\nview = 1\nbox_px = {gap.parameters["box_px"]}\n'
    for named in ("ignore = true", "covered_by = 2"):
        recipe = recipe_of(tmp_path, zone + named)
        assert not pipeline.misfits(recipe)
        assert sum(inspect(pipeline, recipe, seed).verdict == "pass" for seed in range(6)) >= 3


def test_a_crack_is_still_judged_where_another_view_covers(pipeline, tmp_path):
    zone = '[[zones]]\nname = "all"\nview = 1\nbox_px = [0, 0, 480, 320]\ncovered_by = 2'
    assert inspect(pipeline, recipe_of(tmp_path, zone), 0, crack_mm=2.0).verdict != "pass"


def test_evaluate_shows_the_coverage_and_notices_another_scale(taught, tmp_path, cli):
    write_part_number(tmp_path / "data", 2, 2, 1, LINE)
    (tmp_path / "data" / "dataset.toml").write_text("mm_per_px = [0.02, 0.02]")
    options = ("--recipe", taught / "bare.toml", "--report", tmp_path / "report.html", "--json")
    figures = json.loads(cli("evaluate", taught / "pn1.model", tmp_path / "data", *options).stdout)
    assert figures["coverage"] == [{"view": 1, "covered": False}, {"view": 2, "covered": True}]
    assert "mm_per_px in view 2 is 0.02, but the model's is 0.034" in " ".join(figures["warnings"])
    assert "<h2>Coverage</h2>" in (tmp_path / "report.html").read_text()


def test_decisions_are_exported_with_each_view_s_scale_and_mask(pipeline, taught, tmp_path):
    specimen = make_specimen(rng := np.random.default_rng(4), design_of(1), LINE)
    shots = [photograph(rng, specimen, LINE, view) for view in (1, 2)]
    views = [shot.plate.pixels for shot in shots]
    scenes = [pipeline.inspect(png(each), "a.png", None, n).scenes[0] for n, each in enumerate(views, 1)]
    (tmp_path / "state").mkdir()
    with closing(Database(tmp_path / "state", write=True)) as db:
        say(db, record(db, taught / "pn1.model", views, scenes=scenes), "accept", no_other_cracks=True)
        export_dataset(db, tmp_path / "out")
    dataset = load_fpi(tmp_path / "out")
    assert list(dataset.view_scales.values()) == LINE.scales
    for sample, shot in zip(dataset.samples, shots, strict=True):
        assert (read_part_mask(sample, *sample.read()) != shot.part_mask).sum() < 0.08 * shot.part_mask.sum()


def unmasked(folder, views=(1,)):
    dataset = load_fpi(folder)
    return replace(dataset, samples=[replace(s, part_mask=None) for s in dataset.samples if s.view in views])


def test_with_no_mask_the_outline_is_in_doubt_and_a_dry_part_goes_dark(taught):
    dataset = unmasked(taught / "data", views=[2])
    table = region_table(dataset, default_search(dataset, 0))
    seen, template = survey(table, 0, 1), table.viewpoints[0].template
    assert outline_doubt(template, seen)
    usual = usual_light(seen, in_doubt=True)

    def dark(pixels):
        return dark_area(pixels, template and locate(pixels, [template]), usual)

    assert sum(bool(dark(picture(seed, 2))) for seed in range(6)) <= 1
    assert all(dark(picture(seed, 2, penetrant=False)) for seed in range(6))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.invert, "white all round"),
        (np.zeros_like, "next to nothing"),
        (lambda m: m[::2], "is for an image of"),
    ],
)
def test_a_wrong_part_mask_is_refused(taught, tmp_path, spoil, message):
    sample = load_fpi(taught / "data").samples[0]
    cv2.imwrite(str(tmp_path / "part.png"), spoil(cv2.imread(str(sample.part_mask), 0)))
    with pytest.raises(DataError, match=message):
        read_part_mask(replace(sample, part_mask=tmp_path / "part.png"), *sample.read())


def test_part_numbers_in_one_model_are_told_apart_by_the_recipe_s_picture(tmp_path, blade_model):
    line, plain = CarouselLine(views=1, size=(480, 320), distractors=4), design_of(1)
    designs = [plain, replace(plain, holes=(*plain.holes, (0.22 + 0j, 0.025))), design_of(2)]
    rows = ["image,mask,specimen"]
    for seed in range(18):
        (tmp_path / f"{seed}.png").write_bytes(png(picture(seed, line=line, design=designs[seed % 3])))
        rows.append(f"{seed}.png,none,{seed}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    dataset = load_fpi(tmp_path)
    templates = [each.template for each in learn_viewpoints(dataset, default_search(dataset, 0))]
    templates = [type(each)(each.shape, index) for index, each in enumerate(templates)]
    poses = [locate(picture(50 + n, line=line, design=designs[n % 3]), templates).pose for n in range(9)]
    assert len(templates) == 2  # a hole is too little to part the first two
    for drawn in range(3):
        assert [is_other_part(pose, poses[drawn]) for pose in poses] == [n % 3 != drawn for n in range(9)]

    blades = InspectionPipeline.load(blade_model)
    shutil.copy(blade_model.parent / "blades" / "blade-1-003.png", tmp_path / "blade.png")
    recipe = recipe_of(tmp_path, 'drawn_on = ["blade.png", ""]')
    own = blades.examiner.examine(read_frame(tmp_path / "blade.png")).pose
    for pose, expected in ((own, set()), (replace(own, shape=1), {"not_the_drawn_part"})):
        seen = Examination([], Scene(size_px=(560, 374), mm_per_px=0.02), pose=pose)
        assert codes(blades.judge(seen, recipe, 1)) == expected
