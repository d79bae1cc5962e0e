"""Making an MQTT 5 client, for the station and for the commands that talk to one."""

import queue
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fluxglow.errors import FluxglowError, SettingsError
from fluxglow.files import read_limited
from fluxglow.plant.config import MqttConfig

KEEPALIVE_S = 10


class BrokerError(FluxglowError):
    """The broker cannot be reached, or will not have us."""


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


def new_client(config: MqttConfig, client_id: str = "", *, reconnect: bool = False) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5, reconnect_on_failure=reconnect)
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


def unreachable(config: MqttConfig, cause: object) -> BrokerError:
    host, port = config.address
    if isinstance(cause, ssl.SSLError):
        remedy = "check mqtt.ca_file, and that mqtt.host is the name in the broker's certificate"
    elif isinstance(cause, ReasonCode):
        remedy = "check mqtt.username, password_file and cert_file, and that the broker speaks MQTT 5"
    else:
        remedy = "check that it is running, and mqtt.host, port and tls"
    return BrokerError(f"no connection to the broker at {host}:{port} ({cause}); {remedy}")


@contextmanager
def connected(config: MqttConfig) -> Iterator[Client]:
    """A client for one short errand."""
    client = new_client(config)
    answers: queue.SimpleQueue[ReasonCode] = queue.SimpleQueue()
    client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    client.on_disconnect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
    try:
        client.connect(*config.address, KEEPALIVE_S)
    except (OSError, ValueError) as error:
        raise unreachable(config, error) from None
    client.loop_start()
    try:
        try:
            reason = answers.get(timeout=KEEPALIVE_S)
        except queue.Empty:
            raise unreachable(config, "no answer") from None
        if not client.is_connected():
            raise unreachable(config, reason)
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
