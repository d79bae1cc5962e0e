"""Fixtures for every suite."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fluxglow.domain.result import Result

ROOT = Path(__file__).parents[2]


def run_fluxglow(*words, **options):
    """Run the command as a user would. No run may end in a traceback."""
    command = [sys.executable, "-m", "fluxglow", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="session")
def cli():
    return run_fluxglow


@pytest.fixture(scope="session")
def reference_data():
    """Finds a data set that is not part of the project, or skips the test."""

    def find(name):
        folder = Path(os.environ.get("FLUXGLOW_DATA", ROOT.parent / "shared" / "data")) / name
        if not folder.exists():
            pytest.skip(f"needs the {name} data set; set FLUXGLOW_DATA to the folder that holds it")
        return folder

    return find


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """`built_once(name, build)` calls `build(path)` once in a run, however many workers ask for it.

    With a folder in $FLUXGLOW_BUILT, what is built is kept there for later runs.
    """
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    base = Path(os.environ.get("FLUXGLOW_BUILT", base))

    def get(name, build):
        path, done = base / name, base / f"{name}.done"
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                build(path)
                done.touch()
        return path

    return get


def make_result(sequence=1, **fields):
    plain = {"id": f"id-{sequence}", "station": "line-1", "time": "2027-01-04T09:30:00.000Z", "part": "SN-1"}
    plain |= {"method": "mfl", "verdict": "pass", "reasons": [], "indications": [], "simulated": True}
    return Result.model_validate(
        plain | {"sequence": sequence, "model": {"sha256": "0"}, "timing_ms": {}} | fields
    )


@pytest.fixture(scope="session")
def result():
    """Makes a plain result, with any fields changed."""
    return make_result
