"""A part's disposition and history, and the parts that a failed system check has made suspect."""

import uuid
from dataclasses import dataclass

from fluxglow.domain.cause import Cause
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import Disposition, DispositionChange, Fate, fate, objection, part_key
from fluxglow.domain.result import Result, timestamp
from fluxglow.domain.system_check import Clearance, Cleared, SystemCheck
from fluxglow.errors import RefusedError
from fluxglow.records.database import Database
from fluxglow.records.events import StoredEvents
from fluxglow.records.runs import runs_of, settle
from fluxglow.records.search import decisions_on, last_run, result_for, results_where
from fluxglow.records.system_checks import check_at


@dataclass(frozen=True)
class Entry:
    """One run in a part's history."""

    result: Result
    decisions: list[Decision]  # oldest first
    failed_check: SystemCheck | None  # the one that followed it, and made it suspect
    cleared: Cleared | None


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


def history(db: Database, result: Result) -> list[Entry]:
    """Every run of the part, oldest first."""
    entries = []
    for run in runs_of(db, result.sequence):
        cleared = db.value("SELECT json FROM clearances WHERE sequence = ?", run.sequence)
        entries.append(
            Entry(
                result_for(db, run.sequence),
                decisions_on(db, run.sequence),
                check_at(db, run.suspicion.check) if run.suspicion else None,
                Cleared.model_validate_json(cleared) if cleared else None,
            )
        )
    return entries or [Entry(result, decisions_on(db, result.sequence), None, None)]


def reconsider(db: Database, sequence: int) -> None:
    """Call this in each transaction that records something about a run. It tells of any change."""
    if not (runs := runs_of(db, sequence)):
        return
    previous = disposition_at(db, runs[0].sequence)
    now = settle(db, runs)
    if now.disposition != previous:
        _announce(db, runs[-1].sequence, now, previous)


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


def suspect(db: Database, after: int, check: int) -> None:
    """The system check `check` has put in doubt every run since result `after`."""
    with db.transaction():
        for (sequence,) in db.rows(
            """INSERT OR IGNORE INTO suspicions SELECT sequence, ?, (SELECT max(number) FROM events)
            FROM runs WHERE sequence > ? AND NOT panel RETURNING sequence""",
            *(check, after),
        ):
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
            db.write("INSERT INTO clearances VALUES (?, ?)", sequence, cleared.model_dump_json())
            reconsider(db, sequence)


def current_disposition(db: Database, part: str) -> Disposition | None:
    """Of the latest part with that id. One that is being inspected again is held."""
    in_hand = db.rows("SELECT part FROM parts WHERE sequence IS NULL")
    if any(part_key(row[0]) == part_key(part) for row in in_hand):
        return "held"
    last = last_run(db, part)
    return disposition_at(db, last) if last else None
