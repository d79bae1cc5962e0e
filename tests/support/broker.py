"""Real brokers on free loopback ports, and a subscriber to them."""

import getpass
import itertools
import json
import os
import random
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from fluxglow.connectors.mqtt.broker import new_client
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.proof import proof_of

KEY = b"0123456789abcdef" * 4  # every test station's command key
PATIENCE_S = 60  # only a failing test waits this long


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _own_ports():
    """Below the kernel's own range, where no outgoing connection can take one before we listen.

    A port may lie unused for seconds, so no other worker has the same, and none is given out twice running.
    """
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(15000 + worker, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))))
    random.SystemRandom().shuffle(ports)
    return itertools.cycle(ports)


_PORTS = _own_ports()


def free_port():
    while True:
        port = next(_PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Broker:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None

    def _run(self, name, lines):
        program = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
        assert program, f"{name} is not installed; `make test` installs it"
        config = self.folder / f"{name}.conf"
        config.write_text("\n".join([*lines, ""]))
        with (self.folder / f"{name}.log").open("a") as log:
            self.process = subprocess.Popen([program, "-c", config], stderr=log)
        wait_for(lambda: listening(self.port), name)
        return self

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self, *lines):
        self.stop()
        self.start(*lines)


class Mosquitto(Broker):
    def start(self, *lines):
        base = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", "set_tcp_nodelay true"]
        anonymous = [] if any("allow_anonymous" in line for line in lines) else ["allow_anonymous true"]
        return self._run("mosquitto", [*base, *anonymous, *lines])


class Nats(Broker):
    """NATS speaks MQTT 3.1.1 and no later version."""

    def start(self, *lines):
        base = ["server_name: test", f"listen: 127.0.0.1:{free_port()}"]
        store = f'jetstream {{ store_dir: "{self.folder / "nats"}" }}'
        return self._run("nats-server", [*base, store, f"mqtt {{ listen: 127.0.0.1:{self.port} }}", *lines])


class Cable:
    """Carries one station's connections to the broker, from a port of its own, until it is cut."""

    def __init__(self, broker_port):
        self.port, self._broker_port, self._ends, self._cut = free_port(), broker_port, [], False
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while self._listener.fileno() >= 0:
            with suppress(OSError):
                near = self._listener.accept()[0]
                if self._cut:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._broker_port))
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while (data := source.recv(1 << 16)) and not self._cut:
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def cut(self, cut=True):
        self._cut = cut
        while cut and self._ends:
            with suppress(OSError), self._ends.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


class Subscriber:
    """Hears every station, and sends commands."""

    def __init__(self, port, version="5", **login):
        self.messages, self.subscribed, self._states = [], 0, {}
        self.client = new_client(MqttConfig(port=port, **login), version=version, reconnect=True)
        self.client.reconnect_delay_set(0.05, 0.2)
        self.client.on_connect = lambda client, *_: client.subscribe("fluxglow/#", 1)
        self.client.on_subscribe = lambda *_: setattr(self, "subscribed", self.subscribed + 1)
        self.client.on_message = self._heard
        self.client.connect(login.get("host", "127.0.0.1"), port)
        self.client.loop_start()
        wait_for(lambda: self.subscribed, "the subscription")

    def _heard(self, _client, _data, message):
        (*_, station, level), said = message.topic.split("/"), json.loads(message.payload)
        if level == "status":
            self._states[station] = said["state"]
        self.messages.append((level, said))

    def await_listening(self, station="line-1"):
        """A command that is sent sooner is lost. A station subscribes before it tells its status."""
        wait_for(lambda: self._states.get(station) in ("ready", "not_ready"), f"{station} on the broker")

    def forget(self):
        """All that has been published so far, even what is still on its way here."""
        marker = str(uuid.uuid4())
        self.client.publish("fluxglow/-/marker", json.dumps({"id": marker}), 1)
        self.await_one("marker", id=marker)
        self.messages.clear()

    def heard(self, level, **fields):
        return [m for at, m in self.messages if at == level and all(m.get(k) == v for k, v in fields.items())]

    def await_one(self, level, **fields):
        return wait_for(
            lambda: self.heard(level, **fields), lambda: f"{level} {fields} in {self.messages[-5:]}"
        )[-1]

    def send(self, command, station="line-1", retain=False, key=KEY, **fields):
        expires = (datetime.now(UTC) + timedelta(seconds=PATIENCE_S)).isoformat()
        message = {"id": str(uuid.uuid4()), "expires": expires, "command": command} | fields
        if key:
            message["proof"] = proof_of(message, station, key)
        sent = self.client.publish(f"fluxglow/{station}/command", json.dumps(message), 1, retain)
        sent.wait_for_publish(PATIENCE_S)
        return message["id"]

    def ask(self, command, station="line-1", **fields):
        """The final reply."""
        self.await_listening(station)
        sent = self.send(command, station, **fields)
        replies = lambda: [r for r in self.heard("reply", id=sent) if r["state"] != "accepted"]  # noqa: E731
        return wait_for(replies, f"a reply to {command}")[-1]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
