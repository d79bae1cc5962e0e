"""The real daemon, in a process of its own."""

import itertools
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from fluxglow.connectors.mqtt.proof import KEY_FILE
from fluxglow.domain.events import BROKER
from fluxglow.records.database import Database
from fluxglow.records.events import StoredEvents
from fluxglow.records.search import Query, every
from fluxglow.runtime.files import write_atomic
from tests.support.broker import KEY, PATIENCE_S, Mosquitto, Subscriber, wait_for
from tests.support.fixtures import run_fluxglow


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


_takes = itertools.count(1)


def retaken(image, row=0):
    """Another take of a PNG: the same but for the noise, as a second scan of one part would be."""
    pixels = cv2.imread(str(image), cv2.IMREAD_UNCHANGED)
    pixels[row].flat[:24] ^= np.array([int(bit) for bit in f"{next(_takes):024b}"], pixels.dtype)
    return cv2.imencode(".png", pixels)[1].tobytes()


class Daemon:
    """`tables` add to, or override, a folder station named line-1. None gives a key its own default.

    With no `port`, it has no broker.
    """

    def __init__(self, folder, model, port, environment=None, **tables):
        folder.mkdir(exist_ok=True)
        self.folder, self.process, self.environment = folder, None, environment or {}
        self.config, self.inbox, self.state = folder / "station.toml", folder / "inbox", folder / "state"
        self.inbox.mkdir(exist_ok=True)
        self._dropped, self._skew = set(), folder / "skew"
        shutil.copy(model, folder / "live.model")
        own = {"name": "line-1", "model": "live.model", "state_dir": "state", "accept_simulated": True}
        source = {"kind": "folder", "path": "inbox", "settle_s": 0.3, "patience_s": 2}
        given = tables.pop("source", {})
        own |= {"min_free_mb": 1, "capture_hold_s": PATIENCE_S} | tables.get("station", {})
        tables |= {
            "station": {key: value for key, value in own.items() if value is not None},
            "source": given if given.get("kind") in ("camera", "genicam") else source | given,
            "mqtt": {"port": port} | tables.get("mqtt", {}),
        }
        if port is None:
            del tables["mqtt"]
        self.config.write_text("".join(f"{name} = {_toml(table)}\n" for name, table in tables.items()))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self, wait=True, program=(sys.executable, "-m", "fluxglow"), own_key=False):
        if not (own_key or (self.state / KEY_FILE).exists()):
            write_atomic(self.state / KEY_FILE, KEY)
        if self._skew.exists():
            program = (sys.executable, Path(__file__).with_name("skewed.py"))
        command = [*program, "run", "--config", self.config]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | self.environment)
        if wait:
            wait_for(lambda: "is running" in self.log or self.process.poll() is not None, "the station")
            assert self.process.poll() is None, self.log
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)

    def kill(self):
        if self.process:
            self.stop(signal.SIGKILL)

    def fill_disk(self, full=True):
        """From now on every write of the station's fails, as on a full disk. Needs no root."""
        limit = 0 if full else resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    def set_clock(self, seconds_fast):
        """For this station alone. To move it while the station runs, call this once before the start."""
        self._skew.write_text(str(seconds_fast))
        self.environment |= {"SKEW_FILE": str(self._skew), "PYTHONSAFEPATH": "1"}
        if self.process and self.process.poll() is None:
            self._skew.with_suffix(".taken").unlink()
            self.process.send_signal(signal.SIGUSR1)
            wait_for(self._skew.with_suffix(".taken").exists)
        return self

    def drop(self, name, image):
        """Put bytes or a file in the inbox in one step. A PNG file that comes again is `retaken`."""
        if not isinstance(image, bytes):
            again = image in self._dropped and image.suffix == ".png"
            self._dropped.add(image)
            image = retaken(image) if again else image.read_bytes()
        (self.inbox / ".coming").write_bytes(image)
        (self.inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (self.inbox / ".coming").rename(self.inbox / name)

    def inspect(self, part, image):
        """The result of one more file."""
        count = len(self.results())
        self.drop(f"{part}.png", image)
        return self.await_results(count + 1)[count]

    def records(self, *words):
        return run_fluxglow("records", words[0], "--config", self.config, *words[1:])

    def show(self, image):
        """Put an image before the virtual camera, which passes on any bytes that are named as a JPEG."""
        write_atomic(self.folder / "frames" / "scene.jpg", image.read_bytes())

    def query(self, sql, *values):
        with closing(Database(self.state)) as db:
            return [tuple(row) for row in db.rows(sql, *values)]

    def unsent(self):
        """The events that the broker has yet to acknowledge."""
        with closing(Database(self.state)) as db:
            return StoredEvents(db).pending(BROKER)

    def results(self):
        with closing(Database(self.state)) as db:
            return list(every(db, Query()))

    def await_results(self, count):
        wait_for(lambda: self.query("SELECT count(*) FROM results")[0][0] >= count, lambda: self.log[-2000:])
        return self.results()


@pytest.fixture
def broker(tmp_path):
    mosquitto = Mosquitto(tmp_path).start()
    yield mosquitto
    mosquitto.stop()


@pytest.fixture
def plant(broker):
    with closing(Subscriber(broker.port)) as subscriber:
        yield subscriber


@pytest.fixture
def station(tmp_path, broker):
    """`station(model, **tables)` gives a `Daemon` that is yet to be started."""
    made = []

    def make(model, **options):
        made.append(Daemon(tmp_path / f"station{len(made)}", model, broker.port, **options))
        return made[-1]

    yield make
    for daemon in made:
        daemon.kill()
        assert not daemon.process or "Traceback" not in daemon.log, daemon.log


@pytest.fixture
def sound_scan(mfl_unseen):
    return mfl_unseen / "scan001.png"


@pytest.fixture
def flawed_scan(mfl_unseen):
    return mfl_unseen / "scan002.png"
