"""The exchange's own connection, so that a broker which hangs up on its topics holds up no result."""

import queue
import threading
import time
from contextlib import suppress

from paho.mqtt.client import Client, MQTTMessageInfo

from fluxglow.connectors.mqtt.broker import connect, connected, publish, subscribe
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.dispatch import HEADER_BYTES
from fluxglow.connectors.mqtt.faults import BrokerError
from fluxglow.connectors.mqtt.messages import topic
from fluxglow.connectors.peers.exchange import ASK, DENIED, LATE_S, LEVELS, Ask, Exchange
from fluxglow.domain.api import StationApi
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.events import EventLog
from fluxglow.domain.job import Job

ALARM = "history"
MAX_INCOMING_BYTES = 1 << 16
MAX_WAITING = 3000  # messages; what is dropped is asked for again
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 3  # between attempts to connect; it doubles
PARTING_S = 2
ECHO_S = 2


class PeersConnector:
    def __init__(self, config: MqttConfig, name: str, station: StationApi, events: EventLog) -> None:
        self._config, self._name, self._station = config, name, station
        self._link: tuple[Client, Exchange] | None = None
        self._limit_bytes: int | None = None
        self._heard: queue.Queue[tuple[str, bytes]] = queue.Queue(MAX_WAITING)
        self._news, self._lost = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self._pause_s, self._connect_at, self._well_at = FIRST_PAUSE_S, 0.0, time.monotonic()
        self._fault = ""
        events.subscribe(ALARM, (), self._news.set)  # it reads the log by pages, so it is owed nothing

    def jobs(self) -> list[Job]:
        return [Job("history", self.step, vital=False)]

    def close(self) -> None:
        """The last findings go out, since nobody can ask a station that has stopped."""
        self._news.set()
        if self._lock.acquire(timeout=PARTING_S) and self._link:  # and never released
            client, exchange = self._link
            with suppress(OSError, RuntimeError):
                for sent in self._send(client, exchange)[-1:]:
                    sent.wait_for_publish(PARTING_S)
            self.hang_up()

    def hang_up(self) -> None:
        link, self._link = self._link, None
        if link:
            link[0].on_disconnect = None
            link[0].disconnect()
            link[0].loop_stop()

    def step(self, wait_s: float = 1) -> None:
        with self._lock:
            try:
                self._serve()
            except FluxglowError as error:
                self.hang_up()
                self._fault, self._connect_at = str(error), time.monotonic() + self._pause_s
                self._pause_s = min(2 * self._pause_s, LONGEST_PAUSE_S)
            self._report()
        self._news.wait(wait_s if self._link else min(wait_s, self._pause_s))
        self._news.clear()

    def _serve(self) -> None:
        if self._link is None and time.monotonic() < self._connect_at:
            return
        client, exchange = self._link or self._connect()
        if self._lost.is_set():
            raise BrokerError("the broker has hung up; if it keeps doing so, check its ACL")
        heard = [self._heard.get() for _ in range(self._heard.qsize())]
        with suppress(OSError):  # the storage alarm tells of that, and those pages are asked for again
            exchange.hear(heard, time.monotonic())
        self._send(client, exchange)
        if heard:
            self._pause_s, self._fault, self._well_at = FIRST_PAUSE_S, "", time.monotonic()

    def _connect(self) -> tuple[Client, Exchange]:
        # No station's name has a colon.
        session = connect(
            self._config, f"fluxglow-{self._name}:history", max_incoming_bytes=MAX_INCOMING_BYTES
        )
        client, self._limit_bytes = session.client, session.max_packet_bytes
        self._lost.clear()
        client.on_disconnect = lambda *_: self._dropped()
        client.on_message = lambda _c, _d, message: self._queue(message.topic, bytes(message.payload))
        client.loop_start()
        client.subscribe([(topic("+", level), 1) for level in LEVELS])
        self._link = client, Exchange(self._name, self._station.history, time.monotonic(), self._limit_bytes)
        return self._link

    def _dropped(self) -> None:
        self._lost.set()
        self._news.set()

    def _queue(self, heard_on: str, payload: bytes) -> None:
        if len(payload) <= MAX_INCOMING_BYTES:
            with suppress(queue.Full):
                self._heard.put_nowait((heard_on, payload))
            self._news.set()

    def _send(self, client: Client, exchange: Exchange) -> list[MQTTMessageInfo]:
        return [
            client.publish(each.topic, each.payload, 1, each.retain)
            for each in exchange.due(time.monotonic())
            if len(each.payload.encode()) + HEADER_BYTES <= (self._limit_bytes or MAX_INCOMING_BYTES)
        ]

    def _report(self) -> None:
        now = time.monotonic()
        trouble = self._link[1].trouble(now) if self._link else None
        if self._fault and not trouble:  # a new connection proves nothing until something is heard on it
            if now <= self._well_at + LATE_S:
                return
            trouble = self._fault
        message = f"a part that failed at another station may pass here, and be recalled later: {trouble}"
        self._station.health.report(ALARM, message if trouble else None)


def try_sharing(config: MqttConfig, name: str) -> str:
    """For `fluxglow check`. A broker may grant a subscription and withhold the messages, so one is sent."""
    if not config.share_history:
        return "not shared, since mqtt.share_history is false"
    echo = threading.Event()
    with suppress(BrokerError), connected(config) as client:
        client.on_message = lambda *_: echo.set()
        subscribe(client, topic("+", ASK))
        publish(client, topic(name, ASK), Ask(station="", after="").model_dump_json())
        echo.wait(ECHO_S)
    return "shared with the stations on this broker" if echo.is_set() else f"NOT shared: {DENIED}"
