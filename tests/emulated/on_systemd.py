"""`make test-vm`: one machine's life under a running systemd. Each test goes on from the one before it."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from fluxglow_training.demo.plc import Plc
from tests.emulated.machine import BROKER, Machine, eventually
from tests.support.broker import Mosquitto, Subscriber
from tests.support.fixtures import ROOT

pytestmark = pytest.mark.timeout(7200)

CUTS = int(os.environ.get("CUTS", "20"))
PASSWORD = "only-in-the-credential"
STATION = f"""
[station]
name = "{{name}}"
model = "models/mfl.model"
state_dir = "/var/lib/fluxglow/{{name}}"
accept_simulated = true

[mqtt]
host = "{BROKER}"
allow_plaintext = true
username = "station"
password_file = "credential:mqtt"

[source]
"""
FOLDER = 'kind = "folder"\npath = "/var/spool/fluxglow/{name}"\nsettle_s = 0.3\npatience_s = 3\n'
PLC = '\n[plc]\nhost = "10.0.2.15"\nport = 502\npeers = ["10.0.2.2"]\n'
# `fluxglow camera` would not open this device, since it is no Canon.
OPEN_THE_DEVICE = """
from fluxglow.sources.camera.driver import CameraConnection, DriverLog, detect, gp
log = DriverLog()
try:
    CameraConnection(detect()[0][1]).close()
except gp.GPhoto2Error as error:
    print(log.explain(error, opening=True))
"""
# Keeps the inbox filled. Its log is never flushed, so the lines that it lacks show what the cuts took.
FEEDER = """
import pathlib, shutil, time, uuid
inbox, scans = pathlib.Path("/var/spool/fluxglow/mfl-1"), sorted(pathlib.Path("/root/scans").glob("*.png"))
for scan in scans * 1000:
    while len(list(inbox.glob("*.png"))) > 4:
        time.sleep(0.2)
    part = uuid.uuid4().hex
    with open("/root/fed", "a") as log:
        print(part, file=log)
    shutil.copy(scan, inbox / ".coming")
    (inbox / ".coming").rename(inbox / f"{part}.png")
"""


@pytest.fixture(scope="module")
def image():
    return Path(os.environ["FLUXGLOW_EMULATED"], "vm").resolve()


@pytest.fixture(scope="module")
def share(tmp_path_factory, image, mfl_model, mfl_unseen):
    """What an engineer would carry to the station: a clone, its wheels, and a model."""
    folder = tmp_path_factory.mktemp("share")
    for name in ("deploy", "systemd"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "constraints.txt", folder)
    shutil.copy(mfl_model, folder / "mfl.model")
    shutil.copy(image / "released.model", folder)
    shutil.copytree(mfl_unseen, folder / "scans")
    gather = [ROOT / "deploy" / "wheels.sh", folder / "wheels", "x86_64", "3.11"]
    subprocess.run(gather, env=os.environ | {"PYTHON": sys.executable}, check=True)
    return folder


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    """On the host, so it witnesses all that was published before each cut."""
    folder = tmp_path_factory.mktemp("broker")
    (folder / "password").write_text(PASSWORD)
    subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "logins", "station", PASSWORD], check=True)
    mosquitto = Mosquitto(folder).start("allow_anonymous false", f"password_file {folder / 'logins'}")
    yield mosquitto
    mosquitto.stop()


@pytest.fixture(scope="module")
def plant(broker):
    with closing(
        Subscriber(broker.port, username="station", password_file=broker.folder / "password")
    ) as heard:
        yield heard


@pytest.fixture(scope="module")
def machine(tmp_path_factory, image, share, broker):
    guest = Machine(image, tmp_path_factory.mktemp("vm"), share, broker.port)
    guest.switch_on(usb=True)
    yield guest
    guest.cut_power()


def configure(machine, name, source):
    machine.write(f"/etc/fluxglow/{name}.toml", (STATION + source).format(name=name))
    machine.write(
        f"/etc/systemd/system/fluxglow@{name}.service.d/site.conf", "[Service]\nLoadCredential=mqtt"
    )
    machine.run("systemctl daemon-reload")


def inspect(machine, plant, station, part, scan):
    machine.run(f"cp /mnt/scans/scan{scan:03}.png /var/spool/fluxglow/{station}/{part}.png")
    return eventually(lambda: plant.heard("result", station=station, part=part), f"the result of {part}")[0]


def recorded(machine, station):
    config = f"--config /etc/fluxglow/{station}.toml"
    assert "0 faults" in machine.run(f"sudo -u fluxglow fluxglow records verify {config}")
    lines = machine.run(f"sudo -u fluxglow fluxglow records export --format json {config} 2>/dev/null")
    return [json.loads(line) for line in lines.splitlines()]


def identity(result):
    return tuple(result[key] for key in ("sequence", "id", "part", "verdict"))


def test_it_installs_from_wheels_and_starts_with_its_password_as_a_credential(machine, plant):
    machine.run("systemctl is-system-running --wait", check=False)
    machine.run("cd /mnt && sudo deploy/install.sh --wheels wheels mfl-1")
    machine.run("cp /mnt/mfl.model /etc/fluxglow/models/")
    machine.run(f"install -d -m 700 /etc/credstore && umask 077 && echo {PASSWORD} >/etc/credstore/mqtt")
    configure(machine, "mfl-1", FOLDER)
    report = machine.run("sudo fluxglow check --config /etc/fluxglow/mfl-1.toml", check=False)
    # With no network, the clock is rightly found not to be synchronised.
    assert [line.split()[1] for line in report.splitlines() if not line.startswith("ok")] == ["clock"], report
    machine.run("sudo systemctl enable --now fluxglow@mfl-1")
    assert machine.unit("mfl-1", "SubState") == "running"  # which a notify service is only on its own word
    assert inspect(machine, plant, "mfl-1", "sound", 1)["verdict"] == "pass"
    assert inspect(machine, plant, "mfl-1", "flawed", 2)["verdict"] != "pass"
    eventually(lambda: "ready, 2 results" in machine.unit("mfl-1", "StatusText"), "its status in systemd")


def test_a_reload_takes_up_a_new_model_without_a_restart(machine, plant):
    process, before = machine.unit("mfl-1", "MainPID"), plant.heard("status", state="ready")[-1]["model"]
    machine.run("cp /mnt/released.model /etc/fluxglow/models/mfl.model && systemctl reload fluxglow@mfl-1")
    eventually(lambda: plant.heard("status", state="ready")[-1]["model"] != before, "the new model")
    assert machine.unit("mfl-1", "MainPID") == process


def test_the_watchdog_restarts_a_frozen_station(machine, plant, record_figure):
    machine.run("systemctl kill --kill-whom=main --signal=STOP fluxglow@mfl-1")
    frozen = time.monotonic()
    eventually(lambda: "Watchdog timeout" in machine.journal("mfl-1"), "the watchdog")
    record_figure(f"The watchdog fired {time.monotonic() - frozen:.0f} s after the freeze")
    assert inspect(machine, plant, "mfl-1", "after-the-freeze", 9)["sequence"] == 3
    assert machine.unit("mfl-1", "NRestarts") == "1"
    machine.run("systemctl stop fluxglow@mfl-1")
    assert machine.unit("mfl-1", "Result") == "success"
    eventually(lambda: plant.heard("status", station="mfl-1")[-1]["state"] == "stopped", "its farewell")


def test_a_station_whose_share_cannot_be_mounted_does_not_start(machine):
    machine.run("cp /etc/fstab /root/fstab && echo 'absent /var/spool/fluxglow/mfl-1 9p nofail' >>/etc/fstab")
    try:
        said = machine.run("systemctl daemon-reload && systemctl start fluxglow@mfl-1", check=False)
        assert "dependency" in said and machine.unit("mfl-1", "ActiveState") == "inactive"
    finally:
        machine.run("mv /root/fstab /etc/fstab && systemctl daemon-reload")


def test_a_plc_reaches_port_502(machine, plant):
    machine.run("cd /mnt && deploy/install.sh --wheels wheels fpi-1")
    machine.run("install -D -m 644 /mnt/scans/scan001.png /etc/fluxglow/frames/scene.jpg")
    configure(machine, "fpi-1", 'kind = "camera"\nvirtual_dir = "frames"\ndeadline_s = 120\n' + PLC)
    report = machine.run("sudo -u fluxglow fluxglow check --config /etc/fluxglow/fpi-1.toml", check=False)
    assert "ok    ports    plc on 10.0.2.15:502" in report
    machine.run("systemctl start fluxglow@fpi-1")
    try:
        with closing(Plc(machine.modbus_port, 600)) as plc:
            plc.present("SN-1")
            verdict = plc.collect()
        (result,) = eventually(lambda: plant.heard("result", station="fpi-1"), "its result")
        assert (verdict.part, verdict.verdict) == ("SN-1", result["verdict"]) and result["images"]
    finally:
        machine.run("systemctl stop fluxglow@fpi-1")


def test_the_udev_rule_gives_a_camera_to_the_station_and_power_cycle_runs_confined(machine):
    machine.write("/tmp/open.py", OPEN_THE_DEVICE)
    opening = "sudo -u fluxglow /opt/fluxglow/current/bin/python /tmp/open.py"
    assert "may not open the camera; install the udev rule" in machine.run(opening)
    # The rule as installed, but for qemu's vendor id in the place of Canon's.
    rules = "/etc/udev/rules.d"
    machine.run(f"sed s/04a9/46f4/ {rules}/70-fluxglow-camera.rules >{rules}/71-qemu.rules")
    machine.run("udevadm control --reload && udevadm trigger --settle --subsystem-match=usb")
    (node,) = machine.run("find /dev/bus/usb -group fluxglow").split()
    assert "may not open" not in machine.run(opening)
    trials = f"id -un; : <>{node} && echo usb; touch /var/spool/fluxglow/mfl-1/stray"
    machine.write("/usr/local/bin/cycle", f"#!/bin/sh\nexec >$HOME/cycled 2>&1\n{trials}")
    machine.run("chmod +x /usr/local/bin/cycle")
    configure(machine, "fpi-1", 'kind = "camera"\ndeadline_s = 120\npower_cycle = ["/usr/local/bin/cycle"]\n')
    machine.run("systemctl start fluxglow@fpi-1")
    try:
        # Only libusb at work inside the sandbox could have found the device.
        eventually(lambda: "only QEMU" in machine.journal("fpi-1"), "the camera's alarm")
        user, usb, outside = machine.run("cat /var/lib/fluxglow/fpi-1/cycled").splitlines()
        assert (user, usb) == ("fluxglow", "usb") and "Read-only file system" in outside
    finally:
        machine.run("systemctl stop fluxglow@fpi-1")


def test_an_upgrade_from_the_released_version_keeps_records_and_sends_what_was_unsent(machine, plant):
    machine.run("rm /etc/udev/rules.d/70-fluxglow-camera.rules")
    machine.run("cd /root/released && deploy/install.sh --wheels wheels old-1")
    machine.run("cp /mnt/released.model /etc/fluxglow/models/mfl.model")
    configure(machine, "old-1", FOLDER)
    machine.run("systemctl start fluxglow@old-1")
    sent = inspect(machine, plant, "old-1", "sent", 2)
    machine.run("ip link set eth0 down")
    machine.run("cp /mnt/scans/scan001.png /var/spool/fluxglow/old-1/unsent.png")
    eventually(lambda: "2 results, 1 unsent" in machine.unit("old-1", "StatusText"), "an unsent result")
    released, process = machine.run("readlink /opt/fluxglow/current"), machine.unit("old-1", "MainPID")

    machine.run("cd /mnt && deploy/install.sh --wheels wheels")
    assert machine.run("readlink /opt/fluxglow/current") != released
    assert machine.unit("old-1", "MainPID") not in (process, "0")
    machine.run("cmp /mnt/deploy/70-fluxglow-camera.rules /etc/udev/rules.d/70-fluxglow-camera.rules")
    assert not plant.heard("result", part="unsent")
    machine.run("ip link set eth0 up")
    unsent = eventually(lambda: plant.heard("result", part="unsent"), "the unsent result")[0]
    later = inspect(machine, plant, "old-1", "later", 9)
    machine.run("systemctl stop fluxglow@old-1")
    assert sorted(map(identity, recorded(machine, "old-1"))) == [*map(identity, (sent, unsent, later))]


def test_no_published_result_is_lost_when_the_power_is_cut_under_load(machine, plant, record_figure):
    def published():
        return {identity(result) for result in plant.heard("result", station="mfl-1")}

    def at_rest():
        status = machine.unit("mfl-1", "StatusText")
        time.sleep(10)
        return status == machine.unit("mfl-1", "StatusText") and status.endswith(" 0 unsent")

    machine.write("/root/feeder.py", FEEDER)
    feeder = "[Service]\nExecStart=/usr/bin/python3 -S /root/feeder.py\n[Install]\nWantedBy=multi-user.target"
    machine.write("/etc/systemd/system/feeder.service", feeder)
    machine.run("cp -r /mnt/scans /root && systemctl enable feeder && sync")
    machine.run("systemctl start feeder fluxglow@mfl-1")
    before, chance = published(), random.Random(0)
    for cut in range(1, CUTS + 1):
        enough = len(published()) + 10
        eventually(lambda enough=enough: len(published()) >= enough, "results after the last cut")
        time.sleep(chance.uniform(0, 3))
        machine.cut_power()
        machine.switch_on(bare=cut < CUTS)
    machine.run("systemctl is-system-running --wait; systemctl stop feeder", check=False)
    eventually(
        lambda: not machine.run("find /var/spool/fluxglow/mfl-1 -maxdepth 1 -name '*.png'"), "an empty inbox"
    )
    eventually(at_rest, "the last results")
    machine.run("systemctl stop fluxglow@mfl-1")

    records = sorted(map(identity, recorded(machine, "mfl-1")))
    unlogged = {part for _, _, part, _ in published() - before} - set(machine.run("cat /root/fed").split())
    lost, unsent = published() - set(records), set(records) - published()
    record_figure(
        f"{CUTS} power cuts: {len(published())} results published, {len(lost)} missing from the records, "
        f"{len(unsent)} recorded but never published; an unflushed log lost {len(unlogged)} of those parts"
    )
    assert published() == set(records)
    assert [sequence for sequence, *_ in records] == list(range(1, len(records) + 1))
    assert unlogged, "the cuts took nothing, so they prove nothing"
