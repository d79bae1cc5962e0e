"""`make test-arm`: models that were trained here give the same results on the aarch64 wheels."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.fixtures import ROOT

pytestmark = pytest.mark.timeout(3600)

# The vector units round differently, and a last digit may move a pixel across a threshold.
SCORE_SLACK, SIZE_SLACK = 0.02, 0.02
SIZES = ("length_px", "length_mm", "width_mm", "depth_mm")


@pytest.fixture(scope="module")
def on_arm(tmp_path_factory):
    """Runs Python as a Raspberry Pi 4 would."""
    root = Path(os.environ["FLUXGLOW_EMULATED"], "arm", "root")
    wheels, packages = tmp_path_factory.mktemp("wheels"), tmp_path_factory.mktemp("packages")
    gather = [ROOT / "deploy" / "wheels.sh", wheels, "aarch64", "3.11"]
    subprocess.run(gather, env=os.environ | {"PYTHON": sys.executable}, check=True)
    for wheel in wheels.glob("*.whl"):
        subprocess.run([sys.executable, "-m", "zipfile", "--extract", wheel, packages], check=True)

    def run(*words):
        command = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", root, root / "usr/bin/python3.11", *words]
        environment = {"PATH": os.defpath, "PYTHONPATH": str(packages), "HOME": str(packages)}
        return subprocess.run(
            command, env=environment, cwd=packages, capture_output=True, text=True, check=False
        )

    assert run("-c", "import platform; print(platform.machine())").stdout == "aarch64\n"
    return run


@pytest.fixture
def network_model(cli, fpi_data, tmp_path):
    """A penetrant model as `train` makes it by default, with the pretrained network."""
    done = cli("train", "fpi", fpi_data, "--out", tmp_path / "fpi.model")
    assert done.returncode == 0, done.stderr
    return tmp_path / "fpi.model"


@pytest.mark.parametrize(
    ("method", "data"),
    [("fpi", "fpi_unseen"), ("network", "fpi_unseen"), ("mfl", "mfl_unseen"), ("tube", "tube_data")],
)
def test_the_verdicts_and_sizes_are_the_same(on_arm, cli, request, method, data, record_figure):
    model, folder = request.getfixturevalue(f"{method}_model"), request.getfixturevalue(data)
    images = sorted(each for each in folder.rglob("*.png") if "mask" not in str(each.relative_to(folder)))
    words = ("inspect", "--json", "--model", model, *images)
    there = on_arm("-m", "fluxglow", *words)
    ours, theirs = ([json.loads(line) for line in done.stdout.splitlines()] for done in (cli(*words), there))
    assert len(theirs) == len(images), there.stderr
    assert [result["verdict"] for result in theirs] == [result["verdict"] for result in ours]
    verdicts = Counter(result["verdict"] for result in ours)
    assert verdicts["fail"]
    pairs = [
        pair
        for one, other in zip(ours, theirs, strict=True)
        for pair in zip(one["indications"], other["indications"], strict=True)
    ]
    score = max(abs(one["score"] - other["score"]) for one, other in pairs)
    size = max(abs(other[key] / one[key] - 1) for one, other in pairs for key in SIZES if one[key])
    record_figure(
        f"{method}: equal verdicts, {dict(verdicts)}; over {len(pairs)} indications, "
        f"scores differ by up to {score:.4f} and sizes by up to {size:.2%}"
    )
    assert score <= SCORE_SLACK and size <= SIZE_SLACK
