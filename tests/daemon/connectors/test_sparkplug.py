"""A running station on mosquitto, heard by a host that decodes with Eclipse Tahu's library."""

import json
import subprocess
import time
from contextlib import closing

import pytest
from paho.mqtt.subscribeoptions import SubscribeOptions

from fluxglow.connectors.mqtt.broker import connected
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.sparkplug import connector
from fluxglow.connectors.sparkplug.config import SparkplugConfig
from fluxglow.connectors.sparkplug.host import PrimaryHost
from fluxglow.domain.health import Status
from tests.daemon.console.support import Booth, post_decision
from tests.support.broker import free_port, wait_for
from tests.support.fixtures import ROOT

TAHU = ROOT / "tests" / "support" / "tahu"
NCMD, STATE = "spBv1.0/Cell 4/NCMD/line-1", "spBv1.0/STATE/scada"


class Host:
    """Holds the node to the specification's rules as it listens, and keeps its metrics' current values."""

    def __init__(self, client, tahu):
        self.client, self._tahu, self._inbox = client, tahu, []
        self.heard, self.values, self._types, self._seq = [], {}, {}, None
        client.on_message = lambda _client, _data, message: self._inbox.append(message)
        granted = []
        client.on_subscribe = lambda *_: granted.append(True)
        client.subscribe("spBv1.0/Cell 4/#", options=SubscribeOptions(1, retainAsPublished=True))
        wait_for(lambda: granted)

    def _convert(self, line):
        print(line, file=self._tahu.stdin, flush=True)
        return self._tahu.stdout.readline()

    def _take(self, message):
        kind = message.topic.split("/")[2]
        if kind == "NCMD":
            return
        payload = json.loads(self._convert(message.payload.hex()))
        values = {metric["name"]: metric["value"] for metric in payload["metrics"]}
        types = {metric["name"]: metric["type"] for metric in payload["metrics"]}
        assert message.topic.endswith("/line-1") and message.qos == (kind == "NDEATH") and not message.retain
        if kind == "NDEATH":
            assert "seq" not in payload and types == {"bdSeq": "Int64"}
            self._seq = None
        else:
            assert abs(payload["timestamp"] / 1000 - time.time()) < 600
            assert all(metric["timestamp"] for metric in payload["metrics"])
            if kind == "NBIRTH":
                assert payload["seq"] == 0 and values["Node Control/Rebirth"] is False
                self._types, self.values = types, {}
            else:
                assert payload["seq"] == (self._seq + 1) % 256 and types.items() <= self._types.items()
                assert all(self.values[name] != value for name, value in values.items())
            self._seq = payload["seq"]
            self.values |= values
        self.heard.append((kind, values.get("bdSeq")))

    def until(self, holds):
        def look():
            while self._inbox:
                self._take(self._inbox.pop(0))
            return holds()

        wait_for(look, lambda: f"{self.heard} {self.values}")

    def sees(self, values):
        self.until(lambda: values.items() <= self.values.items())

    def lives(self, *expected):
        """Waits for as many births and deaths, which must be these."""
        told = lambda: [each for each in self.heard if each[0] != "NDATA"]  # noqa: E731
        self.until(lambda: len(told()) >= len(expected))
        assert told() == list(expected)

    def write(self, name, value):
        command = {"timestamp": 1, "metrics": [{"name": name, "type": "Boolean", "value": value}]}
        self.client.publish(NCMD, bytes.fromhex(self._convert(json.dumps(command))))

    def state(self, online, timestamp):
        self.client.publish(STATE, json.dumps({"online": online, "timestamp": timestamp}), 1, retain=True)


@pytest.fixture
def host(broker):
    assert (TAHU / "node_modules").exists(), "Tahu is not installed; `make test` installs it"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(["node", TAHU / "codec.js"], **pipes) as tahu,
        connected(MqttConfig(port=broker.port)) as client,
    ):
        yield Host(client, tahu)


def test_a_host_follows_the_station_from_birth_to_death(station, host, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model, sparkplug={"group": "Cell 4"}, console={"port": free_port()})
    booth = Booth(daemon)
    host.sees({"Station/State": "ready", "Counts/Pass": 0, "Last Part/Id": None, "System Check/State": "off"})

    daemon.drop("Röhre-1.png", flawed_scan)
    (result,) = daemon.await_results(1)
    (flaw,) = result.indications
    sizes = {
        f"Last Part/Worst Flaw/{n} mm": getattr(flaw, f"{n.lower()}_mm") for n in ("Length", "Width", "Depth")
    }
    assert all(sizes.values())
    host.sees({"Last Part/Id": "Röhre-1", "Last Part/Verdict": result.verdict, **sizes})
    daemon.drop("B.png", sound_scan)
    host.sees({"Last Part/Disposition": "accepted", "Counts/Pass": 1, **dict.fromkeys(sizes)})
    post_decision(booth.client("ada"), daemon.results()[1], "reject", reason="dented")
    host.sees({"Last Part/Disposition": "rejected", "Last Part/Verdict": "pass", "Counts/Accepted": 0})
    daemon.fill_disk()
    daemon.drop("C.png", sound_scan)
    host.sees({"Station/Ready": False, "Alarms/Codes": "storage", "Station/Fault": "storage"})
    daemon.fill_disk(False)
    host.sees({"Alarms/Count": 0, "Last Part/Id": "C"})

    host.client.publish(NCMD, b"\xff not a payload")
    host.write("Node Control/Reboot", True)
    host.write("Node Control/Rebirth", False)
    daemon.drop("D.png", sound_scan)
    host.sees({"Last Part/Id": "D"})
    host.lives(("NBIRTH", 0))
    host.write("Node Control/Rebirth", True)
    host.lives(("NBIRTH", 0), ("NBIRTH", 0))

    daemon.kill()
    daemon.start()
    host.lives(("NBIRTH", 0), ("NBIRTH", 0), ("NDEATH", 0), ("NBIRTH", 1))
    assert host.values["Last Part/Id"] == "D"
    assert daemon.stop() == 0
    host.lives(("NBIRTH", 0), ("NBIRTH", 0), ("NDEATH", 0), ("NBIRTH", 1), ("NDEATH", 1))


def test_the_node_lives_only_while_its_primary_host_is_online(station, host, plant, mfl_model, sound_scan):
    host.state(False, 100)
    daemon = station(mfl_model, sparkplug={"group": "Cell 4", "primary_host": "scada"}).start()
    wait_for((daemon.state / "sparkplug-bdseq").exists)
    daemon.drop("A.png", sound_scan)
    plant.await_one("result", part="A")  # the record does not wait for the host
    host.lives()
    host.state(True, 200)
    host.sees({"Last Part/Id": "A"})
    host.state(False, 100)  # the late will of its earlier session
    daemon.drop("B.png", sound_scan)
    host.sees({"Last Part/Id": "B"})
    host.lives(("NBIRTH", 0))
    host.state(False, 200)
    host.lives(("NBIRTH", 0), ("NDEATH", 0))
    host.state(True, 300)
    host.lives(("NBIRTH", 0), ("NDEATH", 0), ("NBIRTH", 1))


@pytest.mark.parametrize(
    ("states", "online"),
    [
        ([(True, 5), (False, 4)], True),
        ([(True, 5), (False, 5), (True, 5)], True),
        ([(True, 5), (False, 7), (True, 6)], False),
        ([(True, 5), ("maybe", 6), (False, None)], True),
    ],
)
def test_a_state_counts_unless_it_is_older_than_the_last_or_malformed(states, online):
    primary = PrimaryHost()
    for state, timestamp in states:
        primary.hear(json.dumps({"online": state, "timestamp": timestamp}).encode())
    assert primary.online == online


@pytest.mark.parametrize(("version", "deaths"), [(None, 1), ("5", 2)])
def test_both_numbers_wrap_at_256_and_under_mqtt_5_the_will_is_sent_too(
    tmp_path, broker, host, monkeypatch, version, deaths
):
    facts = dict.fromkeys(("state", "method", "model", "software", "system_check"), "")
    facts |= {"simulated": True, "alarms": {}, "counts": {}}

    class Counting:
        health, suspects = property(lambda self: self), 0
        last_part = report = lambda *_: None

        def status(self):
            self.suspects += 1
            return Status.model_construct(**facts, suspects=self.suspects)

    monkeypatch.setattr(connector, "SAMPLE_S", 0)
    monkeypatch.setattr(connector, "TICK_S", 0.001)
    (tmp_path / "sparkplug-bdseq").write_text("255")
    tables = SparkplugConfig(group="Cell 4"), MqttConfig(port=broker.port, version=version)
    with closing(connector.SparkplugConnector(*tables, "line-1", Counting(), tmp_path)) as node:
        (job,) = node.jobs()
        host.until(lambda: [job.step() for _ in range(50)] and len(host.heard) > 300)
    host.lives(("NBIRTH", 0), *[("NDEATH", 0)] * deaths)


def test_it_raises_an_alarm_while_the_broker_is_away_and_is_born_again(station, broker, mfl_model):
    daemon = station(mfl_model, sparkplug={"group": "Cell 4"}).start()
    bd_seq = daemon.state / "sparkplug-bdseq"
    wait_for(bd_seq.exists)
    broker.restart()
    wait_for(lambda: "alarm sparkplug is over" in daemon.log, lambda: daemon.log)
    assert bd_seq.read_text() == "1"


@pytest.mark.parametrize("group", ["", "a/b", "+", "#", "STATE"])
def test_a_group_is_one_topic_level(group):
    with pytest.raises(ValueError, match="group"):
        SparkplugConfig(group=group)
