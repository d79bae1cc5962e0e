"""The station's view of itself: its status, and the alarms that come from watching it over time."""

import threading
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version

from fluxglow.domain.result import Result, timestamp
from fluxglow.plant.alarms import Alarms
from fluxglow.plant.link import Link
from fluxglow.plant.messages import Status
from fluxglow.plant.registers import Fault
from fluxglow.records import outbox
from fluxglow.records.database import Database
from fluxglow.records.journal import last_sequence
from fluxglow.records.search import tallies
from fluxglow.station.config import Config
from fluxglow.station.drift import Drift
from fluxglow.station.setup import Setups
from fluxglow.station.storage import free_mb
from fluxglow.station.system_check import SystemChecks

STATUS_BEATS = 10
BACKLOG_ALARM_S = 60
# These change all the time, so they alone do not make a status worth sending early.
RESTLESS = {"time", "backlog", "backlog_age_s", "free_mb", "sequence", "counts"}


class Monitor:
    def __init__(
        self,
        config: Config,
        db: Database,
        link: Link,
        alarms: Alarms,
        setups: Setups,
        checks: SystemChecks,
        fault: Callable[[], Fault],
        camera: Callable[[], dict[str, str] | None],
    ) -> None:
        self._config, self._db, self._link, self._alarms = config, db, link, alarms
        self._setups, self._checks, self._fault, self._camera = setups, checks, fault, camera
        self._software = version("fluxglow")
        self._drift: dict[str, Drift] = {}  # for the model in service alone
        self._sent: dict[str, object] = {}
        self._lock = threading.Lock()

    def note(self, result: Result) -> None:
        model = self._setups.current.inspector.model
        if self._checks.is_panel(result.part):
            self._checks.raise_alarm(model.sha256, self._alarms)
        elif result.model.sha256 == model.sha256:
            if model.sha256 not in self._drift:
                self._drift = {model.sha256: Drift(model.manifest.baseline)}
            self._drift[model.sha256].add(result)
            self._alarms.update("drift", self._drift[model.sha256].drifted())

    def status(self) -> Status:
        setup = self._setups.current
        model = setup.inspector.model
        backlog, age_s = outbox.backlog(self._db)
        late = age_s > BACKLOG_ALARM_S
        self._alarms.update("backlog", "results have waited over a minute for the broker" if late else None)
        system_check = self._checks.raise_alarm(model.sha256, self._alarms)
        free = 0
        with suppress(OSError):
            free = free_mb(self._db.state_dir)
        return Status(
            station=self._config.station.name,
            state="ready" if self._fault().takes_parts else "not_ready",
            time=timestamp(),
            method=model.manifest.method,
            software=self._software,
            model=model.sha256,
            shadow=setup.shadow.model.sha256 if setup.shadow else None,
            simulated=model.manifest.simulated or self._config.virtual,
            sequence=last_sequence(self._db),
            counts=tallies(self._db),
            backlog=backlog,
            backlog_age_s=round(age_s, 1),
            broker_connected=self._link.connected,
            free_mb=free,
            camera=self._camera(),
            system_check=system_check,
            alarms={code: alarm.message for code, alarm in self._alarms.active().items()},
        )

    def publish(self, *, anyway: bool) -> Status:
        with self._lock:
            status = self.status()
            steady = status.model_dump(exclude=RESTLESS)
            if anyway or steady != self._sent:
                self._link.say("status", status)
            self._sent = steady
            return status

    def greet(self) -> None:
        """Tell a broker that has just been reached all that is so."""
        self.publish(anyway=True)
        for alarm in self._alarms.active().values():
            self._link.say("alarm", alarm)
