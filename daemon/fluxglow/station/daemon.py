"""Wires a station together, runs it, and stops it in good order."""

import logging
import threading
import time

from pydantic import JsonValue

from fluxglow.domain.result import Result
from fluxglow.plant.alarms import Alarms
from fluxglow.plant.link import Link
from fluxglow.plant.registers import Fault
from fluxglow.records.database import Database
from fluxglow.records.decisions import Proposal, decide
from fluxglow.records.system_checks import Readings, add_readings
from fluxglow.sources.camera.camera import Camera
from fluxglow.station.carousel import Carousel
from fluxglow.station.commands import Commands
from fluxglow.station.config import Config, FolderConfig
from fluxglow.station.console_host import ConsoleHost
from fluxglow.station.folder import Folder
from fluxglow.station.housekeeping import Housekeeping
from fluxglow.station.intake import Intake
from fluxglow.station.line import Line
from fluxglow.station.lock import lock_state
from fluxglow.station.monitor import STATUS_BEATS, Monitor
from fluxglow.station.notify import notify
from fluxglow.station.setup import Setups
from fluxglow.station.shadow import Shadow
from fluxglow.station.shutter import Shutter
from fluxglow.station.storage import Storage
from fluxglow.station.system_check import SystemChecks
from fluxglow.station.workers import Worker

log = logging.getLogger(__name__)

DRAIN_S = 15


class Station:
    def __init__(self, config: Config) -> None:
        own = config.station
        self.stopping = threading.Event()
        self._name = own.name
        self._lock = lock_state(own.state_dir)
        self._db = db = Database(own.state_dir, write=True)
        self._setups = setups = Setups(own, db)
        self._alarms = alarms = Alarms(own.name)
        self._storage = storage = Storage(own.state_dir, own.min_free_mb, alarms, self.stopping)
        self._link = link = Link(config.mqtt, own.name, db, alarms)
        checks = SystemChecks(config.system_check, db)
        self._intake = intake = Intake(config, db, setups, storage, checks)
        self._line = line = Line(own.name, db, intake, storage, checks, config.virtual)
        self._shadow = Shadow(db)
        self._beats = 0

        self._source: Folder | Shutter
        if isinstance(config.source, FolderConfig):
            shutter, self._source = None, Folder(config.source, db, intake, line, setups, alarms)
            self._source_worker = Worker("folder", self._source.step)
        else:
            camera = Camera(
                config.source,
                own.state_dir,
                prefer_raw=lambda: setups.current.inspector.examiner.pixel_format.raw,
            )
            shutter = self._source = Shutter(camera, intake, line, alarms)
            self._source_worker = Worker("camera", shutter.step, 2 * camera.longest_call_s)
        # Where a PLC moves the parts, nobody else can know which one is before the camera.
        self.commands = Commands(db, link, setups, None if config.plc else shutter)
        self._monitor = Monitor(
            config,
            db,
            link,
            alarms,
            setups,
            checks,
            self._fault,
            lambda: shutter.camera.state if shutter else None,
        )
        self._link_worker = Worker("broker", link.step, 120)
        self._vital = [
            Worker("line", line.step, 120),
            self._link_worker,
            Worker("commands", self.commands.step, 300),
        ]
        if config.plc and shutter:
            from fluxglow.plant.modbus import Modbus

            carousel = Carousel(db, shutter, self._fault, lambda: self._beats)
            self._vital.append(Worker("plc", Modbus(config.plc, carousel).step))
        # Whatever befalls these, the line goes on.
        self._helpers = [Worker("shadow", self._shadow.step), Worker("chores", Housekeeping(config, db).step)]
        self._console = None
        if config.console:
            services = {"status": self._tell_status, "readings": self._take_readings, "decide": self._decide}
            self._console = ConsoleHost(config, services, alarms)
            self._helpers.append(Worker("console", self._console.step))

        line.on_result = self._announce
        link.on_command, link.on_connect = self.commands.hear, self._monitor.greet
        alarms.on_change = lambda alarm: link.say("alarm", alarm)

    def run(self) -> bool:
        """Until `stopping` is set. False if a thread died, and the station needs a fresh start."""
        self._storage.look()
        unfinished = self._intake.reopen()
        for worker in self._vital:
            worker.start()
        self._source.recover(unfinished)
        self._source_worker.start()
        for worker in self._helpers:
            worker.start()
        notify("READY=1")
        log.info("%s is running, with model %s", self._name, self._setups.current.inspector.model.sha256[:12])
        vital = [*self._vital, self._source_worker]
        while not self.stopping.is_set() and all(worker.is_alive() for worker in vital):
            self._beat([worker.name for worker in vital if worker.stuck])
            self.stopping.wait(1 if self._source.ready or self._beats > 30 else 0.1)
        healthy = self.stopping.is_set()
        self._stop()
        return healthy

    def _beat(self, stuck: list[str]) -> None:
        self._storage.look()
        self._alarms.update(
            "stuck", f"no progress in: {', '.join(stuck)}; restart the station" if stuck else None
        )
        status = self._monitor.publish(anyway=self._beats % STATUS_BEATS == 0)
        if not stuck:
            # The watchdog and the PLC's heartbeat stop together.
            self._beats += 1
            notify(f"WATCHDOG=1\nSTATUS={status.state}, {status.sequence} results, {status.backlog} unsent")

    def _stop(self) -> None:
        notify("STOPPING=1")
        self.stopping.set()
        self._intake.closed = True
        deadline = time.monotonic() + DRAIN_S
        self._source_worker.end(DRAIN_S)
        self._line.wait_until_empty(0 if self._storage.fault else max(deadline - time.monotonic(), 1))
        if self._console:
            self._console.close()
        if isinstance(self._source, Shutter) and not self._source_worker.is_alive():
            self._source.camera.close()
        self._link_worker.end()
        self._link.wake()
        self._link_worker.end(5)
        if not self._link_worker.is_alive():
            self._link.close()
        log.info("%s has stopped", self._name)

    def _fault(self) -> Fault:
        alarms = self._alarms.active()
        conditions = {
            Fault.STOPPING: self.stopping.is_set() or "stuck" in alarms,
            Fault.STORAGE: "storage" in alarms,
            Fault.CAMERA: not self._source.ready,
            Fault.SYSTEM_CHECK: "system_check" in alarms,
        }
        return next((fault for fault, holds in conditions.items() if holds), Fault.NONE)

    def _announce(self, result: Result) -> None:
        self._link.wake()
        self._monitor.note(result)
        if candidate := self._setups.current.shadow:
            self._shadow.offer(result, candidate)

    def _tell_status(self, _: JsonValue) -> JsonValue:
        return self._monitor.status().model_dump(mode="json")

    def _take_readings(self, readings: JsonValue) -> None:
        add_readings(self._db, Readings.model_validate(readings))

    def _decide(self, proposal: JsonValue) -> None:
        decide(self._db, Proposal.model_validate(proposal))
        self._link.wake()
