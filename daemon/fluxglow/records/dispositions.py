"""A part's disposition and history, and the parts that have become suspect."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import FOUND_ELSEWHERE, NEAR_SPELLING, PICTURE_ELSEWHERE, RECALLS, SUSPECT
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import (
    Disposition,
    DispositionChange,
    DispositionReason,
    Run,
    fate,
    prior_finding,
)
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.identity import Identity, part_key
from fluxglow.domain.message import Message
from fluxglow.domain.result import Result, timestamp
from fluxglow.domain.system_check import Clearance, Cleared
from fluxglow.records.causes import RECORDS_INCOMPLETE
from fluxglow.records.database import Database
from fluxglow.records.epochs import current_epoch, open_gap, reopen_gaps
from fluxglow.records.events import StoredEvents
from fluxglow.records.logbook import Note
from fluxglow.records.parts import alike, found_elsewhere, kin, objection_to, replaced_pulls
from fluxglow.records.runs import IS_A_RECALL, runs_of, settle
from fluxglow.records.search import decisions_on, result_for, results_where

# What tells one piece of evidence from another of its kind. Any other kind is one, however it is worded.
_EVIDENCE = {
    SUSPECT.code: "suspect {check}",
    RECORDS_INCOMPLETE.code: "records_incomplete {epoch}",
    PICTURE_ELSEWHERE.code: "picture_elsewhere {other}",
    NEAR_SPELLING.code: "near_spelling {result}",
    FOUND_ELSEWHERE.code: "peer {station} {finding}",
}


class Recall(Message):
    """A run was put in doubt."""

    time: str
    why: Cause
    cleared: Cleared | None
    order: int  # the event log's last number at that moment


@dataclass(frozen=True)
class HistoryEntry:
    """One run in a part's history."""

    result: Result
    decisions: list[Decision]  # oldest first
    recalls: list[Recall]


def fate_of(db: Database, result: Result) -> DispositionReason | None:
    """Of the part that `result` is a run of. The panel has none."""
    runs = runs_of(db, result.sequence)
    return fate(runs) if runs else None


class Fates:
    """`fate_of` for a long list of results. It works out a part's once, however many runs the part has."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[
            int, DispositionReason
        ] = {}  # by sequence number, for the runs that are yet to be asked about

    def __call__(self, result: Result) -> DispositionReason | None:
        if result.sequence not in self._known and (runs := runs_of(self._db, result.sequence)):
            self._known |= dict.fromkeys((run.sequence for run in runs), fate(runs))
        return self._known.pop(result.sequence, None)


def disposition_at(db: Database, sequence: int) -> Disposition | None:
    """Of the part that result `sequence` is a run of."""
    found: Disposition | None = db.value("SELECT disposition FROM runs WHERE sequence = ?", sequence)
    return found


def recalls_of(db: Database, sequence: int) -> list[Recall]:
    sql = """SELECT json_object('time', time, 'why', json(cause), 'cleared', json(json), 'order', event)
        FROM suspicions LEFT JOIN clearances ON suspicion = number WHERE sequence = ? ORDER BY number"""
    return [Recall.model_validate_json(row[0]) for row in db.rows(sql, sequence)]


def history(db: Database, result: Result) -> list[HistoryEntry]:
    """Every run of the part, oldest first."""
    sequences = [run.sequence for run in runs_of(db, result.sequence)] or [result.sequence]
    return [
        HistoryEntry(result_for(db, each), decisions_on(db, each), recalls_of(db, each)) for each in sequences
    ]


def last_announcement(db: Database, sequence: int) -> int:
    """The number of the last event that gave the disposition of that run's part; 0 if there is none."""
    sql = """SELECT max(number) FROM runs CROSS JOIN events USING (sequence)
        WHERE first = (SELECT first FROM runs WHERE sequence = ?) AND topic = 'disposition'"""
    return int(db.value(sql, sequence) or 0)


def _recall_for_peers(db: Database, result: Result, runs: list[Run]) -> bool:
    """Have the latest run show each finding of other stations that stands. True if one is new to it."""
    if not (found := found_elsewhere(db, Identity.of(result), runs)):
        return False
    latest = result_for(db, runs[-1].sequence)
    given = [cause.parameters for cause in latest.causes]
    return sum(add_suspicion(db, latest.sequence, why) for why in found if why.parameters not in given) > 0


def reconsider(db: Database, result: Result, note: Note | None = None) -> None:
    """Call this in each transaction that records something about a run. It tells plant and logbook."""
    if not (runs := runs_of(db, result.sequence)):
        return
    if recalled := _recall_for_peers(db, result, runs):
        runs = runs_of(db, result.sequence)
    previous = disposition_at(db, runs[0].sequence)
    now, against = settle(db, runs), prior_finding(runs)
    if recalled and now.disposition == "held":
        db.write("INSERT OR IGNORE INTO review_queue VALUES (?)", runs[-1].sequence)
    # The plant's last word on the part may be from a life of the records that has been lost.
    if now.disposition != previous or last_announcement(db, result.sequence) <= current_epoch(db).after_event:
        _announce(db, runs[-1].sequence, now, previous)
    note = note or Note(run=result.id, part=result.part)
    db.notes.append(note.model_copy(update={"against": against.text if against else None}))
    if against or any(cause.code in RECALLS for cause in result.causes):
        _recall_look_alikes(db, result)
    if result.method == "mfl":
        for sequence in replaced_pulls(db, Identity.of(result), runs):
            db.write("DELETE FROM review_queue WHERE sequence = ?", sequence)


def _recall_look_alikes(db: Database, result: Result) -> None:
    """What stands against this part may be of one that was accepted under nearly the same name.

    That includes one which is suspect, since clearing it shows nobody this finding. This part's id may also
    be the first sign that two others are takes of one.
    """
    own = Identity.of(result)
    releasable = """SELECT 1 FROM runs WHERE first = (SELECT first FROM runs WHERE sequence = ?)
        AND (disposition = 'accepted' OR suspect)"""
    for other, sequence in kin(db, own):
        is_open = other != own and not other.is_filed_apart(own)
        why = objection_to(db, other) if is_open and db.value(releasable, sequence) else None
        if why and why.code in RECALLS and add_suspicion(db, sequence, why):
            db.write("INSERT OR IGNORE INTO review_queue VALUES (?)", sequence)
            reconsider(db, result_for(db, sequence))


def news_of(latest: Result, now: DispositionReason, previous: Disposition | None) -> DispositionChange:
    return DispositionChange(
        id=str(uuid.uuid4()),
        station=latest.station,
        time=timestamp(),
        part=latest.part,
        part_number=latest.part_number,
        folder=latest.folder,
        disposition=now.disposition,
        previous=previous,
        why=now.why,
        result=latest.id,
        sequence=latest.sequence,
    )


def _announce(db: Database, sequence: int, now: DispositionReason, previous: Disposition | None) -> None:
    change = news_of(result_for(db, sequence), now, previous)
    StoredEvents(db).append("disposition", sequence, change.model_dump_json())


def announce_migrated(db: Database) -> None:
    """Tell of each disposition that a migration has changed, and of those that format 1 would owe."""
    changed = """SELECT sequence, previous FROM reconsidered CROSS JOIN runs USING (sequence)
        WHERE latest AND previous != disposition ORDER BY disposition != 'accepted', sequence"""
    with db.transaction():
        for sequence, previous in db.rows(changed):
            _announce(db, sequence, fate(runs_of(db, sequence)), previous)
        db.write("DELETE FROM reconsidered")
        _announce_first(
            db,
            """SELECT sequence FROM owed CROSS JOIN events USING (number)
            UNION SELECT sequence FROM runs INDEXED BY runs_by_disposition
            WHERE disposition IN ('rejected', 'held') AND verdict = 'pass'""",
        )


def _announce_first(db: Database, sequences: str, *values: object) -> None:
    """Format 1 had no dispositions. Tell of those of the runs that the query `sequences` gives."""
    for (first,) in db.rows(
        f"SELECT DISTINCT first FROM runs WHERE NOT panel AND sequence IN ({sequences})", *values
    ):
        if not last_announcement(db, first):
            runs = runs_of(db, first)
            _announce(db, runs[-1].sequence, fate(runs), None)


def replay_events(db: Database, consumer: str, first: int, last: int) -> None:
    """Owe those results again, with the decisions on them and their parts' dispositions."""
    with db.transaction():
        StoredEvents(db).replay(consumer, first, last)
        if open_gap(db) is None:
            _announce_first(db, "SELECT sequence FROM runs WHERE sequence BETWEEN ? AND ?", first, last)


def add_suspicion(db: Database, sequence: int, why: Cause) -> bool:
    """Each piece of evidence puts a run in doubt once. A person's answer to one is none to the next."""
    epoch = current_epoch(db).id  # it stands for a check that the records have lost
    kind = _EVIDENCE.get(why.code, why.code).format_map({"epoch": epoch, "check": epoch} | why.parameters)
    sql = "INSERT OR IGNORE INTO suspicions SELECT NULL, ?, ?, max(number), ?, ? FROM events RETURNING 1"
    return bool(db.write(sql, sequence, timestamp(), kind, why.model_dump_json()))


def suspect(db: Database, causes: Mapping[int, Cause]) -> None:
    """Put those runs in doubt, by their sequence numbers."""
    with db.transaction():
        for sequence, why in causes.items():
            if add_suspicion(db, sequence, why):
                reconsider(db, result_for(db, sequence))


def suspect_unchecked(db: Database, check: int | None = None) -> None:
    """Put in doubt all since the last good system check, given the failed one's result if that is known."""
    good = db.value("SELECT max(sequence) FROM system_checks WHERE passed")
    runs = db.rows("SELECT sequence FROM runs WHERE sequence > ? AND NOT panel", good)  # none, with no check
    by = {"check": check} if check else {}
    with db.transaction():
        suspect(db, {run: SUSPECT(result=run, **by) for (run,) in runs})
        reopen_gaps(db, good or 0)


def suspects(db: Database, limit: int, after: int = 0) -> list[Result]:
    """Oldest first."""
    return results_where(db, "suspect AND runs.sequence > ? ORDER BY runs.sequence LIMIT ?", after, limit)


def suspect_count(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM runs WHERE suspect"))


def clear(db: Database, clearance: Clearance) -> None:
    """All the named results, or none."""
    with db.transaction():
        for sequence in sorted({result_for(db, key).sequence for key in clearance.results}):
            if not db.value("SELECT suspect FROM runs WHERE sequence = ?", sequence):
                raise RefusedError(f"result {sequence} is not suspect, or no longer; nothing was cleared")
            clear_run(db, sequence, clearance.operator, clearance.reason)


def clear_run(db: Database, sequence: int, operator: str, reason: str) -> None:
    sql = f"""INSERT INTO clearances SELECT max(number), ? FROM suspicions
        WHERE sequence = ? AND NOT {IS_A_RECALL}"""
    db.write(sql, Cleared(operator=operator, reason=reason, time=timestamp()).model_dump_json(), sequence)
    reconsider(db, result_for(db, sequence))


def vouched_disposition(db: Database, sequence: int) -> Disposition | None:
    """As `disposition_at`, but an acceptance from before a loss of records may have been withdrawn in it."""
    found, gap = disposition_at(db, sequence), open_gap(db)
    stale = found == "accepted" and gap is not None and last_announcement(db, sequence) <= gap
    return "held" if stale else found


def current_disposition(db: Database, part: str, part_number: str | None = None) -> Disposition | None:
    """Of the parts with that id. It is `held` if they differ, or if one is being inspected."""
    key = part_key(part)
    if db.value("SELECT 1 FROM parts WHERE sequence IS NULL AND key = ?", key):
        return "held"
    same = [(other.part_number, sequence) for other, sequence in alike(db, part) if other.part == key]
    # One with no part number may be any. What stands against it holds the others, so it is asked last.
    named = [sequence for number, sequence in same if number and part_key(part_number or number) == number]
    named = named or [sequence for number, sequence in same if not number]
    if db.ids_reused and part_number is None:
        named = [sequence for _, sequence in same]
    found = {vouched_disposition(db, sequence) for sequence in (named[:1] if db.ids_reused else named)}
    return "held" if len(found) > 1 else next(iter(found), None)
