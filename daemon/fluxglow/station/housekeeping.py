"""Slow chores, on a thread of their own."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from fluxglow.domain.result import timestamp
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.records.journal import last_sequence
from fluxglow.records.retention import prune
from fluxglow.records.system_checks import last_good_check
from fluxglow.station.config import Config
from fluxglow.station.workers import still_working

ROUND_S = 3600


class Housekeeping:
    def __init__(self, config: Config, db: Database) -> None:
        self._config, self._db = config, db
        self._due = 0.0

    def step(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + ROUND_S
            with suppress(*STORAGE_FAULTS):
                self._sweep()
                self._prune()
        time.sleep(10)

    def _sweep(self) -> None:
        """Half-written images that a crash left, which no record refers to."""
        for day in sorted((self._db.state_dir / "images").glob("*"))[-7:]:
            for partial in day.glob(".*.partial"):
                if partial.stat().st_mtime < time.time() - ROUND_S:
                    partial.unlink()

    def _prune(self) -> None:
        days = self._config.station.keep_passed_days
        if days is None:
            return
        up_to = last_sequence(self._db)
        if self._config.system_check:
            # A part is above suspicion only once a good check has followed it.
            good = last_good_check(self._db)
            up_to = good.sequence if good else 0
        before = timestamp(datetime.now(UTC) - timedelta(days=days))
        after: int | None = 0
        while after is not None:
            after = prune(self._db, before, up_to, after)
            still_working()
            time.sleep(0.002)  # lets the line at the database
