"""A station's state folder and its SQLite database."""

import hashlib
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fluxglow.errors import FluxglowError
from fluxglow.records.migrations import MIGRATIONS

DATABASE = "records.db"
# What a write raises when the disk is full, read-only or failing.
STORAGE_FAULTS = (OSError, sqlite3.OperationalError)


class RecordsError(FluxglowError):
    """The records cannot be opened, or do not hold what was asked for."""


def chain(previous: str, json: str) -> str:
    return hashlib.sha256((previous + json).encode()).hexdigest()


def migrate(connection: sqlite3.Connection, path: Path, steps: Sequence[str]) -> None:
    """Bring the database to the newest format. Each step happens whole or not at all."""
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if 0 < version < len(steps):
        # The copy is the way back to the older program.
        with closing(sqlite3.connect(path.with_name(f"{path.name}.format{version}"))) as copy:
            connection.backup(copy)
    for number, step in enumerate(steps[version:], version + 1):
        try:
            connection.executescript(f"BEGIN IMMEDIATE; {step}; PRAGMA user_version = {number}; COMMIT;")
        finally:
            connection.rollback()


class Database:
    """One connection, shared by threads. Only the station writes; all else opens it read-only."""

    def __init__(self, state_dir: Path, *, write: bool = False, steps: Sequence[str] = MIGRATIONS) -> None:
        self.state_dir = state_dir
        self._lock = threading.RLock()
        path = state_dir / DATABASE
        if not write and not path.is_file():
            raise RecordsError(f"{state_dir} holds no records; has the station been run?")
        try:
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}",
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            self._connection.row_factory = sqlite3.Row
            version = self.value("PRAGMA user_version")
            if version > len(steps):
                raise RecordsError(
                    f"{path} has format {version}, newer than this version reads; upgrade fluxglow"
                )
            if write:
                for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
                    self._connection.execute(f"PRAGMA {pragma}")
                migrate(self._connection, path, steps)
            elif version < len(steps):
                raise RecordsError(
                    f"{path} has the older format {version}; run the station once to migrate it"
                )
        except sqlite3.Error as error:
            raise RecordsError(
                f"{path}: {error}; check its disk and permissions, or restore it from a backup"
            ) from None

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def write(self, sql: str, *values: object) -> None:
        """Durable on return, unless inside a `transaction`."""
        self.rows(sql, *values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._connection.commit()
            finally:
                self._connection.rollback()

    def close(self) -> None:
        with self._lock:
            self._connection.close()
