"""Runs a station's threads, and stops them in good order."""

import logging
import time

from fluxglow.app.config import Config
from fluxglow.app.notify import notify
from fluxglow.app.wiring import new_connectors, new_source
from fluxglow.domain.commands import new_command
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.health import Fault
from fluxglow.domain.job import Job
from fluxglow.records.database import DATABASE, Database
from fluxglow.runtime.lock import lock_state
from fluxglow.runtime.workers import Worker
from fluxglow.station.station import Station

log = logging.getLogger(__name__)

DRAIN_S = 15  # systemd allows the stop three times this
# Opening may migrate the database. With years of results, that outlasts a usual start.
LARGE_BYTES, OPENING_S = 256 << 20, 3600
BEAT_S = 1
# Until its source is up, a station beats faster, so that it says `ready` as soon as it is.
EAGER_BEAT_S, EAGER_BEATS = 0.1, 30


class Daemon:
    def __init__(self, config: Config) -> None:
        own = config.station
        self._name = own.name
        self._lock = lock_state(own.state_dir)
        if (path := own.state_dir / DATABASE).exists() and path.stat().st_size > LARGE_BYTES:
            notify(f"EXTEND_TIMEOUT_USEC={OPENING_S * 10**6}")
        self._db = Database(own.state_dir, write=True, ids_reused=own.reuse_part_ids)
        self._source = new_source(config)
        self._station = Station(config, self._db, self._source)
        self._connectors = list(new_connectors(config, self._station, self._station.events))
        self._workers: list[Worker] = []

    def stop(self) -> None:
        self._station.stopping.set()

    def reload(self) -> None:
        try:
            log.info(
                "reloaded; the model is %.12s", self._station.command(new_command("reload", {}))["model"]
            )
        except FluxglowError as error:
            log.error("the reload changed nothing: %s", error)

    def run(self) -> bool:
        """Until `stop`. False if a thread died, and the station needs a fresh start."""
        station, health = self._station, self._station.health
        model = health.status().model
        for job in station.jobs:
            self._start(job)
        source = self._start(station.start_source())
        for connector in self._connectors:
            for job in connector.jobs():
                self._start(job)
        notify("READY=1")
        log.info("%s is running, with %s", self._name, f"model {model:.12}" if model else "no model yet")
        vital = [worker for worker in self._workers if worker.job.vital]
        while not station.stopping.is_set() and all(worker.is_alive() for worker in vital):
            starting = health.fault is Fault.SOURCE and health.beats < EAGER_BEATS
            stuck = [worker.name for worker in vital if worker.stuck]
            failing = ", ".join(f"{each.name} ({each.failure})" for each in self._workers if each.failure)
            health.report("failing", f"failed, and is being tried again: {failing}" if failing else None)
            status = station.beat(stuck)
            if not stuck:
                notify(
                    f"WATCHDOG=1\nSTATUS={status.state}, {status.sequence} results, {status.backlog} unsent"
                )
            station.stopping.wait(EAGER_BEAT_S if starting else BEAT_S)
        healthy = station.stopping.is_set()
        self._wind_down(source)
        return healthy

    def _start(self, job: Job) -> Worker:
        self._workers.append(worker := Worker(job))
        worker.start()
        return worker

    def _wind_down(self, source: Worker) -> None:
        notify("STOPPING=1")
        self.stop()
        deadline = time.monotonic() + DRAIN_S
        source.end(DRAIN_S)
        self._station.drain(max(deadline - time.monotonic(), 1))
        if not source.is_alive():
            self._source.close()
        for worker in self._workers:
            worker.end()
        for connector in self._connectors:
            connector.close()
        self._station.close()
        self._db.close()
        log.info("%s has stopped", self._name)
