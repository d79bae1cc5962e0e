import json
import shutil
import zipfile
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.samples import FpiDataset, FpiSample, MflDataset, MflLabel, MflSample
from fluxglow_training.evaluation import Crack, Evaluation, FalseCall, ImageOutcome
from fluxglow_training.qualification.assessment import Options, assess, fit_pods
from fluxglow_training.qualification.compare import compare
from fluxglow_training.qualification.flaws import TrialFlaw, physical_flaws
from fluxglow_training.reports.crops import place_of
from fluxglow_training.reports.qualification import evaluation_report
from tests.daemon.mfl.tube.test_tube_examiner import scan, thinning

BOX = (0, 0, 5, 5)


def outcome(missed=(), alarms=0, error=0.0):
    """Of 20 cracked and 20 sound images."""
    cracks = [Crack(Path(f"c{n}"), BOX, 1.0, 0.9, n not in missed, 1.0) for n in range(20)]
    images = [ImageOutcome(crack.image, True, "fail" if crack.found else "pass", []) for crack in cracks]
    images += [ImageOutcome(Path(f"s{n}"), False, "review" if n < alarms else "pass", []) for n in range(20)]
    calls = [FalseCall(Path(f"s{n}"), BOX, 0.5) for n in range(alarms)]
    found = [crack for crack in cracks if crack.found]
    for crack, off in zip(found, np.random.default_rng(0).normal(0, error, len(found)), strict=True):
        crack.sizes["depth"] = (1, 1 + off, 0, 2)
    return Evaluation(
        {}, [], "mm", cracks, calls, images, sizing={"depth": [c.sizes["depth"] for c in found]}
    )


def test_any_net_loss_of_cracks_is_worse():
    assert not compare(outcome(), outcome()).worse
    assert "19 cracks found, against 20" in compare(outcome(alarms=15), outcome(missed=[3])).worse
    traded = compare(outcome(missed=[1, 2]), outcome(missed=[3]))
    assert (traded.worse, traded.newly_passed) == ([], [Path("c3")])
    assert "misses 1 that the old one found" in traded.conclusion


def test_false_alarms_and_sizing_are_worse_when_it_is_clear():
    assert not compare(outcome(), outcome(alarms=2)).worse
    assert "9 good images held up, against 0" in compare(outcome(missed=[1]), outcome(alarms=9)).worse
    assert not compare(outcome(missed=range(9)), outcome(alarms=9)).worse
    assert not compare(outcome(error=0.1), outcome(error=0.105)).worse
    assert "depth RMSE" in compare(outcome(error=0.1), outcome(error=0.2)).conclusion


def nearly_blind(model, path):
    with zipfile.ZipFile(model) as source, zipfile.ZipFile(path, "w") as copy:
        manifest = json.loads(source.read("manifest.json"))
        manifest["settings"]["thresholds"] |= {"review": 1.0, "fail": 1.0}
        for name in source.namelist():
            copy.writestr(name, json.dumps(manifest) if name == "manifest.json" else source.read(name))
    return path


def test_a_worse_model_exits_1_and_its_misses_are_shown(cli, tmp_path, fpi_model, fpi_unseen):
    blind, report = nearly_blind(fpi_model, tmp_path / "<blind>.model"), tmp_path / "report.html"
    done = cli("evaluate", blind, fpi_unseen, "--against", fpi_model, "--json", "--report", report)
    figures, page = json.loads(done.stdout), report.read_text()
    against = figures["against"]
    assert (done.returncode, against["worse"], figures["simulated"]) == (1, True, True)
    found = against["measures"]["cracks found"]
    assert len(against["lost"]) == found["old"] - found["new"] > 0
    assert page.count("<figcaption>plate-") >= len(figures["misses"]) + len(against["lost"])
    assert "<h2>FROC</h2>" in page
    assert "<blind>" not in page
    assert "overlaps" not in done.stderr


def test_a_model_is_no_worse_than_itself(cli, mfl_model, mfl_unseen):
    done = cli("evaluate", mfl_model, mfl_unseen, "--against", mfl_model)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "The new model is no worse.")
    assert "overlaps" not in done.stderr


def test_overlap_and_another_scale_are_told(tmp_path, mfl_model, mfl_data, mfl_unseen):
    folder = shutil.copytree(mfl_unseen, tmp_path / "mixed")
    shutil.copy(mfl_data / "scan005.png", folder / "scan000.png")
    (folder / "dataset.toml").write_text("mm_per_px = 0.7")
    assessment = assess(InspectionPipeline.load(mfl_model), [folder], Options())
    evaluation_report(assessment, "Mixed", "").write(report := tmp_path / "report.html")
    for told in ("training set: 1 of 32 images", "mm_per_px is 0.7", "<h2>Sizing</h2>"):
        assert told in report.read_text()


def test_a_scan_that_cannot_be_read_is_named_and_not_counted_as_a_miss(tmp_path, mfl_model, mfl_unseen):
    folder = shutil.copytree(mfl_unseen, tmp_path / "broken")
    (folder / "scan002.png").write_bytes(b"")
    with pytest.raises(UnusableImageError, match=r"scan002\.png: the file is empty"):
        assess(InspectionPipeline.load(mfl_model), [folder], Options())


def test_another_polarity_is_told(tmp_path, fpi_model, fpi_unseen):
    shutil.copy(fpi_unseen / "plate-2-003.png", tmp_path)
    (tmp_path / "labels.csv").write_text("image,mask,specimen\nplate-2-003.png,none,a")
    (tmp_path / "dataset.toml").write_text('polarity = "dark"')
    assessment = assess(InspectionPipeline.load(fpi_model), [tmp_path], Options())
    assert any("polarity is dark, but the model's is bright" in line for line in assessment.warnings)
    evaluation_report(assessment, "No cracks", "").write(tmp_path / "report.html")
    assert "0 flaws are too few" in (tmp_path / "report.html").read_text()


def test_a_hat_may_not_claim_a_size_that_is_still_missed():
    sizes, rng = np.linspace(0.2, 4, 80), np.random.default_rng(0)
    found = (sizes > 0.5) & (np.arange(80) % 8 > 0)
    flaws = [
        TrialFlaw(size, hit, size * rng.lognormal(0, 0.05) if hit else None)
        for size, hit in zip(sizes.tolist(), found.tolist(), strict=True)
    ]
    assert [pod.a90_95 for pod in fit_pods(flaws, None)] == [None, None]


def photographed(specimens, sites=("",)):
    """Each site has a long crack that is always found, and a short one, shown 3 times in 8 and found once."""
    samples, cracks = [], []
    for specimen, site, shot in product(specimens, sites, range(8)):
        samples.append(FpiSample(image := Path(f"{specimen}{site}{shot}"), specimen, None, site=site))
        cracks += [Crack(image, BOX, 1 + shot / 100, 1, shot == 0, None)] * (shot < 3)
        cracks.append(Crack(image, BOX, 5.0, 1, True, 5.0))
    return FpiDataset(samples, None, "bright", False), cracks


def test_photographs_of_one_crack_are_one_flaw():
    own = {name: name for name in "ABCD"}
    flaws = physical_flaws(*photographed("ABCD"), own)
    assert [(flaw.size, flaw.found) for flaw in flaws] == [(1.01, 1 / 3), (5, 1)] * 4
    assert "8 flaws are too few" in fit_pods(flaws, None)[0].notes[0]
    assert len(physical_flaws(*photographed("ABCD", ["root", "tip"]), own)) == 16
    assert len(physical_flaws(*photographed("ABCD"), own | {"B": "A"})) == 6


def test_scans_of_one_tube_show_one_flaw_where_their_labels_agree():
    pit, slot = MflLabel("pit", depth_mm=1), MflLabel("crack", depth_mm=2)
    samples = [MflSample(Path(str(n)), "T", own) for n, own in enumerate([(pit, pit), (pit, pit), (slot,)])]
    cracks = [Crack(s.image, BOX, flaw.depth_mm, 1, True, None) for s in samples for flaw in s.flaws]
    flaws = physical_flaws(MflDataset(samples, None, None, False), cracks, {"T": "T"})
    assert [flaw.size for flaw in flaws] == [1, 1, 2]
    unnamed = [replace(sample, specimen=sample.image.name) for sample in samples]
    assert len(physical_flaws(MflDataset(unnamed, None, None, False), cracks, {n: n for n in "012"})) == 3


ZONES = """part_number = "P"
[limits]
linear_mm = 50
[[zones]]
name = "left"
box_px = [0, 0, 256, 384]
limits = { linear_mm = 0 }
"""


def test_a_recipe_decides_which_passes_are_wrong_and_gives_figures_by_zone(tmp_path, fpi_model, fpi_unseen):
    (tmp_path / "recipe.toml").write_text(ZONES)
    blind = InspectionPipeline.load(nearly_blind(fpi_model, tmp_path / "blind.model"))
    assessment = assess(blind, [fpi_unseen], Options(load_recipe(tmp_path / "recipe.toml")))
    cracks, figures = assessment.evaluation.cracks, assessment.figures()
    on_the_left = [crack for crack in cracks if crack.box_px[0] < 256]
    left, elsewhere = figures["zones"]
    assert (left["zone"], left["flaws"]) == ("left", len(on_the_left))
    assert elsewhere["flaws"] == sum(crack.box_px[0] + crack.box_px[2] > 256 for crack in cracks)
    rejectable, images = {crack.image for crack in on_the_left}, assessment.evaluation.images
    assert {image.image for image in images if image.cracked and not image.allowed} == rejectable
    assert figures["wrong_passes"] == sum(i.verdict == "pass" and i.image in rejectable for i in images)


def test_a_pictures_caption_gives_the_place_along_a_tube_or_else_the_centre(stored_tube_pipeline):
    finding = stored_tube_pipeline.inspect_frame(Frame(scan(thinning(780, 0.5, 600))))
    assert float(place_of(finding.indications[0].box_px, finding).removesuffix(" mm")) == pytest.approx(
        780, abs=20
    )
    assert place_of((0, 0, 40, 10), None) == "20, 5"
