"""What a database has lost by being put back to an earlier state, as its logbook tells it."""

from dataclasses import dataclass

from fluxglow.records.database import Database
from fluxglow.records.epochs import commits_by_epoch, current_epoch
from fluxglow.records.logbook import Note, notes
from fluxglow.records.seal import is_unbroken
from fluxglow.records.search import decisions_on, last_sequence


@dataclass(frozen=True)
class Losses:
    notes: list[Note]  # oldest first
    put_back: bool  # false if there are none, or a crash has only cut the last transaction off
    gap: bool  # the logbook has been lost or put back too, so more may be lost than it tells


def sequence_of(db: Database, note: Note) -> int | None:
    sequence: int | None = db.value("SELECT sequence FROM results WHERE id = ?", note.result)
    return sequence


def _is_known(db: Database, note: Note, commits: dict[str, int]) -> bool:
    if note.commit:
        return note.commit[1] <= commits.get(note.commit[0], 0)
    sequence = sequence_of(db, note)
    return bool(sequence and note.decision in (None, *(each.id for each in decisions_on(db, sequence))))


def _is_in_hand(db: Database, note: Note) -> bool:
    """The database has all of that run but its result, so it is about to be inspected again."""
    return 0 < note.views <= db.value("SELECT count(*) FROM shots WHERE part_id = ?", note.result)


def find_losses(db: Database, *, restored: bool = False) -> Losses:
    """`restored` says that the database is a backup. Otherwise only the logbook can show that."""
    commits, epoch = commits_by_epoch(db), current_epoch(db)
    lost: list[Note] = []
    known = None
    for note in notes(db.state_dir):
        if _is_known(db, note, commits):
            known = note
            break
        lost.append(note)
    newest = lost[0] if lost else known
    # Format 1 kept no logbook, and format 2 no seal in it. So a database that is newly migrated is trusted.
    expects_logbook = restored or any(commits.values())
    gap = (
        bool(newest and newest.seal and not is_unbroken(db.state_dir, newest.seal))
        or (expects_logbook and known is None and bool(last_sequence(db) or not lost))
        or (not restored and expects_logbook and not (newest and newest.seal))
        or any(note.gap for note in lost)
    )
    cut_off = all(
        note.commit in (None, (epoch.id, epoch.commits + 1)) and (not note.views or _is_in_hand(db, note))
        for note in lost
    )
    if put_back := restored or gap or not cut_off:
        return Losses(lost[::-1], put_back, gap)
    # A run that is inspected again brings all that followed from it again.
    return Losses([] if any(note.views for note in lost) else lost[::-1], put_back, gap)
