"""`fluxglow watch` following 100 simulated stations on one mosquitto, beside `mosquitto_sub`."""

import json
import random
import select
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import psutil
from paho.mqtt.client import Client, MQTTMessage

from benchmarks.measure import Row
from fluxglow.connectors.mqtt.broker import new_client
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.messages import topic
from fluxglow.domain.result import Indication, ModelRef, Result, timestamp
from tests.support.broker import Mosquitto, wait_for

STATIONS = 100
PARTS_A_SECOND = 4.5  # each, which is the camera's burst rate
SECONDS = 20
CRACK = Indication(x_px=911, y_px=402, box_px=(870, 390, 88, 25), score=0.97, length_px=90, width_px=9)


def simulated_result(station: str, sequence: int, verdict: str) -> Result:
    return Result(
        id=str(uuid.uuid4()),
        station=station,
        sequence=sequence,
        time=timestamp(),
        part=f"SN-{sequence:07}",
        method="fpi",
        verdict=verdict,
        reasons=[] if verdict == "pass" else ["1.8 mm linear crack"],
        indications=[] if verdict == "pass" else [CRACK],
        model=ModelRef(sha256="0" * 64),
        simulated=True,
        timing_ms={"decode": 110.0, "inspect": 38.5},
    )


class Plant:
    """Stations with a connection each, which lose and repeat a share of their results, and obey `replay`."""

    def __init__(self, port: int, count: int, loss: float = 0, repeats: float = 0) -> None:
        self.replayed = 0
        self._loss, self._repeats, self._random = loss, repeats, random.Random(0)
        self._results: dict[str, list[str]] = {f"sim-{number:03}": [] for number in range(count)}
        self._clients = {name: new_client(MqttConfig(), name) for name in self._results}
        for name, client in self._clients.items():
            client.on_message = self._replay
            client.connect("127.0.0.1", port)
            client.subscribe(topic(name, "command"), 1)
        self.report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for client in self._clients.values():
            client.disconnect()

    def _replay(self, client: Client, _data: object, message: MQTTMessage) -> None:
        name, command = message.topic.split("/")[1], json.loads(message.payload)
        for payload in self._results[name][command["first"] - 1 : command["last"]]:
            client.publish(topic(name, "result"), payload, 1)
            self.replayed += 1

    def inspect(self) -> None:
        """One part at every station."""
        for name, results in self._results.items():
            verdict = self._random.choices(["pass", "fail", "review"], [90, 6, 4])[0]
            results.append(simulated_result(name, len(results) + 1, verdict).model_dump_json())
            luck = self._random.random()
            for _ in range(0 if luck < self._loss else 2 if luck > 1 - self._repeats else 1):
                self._clients[name].publish(topic(name, "result"), results[-1], 1)
        self.serve()

    def report(self) -> None:
        for name, client in self._clients.items():
            status = {
                "station": name,
                "state": "ready",
                "time": timestamp(),
                "sequence": len(self._results[name]),
            }
            client.publish(topic(name, "status"), json.dumps(status), 1, True)
        self.serve()

    def serve(self, wait_s: float = 0) -> None:
        clients = {client.socket(): client for client in self._clients.values()}
        end = time.monotonic() + wait_s
        while ready := select.select(clients, [], [], max(end - time.monotonic(), 0))[0]:
            for connection in ready:
                clients[connection].loop(0)


def _lines(path: Path) -> int:
    return path.read_bytes().count(b"\n")


def _cpu_s(process: subprocess.Popen[bytes]) -> float:
    return float(sum(psutil.Process(process.pid).cpu_times()[:2]))


def _race(
    port: int, folder: Path, ours: subprocess.Popen[bytes], peer: subprocess.Popen[bytes]
) -> Iterator[Row]:
    wait_for(lambda: "following" in (folder / "log").read_text())
    rounds = int(SECONDS * PARTS_A_SECOND)
    with Plant(port, STATIONS, loss=0.01, repeats=0.01) as plant:
        spent, start = [_cpu_s(ours), _cpu_s(peer)], time.monotonic()
        for number in range(1, rounds + 1):
            plant.inspect()
            plant.serve(start + number / PARTS_A_SECOND - time.monotonic())
        shares = [
            100 * (_cpu_s(each) - was) / (time.monotonic() - start)
            for each, was in zip((ours, peer), spent, strict=True)
        ]
        plant.report()
        ended = time.monotonic()
        wait_for(lambda: plant.serve(0.05) or _lines(folder / "ours") >= STATIONS * rounds)
        lag = time.monotonic() - ended
    load = f"{STATIONS} stations at {PARTS_A_SECOND} parts a second, 1% lost and 1% repeated"
    yield Row(
        f"watch, CPU: {load}", shares[0], "mosquitto_sub", shares[1], "% of a core", "well under a core"
    )
    ids = [json.loads(line)["id"] for line in (folder / "ours").read_text().splitlines()]
    yield Row(
        "watch, distinct results in its file", len(set(ids)), "made", STATIONS * rounds, "results", "all"
    )
    yield Row(
        "watch, lines in its file",
        len(ids),
        "mosquitto_sub",
        _lines(folder / "peer"),
        "lines",
        "one a result",
    )
    yield Row("watch, until the last gap is filled", lag, "the run", SECONDS, "s", "no backlog")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        broker = Mosquitto(folder).start()
        port = str(broker.port)
        with (folder / "log").open("w") as log, (folder / "peer").open("w") as heard:
            watch = [sys.executable, "-m", "fluxglow", "watch", "--port", port, "--out", folder / "ours"]
            ours = subprocess.Popen(watch, stdout=log)
            subscribe = ["mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-V", "5", "-q", "1"]
            peer = subprocess.Popen([*subscribe, "-t", topic("+", "result")], stdout=heard)
        try:
            yield from _race(broker.port, folder, ours, peer)
        finally:
            for process in (ours, peer):
                process.terminate()
                process.wait()
            broker.stop()
