"""A part's disposition and history, and the parts that have become suspect."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from fluxglow.domain.cause import Cause
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import Disposition, DispositionChange, Fate, fate, objection, part_key
from fluxglow.domain.message import Message
from fluxglow.domain.result import Result, timestamp
from fluxglow.domain.system_check import Clearance, Cleared
from fluxglow.errors import RefusedError
from fluxglow.records.database import Database
from fluxglow.records.events import StoredEvents
from fluxglow.records.runs import runs_of, settle
from fluxglow.records.search import decisions_on, last_run, result_for, results_where


class Recall(Message):
    """A run was put in doubt."""

    time: str
    why: Cause
    cleared: Cleared | None


@dataclass(frozen=True)
class Entry:
    """One run in a part's history."""

    result: Result
    decisions: list[Decision]  # oldest first
    recalls: list[Recall]


def fate_of(db: Database, result: Result) -> Fate | None:
    """Of the part that `result` is a run of. The panel has none."""
    runs = runs_of(db, result.sequence)
    return fate(runs) if runs else None


def disposition_at(db: Database, sequence: int) -> Disposition | None:
    """Of the part that result `sequence` is a run of."""
    found: Disposition | None = db.value("SELECT disposition FROM runs WHERE sequence = ?", sequence)
    return found


def objection_to(db: Database, part: str) -> Cause | None:
    """What in its past keeps a new run of `part` from passing."""
    last = None if db.ids_reused else last_run(db, part)
    return objection(runs_of(db, last)) if last else None


def _recalls(db: Database, sequence: int) -> list[Recall]:
    sql = """SELECT json_object('time', time, 'why', json(cause), 'cleared', json(json))
        FROM suspicions LEFT JOIN clearances ON suspicion = number WHERE sequence = ? ORDER BY number"""
    return [Recall.model_validate_json(row[0]) for row in db.rows(sql, sequence)]


def history(db: Database, result: Result) -> list[Entry]:
    """Every run of the part, oldest first."""
    sequences = [run.sequence for run in runs_of(db, result.sequence)] or [result.sequence]
    return [Entry(result_for(db, each), decisions_on(db, each), _recalls(db, each)) for each in sequences]


def reconsider(db: Database, sequence: int) -> str | None:
    """Call this in each transaction that records something about a run. It tells of any change.

    Gives what now keeps a further run of the part from passing.
    """
    if not (runs := runs_of(db, sequence)):
        return None
    previous = disposition_at(db, runs[0].sequence)
    now = settle(db, runs)
    if now.disposition != previous:
        _announce(db, runs[-1].sequence, now, previous)
    return against.text if (against := objection(runs)) else None


def _announce(db: Database, sequence: int, now: Fate, previous: Disposition | None) -> None:
    latest = result_for(db, sequence)
    change = DispositionChange(
        id=str(uuid.uuid4()),
        station=latest.station,
        time=timestamp(),
        part=latest.part,
        disposition=now.disposition,
        previous=previous,
        why=now.why,
        result=latest.id,
        sequence=sequence,
    )
    StoredEvents(db).append("disposition", sequence, change.model_dump_json())


def announce_migrated(db: Database) -> None:
    """Format 1 had no dispositions. Tell of those whose result or decision is owed, or whose pass is void."""
    with db.transaction():
        for (first,) in db.rows(
            """SELECT DISTINCT first FROM runs AS asked WHERE NOT panel AND sequence IN (
                SELECT sequence FROM owed CROSS JOIN events USING (number)
                UNION SELECT sequence FROM runs INDEXED BY runs_by_disposition
                WHERE disposition IN ('rejected', 'held') AND verdict = 'pass')
            AND NOT EXISTS (SELECT 1 FROM runs CROSS JOIN events USING (sequence)
                WHERE first = asked.first AND topic = 'disposition')"""
        ):
            runs = runs_of(db, first)
            _announce(db, runs[-1].sequence, fate(runs), None)


def unchecked_runs(db: Database) -> list[int]:
    """Those since the last good system check. There are none if no check was ever good."""
    good = "SELECT max(sequence) FROM system_checks WHERE passed"
    return [row[0] for row in db.rows(f"SELECT sequence FROM runs WHERE sequence > ({good}) AND NOT panel")]


def suspect(db: Database, causes: Mapping[int, Cause]) -> None:
    """Put those runs in doubt, by their sequence numbers. Each kind of cause does so only once."""
    sql = "INSERT OR IGNORE INTO suspicions SELECT NULL, ?, ?, max(number), ?, ? FROM events RETURNING 1"
    with db.transaction():
        for sequence, why in causes.items():
            if db.write(sql, sequence, timestamp(), why.code, why.model_dump_json()):
                reconsider(db, sequence)


def suspects(db: Database, limit: int, after: int = 0) -> list[Result]:
    """Oldest first."""
    return results_where(db, "suspect AND runs.sequence > ? ORDER BY runs.sequence LIMIT ?", after, limit)


def suspect_count(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM runs WHERE suspect"))


def clear(db: Database, clearance: Clearance) -> None:
    """All the named results, or none."""
    cleared = Cleared(operator=clearance.operator, reason=clearance.reason, time=timestamp())
    with db.transaction():
        for sequence in sorted({result_for(db, key).sequence for key in clearance.results}):
            if not db.value("SELECT suspect FROM runs WHERE sequence = ?", sequence):
                raise RefusedError(f"result {sequence} is not suspect, or no longer; nothing was cleared")
            sql = "INSERT INTO clearances SELECT max(number), ? FROM suspicions WHERE sequence = ?"
            db.write(sql, cleared.model_dump_json(), sequence)
            reconsider(db, sequence)


def current_disposition(db: Database, part: str) -> Disposition | None:
    """Of the latest part with that id. One that is being inspected again is held."""
    if db.value("SELECT 1 FROM parts WHERE sequence IS NULL AND key = ?", part_key(part)):
        return "held"
    last = last_run(db, part)
    return disposition_at(db, last) if last else None
