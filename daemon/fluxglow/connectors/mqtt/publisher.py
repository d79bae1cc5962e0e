"""The station's connection to the broker.

Each connection gets a new paho client, so nothing lingers in paho's memory: the event log is the only queue.
Paho's callbacks only queue actions, and one thread does them in order.
"""

import logging
import queue
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from fluxglow.connectors.mqtt.broker import BrokerSession, Will, connect, new_client
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.dispatch import Dispatch
from fluxglow.connectors.mqtt.faults import unreachable
from fluxglow.connectors.mqtt.messages import Offline, topic
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.events import BROKER, EventLog
from fluxglow.domain.health import Alarm, Delivery, Health, Status
from fluxglow.domain.message import Message

log = logging.getLogger(__name__)

BACKLOG_ALARM_S = 60
RETRY_S = 10
FORGIVE_S = 300
MAX_INCOMING_BYTES = 1 << 16
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 3  # between attempts to connect; it doubles
FLAPPING_DROPS, FLAPPING_S = 5, 30  # two clients of one name throw each other out far more often than this
PARTING_S = 3


class MqttPublisher:
    def __init__(
        self,
        config: MqttConfig,
        station: str,
        events: EventLog,
        health: Health,
        hear: Callable[[bytes], None],
    ) -> None:
        """`hear` is given each command on paho's thread, and must only queue it."""
        new_client(config)  # a bad certificate or password file stops the start, and is not retried for ever
        self._config, self._station, self._health, self._hear = config, station, health, hear
        self._events, self._dispatch = events, Dispatch(events)
        self._actions: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._client: Client | None = None
        self._refused: BrokerSession | None = None  # while it has no subscription to the commands
        self._numbers: dict[int, int] = {}  # from paho's message id to the event's number
        self._pause_s = FIRST_PAUSE_S
        self._drops: deque[float] = deque(maxlen=FLAPPING_DROPS)
        self._connect_at = self._retry_at = self._forgive_at = 0.0
        events.subscribe(BROKER, ("result", "decision", "disposition"), self.wake)
        health.subscribe(self._tell)
        health.follow_delivery(self._delivery)

    def wake(self) -> None:
        self._actions.put(lambda: None)

    def retry_now(self) -> None:
        self._actions.put(partial(self._dispatch.retry, forgive=True))

    def say(self, level: str, message: Message) -> None:
        """Publish what is of no use later: a status, an alarm or a reply. Dropped while disconnected."""
        self._actions.put(partial(self._say, level, message))

    def step(self) -> None:
        if self._client is None and time.monotonic() >= self._connect_at:
            self._connect()
        with suppress(queue.Empty):
            self._actions.get(timeout=1 if self._client else self._pause_s)()
            for _ in range(self._actions.qsize()):
                self._actions.get_nowait()()
        self._send()

    def close(self) -> None:
        """Give the broker a moment to take the last results, and leave without the will being sent."""
        deadline = time.monotonic() + PARTING_S
        self.wake()
        while self._client and time.monotonic() < deadline:
            self.step()
            if self._dispatch.idle:
                break
        if self._client:
            stopped = Offline(station=self._station, state="stopped").model_dump_json()
            with suppress(RuntimeError):
                self._client.publish(topic(self._station, "status"), stopped, 1, True).wait_for_publish(
                    PARTING_S
                )
        self._hang_up()

    def _connect(self) -> None:
        offline = Offline(station=self._station, state="offline").model_dump_json()
        try:
            session = connect(
                self._config,
                f"fluxglow-{self._station}",
                will=lambda: Will(topic(self._station, "status"), offline, retain=True),
                max_incoming_bytes=MAX_INCOMING_BYTES,
            )
        except FluxglowError as error:
            self._failed(error)
            return
        self._client = client = session.client
        client.on_disconnect = lambda c, _d, _f, _reason, _p: self._post(c, self._dropped)
        client.on_subscribe = lambda c, _d, _mid, reasons, _p: self._post(
            c, self._subscribed, session, *reasons
        )
        client.on_publish = lambda c, _d, mid, reason, _p: self._post(c, self._acknowledged, mid, reason)
        client.on_message = lambda _c, _d, message: self._heard(message)
        client.loop_start()
        log.info("connected to the broker in MQTT %s", session.version)
        self._subscribe(session)
        self._dispatch.connected(session.max_packet_bytes)
        self._pause_s = FIRST_PAUSE_S
        self._health.report("broker", None)
        self._tell(self._health.status())
        for alarm in self._health.alarms():
            self._tell(alarm)

    def _delivery(self) -> Delivery:
        backlog, age_s = self._events.backlog(BROKER)
        late = age_s > BACKLOG_ALARM_S
        self._health.report("backlog", "results have waited over a minute for the broker" if late else None)
        return Delivery(self._client is not None, backlog, age_s)

    def _tell(self, news: Alarm | Status) -> None:
        self.say("alarm" if isinstance(news, Alarm) else "status", news)

    def _post(self, client: Client, action: Callable[..., None], *arguments: object) -> None:
        self._actions.put(lambda: action(*arguments) if client is self._client else None)

    def _heard(self, message: MQTTMessage) -> None:
        if message.retain:
            log.warning("ignored a retained command")
        else:
            self._hear(bytes(message.payload))

    def _subscribe(self, session: BrokerSession) -> None:
        # Under 3.1.1 a stored command still arrives, but marked as retained.
        how = SubscribeOptions(1, retainAsPublished=True, retainHandling=2) if session.version == "5" else 1
        session.client.subscribe([(topic(self._station, "command"), how)])  # type: ignore[arg-type]

    def _subscribed(self, session: BrokerSession, reason: ReasonCode) -> None:
        self._refused = session if reason.is_failure else None
        problem = (
            f"the broker answers {reason} to a subscription to {topic(self._station, 'command')}, "
            "so no command is heard; check its ACL"
        )
        self._health.report("subscription", problem if self._refused else None)

    def _dropped(self) -> None:
        self._drops.append(time.monotonic())
        self._failed(unreachable(self._config, "the connection was lost"))

    def _failed(self, error: FluxglowError) -> None:
        self._hang_up()
        self._dispatch.disconnected()
        self._health.report("broker", str(error))
        self._connect_at = time.monotonic() + self._pause_s
        self._pause_s = min(2 * self._pause_s, LONGEST_PAUSE_S)

    def _hang_up(self) -> None:
        client, self._client = self._client, None
        self._numbers.clear()
        self._refused = None
        if client:
            client.disconnect()
            client.loop_stop()

    def _acknowledged(self, mid: int, reason: ReasonCode) -> None:
        if mid in self._numbers:
            self._dispatch.acknowledged(self._numbers.pop(mid), str(reason) if reason.is_failure else None)

    def _say(self, level: str, message: Message) -> None:
        payload = message.model_dump_json()
        if self._client and self._dispatch.fits(payload):
            self._client.publish(topic(self._station, level), payload, 1, retain=level == "status")

    def _send(self) -> None:
        now = time.monotonic()
        if now >= self._retry_at and self._dispatch.idle:
            self._dispatch.retry(forgive=now >= self._forgive_at)
            self._retry_at = now + RETRY_S
            if self._refused:
                self._subscribe(self._refused)
            if now >= self._forgive_at:
                self._forgive_at = now + FORGIVE_S
        with suppress(OSError):  # the storage alarm tells of that
            self._dispatch.settle()
        if self._client:
            for event in self._dispatch.take():
                sent = self._client.publish(topic(self._station, event.topic), event.payload, 1)
                self._numbers[sent.mid] = event.number
        self._raise_alarms(now)

    def _raise_alarms(self, now: float) -> None:
        self._health.report("undelivered", str(self._dispatch.failure or ""))
        flapping = len(self._drops) == self._drops.maxlen and now - self._drops[0] < FLAPPING_S
        self._health.report(
            "flapping",
            "the broker keeps dropping us; has another station the same name?" if flapping else None,
        )
