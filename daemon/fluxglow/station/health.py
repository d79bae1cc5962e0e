"""The one state of a station's health. See `domain.health.Health`."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import get_args

from fluxglow.domain.disposition import Disposition
from fluxglow.domain.health import Alarm, Delivery, Fault, Status
from fluxglow.domain.result import Verdict, timestamp
from fluxglow.domain.software import SOFTWARE
from fluxglow.domain.source import Source
from fluxglow.records.counts import tallies
from fluxglow.records.database import Database
from fluxglow.records.dispositions import suspect_count, suspects
from fluxglow.records.epochs import current_epoch, open_gap
from fluxglow.records.oversight import at_risk, open_misses
from fluxglow.records.parts import name_of
from fluxglow.records.peers import recalled_parts
from fluxglow.records.search import Query, every, last_sequence, result_for
from fluxglow.records.system_checks import last_good_check
from fluxglow.station.alarms import MAX_PARTS, Alarms
from fluxglow.station.setup import Setups
from fluxglow.station.storage import free_mb
from fluxglow.station.system_check import CheckStanding, SystemChecks

STATUS_BEATS = 10
NAMED = 3  # parts, in an alarm's sentence
# These change all the time, so they alone do not make a status worth sending early.
RESTLESS = {"time", "backlog", "backlog_age_s", "free_mb", "sequence", "counts", "dispositions"}
INCOMPLETE = (
    "the state folder has been put back or copied, so the records may lack a part's failure. Nothing is "
    "released without an inspector. Compare them with what the plant received, and send `reconcile` with "
    "the parts that were held or rejected in the lost time. If a system check has failed since, name those "
    "that were accepted after the last good one too"
)


class StationHealth:
    def __init__(
        self,
        name: str,
        db: Database,
        alarms: Alarms,
        setups: Setups,
        checks: SystemChecks,
        source: Source,
        stopping: threading.Event,
    ) -> None:
        self.beats = 0
        self._name, self._db, self._alarms, self._stopping = name, db, alarms, stopping
        self._setups, self._checks, self._source = setups, checks, source
        self._delivery: Callable[[], Delivery] = Delivery
        self._told: dict[str, object] = {}
        self._misses: list[int] = []  # that the alarm tells of
        self._lock = threading.Lock()  # so that an older finding never overwrites a newer one

    @property
    def fault(self) -> Fault:
        active = self._alarms.active()
        gravest_first = {
            Fault.RESULTS_WAITING: "results_waiting" in active,
            Fault.STOPPING: self._stopping.is_set() or "stuck" in active,
            Fault.STORAGE: "storage" in active or "damaged" in active,
            Fault.SOURCE: not self._alarms.is_well(self._source.name),
            Fault.SYSTEM_CHECK: "system_check" in active,
        }
        return next((fault for fault, holds in gravest_first.items() if holds), Fault.NONE)

    def alarms(self) -> list[Alarm]:
        return list(self._alarms.active().values())

    def report(self, code: str, message: str | None, parts: Sequence[str] = ()) -> None:
        self._alarms.report(code, message, parts)

    def follow_delivery(self, look: Callable[[], Delivery]) -> None:
        self._delivery = look

    def subscribe(self, listener: Callable[[Alarm | Status], None]) -> None:
        self._alarms.listeners.append(listener)

    def beat(self, stuck: list[str]) -> Status:
        """About once a second. The watchdog and all heartbeats stop together, when `beats` does."""
        self.report("stuck", f"no progress in: {', '.join(stuck)}; restart the station" if stuck else None)
        status = self.status()
        steady = status.model_dump(exclude=RESTLESS)
        if self.beats % STATUS_BEATS == 0 or steady != self._told:
            for listener in self._alarms.listeners:
                listener(status)
        self._told = steady
        self.beats += not stuck
        return status

    def status(self) -> Status:
        """Also brings up to date the alarms that follow from the records."""
        with self._lock:
            db, setup = self._db, self._setups.current
            lead, standing = setup.lead, self._checks.standing(setup.method, setup.lead.model)
            delivery = self._delivery()
            self._report_check(standing)
            self.report("records_incomplete", None if open_gap(db) is None else INCOMPLETE)
            self._report_recalled()
            self._report_misses()
            suspect_parts = self._report_suspects()
            free, fault = 0, self.fault
            with suppress(OSError):  # the storage alarm tells of that
                free = free_mb(db.state_dir)
            return Status(
                station=self._name,
                state="ready" if fault.takes_parts else "not_ready",
                fault=fault.name.lower(),
                time=timestamp(),
                method=setup.method,
                software=SOFTWARE,
                model=lead.model,
                shadow=lead.shadow,
                recipes={recipe.part_number: setup.service(recipe).status for recipe in setup.recipes},
                qualification=setup.service(setup.recipe(None)).qualification,
                assisted=bool(setup.assisted),
                assisted_why=setup.assisted,
                epoch=(epoch := current_epoch(db)).id,
                epoch_start=epoch.start,
                simulated=any(each.simulated for each in (lead, *setup.services.values()))
                or self._source.traits.virtual,
                sequence=last_sequence(db),
                counts=tallies(db, get_args(Verdict)),
                dispositions=tallies(db, get_args(Disposition)),
                suspects=suspect_parts,
                backlog=delivery.backlog,
                backlog_age_s=round(delivery.age_s, 1),
                has_broker=delivery.connected is not None,
                broker_connected=bool(delivery.connected),
                free_mb=free,
                camera=self._source.device,
                system_check=standing.state,
                check_cause=standing.cause,
                check_due=standing.due,
                alarms={alarm.code: alarm.message for alarm in self.alarms()},
            )

    def _report_check(self, standing: CheckStanding) -> None:
        message = f"{standing.cause.text}. Nothing passes until the panel does" if standing.cause else None
        if message != self._alarms.message("system_check"):
            good = last_good_check(self._db)
            passed = every(self._db, Query(verdict="pass", after_sequence=good.sequence)) if good else []
            self.report("system_check", message, [result.part for result in islice(passed, MAX_PARTS)])

    def _report_recalled(self) -> None:
        parts = recalled_parts(self._db)
        message = f"accepted parts with a finding at another station or under a near spelling: {len(parts)}"
        self.report("recalled", f"{message}; fetch them, and decide" if parts else None, parts[:MAX_PARTS])

    def _report_misses(self) -> None:
        if (missed := open_misses(self._db)) == self._misses:
            return
        parts, message = [result.part for result in islice(at_risk(self._db), MAX_PARTS)], None
        if missed:
            others = f" and {len(missed) - 1} more" * (len(missed) > 1)
            risk = f"All parts that its model has released are at risk, such as {', '.join(parts[:NAMED])}"
            message = (
                f"an inspector has found a flaw in {name_of(result_for(self._db, missed[-1]))}{others}, "
                f"which the machine had passed. {risk if parts else 'Its model has released no part alone'}. "
                "See the agreement report"
            )
        self.report("missed_crack", message, parts)
        self._misses = missed

    def _report_suspects(self) -> int:
        count = suspect_count(self._db)
        message = (
            f"parts that were accepted, and are now in doubt: {count}; inspect them again, or clear them"
        )
        if (message if count else None) != self._alarms.message("suspects"):
            parts = [result.part for result in suspects(self._db, MAX_PARTS)]
            self.report("suspects", message if count else None, parts)
        return count
