"""One SQLite connection, shared by threads."""

import errno
import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from fluxglow.domain.errors import FluxglowError
from fluxglow.records.logbook import Line, Logbook, Note, Statement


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
        self._changes: list[Statement] = []  # likewise
        self._logbook: Logbook | None = None  # once the database has the present format
        self._sqlite = self._connect(f"{path.absolute().as_uri()}?mode={mode}")

    @staticmethod
    def _connect(uri: str) -> sqlite3.Connection:
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            try:
                before = self._sqlite.total_changes
                found = self._sqlite.execute(sql, values).fetchall()
                if self._sqlite.total_changes != before:
                    self._changes.append(cast(Statement, (re.sub("\n +", "\n", sql), values)))
                return found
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
        """Inside another, it is part of that one.

        The logbook repeats its statements, so none may read a clock or a random number that matters.
        """
        with self._lock:
            if self._sqlite.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            self._changes.clear()
            try:
                yield
                self.require_in_place()
                if self._logbook and (self._changes or self.notes):
                    epoch = self.value("SELECT id FROM epochs ORDER BY number DESC LIMIT 1")
                    self._set_head(self._logbook.append(self.head(), epoch, self.notes, self._changes), epoch)
                self.rows("COMMIT")
            finally:
                self._sqlite.rollback()
                self.notes.clear()
                listeners, self.after_commit = self.after_commit, set()
        for listener in listeners:
            listener()

    def head(self) -> str:
        """The name of the logbook's entry for the last transaction."""
        return str(self.value("SELECT head FROM epochs WHERE head NOT NULL ORDER BY number DESC LIMIT 1"))

    def _set_head(self, name: str, epoch: str) -> None:
        sql = "UPDATE epochs SET head = ?, id = ? WHERE number = (SELECT max(number) FROM epochs)"
        self.rows(sql, name, epoch)

    @contextmanager
    def repeating(self) -> Iterator[Callable[[Line], None]]:
        """Repeat entries of the logbook, at the start of a transaction. If one is refused, none stands."""

        def repeat(line: Line) -> None:
            for sql, values in line.entry.statements:
                self.rows(sql, *values)
            self._set_head(line.name, line.entry.epoch)
            self._changes.clear()

        self.rows("SAVEPOINT repeating")
        try:
            yield repeat
        except sqlite3.IntegrityError:
            self.rows("ROLLBACK TO repeating")
            self._changes.clear()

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
