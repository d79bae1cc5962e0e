"""The station's bundles, worked out again only when something has been recorded."""

import threading
from dataclasses import dataclass
from pathlib import Path

from fluxglow.bundle.inspection import (
    Inspection,
    by_bundle,
    choose,
    in_order,
    latest_inspection,
    read_tube_list,
)
from fluxglow.bundle.report import Report
from fluxglow.bundle.scans import RecordedScan, recorded_scans
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.database import Database
from fluxglow.records.search import Query, every, last_sequence
from fluxglow.records.trail import changed_since, last_change

MOST_SCANS = 50_000  # the latest are read: two outages of a large steam generator, with both legs


@dataclass(frozen=True)
class Shown:
    report: Report
    names: list[str]  # of the bundles that it is made of
    others: list[str]  # every bundle of this outage
    cut_short: bool  # there are older scans than those that were read
    fault: str  # why the list of tubes could not be read


class Bundles:
    def __init__(self, db: Database, tubes: Path | None) -> None:
        self._db, self._tubes, self._lock = db, tubes, threading.Lock()
        self._scans: dict[int, RecordedScan] = {}
        self._read_to: tuple[int, int, int] | None = None
        self._last: tuple[object, Shown] | None = None

    def _catch_up(self) -> None:
        db, now = self._db, last_change(self._db)
        results = (
            changed_since(db, self._read_to)
            if self._read_to
            else every(db, Query(after_sequence=max(last_sequence(db) - MOST_SCANS, 0)))
        )
        scans = recorded_scans(db, (result for result in results if result.method == "mfl"))
        self._scans |= {scan.sequence: scan for scan in scans}
        self._read_to = now

    def _listed(self) -> tuple[list[str] | None, str]:
        try:
            return read_tube_list(self._tubes) if self._tubes else None, ""
        except FluxglowError as error:
            return None, str(error)

    def shown(self, names: list[str]) -> Shown:
        """With no `names`, the bundle that was scanned last."""
        with self._lock:
            self._catch_up()
            listed, fault = self._listed()
            asked = (self._read_to, names, listed, fault)
            if self._last is None or self._last[0] != asked:
                scans = in_order(self._scans.values())
                bundles = by_bundle(latest_inspection(scans)[1])
                names = names or [name for name, own in bundles.items() if own[-1] is scans[-1]][:1]
                inspection = choose(scans, names, listed=listed) if scans else Inspection("", [], [], listed)
                cut_short = last_sequence(self._db) > MOST_SCANS
                self._last = asked, Shown(Report(inspection), names, list(bundles), cut_short, fault)
            return self._last[1]
