"""Making good, from the logbook, what a database has lost by being put back to an earlier state."""

import uuid
from dataclasses import dataclass
from pathlib import Path

from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.disposition import part_key
from fluxglow.domain.events import PLC
from fluxglow.domain.result import timestamp
from fluxglow.domain.source import Part, Shot
from fluxglow.records import journal
from fluxglow.records.causes import LOST_IN_RESTORE
from fluxglow.records.database import Database
from fluxglow.records.dispositions import objection_to, suspect, unchecked_runs
from fluxglow.records.events import StoredEvents
from fluxglow.records.logbook import Note, notes
from fluxglow.records.seal import renew_seal
from fluxglow.records.search import decisions_on


@dataclass(frozen=True)
class Losses:
    held: list[str]  # the parts that the logbook speaks against, and the database did not
    all_known: bool  # the logbook reaches back to what the database has


def _sequence_of(db: Database, note: Note) -> int | None:
    sequence: int | None = db.value("SELECT sequence FROM results WHERE id = ?", note.result)
    return sequence


def _is_known(db: Database, note: Note) -> bool:
    if (sequence := _sequence_of(db, note)) is None:
        return False
    return note.decision in (None, *(decision.id for decision in decisions_on(db, sequence)))


def _will_be_repeated(db: Database, note: Note) -> bool:
    """The database has all of that run in hand, as after a crash, so it is about to be inspected again."""
    in_hand = db.value("SELECT count(*) FROM shots WHERE part_id = ?", note.result)
    return note.decision is None and 0 < note.views <= in_hand


def _hold(db: Database, part: str, against: str) -> None:
    """The part is left in hand, with its doubt and no image. So the station gives it `review`."""
    shot = Shot(uuid.uuid4().hex, Part(str(uuid.uuid4()), timestamp(), part, None), 1)
    journal.accept(db, shot, None)
    journal.note_doubt(db, shot, LOST_IN_RESTORE(past=against))


def drop_verdicts(db: Database) -> None:
    """The PLC has long since routed those parts, and would take an old pass for a new part's."""
    events = StoredEvents(db)
    while waiting := events.pending(PLC):
        events.ack(PLC, *(event.number for event in waiting))


def make_good(db: Database, state_dir: Path) -> Losses:
    """Call this before the parts in hand are taken up. It may be called any number of times."""
    lost, all_known = [], False
    for note in notes(state_dir):
        if all_known := _is_known(db, note):
            break
        if not _will_be_repeated(db, note):
            lost.append(note)
    if not lost:
        return Losses([], all_known)
    in_hand = journal.unfinished(db)
    done = {part_key(s.part.part) for s in in_hand if s.doubt and s.doubt.code == LOST_IN_RESTORE.code}
    held = []
    with db.transaction():
        if not all(note.decision for note in lost):  # a decision alone may be one that a crash cut off
            renew_seal(state_dir)
            drop_verdicts(db)
        if any(note.failed_check for note in lost):
            suspect(db, {sequence: SUSPECT(result=sequence) for sequence in unchecked_runs(db)})
        for note in reversed(lost):
            journal.note_pictures(db, note.part, note.pictures)
            if not note.against or objection_to(db, note.part):
                continue
            if db.ids_reused and (sequence := _sequence_of(db, note)):  # no later run would be this part's
                suspect(db, {sequence: LOST_IN_RESTORE(past=note.against)})
            if part_key(note.part) not in done:
                done.add(part_key(note.part))
                held.append(note.part)
                _hold(db, note.part, note.against)
    return Losses(held, all_known)
