import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fluxglow.errors import UnusableImageError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.evaluation import Crack, Evaluation, FalseCall, ImageOutcome
from fluxglow_training.qualification.assessment import assess
from fluxglow_training.qualification.compare import compare
from fluxglow_training.reports.qualification import write_report

BOX = (0, 0, 5, 5)


def outcome(missed=(), alarms=0, error=0.0):
    """Of 20 cracked and 20 sound images."""
    cracks = [Crack(Path(f"c{n}"), BOX, 1.0, 0.9, n not in missed, 1.0) for n in range(20)]
    images = [ImageOutcome(crack.image, True, "fail" if crack.found else "pass", []) for crack in cracks]
    images += [ImageOutcome(Path(f"s{n}"), False, "review" if n < alarms else "pass", []) for n in range(20)]
    calls = [FalseCall(Path(f"s{n}"), BOX, 0.5) for n in range(alarms)]
    errors = np.random.default_rng(0).normal(0, error, 20 - len(missed))
    return Evaluation(
        {}, [], "mm", cracks, calls, images, sizing={"depth": [(1, 1 + e, 0, 2) for e in errors]}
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
    assessment = assess(InspectionPipeline.load(mfl_model), [folder], None, None)
    write_report(report := tmp_path / "report.html", assessment, "Mixed")
    for told in ("training set: 1 of 32 images", "mm_per_px is 0.7", "<h2>Sizing</h2>"):
        assert told in report.read_text()


def test_a_scan_that_cannot_be_read_is_named_and_not_counted_as_a_miss(tmp_path, mfl_model, mfl_unseen):
    folder = shutil.copytree(mfl_unseen, tmp_path / "broken")
    (folder / "scan002.png").write_bytes(b"")
    with pytest.raises(UnusableImageError, match=r"scan002\.png: the file is empty"):
        assess(InspectionPipeline.load(mfl_model), [folder], None, None)


def test_another_polarity_is_told(tmp_path, fpi_model, fpi_unseen):
    shutil.copy(fpi_unseen / "plate-2-003.png", tmp_path)
    (tmp_path / "labels.csv").write_text("image,mask,specimen\nplate-2-003.png,none,a")
    (tmp_path / "dataset.toml").write_text('polarity = "dark"')
    assessment = assess(InspectionPipeline.load(fpi_model), [tmp_path], None, None)
    assert any("polarity is dark, but the model's is bright" in line for line in assessment.warnings)
    write_report(tmp_path / "report.html", assessment, "No cracks")
    assert "0 flaws are too few" in (tmp_path / "report.html").read_text()


def test_a_hat_may_not_claim_a_size_that_is_still_missed(monkeypatch, mfl_model, mfl_unseen):
    sizes, rng = np.linspace(0.2, 4, 80), np.random.default_rng(0)
    found = (sizes > 0.5) & (np.arange(80) % 8 > 0)
    cracks = [
        Crack(Path("c"), BOX, size, 0.9, hit, size * rng.lognormal(0, 0.05) if hit else None)
        for size, hit in zip(sizes.tolist(), found.tolist(), strict=True)
    ]
    monkeypatch.setattr(
        "fluxglow_training.mfl.evaluate.evaluate_mfl", lambda *_: replace(outcome(), cracks=cracks)
    )
    pod = assess(InspectionPipeline.load(mfl_model), [mfl_unseen], None, None).a_hat
    assert pod.a90_95 is None
    assert "Go by hit/miss" in pod.notes[-1]
