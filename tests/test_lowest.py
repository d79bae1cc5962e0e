"""The lowest versions that `pyproject.toml` allows really work."""

import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from fluxglow_training.demo.plc import Plc
from tests.support.broker import free_port, listening, wait_for
from tests.support.fixtures import ROOT

IMPORT_ALL = """
import importlib, pkgutil
for name in ("fluxglow", "fluxglow_training"):
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
from importlib.metadata import entry_points
from typer.main import get_command
for command in entry_points(group="fluxglow.commands"):
    get_command(command.load())
"""


def run(*words):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.timeout(600)
def test_every_module_imports_and_a_station_runs(tmp_path, station, plant, broker, mfl_model, sound_scan):
    uv, python = (sys.executable, "-m", "uv", "--system-certs"), tmp_path / "venv/bin/python"
    run(*uv, "venv", "--python", sys.executable, python.parents[1])
    install = (*uv, "pip", "install", "--python", python)
    wanted = (
        "-r",
        ROOT / "pyproject.toml",
        *(f"--extra={name}" for name in ("demo", "archive", "opcua")),
    )
    run(*install, "--only-binary=:all:", "--resolution=lowest-direct", *wanted)
    run(*install, "--no-deps", "--editable", ROOT)
    assert "paho-mqtt==2.1.0" in run(*uv, "pip", "freeze", "--python", python)
    run(python, "-c", IMPORT_ALL)

    ports = {name: {"port": free_port()} for name in ("plc", "console", "opcua")}
    daemon = station(mfl_model, source={"kind": "camera", "virtual_dir": "frames"}, **ports)
    daemon.show(sound_scan)
    daemon.start(program=(python, "-m", "fluxglow"))
    with closing(Plc(ports["plc"]["port"])) as plc:
        plc.present("SN-1")
        assert plc.collect().verdict == plant.await_one("result")["verdict"] == "pass"
    wait_for(lambda: all(listening(table["port"]) for table in ports.values()), lambda: daemon.log)
    for page in ("", "parts/1", "metrics"):
        assert httpx.get(f"http://127.0.0.1:{ports['console']['port']}/{page}", timeout=30).status_code == 200
    url = f"sqlite:///{tmp_path}/plant.db"
    run(python, "-m", "fluxglow", "watch", "--port", broker.port, "--database", url, "--seconds", 3)
    assert "SN-1" in run(python, "-m", "fluxglow", "archive", "--database", url)
