"""A station's state folder and its SQLite database."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from fluxglow.records.connection import Connection, DamagedError, RecordsError
from fluxglow.records.logbook import Logbook
from fluxglow.records.migrations import MIGRATIONS, add_functions
from fluxglow.records.runs import settle_migrated

__all__ = ["DATABASE", "MIGRATED", "Database", "RecordsError", "chain"]

DATABASE = "records.db"
MIGRATED = "migrated "  # begins the `head` of a database that has had no transaction in the present format
OLDEST_SQLITE = (3, 35)  # the first with RETURNING and DROP COLUMN
CHECKED_AT_ONCE_BYTES = 32 << 20  # which takes about a third of a second


def chain(previous: str, json: str) -> str:
    return hashlib.sha256((previous + json).encode()).hexdigest()


class Database(Connection):
    """Only the station writes; all else opens it read-only."""

    def __init__(
        self,
        state_dir: Path,
        *,
        write: bool = False,
        ids_reused: bool = False,
        steps: Sequence[str] = MIGRATIONS,
    ) -> None:
        self.state_dir, self.is_writable = state_dir, write
        self.ids_reused = ids_reused  # so each result is of another part, whatever its id
        self.consumers: dict[str, Callable[[], None]] = {}  # of the event log, and how to wake each
        path = state_dir / DATABASE
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise RecordsError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and the records need 3.35 or later; "
                "install fluxglow with a Python that has a newer one"
            )
        if not write and not path.is_file():
            raise RecordsError(f"{state_dir} holds no records; has the station been run?")
        try:
            super().__init__(path, "rwc" if write else "ro")
            version = self.value("PRAGMA user_version")
            if version > len(steps):
                raise RecordsError(
                    f"{path} has format {version}, newer than this version reads; upgrade fluxglow"
                )
            if write:
                self._open_for_writing(version, steps)
            elif version < len(steps):
                # A reader changes nothing, so it migrates a temporary copy.
                with closing(self._sqlite) as stored:
                    self._sqlite = self._connect("")
                    stored.backup(self._sqlite)
                self._migrate(version, steps)
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", error)
            raise RecordsError(
                f"{path}: {cause}; check its disk and permissions, or restore it from a backup"
            ) from None

    def _open_for_writing(self, version: int, steps: Sequence[str]) -> None:
        # A migration reads it all anyway. Otherwise a large one is checked while the station runs.
        if version < len(steps) or self.path.stat().st_size <= CHECKED_AT_ONCE_BYTES:
            self.require_sound("quick_check")
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            self.rows(f"PRAGMA {pragma}")
        if 0 < version < len(steps):  # the copy is the way back to the older program
            self.copy_to(self.path.with_name(f"{DATABASE}.format{version}"))
        if version < len(steps):
            self._migrate(version, steps)
        if len(steps) >= len(MIGRATIONS):
            self._logbook = Logbook(self.state_dir)
        self.value("SELECT count(*) FROM tallies")  # the first read makes the write-ahead log
        self._inodes = {path: path.stat().st_ino for path in (self.path, Path(f"{self.path}-wal"))}

    def _migrate(self, version: int, steps: Sequence[str]) -> None:
        """All the steps happen, or none."""
        add_functions(self._sqlite, ids_reused=self.ids_reused)
        try:
            script = ";".join(["BEGIN IMMEDIATE", *steps[version:], f"PRAGMA user_version = {len(steps)}"])
            self._sqlite.executescript(script)
            settle_migrated(self)
            if len(steps) >= len(MIGRATIONS):
                self.rows("UPDATE epochs SET head = ?", MIGRATED + self._contents())
            self._sqlite.commit()
        finally:
            self._sqlite.rollback()

    def _contents(self) -> str:
        """The same for a backup from just before an upgrade, so that the logbook goes on from that too."""
        tables = ("events", "parts", "shots", "suspicions", "clearances", "setups", "readings")
        ends = [f"SELECT max(rowid) FROM {table}" for table in tables]
        ends += [
            f"SELECT digest FROM {table} ORDER BY rowid DESC LIMIT 1" for table in ("results", "decisions")
        ]
        return chain("", repr([self.value(sql) for sql in (*ends, "PRAGMA user_version")]))

    def require_sound(self, check: str = "integrity_check") -> None:
        if (finding := self.value(f"PRAGMA {check}(1)")) != "ok":
            raise DamagedError(self.path, finding.splitlines()[-1])

    def copy_to(self, path: Path) -> None:
        """As of one moment, in one file."""
        with self._lock, closing(sqlite3.connect(path)) as copy:
            self._sqlite.backup(copy)

    def close(self) -> None:
        if self._inodes:
            # SQLite leaves its log while any reader is open, and would apply it to a restored database.
            with suppress(OSError, DamagedError):
                self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
            self._inodes = {}
        super().close()
