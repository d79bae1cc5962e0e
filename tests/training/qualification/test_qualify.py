import hashlib
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.artifacts.qualification import in_force, read_qualifications
from fluxglow.domain.errors import SettingsError
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.datasets.samples import fingerprint, labelled_sha256
from fluxglow_training.qualification.assessment import Options, assess
from fluxglow_training.qualification.fairness import overlaps
from fluxglow_training.qualification.plan import Plan, criteria, load_plan
from fluxglow_training.reports.qualification import evaluation_report
from tests.support.labels import PHOTO, WHITE, labelled, save

LENIENT = {"min_flaws": 20, "max_held_up_percent": 50}


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_record_binds_what_was_judged_and_a_later_failure_withdraws_it(
    cli, tmp_path, mfl_model, mfl_unseen
):
    model, recipe, plan = (
        shutil.copy(mfl_model, tmp_path / "a.model"),
        tmp_path / "r.toml",
        tmp_path / "p.toml",
    )
    recipe.write_text('part_number = "../<T>"')
    plan.write_text(
        'approver = "Level 3"\nmin_flaws = 20\nmax_held_up_percent = 50\nmax_sizing_rmse_mm.depth = 1'
    )
    words = "qualify", model, mfl_unseen, "--recipe", recipe, "--plan", plan
    done = cli(*words)
    assert done.returncode == 0, done.stdout
    record = in_force(read_qualifications(tmp_path), sha256(model), load_recipe(recipe).reference.sha256)
    (report,) = tmp_path.glob("*.html")
    assert (record.approver, record.plan_sha256, record.report_sha256) == (
        "Level 3",
        sha256(plan),
        sha256(report),
    )
    assert (record.data_sha256, record.simulated) == (labelled_sha256(load_mfl(mfl_unseen)), True)
    for shown in (record.data_sha256, sha256(model), f"{record.time:%Y-%m-%d}", "--plan", "&lt;T&gt;"):
        assert shown in report.read_text()
    plan.write_text(plan.read_text().replace("20", "200"))
    done = cli(*words)
    assert (done.returncode, "NOT MET  Physical flaws" in done.stdout) == (1, True)
    assert sum("tried under another plan" in page.read_text() for page in tmp_path.glob("*.html")) == 1
    assert in_force(read_qualifications(tmp_path), record.model.sha256, record.recipe.sha256) is None


@pytest.fixture(scope="module")
def assessment(mfl_pipeline, mfl_unseen):
    return assess(mfl_pipeline, [mfl_unseen], Options())


def unmet(assessment, **limits):
    return [each.name for each in criteria(Plan(**LENIENT | limits), assessment) if not each.met]


def with_verdicts(assessment, verdict, **fields):
    images = [replace(image, verdict=verdict, **fields) for image in assessment.evaluation.images]
    return replace(assessment, evaluation=replace(assessment.evaluation, images=images))


def test_each_criterion_can_fail_and_what_was_not_measured_does(assessment):
    assert unmet(assessment) == []
    assert unmet(with_verdicts(assessment, "pass")) == ["Wrong passes"]
    assert unmet(with_verdicts(assessment, "pass", allowed=True))[1:] == ["Wrong passes"]
    lenient = with_verdicts(assessment, "pass", allowed=True)
    one = next(n for n, image in enumerate(assessment.evaluation.images) if image.cracked)
    lenient.evaluation.images[one] = replace(assessment.evaluation.images[one], verdict="review")
    assert unmet(lenient) == ["Flaws on parts that the recipe rejects"]
    assert unmet(lenient, min_rejectable_flaws=1) == []
    one_part = replace(assessment, parts=dict.fromkeys(assessment.parts, "copies"))
    assert "Sound parts" in unmet(one_part, min_sound_parts=2)
    assert unmet(with_verdicts(assessment, "review")) == ["Sound parts held up"]
    assert unmet(with_verdicts(assessment, "fail", cracked=True)) == ["Sound parts", "Sound parts held up"]
    assert unmet(assessment, max_sizing_rmse_mm={"depth": 0.001}) == ["Sizing error of depth (RMSE)"]
    assert unmet(replace(assessment, overlaps=["Some."], misfits=["Some."])) == [
        "Overlap with the training data",
        "Model, recipe and data agree",
    ]
    for size, limit, met in [(None, "mm", False), (0.9, "mm", True), (1.1, "mm", False), (0.9, "px", False)]:
        sized = replace(assessment, hit_miss=replace(assessment.hit_miss, a90_95=size, demonstrated=None))
        assert unmet(sized, **{f"max_a90_95_{limit}": 1}) == ["a90/95 by depth"] * (not met)


def test_a_drawn_in_crack_that_passes_is_shown_and_fails_the_plan(
    tmp_path, fpi_model, fpi_unseen, monkeypatch
):
    pipeline = InspectionPipeline.load(fpi_model)
    monkeypatch.setattr("fluxglow_training.fpi.challenge.EACH_KIND", 1)
    examine = pipeline.examiner.examine
    monkeypatch.setattr(pipeline.examiner, "examine", lambda *given: replace(examine(*given), indications=[]))
    blind = assess(pipeline, [fpi_unseen], Options(challenge=True))
    assert "Drawn-in cracks passed" in unmet(blind, max_challenge_passes=0)
    page = evaluation_report(blind, "Blind", "").html().decode()
    assert (
        page.count(" mm long, in plate-") == 2 * len(blind.challenge.passed) > 0
    )  # as caption and as alt text


@pytest.mark.parametrize("text", ["", "min_flaws = 5", "min_flaws = 0\nmax_held_up_percent = 5"])
def test_a_plan_that_any_model_would_meet_is_refused(tmp_path, text):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(SettingsError, match=r"min_flaws|max_held_up_percent"):
        load_plan(tmp_path / "plan.toml")


def test_a_slip_in_a_plan_is_named(tmp_path):
    (tmp_path / "plan.toml").write_text('min_flaws = "5"\nmax_held_up_percent = 5\nmax_a9095_mm = 1')
    with pytest.raises(SettingsError, match=r"without quotation marks.*did you mean max_a90_95_mm"):
        load_plan(tmp_path / "plan.toml")


def test_a_training_image_is_known_under_another_name_and_format(tmp_path, mfl_pipeline, mfl_data):
    trained = fingerprint(load_fpi(labelled(tmp_path / "train", "none", None)))
    for photo, overlap in [(cv2.resize(PHOTO[::-1], None, fx=4, fy=4), True), (np.roll(PHOTO, 9, 1), False)]:
        save(tmp_path / "b.jpg", photo)
        (tmp_path / "labels.csv").write_text("image,mask,specimen\nb.jpg,none,other")
        assert bool(list(overlaps(trained, load_fpi(tmp_path), "it"))) == overlap
    np.save(tmp_path / "b.npy", np.round(read_frame(mfl_data / "scan001.png").pixels.T / 64 - 512, 1))
    (tmp_path / "labels.csv").write_text("image,depth_mm\nb.npy,0")
    assert "b.npy" in next(overlaps(mfl_pipeline.model.manifest.training, load_mfl(tmp_path), "it"))


def test_a_trimmed_copy_of_a_training_image_is_an_overlap(tmp_path):
    photo = cv2.resize(np.random.default_rng(1).integers(0, 256, (100, 150), np.uint8), None, fx=4, fy=4)
    trained = fingerprint(load_fpi(labelled(tmp_path / "train", "none", None, photo=photo)))
    for again, overlap in [(photo[9:-20, 31:-4], True), (np.roll(photo, 200, 1)[9:-20, 31:-4], False)]:
        save(tmp_path / "b.jpg", again)
        (tmp_path / "labels.csv").write_text("image,mask,specimen\nb.jpg,none,other")
        assert bool(list(overlaps(trained, load_fpi(tmp_path), "it"))) == overlap


def test_a_dark_16_bit_photograph_is_known_as_a_jpeg(tmp_path, fpi_model, fpi_data):
    cv2.imwrite(tmp_path / "b.jpg", cv2.imread(load_fpi(fpi_data).samples[1].image))
    (tmp_path / "labels.csv").write_text("image,mask,specimen\nb.jpg,none,other")
    assert list(
        overlaps(InspectionPipeline.load(fpi_model).model.manifest.training, load_fpi(tmp_path), "it")
    )


def test_the_data_hash_changes_with_a_label(tmp_path):
    first = labelled_sha256(load_fpi(labelled(tmp_path, "m.png", WHITE)))
    assert first != labelled_sha256(load_fpi(labelled(tmp_path, "m.png", WHITE[::-1])))
