"""After a restore, whatever the database does not know is held, and everyone is told.

As a rule the logbook has brought everything back. If it can only name the parts of the lost time, each gets a
new `review` result. If it cannot even do that, nothing is released until a named person has found out.
"""

from fluxglow.domain.commands import Reconcile
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.events import PLC
from fluxglow.domain.finding import Finding
from fluxglow.domain.identity import Identity, part_key, skeleton, visible
from fluxglow.inspection.results import Judge, result_of
from fluxglow.records import journal
from fluxglow.records.causes import LOST_IN_RESTORE, RECORDS_INCOMPLETE
from fluxglow.records.changes import SetupRevision, add_revision, last_revision
from fluxglow.records.database import Database
from fluxglow.records.dispositions import clear_run, last_announcement, reconsider, suspect, suspect_unchecked
from fluxglow.records.epochs import begin_epoch, close_gaps, current_epoch, open_gap
from fluxglow.records.events import StoredEvents
from fluxglow.records.evidence import model_facts
from fluxglow.records.logbook import Note
from fluxglow.records.losses import Losses, sequence_of
from fluxglow.records.parts import alike
from fluxglow.records.retention import note_missing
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
        suspect_unchecked(db)
    held = _hold_lost(db, losses.notes, station)
    if losses.put_back:
        _tell_again(db, list(filter(None, (sequence_of(db, each) for each in losses.regained))))
    if losses.gap:
        _recall(db, {event.sequence for owed in unsent.values() for event in owed})
    for consumer, owed in unsent.items():  # sent now, these would undo what the plant heard in the lost time
        if stale := [event.number for event in owed if last_announcement(db, event.sequence) > event.number]:
            events.ack(consumer, *stale)
    return held


def _tell_again(db: Database, sequences: list[int]) -> None:
    """Of the parts that are not accepted, since the plant's last word on them must not be older."""
    note_missing(db, sequences)
    for sequence in sequences:
        if db.value("SELECT latest AND disposition != 'accepted' FROM runs WHERE sequence = ?", sequence):
            reconsider(db, result_for(db, sequence))


def _hold_lost(db: Database, notes: list[Note], station: str) -> list[str]:
    panels = {part_key(note.part) for note in notes if note.panel or note.failed_check}
    panels |= {row[0] for row in db.rows("SELECT part FROM system_checks CROSS JOIN runs USING (sequence)")}
    lost: dict[str, Note] = {}
    for note in notes:
        journal.note_pictures(db, note.part, note.pictures)
        if note.part and part_key(note.part) not in panels:
            key = (note.run or note.result) if db.ids_reused else part_key(note.part)
            lost[key] = note if note.against else lost.get(key, note)
    for key, note in lost.items():
        past = note.against or "this part was run or decided"
        if db.ids_reused:
            _stand_in(db, note.part, past, station, sequence_of(db, key))
        else:
            _hold(db, note.part, past, station)
    return [note.part for note in lost.values()]


def _hold(db: Database, part: str, past: str, station: str) -> None:
    """Each part that the id may name. That includes one which the records lack, of any part number."""
    known = {other: sequence for other, sequence in alike(db, part) if skeleton(other.part) == skeleton(part)}
    runs: list[int | None] = list(known.values())
    if db.ids_reused:
        runs = runs[:1] or [None]
    elif Identity.named(part) not in known:
        runs.append(None)
    for sequence in runs:
        _stand_in(db, visible(part), past, station, sequence)


def _stand_in(db: Database, part: str, past: str, station: str, continues: int | None) -> None:
    """Record a `review` with no image, in the place of what was lost."""
    setup, epoch = last_revision(db), current_epoch(db)
    models = filter(None, [setup.model, *setup.recipes.models.values()] if setup else [])
    facts = next((model_facts(db.state_dir, model) for model in models), None)
    judge = Judge(facts.method, simulated=facts.simulated) if facts else Judge("fpi")
    finding = Finding("review", [LOST_IN_RESTORE(past=past)])
    blank = result_of(finding, judge, station=station, sequence=last_sequence(db) + 1, part=part)
    own: dict[str, object] = {"epoch": epoch.id, "epoch_start": epoch.start}
    if continues:
        known = result_for(db, continues)
        own |= {"part": known.part, "folder": known.folder, "recipe": known.recipe}
    journal.conclude(db, blank.model_copy(update=own), {}, continues=continues)


def _recall(db: Database, unsent: set[int]) -> None:
    accepted = "SELECT sequence FROM runs NOT INDEXED WHERE latest AND disposition = 'accepted'"
    recent = [row[0] for row in db.rows(f"{accepted} ORDER BY sequence DESC LIMIT ?", RECALLED_AT_A_GAP)]
    owed = [sequence for sequence in unsent if db.value(f"{accepted} AND sequence = ?", sequence)]
    others = accepted.replace("= 'accepted'", "!= 'accepted'")
    # An inspector may have accepted any of those in the lost time.
    _tell_again(
        db, [row[0] for row in db.rows(f"{others} ORDER BY sequence DESC LIMIT ?", RECALLED_AT_A_GAP)]
    )
    suspect(db, dict.fromkeys(sorted({*recent, *owed}), RECORDS_INCOMPLETE()))


def reconcile(db: Database, command: Reconcile, station: str) -> None:
    """Hold the parts that a person names, and release the others that a gap has recalled."""
    against = f"it was in doubt or rejected, as {command.operator} has found"
    recalled = """SELECT sequence FROM runs INDEXED BY runs_by_suspect WHERE suspect AND latest AND ? =
        (SELECT json_extract(cause, '$.code') FROM suspicions WHERE sequence = runs.sequence
        ORDER BY number DESC LIMIT 1)"""
    with db.transaction():
        if open_gap(db) is None and not command.hold:
            raise RefusedError("the records have lost nothing that is unknown, so there is nothing to do")
        for part in filter(visible, command.hold):
            _hold(db, part, against, station)
        for (sequence,) in db.rows(recalled, RECORDS_INCOMPLETE.code):
            clear_run(db, sequence, command.operator, command.reason)
        close_gaps(db)
