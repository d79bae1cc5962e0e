"""After a restore, whatever the database does not know is held, and everyone is told.

Each part that the logbook names in the lost time gets a new `review` result, with what was seen of it. If
the logbook cannot tell what was lost, nothing is released until a named person has found out.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.commands import Reconcile
from fluxglow.domain.events import PLC
from fluxglow.domain.finding import Finding
from fluxglow.domain.identity import Identity, part_key, visible
from fluxglow.domain.result import Result, timestamp
from fluxglow.domain.source import Part, Shot
from fluxglow.errors import RefusedError
from fluxglow.inspection.results import Judge, result_of
from fluxglow.records import journal
from fluxglow.records.causes import ACCEPTANCE_LOST, HOLD_LOST, LOST_IN_RESTORE, RECORDS_INCOMPLETE
from fluxglow.records.changes import SetupRevision, add_revision, last_revision
from fluxglow.records.database import Database
from fluxglow.records.dispositions import clear_run, last_announcement, suspect, unchecked_runs
from fluxglow.records.epochs import begin_epoch, close_gaps, current_epoch, open_gap
from fluxglow.records.events import StoredEvents
from fluxglow.records.evidence import model_facts
from fluxglow.records.logbook import Note
from fluxglow.records.losses import Losses, sequence_of
from fluxglow.records.parts import alike, objection_to
from fluxglow.records.peers import add_finding
from fluxglow.records.search import last_sequence, result_for

# Of the parts that were accepted before a gap, so many are recalled: about a day's work, which may still be
# in the plant. Older ones keep their record, but read as held to a PLC.
RECALLED_AT_A_GAP = 1000


def restore_setup(db: Database, losses: Losses) -> None:
    """The model and recipes stay as they last were. The revisions that a rollback would need are lost."""
    setups = [note.setup for note in losses.notes if note.setup]
    if setups and losses.put_back:
        add_revision(
            db, SetupRevision.model_validate_json(setups[-1]).model_copy(update={"undo": None, "undos": {}})
        )


def hold_unknown(db: Database, losses: Losses, station: str) -> list[str]:
    """Call this in one transaction with `restore_setup`. Gives the ids of the parts that it has held."""
    events = StoredEvents(db)
    unsent = events.unsent_dispositions() if losses.put_back or losses.notes else {}
    db.notes.append(Note(gap=losses.gap))
    if losses.put_back:
        begin_epoch(db, gap=losses.gap)
        # The PLC has long since routed those parts, and would take an old pass for a new part's.
        while waiting := events.pending(PLC):
            events.ack(PLC, *(event.number for event in waiting))
    if any(note.failed_check for note in losses.notes):
        suspect(db, {sequence: SUSPECT(result=sequence) for sequence in unchecked_runs(db)})
    of_part: dict[Identity | str, list[Note]] = defaultdict(list)
    for note in losses.notes:
        journal.note_pictures(db, note.part, note.pictures)
        if note.part and not (note.panel or note.failed_check):
            of_part[note.result if db.ids_reused else _identity(note)].append(note)
    for lost in of_part.values():
        _hold(db, lost, station)
    for note in losses.notes:
        if note.heard:
            add_finding(db, *note.heard)
    if losses.gap:
        _recall(db, {event.sequence for owed in unsent.values() for event in owed})
    for consumer, owed in unsent.items():  # sent now, these would undo what the plant heard in the lost time
        if stale := [event.number for event in owed if last_announcement(db, event.sequence) > event.number]:
            events.ack(consumer, *stale)
    return [lost[-1].part for lost in of_part.values()]


def _identity(note: Note) -> Identity:
    return Identity.named(note.part, note.recipe.part_number if note.recipe else None, note.folder)


def _hold(db: Database, lost: list[Note], station: str) -> None:
    """`lost` are the notes on one part."""
    last = lost[-1]
    continues = sequence_of(db, last)
    # After two restores, one finding is there twice: as it was recorded, and as it was recorded again.
    findings: dict[object, Note] = {}
    for note in lost:
        if note.finding and note.paths:
            findings.setdefault(tuple(image.sha256 for image in note.finding.images), note)
    for note in findings.values():
        continues = _stand_in(db, note, LOST_IN_RESTORE(past="this was seen"), station, continues)
    against = next((note.against for note in reversed(lost) if note.against), None)
    if findings and last.finding:
        return
    bare = last.model_copy(update={"finding": None, "paths": {}})
    if against:
        _stand_in(db, bare, LOST_IN_RESTORE(past=against), station, continues)
    elif last.releasable and not objection_to(db, _identity(last)):
        _stand_in(db, bare, ACCEPTANCE_LOST(lost_result=last.result), station, continues)
    else:
        _stand_in(db, bare, HOLD_LOST(lost_result=last.result), station, continues)


def _stand_in(db: Database, note: Note, why: Cause, station: str, continues: int | None) -> int:
    """Record a `review` in the place of a lost result. Gives its sequence number."""
    seen, epoch = note.finding or _nothing_seen(db, note, continues), current_epoch(db)
    causes = [why, *(cause for cause in seen.causes if cause.code != why.code)]
    own = {
        "id": str(uuid.uuid4()),
        "station": station,
        "sequence": last_sequence(db) + 1,
        "epoch": epoch.id,
        "epoch_start": epoch.start,
        "time": timestamp(),
        "verdict": "review",
        "causes": causes,
        "reasons": Finding("review", causes, views=len(seen.images)).reasons,
        "system_check": None,
    }
    result = seen.model_copy(update=own)
    recipe = result.recipe.sha256 if result.recipe else None
    part = Part(result.id, result.time, result.part, recipe, result.folder)
    for image in result.images:
        journal.accept(db, Shot(uuid.uuid4().hex, part, image.view, image.name), None)
    paths = {view: Path(path) for view, path in note.paths.items()}
    suspicion = why if why.code == ACCEPTANCE_LOST.code else None
    journal.conclude(db, result, paths, continues=continues, suspicion=suspicion)
    return result.sequence


def _nothing_seen(db: Database, note: Note, continues: int | None) -> Result:
    """A result with no image, for the caller to give a number and a cause."""
    setup = last_revision(db)
    models = filter(None, [setup.model, *setup.recipes.models.values()] if setup else [])
    facts = next((model_facts(db.state_dir, model) for model in models), None)
    # A note of format 2 does not give the part number, but a result that the database has does.
    known = result_for(db, continues) if continues else None
    judge = Judge(facts.method, simulated=facts.simulated) if facts else Judge("fpi")
    blank = result_of(Finding("review", []), judge, station="", sequence=1, part=note.part)
    return blank.model_copy(update={"folder": note.folder, "recipe": known.recipe if known else note.recipe})


def _recall(db: Database, unsent: set[int]) -> None:
    accepted = "SELECT sequence FROM runs NOT INDEXED WHERE latest AND disposition = 'accepted'"
    recent = [row[0] for row in db.rows(f"{accepted} ORDER BY sequence DESC LIMIT ?", RECALLED_AT_A_GAP)]
    owed = [sequence for sequence in unsent if db.value(f"{accepted} AND sequence = ?", sequence)]
    suspect(db, dict.fromkeys(sorted({*recent, *owed}), RECORDS_INCOMPLETE()))


def _named(db: Database, part: str) -> Iterator[Note]:
    """Of each part with that id. One that the records lack has no part number, so it holds any."""
    known = [sequence for other, sequence in alike(db, part) if other.part == part_key(part)]
    for result in (result_for(db, sequence) for sequence in (known[:1] if db.ids_reused else known)):
        yield Note(result=result.id, part=result.part, recipe=result.recipe, folder=result.folder)
    if not known:
        yield Note(part=visible(part))


def reconcile(db: Database, command: Reconcile, station: str) -> None:
    """Hold the parts that a person names, and release the others that a gap has recalled."""
    against = f"it was held or rejected, as {command.operator} has found"
    recalled = """SELECT sequence FROM runs INDEXED BY runs_by_suspect WHERE suspect AND latest AND ? =
        (SELECT json_extract(cause, '$.code') FROM suspicions WHERE sequence = runs.sequence
        ORDER BY number DESC LIMIT 1)"""
    with db.transaction():
        if open_gap(db) is None and not command.hold:
            raise RefusedError("the records have lost nothing that is unknown, so there is nothing to do")
        for note in [note for part in command.hold if visible(part) for note in _named(db, part)]:
            _hold(db, [note.model_copy(update={"against": against})], station)
        for (sequence,) in db.rows(recalled, RECORDS_INCOMPLETE.code):
            clear_run(db, sequence, command.operator, command.reason)
        close_gaps(db)
