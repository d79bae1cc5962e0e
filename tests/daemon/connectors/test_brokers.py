"""Brokers differ from mosquitto's defaults: in version, in limits, and in how they say no."""

import json
import signal
import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from fluxglow.connectors.mqtt.broker import Will, connect, connected, publish
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.faults import BrokerError
from fluxglow.fleet.ledger import Ledger
from fluxglow.fleet.watch import Watcher
from tests.support.broker import Nats, Subscriber, wait_for


@pytest.fixture
def nats(tmp_path):
    server = Nats(tmp_path).start()
    yield server
    server.stop()


@contextmanager
def relay(port, hangs_up):
    """Stands before a broker, and hangs up with no answer where `hangs_up(number, version byte)` says so."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(4096):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with suppress(OSError):
            for number in range(100):
                near = server.accept()[0]
                sockets.append(near)
                greeting = near.recv(4096)
                if hangs_up(number, greeting.partition(b"MQTT")[2][0]):
                    near.close()
                    continue
                sockets.append(far := socket.create_connection(("127.0.0.1", port)))
                far.sendall(greeting)
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    sockets = [server := socket.create_server(("127.0.0.1", 0))]
    threading.Thread(target=serve, daemon=True).start()
    yield server.getsockname()[1]
    for each in sockets:
        each.close()


def version_spoken(port, **options):
    session = connect(MqttConfig(port=port, **options))
    session.client.disconnect()
    return session.version


def test_a_station_and_its_commands_work_on_a_broker_with_no_mqtt_5(
    station, nats, mfl_model, sound_scan, cli
):
    with closing(Subscriber(nats.port, "3.1.1")) as plant:
        stored = plant.send("reload", retain=True)
        daemon = station(mfl_model, mqtt={"port": nats.port}).start()
        for number in range(12):
            daemon.drop(f"{number:02}.png", sound_scan)
        wait_for(lambda: [result["sequence"] for result in plant.heard("result")] == list(range(1, 13)))
        assert json.loads(cli("send", "--config", daemon.config, "reload").stdout)["state"] == "done"
        assert not plant.heard("reply", id=stored)
        assert "MQTT 3.1.1" in cli("check", "--config", daemon.config).stdout
        with closing(Watcher(MqttConfig(port=nats.port), Ledger(), None, 60, print)) as watcher:
            watcher.connect()
            wait_for(lambda: watcher.step() or "line-1" in watcher.ledger.stations)
        daemon.kill()
        plant.await_one("status", state="offline")


def test_a_version_that_is_asked_for_by_name_is_the_only_one_tried(broker, nats):
    assert version_spoken(broker.port) == "5"
    assert version_spoken(broker.port, version="3.1.1") == "3.1.1"
    with pytest.raises(BrokerError, match=r"mqtt\.version"):
        version_spoken(nats.port, version=5)


@pytest.mark.parametrize("host", ["mqtts://broker.example", "localhost:1883"])
def test_a_host_that_is_written_as_a_url_is_explained(host):
    with pytest.raises(ValueError, match="name or address alone"):
        MqttConfig(host=host)


def test_a_broker_that_hangs_up_on_a_topic_is_not_blamed_for_its_version(nats):
    config = MqttConfig(port=nats.port)  # this one allows no space in a topic
    with pytest.raises(BrokerError, match="it hung up"):
        connect(config, will=lambda: Will("a b", "", retain=False), versions=("3.1.1", "5"))
    with connected(config) as client, pytest.raises(BrokerError, match="hangs up on a publish on a b"):
        publish(client, "a b", "")


@pytest.mark.parametrize("limit", ["retain_available false", "max_qos 0"])
def test_a_broker_that_no_station_could_use_is_refused_without_a_will_too(broker, limit):
    broker.restart(limit)
    with pytest.raises(BrokerError, match="allow QoS 1 and retained messages"):
        connect(MqttConfig(port=broker.port))


def test_a_hang_up_means_an_old_broker_only_if_it_is_repeated_while_the_broker_is_up(broker):
    with relay(broker.port, lambda _number, version: version == 5) as old:
        assert version_spoken(old) == "3.1.1"
    with relay(broker.port, lambda number, _version: number == 0) as restarting:
        assert version_spoken(restarting) == "5"


@pytest.mark.parametrize("limit", [1, 3, 10])
def test_no_more_messages_are_in_flight_than_the_broker_allows(broker, limit):
    broker.restart(f"max_inflight_messages {limit}")
    with connected(MqttConfig(port=broker.port)) as client:
        log = []
        client.on_log = lambda _client, _data, _level, line: log.append(line)
        broker.process.send_signal(signal.SIGSTOP)
        sent = [client.publish("fluxglow/line-1/result", "{}", 1) for _ in range(15)]
        assert sum(line.startswith("Sending PUBLISH") for line in log) == limit
        broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: all(each.is_published() for each in sent))


def test_a_refused_subscription_raises_an_alarm_until_it_is_granted(station, broker, mfl_model, cli):
    rights = broker.folder / "rights.json"
    (plugin,) = [
        line
        for line in subprocess.check_output(["dpkg", "-L", "mosquitto"], text=True).splitlines()
        if line.endswith("dynamic_security.so")
    ]
    access = {"publishClientSend": True, "publishClientReceive": True, "subscribe": False}
    rights.write_text(json.dumps({"defaultACLAccess": access}))
    broker.restart(f"plugin {plugin}", f"plugin_opt_config_file {rights}")
    daemon = station(mfl_model).start()
    wait_for(
        lambda: "alarm subscription: the broker answers Not authorized" in daemon.log, lambda: daemon.log
    )
    assert "to a subscription to fluxglow/line-1/command" in cli("check", "--config", daemon.config).stdout
    assert (
        "to a subscription to fluxglow/line-1/reply"
        in cli("send", "--config", daemon.config, "reload").stderr
    )
    broker.restart()
    wait_for(lambda: "alarm subscription is over" in daemon.log)


def test_an_authority_that_python_3_13_rejects_is_named_as_the_cause(broker, tmp_path, monkeypatch):
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    for name, options in {"ca": ["-extensions", "v3_ca"], "broker": signed}.items():
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"]
        subprocess.run([*new, *files, *options], cwd=tmp_path, check=True, capture_output=True)
    broker.restart(f"certfile {tmp_path / 'broker.crt'}", f"keyfile {tmp_path / 'broker.key'}")
    default = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = default(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    with pytest.raises(BrokerError, match=r"key usage extension.*keyUsage=critical"):
        connect(MqttConfig(port=broker.port, ca_file=tmp_path / "ca.crt"))
