"""Copying a state folder while its station runs, and putting such a copy back."""

import itertools
import os
import shutil
import sqlite3
import uuid
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from fluxglow.domain.cause import Cause
from fluxglow.domain.events import PLC
from fluxglow.domain.result import timestamp
from fluxglow.domain.source import Part, Shot
from fluxglow.lock import lock_state
from fluxglow.progress import track
from fluxglow.records import journal
from fluxglow.records.causes import LOST_IN_RESTORE
from fluxglow.records.database import DATABASE, Database, RecordsError
from fluxglow.records.dispositions import disposition_at, objection_to
from fluxglow.records.events import StoredEvents
from fluxglow.records.seal import last_bad_check, renew_seal
from fluxglow.records.search import last_sequence, result_for

# A file in these is never changed, so one that is already there need not be copied again.
FOLDERS = ("images", "models", "recipes", "qualifications")
LOGINS = "users.json"
UNREADABLE = (RecordsError, OSError, ValueError)  # what reading a damaged database may raise


@dataclass(frozen=True)
class Restored:
    aside: Path | None  # the folder to which the database that was there has been moved
    held: list[str]  # the parts that it spoke against, and the backup does not
    read_whole: bool  # otherwise there may be more


def _copy_files(source: Path, target: Path, task: str, *, again: bool) -> None:
    """With `again`, also over files that are there: they may be the damaged ones."""
    files = [path for folder in FOLDERS for path in (source / folder).rglob("[!.]*") if path.is_file()]
    for path in track(files, task):
        copy = target / path.relative_to(source)
        if again or not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            partial = copy.with_name(f".{copy.name}.partial")
            with suppress(FileNotFoundError):  # retention has just deleted it
                shutil.copyfile(path, partial)
                partial.replace(copy)
    # Logins that have been removed since a backup must not come back with it.
    if (source / LOGINS).exists() and not (target / LOGINS).exists():
        shutil.copy(source / LOGINS, target)


def back_up(db: Database, out: Path) -> int:
    """Gives how many results it holds. The database goes in last, so an interrupted backup is none."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RecordsError(f"{out} is in use; name a new or empty folder")
    if any(out.resolve().is_relative_to((db.state_dir / folder).resolve()) for folder in FOLDERS):
        raise RecordsError(f"{out} is among the files to be copied; name a folder outside the state folder")
    db.require_sound()
    out.mkdir(parents=True, exist_ok=True)
    # Before and after, so that it has every image that the copy names, whatever comes and goes meanwhile.
    _copy_files(db.state_dir, out, "Copying", again=False)
    partial = out / f".{DATABASE}.partial"
    try:
        db.copy_to(partial)
        with closing(sqlite3.connect(partial)) as copy:
            copy.execute("PRAGMA journal_mode = DELETE")  # one file, which can be read on a read-only disk
    except sqlite3.OperationalError as error:
        raise RecordsError(f"cannot write the backup in {out}: {error}") from None
    _copy_files(db.state_dir, out, "Copying what has come since", again=False)
    os.sync()
    partial.replace(out / DATABASE)
    with closing(Database(out)) as written:
        return last_sequence(written)


def _objections(state_dir: Path, *, ids_reused: bool) -> tuple[dict[str, Cause], bool]:
    """What the present database has against each part, and whether all of that could be read."""
    found, whole = {}, True
    try:
        with closing(Database(state_dir, ids_reused=ids_reused)) as db:
            # One at a time, so that a damaged page hides no more than it holds.
            for sequence in track(range(1, last_sequence(db) + 1), "Reading what is replaced"):
                try:
                    if disposition_at(db, sequence) in ("rejected", "held"):
                        part = result_for(db, sequence).part
                        if past := objection_to(db, part):
                            found[part] = LOST_IN_RESTORE(past=past.text)
                except UNREADABLE:
                    whole = False
            for shot in journal.unfinished(db):  # of an earlier restore, with no start since
                if shot.doubt and shot.doubt.code == LOST_IN_RESTORE.code:
                    found[shot.part.part] = shot.doubt
    except UNREADABLE:
        whole = False
    return found, whole


def _hold(db: Database, objections: dict[str, Cause]) -> None:
    """Each part is left in hand, with its doubt and no image. So the next start gives it `review`."""
    with db.transaction():
        for part, cause in objections.items():
            shot = Shot(uuid.uuid4().hex, Part(str(uuid.uuid4()), timestamp(), part, None), 1)
            journal.accept(db, shot, None)
            journal.note_doubt(db, shot, cause)


def restore(backup: Path, state_dir: Path, *, ids_reused: bool = False) -> Restored:
    """No image is deleted, and nothing that can still be read against a part is forgotten."""
    if not (backup / DATABASE).is_file() or backup.resolve() == state_dir.resolve():
        raise RecordsError(f"{backup} is not a whole backup; name a folder that `records backup` wrote")
    with lock_state(state_dir), closing(Database(backup, ids_reused=ids_reused)) as kept:
        kept.require_sound()
        objections, read_whole = _objections(state_dir, ids_reused=ids_reused)
        lost = {part: cause for part, cause in objections.items() if not objection_to(kept, part)}
        _copy_files(backup, state_dir, "Restoring", again=True)
        staging = state_dir / ".restoring"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        kept.copy_to(staging / DATABASE)
        with closing(Database(staging, write=True)) as staged:
            # The PLC has long since routed those parts, and an old pass may no longer hold.
            events = StoredEvents(staged)
            while waiting := events.pending(PLC):
                events.ack(PLC, *(event.number for event in waiting))
            _hold(staged, lost)
        renew_seal(state_dir, last_bad_check(state_dir))
        os.sync()
        aside = _set_aside(state_dir)
        (staging / DATABASE).replace(state_dir / DATABASE)
        shutil.rmtree(staging)
        os.sync()
    return Restored(aside, list(lost), read_whole)


def _set_aside(state_dir: Path) -> Path | None:
    present = [path for end in ("-wal", "-shm", "") if (path := state_dir / f"{DATABASE}{end}").exists()]
    if not present:
        return None
    aside = next(path for n in itertools.count(1) if not (path := state_dir / f"replaced-{n}").exists())
    aside.mkdir()
    for path in present:
        path.rename(aside / path.name)
    return aside
