"""A Sparkplug B 3.0 edge node, on a connection of its own, since a connection has only one will.

It is a view of the station, not its record: nothing is queued while the broker or the host is away.
"""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from paho.mqtt.client import MQTT_ERR_SUCCESS, Client, MQTTMessage
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from fluxglow.connectors.mqtt.broker import Will, connect
from fluxglow.connectors.mqtt.config import MqttConfig, MqttVersion
from fluxglow.connectors.mqtt.faults import BrokerError
from fluxglow.connectors.sparkplug.config import SparkplugConfig
from fluxglow.connectors.sparkplug.host import PrimaryHost
from fluxglow.connectors.sparkplug.metrics import station_metrics
from fluxglow.connectors.sparkplug.payload import REBIRTH, DataType, Metrics, asks_for_rebirth, encode
from fluxglow.domain.api import StationApi
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.job import Job
from fluxglow.runtime.files import write_atomic

log = logging.getLogger(__name__)

NAMESPACE = "spBv1.0"
SEQUENCE_NUMBERS = 256
SAMPLE_S = 1
TICK_S = 0.25
RECONNECT_S = 3
MAX_INCOMING_BYTES = 1 << 16
PARTING_S = 1
ALARM = "sparkplug"
# Under 5 the specification has a node leave both by its own death and by its will, so hosts hear two.
VERSIONS: tuple[MqttVersion, MqttVersion] = "3.1.1", "5"
WITH_WILL = ReasonCode(PacketTypes.DISCONNECT, "Disconnect with will message")


class SparkplugConnector:
    def __init__(
        self, config: SparkplugConfig, broker: MqttConfig, name: str, station: StationApi, state_dir: Path
    ) -> None:
        self._config, self._broker, self._name, self._station = config, broker, name, station
        # Kept over a restart, so that a host never takes the last life's death for this one's.
        self._bd_seq_file, self._bd_seq = state_dir / "sparkplug-bdseq", -1
        with suppress(OSError, ValueError):
            self._bd_seq = int(self._bd_seq_file.read_text())
        self._lock = threading.Lock()
        self._closed = False
        self._client: Client | None = None
        self._host = PrimaryHost()
        self._subscribed = self._birth_due = False
        self._told: Metrics | None = None  # since the birth; None before it
        self._seq = 0
        self._connect_at = self._sample_at = 0.0

    def jobs(self) -> list[Job]:
        return [Job("sparkplug", self._step, vital=False)]

    def close(self) -> None:
        self._closed = True
        # If the step is stuck on a dead broker, the will says the same.
        if self._lock.acquire(timeout=2):
            self._leave()
            self._lock.release()

    def _topic(self, kind: str) -> str:
        return f"{NAMESPACE}/{self._config.group}/{kind}/{self._name}"

    def _death(self, bd_seq: int) -> bytes:
        return encode({"bdSeq": (DataType.INT64, bd_seq)}, None)

    def _step(self) -> None:
        if self._closed or (self._client is None and time.monotonic() < self._connect_at):
            time.sleep(TICK_S)
            return
        with self._lock:
            try:
                if not self._closed:
                    self._serve(self._client or self._connect())
            except Exception as error:
                self._leave()  # or a host would go on showing the last values as live
                self._station.health.report(ALARM, f"Sparkplug: {error}")
                if not isinstance(error, FluxglowError):
                    raise

    def _next_will(self) -> Will:
        """Each attempt has a number of its own, since a broker may have taken one whose answer was lost."""
        self._bd_seq = (self._bd_seq + 1) % SEQUENCE_NUMBERS
        return Will(self._topic("NDEATH"), self._death(self._bd_seq), retain=False)

    def _connect(self) -> Client:
        client = self._client = connect(
            self._broker,
            f"fluxglow-{self._name}:sparkplug",  # no station's name has a colon
            will=self._next_will,
            max_incoming_bytes=MAX_INCOMING_BYTES,
            versions=VERSIONS,
        ).client
        with suppress(OSError):  # the storage alarm tells of that
            write_atomic(self._bd_seq_file, str(self._bd_seq).encode())
        host = self._config.primary_host
        topics = [self._topic("NCMD"), *([f"{NAMESPACE}/STATE/{host}"] if host else [])]
        self._subscribed, self._host.online = False, not host
        if host:
            log.info("Sparkplug: the node is born when its primary host is online at %s", topics[-1])
        client.suppress_exceptions = False  # the callbacks run in this thread, which handles their errors
        client.on_subscribe = lambda _c, _d, _mid, reasons, _p: self._granted(topics, reasons)
        client.on_message = lambda _c, _d, message: self._hear(message)
        client.subscribe([(topic, 1) for topic in topics])
        return client

    def _granted(self, topics: list[str], reasons: list[ReasonCode]) -> None:
        for topic, reason in zip(topics, reasons, strict=False):
            if reason.is_failure:
                raise BrokerError(f"the broker answers {reason} to a subscription to {topic}; check its ACL")
        self._subscribed = True
        self._station.health.report(ALARM, None)

    def _hear(self, message: MQTTMessage) -> None:
        if message.topic != self._topic("NCMD"):
            self._host.hear(message.payload)
        elif not message.retain and len(message.payload) <= MAX_INCOMING_BYTES:
            self._birth_due |= asks_for_rebirth(bytes(message.payload))

    def _serve(self, client: Client) -> None:
        if client.loop(TICK_S) != MQTT_ERR_SUCCESS:
            raise BrokerError("the connection to the broker was lost")
        if self._told is not None and not self._host.online:
            log.info("Sparkplug: the primary host has gone offline")
            self._leave()
        elif self._subscribed and self._host.online and time.monotonic() >= self._sample_at:
            self._sample_at = time.monotonic() + SAMPLE_S
            self._publish(client)

    def _publish(self, client: Client) -> None:
        last = self._station.last_part()
        disposition = self._station.disposition(last.sequence) if last else None
        now = station_metrics(self._station.health.status(), last, disposition)
        if self._told is None or self._birth_due:
            own: Metrics = {"bdSeq": (DataType.INT64, self._bd_seq), REBIRTH: (DataType.BOOLEAN, False)}
            self._seq, self._birth_due = 0, False
            client.publish(self._topic("NBIRTH"), encode(own | now, self._seq))
        elif changed := {name: value for name, value in now.items() if value != self._told[name]}:
            self._seq = (self._seq + 1) % SEQUENCE_NUMBERS
            client.publish(self._topic("NDATA"), encode(changed, self._seq))
        self._told = now

    def _leave(self) -> None:
        client, self._client = self._client, None
        self._connect_at = time.monotonic() + RECONNECT_S
        if client:
            client.on_subscribe = client.on_message = None
            if self._told is not None:
                self._die(client)
            client.disconnect(WITH_WILL)  # 3.1.1 has no reasons, and drops the will
        self._told = None

    def _die(self, client: Client) -> None:
        death = client.publish(self._topic("NDEATH"), self._death(self._bd_seq), 1)
        deadline = time.monotonic() + PARTING_S
        while death.rc == MQTT_ERR_SUCCESS and not death.is_published() and time.monotonic() < deadline:
            if client.loop(TICK_S) != MQTT_ERR_SUCCESS:
                return
