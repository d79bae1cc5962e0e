"""Model files, and `inspect`."""

import io
import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fluxglow.artifacts.model import MANIFEST, parse_model
from fluxglow.domain.errors import ModelError, UnusableImageError
from fluxglow.domain.finding import Finding, combine
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline


def rewritten(model, change):
    with zipfile.ZipFile(model) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries[MANIFEST])
    change(manifest, entries)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in (entries | {MANIFEST: json.dumps(manifest)}).items():
            archive.writestr(name, data)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, files: manifest.update(format=99), "Upgrade"),
        (lambda manifest, files: manifest.pop("simulated"), "simulated: is required"),
        (lambda manifest, files: manifest["settings"].update(novelty=1), "does not know"),
        (lambda manifest, files: manifest["checks"].pop("depth"), "no graph named depth"),
        (lambda manifest, files: files.update({"depth.onnx": files["length.onnx"]}), "check vectors"),
        (lambda manifest, files: files.update({"depth.onnx": b"junk"}), "does not run"),
        (lambda manifest, files: files.update(bomb=bytes(257 << 20)), "over the limit"),
    ],
)
def test_a_damaged_model_is_refused(mfl_model, change, message):
    with pytest.raises(ModelError, match=message):
        InspectionPipeline(parse_model(rewritten(mfl_model, change)))


def test_a_graph_is_never_given_nan(mfl_model):
    model = parse_model(mfl_model.read_bytes())
    with pytest.raises(UnusableImageError, match="finite"):
        model.graph("depth").run(np.array(model.manifest.checks["depth"].inputs) * np.nan)


def test_a_bug_in_a_method_gives_review(mfl_model, sound_scan):
    inspector = InspectionPipeline.load(mfl_model)
    assert inspector.inspect_file(sound_scan).verdict == "pass"
    inspector.examiner = None
    assert inspector.inspect_file(sound_scan).verdict == "review"


@pytest.mark.parametrize(
    ("verdicts", "verdict"),
    [(["pass", "pass"], "pass"), (["pass"], "review"), (["review", "pass"], "review"), (["fail"], "fail")],
)
def test_two_views(verdicts, verdict):
    assert combine({view: Finding(each, []) for view, each in enumerate(verdicts, 1)}, 2).verdict == verdict


def test_inspect_prints_a_line_for_every_file_and_exits_by_the_worst(
    cli, mfl_model, sound_scan, flawed_scan, tmp_path
):
    (tmp_path / "cut.png").write_bytes(sound_scan.read_bytes()[:-100])
    os.mkfifo(tmp_path / "pipe.png")
    files = [flawed_scan, tmp_path / "absent.png", tmp_path / "cut.png", tmp_path / "pipe.png", sound_scan]
    done = cli("inspect", "--model", mfl_model, "--json", *files)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["verdict"] for result in results] == ["fail", "review", "review", "review", "pass"]
    assert [result["part"] for result in results] == [file.stem for file in files]
    assert done.returncode == 1
    assert cli("inspect", "--model", mfl_model, sound_scan).returncode == 0
    assert cli("inspect", "--model", sound_scan, sound_scan).returncode == 2


def test_telemetry_is_off_whatever_the_environment_says():
    code = (
        "import fluxglow, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], env={"ORT_DISABLE_TELEMETRY": "0"})
        == b"1 False\n"
    )


def test_waiting_for_memory_does_not_count_as_decoding(mfl_pipeline, sound_scan, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("fluxglow.inspection.pipeline.time", SimpleNamespace(perf_counter=lambda: clock[-1]))
    finding = mfl_pipeline.inspect(sound_scan.read_bytes(), await_memory=lambda: clock.append(60.0))
    assert (clock, finding.verdict, finding.timing_ms["decode"]) == ([0, 60], "pass", 0)


def test_a_measure_that_is_no_number_is_no_pass(mfl_pipeline, sound_scan):
    seen = mfl_pipeline.examiner.examine(read_frame(sound_scan))
    assert mfl_pipeline.judge(seen, None, 1).verdict == "pass"
    finding = mfl_pipeline.judge(replace(seen, measures={"noise": float("nan"), "level": 1}), None, 1)
    assert [cause.code for cause in finding.causes] == ["not_measured"]
    assert (finding.verdict, finding.measures) == ("review", {"level": 1})
