"""Bringing a database that has been put back up to date from its logbook, or finding out what it has lost."""

from dataclasses import dataclass, field

from fluxglow.records.database import MIGRATED, Database
from fluxglow.records.logbook import Note, lines, lines_at
from fluxglow.records.seal import has_outlived_its_logbook, is_unbroken
from fluxglow.records.search import decisions_on, last_sequence
from fluxglow.runtime.progress import track


@dataclass(frozen=True)
class Losses:
    put_back: bool  # false if there are none, or a crash has only cut the last transaction off
    gap: bool  # the logbook has been lost or put back too, so more may be lost than it tells
    notes: list[Note] = field(default_factory=list)  # of what could not be repeated, oldest first
    regained: list[str] = field(default_factory=list)  # the ids of the results that repeating has touched


def sequence_of(db: Database, result_id: str) -> int | None:
    sequence: int | None = db.value("SELECT sequence FROM results WHERE id = ?", result_id)
    return sequence


def _chain(db: Database) -> tuple[list[int] | None, bool]:
    """Where the entries are that lead from the database's last one to the logbook's last, if any do.

    Also, whether the logbook has the database's last one at all.
    """
    head, wanted, offsets = db.head(), None, []
    for line in lines(db.state_dir):
        if wanted in (None, line.name) and line.name != head:
            offsets.append(line.offset)
            wanted = line.entry.after
        if wanted == head or line.name == head or not line.name:
            leads = wanted == head or (wanted is None and line.name == head)
            return offsets[::-1] if leads else None, bool(line.name)
    return None, False


def _repeat(db: Database, offsets: list[int]) -> list[str] | None:
    """None, and no change, if the database does not take them."""
    touched: dict[str, None] = {}
    with db.repeating() as repeat:
        for line in track(lines_at(db.state_dir, offsets), "Catching up with the logbook", len(offsets)):
            repeat(line)
            touched |= dict.fromkeys(note.run or note.result for note in line.entry.notes if note.part)
        return list(touched)
    return None


def _is_known(db: Database, note: Note) -> bool:
    sequence = sequence_of(db, note.result)
    return bool(sequence and note.decision in (None, *(each.id for each in decisions_on(db, sequence))))


def _unknown(db: Database) -> tuple[list[Note], bool]:
    """The notes after the last result that the database has, and whether the logbook reaches back to one."""
    lost: list[Note] = []
    for line in lines(db.state_dir):
        for note in reversed(line.entry.notes):
            if _is_known(db, note):
                return lost[::-1], True
            lost.append(note)
    return lost[::-1], False


def _is_in_hand(db: Database, note: Note) -> bool:
    """The database has all of that run but its result, so it is about to be inspected again."""
    return note.views <= int(db.value("SELECT count(*) FROM shots WHERE part_id = ?", note.result))


def catch_up(db: Database, *, restored: bool = False) -> Losses:
    """Call this in a transaction, before any other change. `restored` says that the database is a backup."""
    newest = next(lines(db.state_dir), None)
    if newest is None and has_outlived_its_logbook(db.state_dir):
        return Losses(put_back=True, gap=True)
    seal = newest.entry.seal if newest else None
    broken = bool(seal and not is_unbroken(db.state_dir, seal))
    offsets, is_listed = _chain(db)
    if offsets is not None and (regained := _repeat(db, offsets) if offsets else []) is not None:
        return Losses(restored or broken or len(offsets) > 1, broken, regained=regained)
    notes, reaches_back = _unknown(db)
    migrated = db.head().startswith(MIGRATED)
    # Format 1 kept no logbook, and format 2 no seal in it. So a database that is newly migrated is trusted.
    if migrated and not (restored or seal) and (last_sequence(db) or not notes):
        if all(_is_in_hand(db, note) for note in notes):
            # A run that is inspected again brings all that followed from it again.
            return Losses(False, False, [] if any(note.views for note in notes) else notes)
        return Losses(True, False, notes)
    gap = broken or not (reaches_back and (is_listed or migrated)) or any(note.gap for note in notes)
    return Losses(True, gap, notes)
