"""The installer, the unit and the examples, outside the checkout and without the training extra."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from fluxglow.app.config import load_config
from tests.support.broker import Subscriber
from tests.support.fixtures import ROOT

UNIT = ROOT / "systemd" / "fluxglow@.service"


def run(*words, code=0, **options):
    environment = os.environ | {"PYTHON": sys.executable, "PYTHONPATH": ""}
    done = subprocess.run(
        [*map(str, words)], capture_output=True, text=True, env=environment, check=False, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def site_files(root):
    return {f: f.read_bytes() for top in ("etc", "var") for f in (root / top).rglob("*") if f.is_file()}


@pytest.mark.timeout(600)
def test_an_offline_install_runs_and_neither_a_switch_nor_a_failed_upgrade_harms_it(
    tmp_path, station, plant, mfl_model, sound_scan
):
    wheels, root = tmp_path / "wheels", tmp_path / "root"
    install = (ROOT / "deploy" / "install.sh", "--wheels", wheels, "--root", root, "mfl-1")
    run("env", "EXTRAS=opcua", ROOT / "deploy" / "wheels.sh", wheels)
    run(*install)
    fluxglow, current = root / "usr/local/bin/fluxglow", root / "opt/fluxglow/current"

    installed = run(current / "bin/pip", "list", "--format=freeze").stdout.lower()
    assert "onnxruntime" in installed and "scikit-learn" not in installed and "xgboost" not in installed
    assert "asyncua" in installed and "sqlalchemy" not in installed
    assert "[archive]" in run(fluxglow, "archive", "--database", "sqlite:///x", code=2, cwd=tmp_path).stderr
    assert "[training]" in run(fluxglow, "train", "mfl", "x", "--out", "y", code=2, cwd=tmp_path).stderr
    inspect = (fluxglow, "inspect", "--model", mfl_model, "--json", sound_scan)
    assert json.loads(run(*inspect, cwd=tmp_path).stdout)["verdict"] == "pass"
    daemon = station(mfl_model, station={"state_dir": root / "var/lib/fluxglow/mfl-1"})
    daemon.start(program=[fluxglow]).drop("A.png", sound_scan)
    plant.await_one("result", part="A")
    daemon.stop()

    (root / "etc/fluxglow/mfl-1.toml").write_text("# the site's own")
    before, release = site_files(root), current.resolve()
    current.unlink()
    current.symlink_to("releases/older")
    assert "Installing" not in run(*install).stdout
    assert current.resolve() == release and site_files(root) == before
    (wheel,) = wheels.glob("fluxglow-*.whl")
    wheel.write_bytes(wheel.read_bytes()[:1000])  # a new build, which was cut short on its way here
    assert "Installing" in run(*install, code=1).stdout
    assert current.resolve() == release and site_files(root) == before
    assert "0 faults in 1 results" in run(fluxglow, "records", "verify", "--config", daemon.config).stdout

    unit = tmp_path / "fluxglow@mfl-1.service"
    unit.write_text((root / "etc/systemd/system" / UNIT.name).read_text().replace("=/opt/", f"={root}/opt/"))
    run("systemd-analyze", "verify", "--recursive-errors=no", unit)

    if (ROOT / ".git").exists():
        run(current / "bin/pip", "install", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
        run(*inspect, cwd=tmp_path)


def test_the_unit_is_confined_yet_leaves_usb_usable(tmp_path):
    unit = shutil.copy(UNIT, tmp_path / "fluxglow@fpi-1.service")
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    keys = dict(
        line.split("=", 1) for line in UNIT.read_text().splitlines() if "=" in line and line[0] != "#"
    )
    assert keys["DeviceAllow"] == "char-usb_device rw" and "AF_NETLINK" in keys["RestrictAddressFamilies"]
    assert not {"PrivateDevices", "PrivateNetwork"} & keys.keys()


@pytest.mark.parametrize("name", ["fpi-1", "mfl-1"])
def test_the_example_stations_are_valid(name):
    assert load_config(ROOT / "deploy" / "examples" / f"{name}.toml").station.name == name


def test_the_acl_lets_a_station_speak_for_itself_alone(station, broker, mfl_model, sound_scan, cli):
    broker.restart(f"acl_file {ROOT / 'deploy' / 'mosquitto.acl'}")
    with closing(Subscriber(broker.port, username="dashboard")) as dashboard:
        daemon = station(mfl_model, mqtt={"username": "line-1"}).start()
        daemon.drop("A.png", sound_scan)
        dashboard.await_one("result", part="A")
    assert cli("send", "--config", daemon.config, "reload").returncode == 0
    impostor = station(mfl_model, mqtt={"username": "line-2"})
    assert "check its ACL" in cli("check", "--config", impostor.config).stdout
    assert (
        "Not authorized to a publish on fluxglow/line-1/command"
        in cli("send", "--config", impostor.config, "reload").stderr
    )


def test_the_wheels_for_an_arm_station_can_be_gathered(tmp_path):
    run(ROOT / "deploy" / "wheels.sh", tmp_path, "aarch64", "3.11")
    names = [wheel.name for wheel in tmp_path.iterdir()]
    assert any(name.startswith("gphoto2") and "aarch64" in name for name in names)
    assert not any("x86_64" in name for name in names)
