"""Following every station on a broker. One thread does it all, so no queue grows behind a slow disk."""

import math
import re
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from paho.mqtt.client import MQTT_ERR_SUCCESS, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from fluxglow.connectors.mqtt.broker import KEEPALIVE_S, connect, new_client
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.dispatch import MAX_MESSAGE_BYTES
from fluxglow.connectors.mqtt.faults import BrokerError, unreachable
from fluxglow.connectors.mqtt.messages import Reply, topic
from fluxglow.domain.commands import NAME, ReadLog, Replay
from fluxglow.domain.decision import Decision
from fluxglow.domain.text import printable
from fluxglow.fleet.file import ResultFile, as_line
from fluxglow.fleet.ledger import (
    HeardAlarm,
    HeardDisposition,
    HeardResult,
    HeardStatus,
    Ledger,
    WatchedStation,
)
from fluxglow.fleet.replays import Replays

if TYPE_CHECKING:
    from fluxglow.fleet.archive.collector import Collector

TICK_S = 0.1
RECONNECT_S = 1
COMMAND_LIFE = timedelta(minutes=5)  # generous, since the station's clock is not ours
LEVELS = ("result", "status", "alarm", "reply", "disposition", "decision")
OPTIONAL = ("disposition", "decision")  # the status has the counts, and the archive reads the log
NEVER = datetime(9000, 1, 1, tzinfo=UTC)  # reading changes nothing, and a wrong clock must not prevent it


class Watcher:
    def __init__(
        self,
        config: MqttConfig,
        ledger: Ledger,
        file: ResultFile | None,
        silent_after_s: float,
        tell: Callable[[str], None],
        collector: "Collector | None" = None,
    ) -> None:
        self.ledger, self.collector = ledger, collector
        self._tell = tell
        self.connected = False
        self.ignored = 0  # messages that no station would send
        self._config, self._file, self._silent_after_s = config, file, silent_after_s
        for result in file.earlier() if file else ():
            if re.fullmatch(NAME, result.station) and (station := ledger.station(result.station)):
                ledger.is_new(station, result)
        self._replays = Replays(ledger)
        self._started = time.monotonic()
        self._heard_at: dict[str, float] = {}
        self._progress: dict[str, deque[tuple[float, int]]] = {}  # samples of each one's newest number
        self._told: dict[str, tuple[str, dict[str, str], int]] = {}
        self._id = f"watch-{uuid.uuid4()}"
        self._asked = 0
        self._tick_at = self._connect_at = 0.0
        self._client = new_client(config)  # a bad certificate or password file shows at once

    def connect(self) -> None:
        """The first connection. One that is lost later is sought again for ever."""
        self._dial()
        deadline = time.monotonic() + KEEPALIVE_S
        while not self.connected:
            if self._client.loop(TICK_S) != MQTT_ERR_SUCCESS or time.monotonic() > deadline:
                raise unreachable(self._config, "no answer")

    def step(self) -> None:
        if self._client.loop(TICK_S) != MQTT_ERR_SUCCESS:
            self._seek()
        if (now := time.monotonic()) >= self._tick_at:
            self._tick_at = now + TICK_S
            for name, numbers in self._replays.due(now) if self.connected else ():
                self._ask(name, numbers)
            for station in self.ledger.stations.values():
                self._follow(station, now)
            self._collect(now)

    def close(self) -> None:
        self._client.disconnect()
        if self.collector:
            self.collector.keep_overheard(math.inf)

    def alarms_of(self, station: WatchedStation) -> dict[str, str]:
        """Its own, and those that the archive has about it."""
        return station.alarms | (self.collector.alarms(station.name) if self.collector else {})

    def _collect(self, now: float) -> None:
        present = [name for name, each in self.ledger.stations.items() if self.connected and not each.gone]
        for name, request, cursor in self.collector.due(present, now) if self.collector else ():
            command = ReadLog(id=request, expires=NEVER, command="read_log", after=cursor)
            self._client.publish(topic(name, "command"), command.model_dump_json(exclude_none=True), 1)

    def quiet_s(self, station: WatchedStation) -> float:
        return time.monotonic() - self._heard_at.get(station.name, self._started)

    def state_of(self, station: WatchedStation) -> str:
        if not self.connected:
            return "unknown"
        silent = not station.gone and self.quiet_s(station) > self._silent_after_s
        return "silent" if silent else station.state

    def parts_a_minute(self, station: WatchedStation) -> float | None:
        """By its own count, which replays do not inflate."""
        samples = self._progress.get(station.name)
        if not samples or len(samples) < 2:
            return None
        return max(samples[-1][1] - samples[0][1], 0) * 60 / (samples[-1][0] - samples[0][0])

    def _dial(self) -> None:
        self._client = client = connect(self._config, max_incoming_bytes=MAX_MESSAGE_BYTES).client
        client.suppress_exceptions = False  # a full disk must end the command, and not lose results quietly
        client.on_subscribe = lambda _c, _d, _mid, reasons, _p: self._subscribed(reasons)
        client.on_publish = lambda _c, _d, _mid, reason, _p: self._published(reason)
        client.on_message = lambda _c, _d, message: self._hear(message)
        client.subscribe([(topic("+", level), 1) for level in LEVELS])

    def _seek(self) -> None:
        if self.connected:
            self.connected = False
            self._tell("the connection to the broker is lost; trying again")
        time.sleep(TICK_S)
        if time.monotonic() >= self._connect_at:
            self._connect_at = time.monotonic() + RECONNECT_S
            with suppress(BrokerError):
                self._dial()

    def _subscribed(self, reasons: list[ReasonCode]) -> None:
        for level, reason in zip(LEVELS, reasons, strict=False):
            denial = f"the broker answers: {reason}; this login may not read {topic('+', level)}"
            if reason.is_failure and level not in OPTIONAL:
                raise BrokerError(denial)
            if reason.is_failure:
                self._tell(denial)
        self.connected = True
        if self.collector:
            self.collector.ask_again()
        self._tell("following {}:{}".format(*self._config.address))

    def _published(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._tell(f"the broker answers: {reason}; this login may not ask for a replay or a log")

    def _ask(self, name: str, numbers: range) -> None:
        self._asked += 1
        first, last, expires = numbers[0], numbers[-1], datetime.now(UTC) + COMMAND_LIFE
        command = Replay(
            id=f"{self._id}-{self._asked}", expires=expires, command="replay", first=first, last=last
        )
        self._client.publish(topic(name, "command"), command.model_dump_json(exclude_none=True), 1)
        if first in self.ledger.stations[name].gaps:
            self._tell(f"{name}: gap at {first} to {last}; asking for a replay")

    def _hear(self, message: MQTTMessage) -> None:
        try:
            _, name, level = message.topic.split("/")
            if not re.fullmatch(NAME, name):
                raise ValueError(name)
            self._take(name, level, bytes(message.payload), retained=bool(message.retain))
        except (ValueError, RecursionError):
            self.ignored += 1

    def _station(self, name: str) -> WatchedStation:
        if (station := self.ledger.station(name)) is None:
            raise ValueError("too many stations")
        self._heard_at[name] = time.monotonic()
        return station

    def _take(self, name: str, level: str, payload: bytes, *, retained: bool) -> None:
        """Nothing is changed until the message has proved sound."""
        if level == "result":
            result, line = HeardResult.model_validate_json(payload), as_line(payload)
            if result.station != name:  # a broker's ACL vouches for the topic alone
                raise ValueError(result.station)
            if self.ledger.is_new(self._station(name), result) and self._file:
                self._file.append(line)
            self._replays.heard(name, result.sequence)
        elif level == "status":
            status = HeardStatus.model_validate_json(payload)
            self._station(name).hear_status(status, retained=retained)
            if self.collector and status.sequence is None:  # it has gone
                self.collector.ask_again(name)
        elif level == "decision":
            Decision.model_validate_json(payload)
            self._station(name)
        elif level == "disposition":
            change = HeardDisposition.model_validate_json(payload)
            if self.ledger.is_news(self._station(name), change):
                news = f"{change.part} was {change.previous}, and is now {change.disposition}"
                self._tell(f"{name}: {printable(news)}: {printable(change.why[:300])}")
        elif level == "alarm":
            alarm = HeardAlarm.model_validate_json(payload)
            self._station(name).hear_alarm(alarm)
        else:
            reply = Reply.model_validate_json(payload)
            if reply.state == "refused" and (reply.id or "").startswith(self._id):
                self._tell(f"{name}: refused a replay: {printable(reply.message[:300])}")
            elif self.collector:
                self.collector.answered(name, reply, time.monotonic())
        if self.collector and level not in ("alarm", "reply"):
            self.collector.heard(name, level, payload, time.monotonic())

    def _follow(self, station: WatchedStation, now: float) -> None:
        """Sample its pace, and tell what has changed."""
        name, state = station.name, self.state_of(station)
        if station.newest is not None and name in self._heard_at and station.state != "unknown":
            samples = self._progress.setdefault(name, deque(maxlen=31))
            if not samples or now - samples[-1][0] >= 2:
                samples.append((now, station.newest))
        was, alarms, resets = self._told.get(name, ("unknown", {}, 0))
        active = self.alarms_of(station)
        if (was, alarms, resets) == (state, active, station.resets) or not self.connected:
            return
        self._told[name] = state, active, station.resets
        news = [state.replace("_", " ")] * (state != was)
        news += [f"its records were reset; following them from {station.reset_at}"] * (
            station.resets != resets
        )
        news += [f"alarm {code}: {text}" for code, text in active.items() if alarms.get(code) != text]
        news += [f"alarm {code} is over" for code in alarms if code not in active and not station.gone]
        for each in news:
            self._tell(f"{name}: {each}")
