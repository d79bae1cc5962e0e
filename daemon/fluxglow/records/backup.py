"""Copying a state folder while its station runs, and putting such a copy back."""

import itertools
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fluxglow.records.database import DATABASE, Database, RecordsError
from fluxglow.records.losses import catch_up
from fluxglow.records.reconcile import hold_unknown, restore_setup
from fluxglow.records.search import last_sequence
from fluxglow.runtime.lock import lock_state
from fluxglow.runtime.progress import track

# A file in these is never changed, so one that is already there need not be copied again.
FOLDERS = ("images", "models", "recipes", "qualifications")
LOGINS = "users.json"
TAUGHT = "part-numbers"  # where a station that is taught in the console has its recipes_dir
_JOBS = shutil.ignore_patterns("latest-*", ".*")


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
    # Logins and recipes that have been removed or changed since a backup must not come back with it.
    if (source / TAUGHT).is_dir() and not any((target / TAUGHT).glob("*")):
        shutil.copytree(source / TAUGHT, target / TAUGHT, ignore=_JOBS, dirs_exist_ok=True)
    if (source / LOGINS).exists() and not (target / LOGINS).exists():
        shutil.copy(source / LOGINS, target)


def back_up(db: Database, out: Path) -> int:
    """Gives how many results it holds. The database goes in last, so an interrupted backup is none."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise RecordsError(f"{out} is in use; name a new or empty folder")
    if any(out.resolve().is_relative_to((db.state_dir / folder).resolve()) for folder in (*FOLDERS, TAUGHT)):
        raise RecordsError(f"{out} is among the files to be copied; name a folder outside the state folder")
    db.require_sound()
    out.mkdir(parents=True, exist_ok=True)
    # Before and after, so that it has every image that the copy names, whatever comes and goes meanwhile.
    _copy_files(db.state_dir, out, "Copying", again=False)
    partial = out / f".{DATABASE}.partial"
    # SQLite's locks are unreliable on a share, where it may wait for one for ever. So it writes locally.
    roomy = (
        os.access(db.state_dir, os.W_OK) and shutil.disk_usage(db.state_dir).free > 2 * db.path.stat().st_size
    )
    with TemporaryDirectory(prefix=".backup-", dir=db.state_dir if roomy else None) as folder:
        try:
            db.copy_to(local := Path(folder, DATABASE))
            with closing(sqlite3.connect(local)) as copy:
                copy.execute("PRAGMA journal_mode = DELETE")  # one file, readable on a read-only disk
        except sqlite3.OperationalError as error:
            raise RecordsError(f"cannot write a copy of the database in {folder}: {error}") from None
        with closing(Database(local.parent)) as written:
            count = last_sequence(written)
        shutil.copyfile(local, partial)
    _copy_files(db.state_dir, out, "Copying what has come since", again=False)
    os.sync()
    partial.replace(out / DATABASE)
    return count


@dataclass(frozen=True)
class Restored:
    aside: Path | None  # the folder to which the database that was there has been moved
    regained: int  # how many runs, begun, decided or recalled after the backup, the logbook has brought back
    held: list[str]  # the ids of the parts that it could only name
    gap: bool  # the logbook cannot tell whether there were others


def restore(backup: Path, state_dir: Path, station: str, *, ids_reused: bool = False) -> Restored:
    """Deletes no image. If it is cut off with the backup in place, the next start does the rest."""
    if not (backup / DATABASE).is_file() or backup.resolve() == state_dir.resolve():
        raise RecordsError(f"{backup} is not a whole backup; name a folder that `records backup` wrote")
    with lock_state(state_dir), closing(Database(backup, ids_reused=ids_reused)) as kept:
        kept.require_sound()
        _copy_files(backup, state_dir, "Restoring", again=True)
        staged = state_dir / f".{DATABASE}.partial"
        staged.unlink(missing_ok=True)
        kept.copy_to(staged)
        os.sync()
        aside = _set_aside(state_dir)
        staged.replace(state_dir / DATABASE)
        os.sync()
        with closing(Database(state_dir, write=True, ids_reused=ids_reused)) as db, db.transaction():
            losses = catch_up(db, restored=True)
            restore_setup(db, losses)
            return Restored(aside, len(losses.regained), hold_unknown(db, losses, station), losses.gap)


def _set_aside(state_dir: Path) -> Path | None:
    present = [path for end in ("-wal", "-shm", "") if (path := state_dir / f"{DATABASE}{end}").exists()]
    if not present:
        return None
    aside = next(path for n in itertools.count(1) if not (path := state_dir / f"replaced-{n}").exists())
    aside.mkdir()
    for path in present:
        path.rename(aside / path.name)
    return aside
