"""`fluxglow watch` on a real broker."""

import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from benchmarks.watch import Plant
from fluxglow.connectors.mqtt.broker import connected
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.fleet.ledger import Ledger
from fluxglow.fleet.table import table
from fluxglow.fleet.watch import Watcher
from tests.support.broker import PATIENCE_S, free_port, wait_for


class Watch:
    def __init__(self, folder, *words):
        self.file, self._log = folder / "results.jsonl", folder / "watch.log"
        command = [sys.executable, "-m", "fluxglow", "watch", "--out", self.file, *map(str, words)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def says(self, text):
        return wait_for(lambda: text in self._log.read_text(), lambda: f"{text} in {self._log.read_text()}")

    def holds(self, count):
        wait_for(lambda: self.file.read_bytes().count(b"\n") >= count, self._log.read_text)

    def end(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self._log.read_text()
        return [json.loads(line) for line in self.file.read_text().splitlines()], self._log.read_text()


@pytest.fixture
def watch(tmp_path):
    started = []

    def start(*words):
        started.append(Watch(tmp_path, *words))
        started[-1].says("following")
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


def test_it_resumes_fetches_what_it_missed_and_survives_a_reset(watch, station, plant, mfl_model, mfl_data):
    def inspect(*parts):
        for part in parts:
            daemon.drop(f"{part}.png", mfl_data / "scan001.png")
            plant.await_one("result", part=part)

    daemon = station(mfl_model).start()
    first = watch("--config", daemon.config)
    first.says("line-1: ready")
    inspect("a", "b")
    first.holds(2)
    first.end()

    inspect("c")
    daemon.stop()
    second = watch("--config", daemon.config)
    second.says("line-1: stopped")
    daemon.start()
    second.says("gap at 3 to 3")  # with no later result, only the status can show it
    second.holds(3)
    second.end()

    daemon.stop()
    shutil.rmtree(daemon.state)
    daemon.start()
    inspect("d", "e", "f", "g")  # past where the watcher stopped
    third = watch("--config", daemon.config)
    third.says("records were reset")
    inspect("h")
    third.holds(8)
    daemon.kill()
    third.says("line-1: offline")
    results, _ = third.end()
    assert sorted(result["part"] for result in results) == [*"abcdefgh"]
    assert all(result in plant.heard("result") for result in results)


def test_it_keeps_up_with_100_stations_that_lose_and_repeat_results(watch, broker):
    watcher = watch("--port", broker.port)
    with Plant(broker.port, 100, loss=0.1, repeats=0.1) as plant:
        for _ in range(10):
            plant.inspect()
        plant.report()
        wait_for(lambda: plant.serve() or watcher.file.read_bytes().count(b"\n") >= 1000, "every result")
    results, log = watcher.end()
    assert len(results) == len({(result["station"], result["sequence"]) for result in results}) == 1000
    assert plant.replayed and "100 ready. 1000 results, 0 missing" in log


def test_junk_is_counted_alarms_stay_text_and_silence_shows(watch, broker):
    watcher = watch("--port", broker.port, "--silent-after", 0.5)
    result = {"id": "x", "station": "a", "sequence": 1, "time": "t", "verdict": "pass"}
    junk = [
        *(("a/result", payload) for payload in (b"\xff", b"[" * 10**5, b"null")),
        *(("a/result", json.dumps(result | odd)) for odd in ({"sequence": 10**30}, {"x": float("nan")})),
        ("b/result", json.dumps(result)),
        ("[red] x/status", '{"state": "ready"}'),
    ]
    alarm = {"code": "[/bold]", "active": True, "message": "\x1b[2J\nforged"}
    with connected(MqttConfig(port=broker.port)) as client:
        for level, payload in [*junk, ("a/status", '{"state": "ready"}'), ("a/alarm", json.dumps(alarm))]:
            client.publish(f"fluxglow/{level}", payload, 1).wait_for_publish(PATIENCE_S)
    watcher.says(r"a: alarm [/bold]: \x1b[2J\nforged")
    watcher.says("a: silent")
    broker.restart()
    watcher.says("connection to the broker is lost")
    with connected(MqttConfig(port=broker.port)) as client:
        client.publish("fluxglow/a/result", json.dumps(result, indent=1), 1, True).wait_for_publish(
            PATIENCE_S
        )
    watcher.holds(1)
    results, log = watcher.end()
    assert results == [result]
    assert f"{len(junk)} bad messages" in log and "\x1b" not in log


def test_on_a_terminal_it_draws_a_table_in_place(broker):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "fluxglow", "watch", "--port", str(broker.port)]
    with (
        Plant(broker.port, 2),
        subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process,
    ):
        os.close(theirs)
        screen = b""
        while screen.count(b"sim-001") < 4:
            screen += os.read(ours, 4096)
        process.terminate()
    os.close(ours)
    assert process.returncode == 0 and b"Review" in screen and b"\x1b[1A" in screen


def test_a_broker_that_is_absent_or_unprotected_is_named(cli):
    absent, plain = cli("watch", "--port", free_port()), cli("watch", "--host", "broker.invalid")
    assert (absent.returncode, plain.returncode) == (2, 2)
    assert "no connection to the broker" in absent.stderr and "--tls" in plain.stderr


def test_it_tells_of_a_recall_once_and_leads_with_dispositions(
    broker, station, mfl_model, sound_scan, flawed_scan
):
    news, daemon = [], station(mfl_model).start()
    with closing(Watcher(MqttConfig(port=broker.port), Ledger(), None, 60, news.append)) as watcher:
        watcher.connect()
        for image in (sound_scan, flawed_scan):
            daemon.inspect("A", image)
        wait_for(lambda: watcher.step() or any("is now" in line for line in news))
        daemon.stop()
        daemon.start()  # which sends its status at once
        counts = {"accepted": 0, "rejected": 1, "held": 0}
        wait_for(lambda: watcher.step() or watcher.ledger.stations["line-1"].dispositions == counts)
        columns = table(watcher).columns[2:5]
    told = "line-1: A was accepted, and is now rejected: it failed in result 2"
    assert [line for line in news if "is now" in line] == [told]
    assert {column.header.lower(): int(next(column.cells).plain) for column in columns} == counts
