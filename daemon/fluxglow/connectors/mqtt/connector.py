"""The MQTT connector: it runs the publisher, and hands what that hears to the command desk."""

import threading

from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.desk import CommandDesk
from fluxglow.connectors.mqtt.publisher import MqttPublisher
from fluxglow.domain.api import StationApi
from fluxglow.domain.events import EventLog
from fluxglow.domain.job import Job

BROKER_LIMIT_S = 120  # connecting may take several greetings, each with its own timeout
CLOSING_S = 5


class MqttConnector:
    def __init__(
        self, config: MqttConfig, name: str, station: StationApi, events: EventLog, desk: CommandDesk
    ) -> None:
        self._desk = desk
        self._publisher = MqttPublisher(config, name, events, station.health, self._hear)
        self._publishing = threading.Lock()
        desk.after_replay = self._publisher.retry_now

    def jobs(self) -> list[Job]:
        return [Job("broker", self._publish, BROKER_LIMIT_S), *self._desk.jobs()]

    def close(self) -> None:
        self._publisher.wake()
        if self._publishing.acquire(timeout=CLOSING_S):  # and never released: nothing follows `stopped`
            self._publisher.close()

    def _publish(self) -> None:
        with self._publishing:
            self._publisher.step()

    def _hear(self, payload: bytes) -> None:
        self._desk.hear(payload, lambda reply: self._publisher.say("reply", reply))
