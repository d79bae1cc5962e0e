"""One SQLite connection, shared by threads."""

import errno
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fluxglow.errors import FluxglowError
from fluxglow.records.logbook import Logbook, Note


class RecordsError(FluxglowError):
    """The records cannot be opened, or do not hold what was asked for."""


class DamagedError(RecordsError):
    def __init__(self, path: Path, sign: object) -> None:
        super().__init__(f"{path} is damaged ({sign}); stop the station, and restore a backup")


class Connection:
    def __init__(self, path: Path, mode: str) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._inodes: dict[Path, int] = {}  # of the files that it writes to
        self.after_commit: set[Callable[[], None]] = set()  # called once, as the present transaction ends
        self.notes: list[Note] = []  # for the logbook, just before the present transaction is committed
        self._logbook = Logbook(path.parent)
        self._sqlite = self._connect(f"{path.absolute().as_uri()}?mode={mode}")

    @staticmethod
    def _connect(uri: str) -> sqlite3.Connection:
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            try:
                return self._sqlite.execute(sql, values).fetchall()
            except sqlite3.OperationalError as error:
                # Full, read-only or failing. As an `OSError`, callers need tell it from no other such fault.
                raise OSError(errno.EIO, str(error), str(self.path)) from None
            except sqlite3.DatabaseError as error:
                if type(error) is sqlite3.DatabaseError:  # its other subclasses are bugs of ours
                    raise DamagedError(self.path, error) from None
                raise

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def write(self, sql: str, *values: object) -> Any:
        """Durable on return, unless inside a `transaction`. Gives what a RETURNING clause does."""
        with self.transaction():
            return self.value(sql, *values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Inside another, it is part of that one."""
        with self._lock:
            if self._sqlite.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
                self.require_in_place()
                if self.notes:
                    self._write_notes()
                self.rows("COMMIT")
            finally:
                self._sqlite.rollback()
                self.notes.clear()
                listeners, self.after_commit = self.after_commit, set()
        for listener in listeners:
            listener()

    def _write_notes(self) -> None:
        sql = """UPDATE epochs SET commits = commits + 1 WHERE number = (SELECT max(number) FROM epochs)
            RETURNING id, commits"""
        epoch, count = self.rows(sql)[0]
        self._logbook.append(self.notes, (epoch, count))

    def require_in_place(self) -> None:
        """SQLite goes on writing to a file that has been deleted, and says that all is well."""
        for path, inode in self._inodes.items():
            with suppress(FileNotFoundError, NotADirectoryError):
                if path.stat().st_ino == inode:
                    continue
            raise OSError(errno.ESTALE, f"{path.name} was deleted or replaced; restart the station")

    def close(self) -> None:
        with self._lock:
            self._sqlite.close()
