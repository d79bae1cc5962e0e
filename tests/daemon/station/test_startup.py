"""Configuration, `check`, TLS, and systemd's notify protocol."""

import os
import socket
import subprocess
from contextlib import closing

import pytest

from fluxglow.app.config import load_config
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.job import Job
from fluxglow.runtime.workers import Worker, still_working
from fluxglow.station.drift import Drift
from tests.support.broker import PATIENCE_S, Subscriber, wait_for

CONFIG = """\
[station]
name = "mfl-1"
model = "models/mfl.model"
state_dir = "state"

[source]
kind = "folder"
path = "inbox"

[mqtt]
host = "127.0.0.1"
"""


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "clean.toml").write_text(CONFIG)
    typed = CONFIG.replace('"models/mfl.model"', r"'models\mfl.model'").replace(
        'kind = "folder"', 'Kind = "Folder "'
    )
    (tmp_path / "typed.toml").write_text(typed.replace("[mqtt]", "[MQTT]"), "utf-8-sig", newline="\r\n")
    assert load_config(tmp_path / "typed.toml") == load_config(tmp_path / "clean.toml")
    assert load_config(tmp_path / "clean.toml").station.model == tmp_path / "models" / "mfl.model"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("state_dir", "statedir", "station.statedir: unknown key"),
        ("mfl-1", "mfl/#", "station.name"),
        ("models/mfl", r"models\new", "backslash"),
        ("models/mfl", r"models\mfl", "single quotes"),
        ("127.0.0.1", "broker.example", "tls = true"),
        ('"inbox"', '"models"', "folder of its own"),
        ('"inbox"', '"."', "folder of its own"),
        ('"state"', '"inbox/state"', "folder of its own"),
        ('"inbox"', '"state/images"', "folder of its own"),
        ("[mqtt]", "[plc]\n[mqtt]", "camera"),
        ("[mqtt]", '[plc]\nhost = "0.0.0.0"\n[mqtt]', "peers"),
        ("[mqtt]", '[mqtt]\npassword = "secret"', "mqtt.password: unknown key"),
        ("[mqtt]", "[mqtt]\na = " + "[" * 5000, "nested"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_configuration_names_the_cause(tmp_path, old, new, message):
    (tmp_path / "station.toml").write_text(CONFIG.replace(old, new))
    with pytest.raises(SettingsError, match=message):
        load_config(tmp_path / "station.toml")


def test_check_tells_how_to_mend_each_fault(station, broker, mfl_model, cli):
    assert cli("check", "--config", station(mfl_model).config).returncode == 0
    broker.stop()
    own = {"accept_simulated": False, "min_free_mb": 10**9}
    daemon = station(mfl_model, station=own, source={"kind": "camera", "virtual_dir": "inbox", "serial": "7"})
    done = cli("check", "--config", daemon.config)
    failed = {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("FAIL")}
    remedies = {"model": "accept_simulated", "camera": "serial", "broker": "is running", "disk": "free some"}
    assert done.returncode == 1
    assert all(remedy in failed[name] for name, remedy in remedies.items())
    assert not daemon.state.exists()
    refused = cli("run", "--config", daemon.config)
    assert refused.returncode == 2 and "simulated" in refused.stderr


def test_systemd_hears_ready_a_watchdog_and_stopping(station, mfl_model, cli):
    address = f"@fluxglow-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" + address[1:])
        systemd.settimeout(PATIENCE_S)
        daemon = station(mfl_model, environment={"NOTIFY_SOCKET": address}).start()
        assert systemd.recv(999) == b"READY=1"
        while (beat := systemd.recv(999)).startswith(b"WATCHDOG=1\nSTATUS=not_ready"):
            pass  # its source has yet to look at the inbox
        assert beat.startswith(b"WATCHDOG=1\nSTATUS=ready")
        daemon.process.terminate()
        wait_for(lambda: systemd.recv(999) == b"STOPPING=1")
        assert daemon.process.wait(PATIENCE_S) == 0
    daemon.start()
    assert "already running" in cli("run", "--config", daemon.config).stderr


def test_a_thread_that_makes_no_progress_counts_as_stuck():
    seen = []

    def step():
        worker.last_progress -= 61
        seen.append(worker.stuck)
        still_working()
        seen.append(worker.stuck)
        worker._ending = True

    worker = Worker(Job("test", step, limit_s=60))
    worker.start()
    worker.join()
    assert seen == [True, False]


def openssl(folder, name, *options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = ["openssl", "req", "-x509", *key, "-out", f"{name}.crt", "-subj", f"/CN={name}", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def test_tls_with_a_client_certificate_and_a_password(station, broker, mfl_model, sound_scan, tmp_path, cli):
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    openssl(tmp_path, "ca", "-addext", "keyUsage=keyCertSign")
    openssl(tmp_path, "stranger")
    openssl(tmp_path, "broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    openssl(tmp_path, "client", *signed)
    (tmp_path / "secret").write_text("s3cret\r\n")
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "logins", "line-1", "s3cret"], check=True)
    files = {"cafile": "ca.crt", "certfile": "broker.crt", "keyfile": "broker.key", "password_file": "logins"}
    broker.restart(
        *(f"{k} {tmp_path / v}" for k, v in files.items()),
        "require_certificate true",
        "allow_anonymous false",
    )
    login = {
        "ca_file": "ca.crt",
        "cert_file": "client.crt",
        "key_file": "client.key",
        "password_file": "secret",
    }
    login = {key: str(tmp_path / name) for key, name in login.items()} | {"username": "line-1"}

    with closing(Subscriber(broker.port, **login)) as plant:
        credential = {"password_file": "credential:secret"}
        daemon = station(
            mfl_model, mqtt=login | credential, environment={"CREDENTIALS_DIRECTORY": str(tmp_path)}
        )
        daemon.start().drop("A.png", sound_scan)
        assert plant.await_one("result", part="A")
    for wrong, remedy in [
        ({"ca_file": str(tmp_path / "stranger.crt")}, "mqtt.ca_file"),
        ({"host": "localhost"}, "name in the broker's certificate"),
        ({"password_file": str(tmp_path / "logins")}, "mqtt.username"),
    ]:
        assert remedy in cli("check", "--config", station(mfl_model, mqtt=login | wrong).config).stdout


@pytest.mark.parametrize(
    ("brightness", "reviews", "note"),
    [(100, 2, None), (40, 0, "brightness is under 90"), (100, 15, "review rate")],
)
def test_drift(result, brightness, reviews, note):
    drift = Drift({"brightness": (90, 110), "review_rate": (0, 0.05)})
    for number in range(50):
        measures = {"brightness": 5 if number % 10 == 0 else brightness}  # a few odd frames are no drift
        drift.add(result(verdict="review" if number < reviews else "pass", measures=measures))
        assert number >= 19 or drift.drifted() is None
    assert note in drift.drifted() if note else drift.drifted() is None


def test_check_names_every_recipe_that_is_wrong(station, cli, mfl_model):
    daemon = station(mfl_model, station={"recipes_dir": "recipes"})
    (daemon.folder / "recipes").mkdir()
    rests = {"A": "views = 0", "B": "colour = 1", "C": 'model = "gone.model"', "D": ""}
    for name, rest in (rests | {"E": "number = 7", "F": "number = 7"}).items():
        (daemon.folder / "recipes" / f"{name}.toml").write_text(f'part_number = "{name}"\n{rest}')
    done = cli("check", "--config", daemon.config)
    faults = [line for line in done.stdout.splitlines() if line.startswith("FAIL  recipes")]
    assert done.returncode == 1 and len(faults) == 4
    for line, name in zip(faults, ("A.toml", "B.toml", "gone.model", "E.toml and F.toml"), strict=True):
        assert name in line
