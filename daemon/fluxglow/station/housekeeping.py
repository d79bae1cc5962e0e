"""Slow chores, on a thread of their own."""

import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

from fluxglow.domain.result import timestamp
from fluxglow.records.connection import DamagedError
from fluxglow.records.database import CHECKED_AT_ONCE_BYTES, Database
from fluxglow.records.retention import add_milestone, prune, surely_older_than
from fluxglow.records.system_checks import last_good_check
from fluxglow.station.alarms import Alarms
from fluxglow.station.config import StationTables

ROUND_S = 3600
SWEPT_DAYS = 7  # the newest folders of images, in which a crash may have left something
PAUSE_S = 0.002  # between batches, which lets the line at the database


class Housekeeping:
    def __init__(self, config: StationTables, db: Database, alarms: Alarms) -> None:
        self._db, self._alarms, self._checked = db, alarms, config.system_check is not None
        days = config.station.keep_passed_days
        self._keep = timedelta(days=days) if days else None
        self._verified = db.path.stat().st_size <= CHECKED_AT_ONCE_BYTES

    def step(self) -> None:
        if not self._verified:
            self._verify()
        with suppress(OSError):  # the storage alarm tells of that
            add_milestone(self._db)
        with suppress(OSError):
            if self._keep:
                self._prune(self._keep)
            self._sweep()
        time.sleep(min(ROUND_S, max(self._keep.total_seconds(), 1)) if self._keep else ROUND_S)

    def _verify(self) -> None:
        """On a connection of its own, so that the line goes on meanwhile."""
        try:
            with closing(Database(self._db.state_dir)) as reader:
                reader.require_sound("quick_check")
        except DamagedError as error:
            self._alarms.report("damaged", str(error))
        self._verified = True

    def _sweep(self) -> None:
        """Half-written images that a crash left, which no record refers to."""
        for day in sorted((self._db.state_dir / "images").glob("*"))[-SWEPT_DAYS:]:
            for partial in day.glob(".*.partial"):
                if partial.stat().st_mtime < time.time() - ROUND_S:
                    partial.unlink()

    def _prune(self, keep: timedelta) -> None:
        up_to = surely_older_than(self._db, keep.total_seconds())
        if self._checked:
            # A part is above suspicion only once a good check has followed it.
            good = last_good_check(self._db)
            up_to = min(up_to, good.sequence if good else 0)
        fault = None
        for faults in prune(self._db, timestamp(datetime.now(UTC) - keep), up_to):
            fault = fault or next(iter(faults), None)
            time.sleep(PAUSE_S)
        message = f"cannot delete {fault.filename} ({fault.strerror}); check who owns it" if fault else None
        self._alarms.report("retention", message)
