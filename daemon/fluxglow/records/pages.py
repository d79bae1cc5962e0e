"""Reading the event log from a cursor. See `domain.history`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fluxglow.records.database import Database, chain
from fluxglow.records.epochs import current_epoch

BATCH = 200
_CURSOR = re.compile(r"(\w+)\.([0-9]{1,18})\.([0-9]{1,18})\.([0-9]{1,18})\.(\w+)", re.ASCII)


def _seal(db: Database, results: int, decisions: int) -> str:
    """It changes if any of the first so many results and decisions is rewritten, along with its chain."""
    return chain(
        db.value("SELECT digest FROM results WHERE sequence = ?", results) or "",
        db.value("SELECT digest FROM decisions WHERE number = ?", decisions) or "",
    )[:32]


@dataclass(frozen=True)
class Log:
    """The event log as of one moment."""

    db: Database
    last: int  # the number of its last event
    _epoch: str
    _chains: str

    @classmethod
    def now(cls, db: Database) -> "Log":
        last, results, decisions = db.rows(
            """SELECT (SELECT ifnull(max(number), 0) FROM events),
            (SELECT ifnull(max(sequence), 0) FROM results), (SELECT ifnull(max(number), 0) FROM decisions)"""
        )[0]
        return cls(db, last, current_epoch(db).id, f"{results}.{decisions}.{_seal(db, results, decisions)}")

    def cursor(self, number: int) -> str:
        return f"{self._epoch}.{number}.{self._chains}"

    @property
    def head(self) -> str:
        return self.cursor(self.last)

    def resume(self, cursor: str) -> tuple[int, bool]:
        """The last event that the cursor's owner surely has, and whether the records were rewritten since."""
        if not (parts := _CURSOR.fullmatch(cursor)):
            return 0, False
        epoch, number = parts[1], int(parts[2])
        if epoch == self._epoch:
            intact = number <= self.last and parts[5] == _seal(self.db, int(parts[3]), int(parts[4]))
            return number if intact else 0, not intact
        # The numbers after a restore have been used again. Of an epoch that was lost whole, nothing is known.
        sql = """SELECT after_event FROM epochs WHERE number > (SELECT number FROM epochs WHERE id = ?)
            ORDER BY number LIMIT 1"""
        return min(number, self.db.value(sql, epoch) or 0), False

    def events(self, after: int) -> Iterator[tuple[int, str, int, str | None]]:
        """The number, topic, sequence number and payload of each. A result's payload is in `results`."""
        sql = f"""SELECT number, topic, sequence, payload FROM events WHERE number > ? AND number <= ?
            ORDER BY number LIMIT {BATCH}"""
        while rows := self.db.rows(sql, after, self.last):
            yield from map(tuple, rows)
            after = rows[-1][0]
