"""Connecting to an MQTT broker, for the station and for the commands that talk to one."""

import queue
import secrets
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from paho.mqtt.client import MQTT_ERR_SUCCESS, Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from fluxglow.connectors.mqtt.config import MqttConfig, MqttVersion
from fluxglow.connectors.mqtt.faults import BrokerError, HangUpError, VersionError, unreachable
from fluxglow.domain.errors import SettingsError
from fluxglow.runtime.files import read_limited

KEEPALIVE_S = 10
# Unacknowledged messages at one time. It is HiveMQ's default limit, and the lowest of the usual brokers'.
IN_FLIGHT = 10


@dataclass(frozen=True)
class Will:
    topic: str
    payload: str | bytes
    retain: bool


@dataclass(frozen=True)
class BrokerSession:
    """A client that the broker has accepted. Attach the callbacks, then run its loop."""

    client: Client
    version: MqttVersion
    max_packet_bytes: int | None
    receive_maximum: int


def _tls(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
        if config.cert_file:
            # With no password given, an encrypted key would prompt on the terminal for ever.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
    except OSError as error:
        raise SettingsError(
            f"mqtt: ca_file, cert_file and key_file must be readable PEM files: {error}"
        ) from None
    return context


def new_client(
    config: MqttConfig, client_id: str = "", version: MqttVersion = "5", *, reconnect: bool = False
) -> Client:
    protocol = MQTTv5 if version == "5" else MQTTv311
    client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=reconnect)
    # Otherwise an exception in a callback ends the network thread, and the client still looks connected.
    client.suppress_exceptions = True
    client.on_socket_open = lambda _client, _data, sock: sock.setsockopt(  # type: ignore[attr-defined]
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )
    if config.encrypted:
        client.tls_set_context(_tls(config))
    if config.username:
        password = None
        if config.password_file:
            text = read_limited(config.password_file, 1 << 16, SettingsError).decode("utf-8-sig", "replace")
            password = text.rstrip("\r\n")
        client.username_pw_set(config.username, password)
    return client


def _greet(
    config: MqttConfig, client: Client, version: MqttVersion, max_incoming: int | None
) -> BrokerSession:
    answers: list[tuple[ReasonCode, Properties | None]] = []
    client.on_connect = lambda _client, _data, _flags, reason, told: answers.append((reason, told))
    try:
        # Both versions start clean: commands sent while we were away must not arrive looking like new ones.
        if version == "5":
            asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            if max_incoming:
                asked.MaximumPacketSize = max_incoming
            client.connect(*config.address, KEEPALIVE_S, clean_start=True, properties=asked)
        else:
            client.connect(*config.address, KEEPALIVE_S)
    except (OSError, ValueError) as error:
        raise unreachable(config, error) from None
    deadline = time.monotonic() + KEEPALIVE_S
    while not answers:
        if time.monotonic() > deadline:
            client.disconnect()
            raise unreachable(config, "no answer")
        if client.loop(0.1) != MQTT_ERR_SUCCESS and not answers:
            raise unreachable(config, "it hung up", HangUpError)
    reason, told = answers[0]
    # A broker refuses these itself only to a client with a will, and `fluxglow check` has none.
    for offer, lack in (("RetainAvailable", "Retain not supported"), ("MaximumQoS", "QoS not supported")):
        if not reason.is_failure and getattr(told, offer, 1) == 0:
            client.disconnect()
            reason = ReasonCode(PacketTypes.CONNACK, lack)
    if reason.is_failure:
        unspoken = reason == "Unsupported protocol version"
        raise unreachable(config, reason, VersionError if unspoken else BrokerError)
    return BrokerSession(
        client, version, getattr(told, "MaximumPacketSize", None), getattr(told, "ReceiveMaximum", IN_FLIGHT)
    )


def _leave_will(will: Callable[[], Will], then: Any, client: Client, *opened: Any) -> None:
    """Paho calls this once the socket is open, and so just when a CONNECT packet is about to be made."""
    last_word = will()
    client.will_set(last_word.topic, last_word.payload, 1, last_word.retain)
    then(client, *opened)


def connect(
    config: MqttConfig,
    client_id: str = "",
    *,
    will: Callable[[], Will] | None = None,
    max_incoming_bytes: int | None = None,
    versions: tuple[MqttVersion, MqttVersion] = ("5", "3.1.1"),
) -> BrokerSession:
    """Connect in the first of `versions` that the broker has, and keep within its Receive Maximum.

    That may take several attempts, and `will` is asked for each that reaches the broker.
    """
    client_id = client_id or f"fluxglow{secrets.token_hex(7)}"  # 3.1.1 lets a broker refuse an empty one

    def greet(version: MqttVersion, in_flight: int = IN_FLIGHT) -> BrokerSession:
        client = new_client(config, client_id, version)
        client.max_inflight_messages = in_flight
        if will:
            client.on_socket_open = partial(_leave_will, will, client.on_socket_open)
        session = _greet(config, client, version, max_incoming_bytes)
        if session.receive_maximum >= in_flight:
            return session
        client.disconnect()  # paho takes a limit only before it connects
        return greet(version, session.receive_maximum)

    if config.version:
        return greet(config.version)
    first, second = versions
    try:
        return greet(first)
    except VersionError:
        return greet(second)
    except HangUpError:
        # 3.1.1 hides denials, so a broker that was only restarting must not be taken for an old one.
        # Once it is known to be up, the first version gets another try.
        try:
            greet(second).client.disconnect()
        except VersionError:
            return greet(first)
    try:
        return greet(first)
    except (VersionError, HangUpError):
        return greet(second)


@contextmanager
def connected(config: MqttConfig) -> Iterator[Client]:
    """A running client, for a short job."""
    client = connect(config).client
    client.loop_start()
    try:
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


@contextmanager
def _consent(client: Client, what: str) -> Iterator[None]:
    """Raises unless the broker grants the one request that is made within."""
    answers: queue.SimpleQueue[ReasonCode | None] = queue.SimpleQueue()
    client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: answers.put(reasons[0])
    client.on_publish = lambda _client, _data, _mid, reason, _properties: answers.put(reason)
    client.on_disconnect = lambda *_: answers.put(None)  # how many brokers say no in 3.1.1
    yield
    try:
        answer = answers.get(timeout=KEEPALIVE_S)
    except queue.Empty:
        raise BrokerError(f"the broker does not answer {what}; check its ACL") from None
    if answer is None:
        raise BrokerError(f"the broker hangs up on {what}; check its ACL, and its rules for topic names")
    if answer.is_failure:
        raise BrokerError(f"the broker answers {answer} to {what}; check its ACL")


def subscribe(client: Client, topic: str) -> None:
    """Subscribe a running client, and raise unless the broker grants it."""
    with _consent(client, f"a subscription to {topic}"):
        client.subscribe(topic, 1)


def publish(client: Client, topic: str, payload: str) -> None:
    """Publish from a running client, and raise unless the broker accepts it."""
    with _consent(client, f"a publish on {topic}"):
        client.publish(topic, payload, 1)
