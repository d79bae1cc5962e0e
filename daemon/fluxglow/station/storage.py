"""Whether the station can record. While it cannot, it takes no new part, and keeps hold of those it has."""

import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fluxglow.records.database import Database
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.workers import StoppingError, still_working
from fluxglow.station.alarms import Alarms

T = TypeVar("T")

PROBE_BYTES = 1 << 16  # about what one result writes
RETRY_S = 0.5


def free_mb(folder: Path) -> int:
    return shutil.disk_usage(folder).free >> 20


def try_writing(folder: Path) -> None:
    probe = folder / ".probe"
    write_atomic(probe, bytes(PROBE_BYTES))
    probe.unlink()


class Storage:
    def __init__(self, db: Database, min_free_mb: int, alarms: Alarms, stopping: threading.Event) -> None:
        self._db, self._min_free_mb, self._alarms, self._stopping = db, min_free_mb, alarms, stopping
        self._waiting: set[object] = set()  # a token for each write that is being tried again

    @property
    def fault(self) -> str | None:
        return self._alarms.message("storage") or self._alarms.message("damaged")

    def failed(self, error: OSError) -> None:
        message = (
            f"cannot record in {self._db.state_dir} ({error.strerror}); free some space or mend the disk"
        )
        self._alarms.report("storage", message)

    def look(self) -> None:
        """Raise or clear the alarm."""
        folder = self._db.state_dir
        try:
            self._db.require_in_place()
            if free_mb(folder) < self._min_free_mb:
                message = f"under {self._min_free_mb} MB is free in {folder}; move old images elsewhere"
                self._alarms.report("storage", message)
            elif self._alarms.message("storage") and not self._waiting:
                try_writing(folder)
                self._alarms.report("storage", None)
        except OSError as error:
            self.failed(error)

    def retry_write(self, write: Callable[[], T]) -> T:
        """Try `write` until it works. If the station stops first, its next start finishes the part."""
        token = object()
        try:
            while True:
                try:
                    return write()
                except OSError as error:
                    self._waiting.add(token)
                    self.failed(error)
                still_working()
                if self._stopping.wait(RETRY_S):
                    raise StoppingError
        finally:
            self._waiting.discard(token)
