"""Whether the station can record. While it cannot, it takes no new part, and keeps hold of those it has."""

import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from fluxglow.files import write_atomic
from fluxglow.plant.alarms import Alarms
from fluxglow.records.database import STORAGE_FAULTS
from fluxglow.station.workers import StoppingError, still_working

T = TypeVar("T")


def free_mb(folder: Path) -> int:
    return shutil.disk_usage(folder).free >> 20


def try_writing(folder: Path) -> None:
    probe = folder / ".probe"
    write_atomic(probe, bytes(1 << 16))
    probe.unlink()


class Storage:
    def __init__(self, state_dir: Path, min_free_mb: int, alarms: Alarms, stopping: threading.Event) -> None:
        self._folder, self._min_free_mb, self._alarms, self._stopping = (
            state_dir,
            min_free_mb,
            alarms,
            stopping,
        )
        self._waiting: set[object] = set()  # a token for each write that is being tried again

    @property
    def fault(self) -> str | None:
        alarm = self._alarms.active().get("storage")
        return alarm.message if alarm else None

    def failed(self, error: Exception) -> None:
        cause = error.strerror if isinstance(error, OSError) else error
        self._alarms.set(
            "storage", f"cannot record in {self._folder} ({cause}); free some space or mend the disk"
        )

    def look(self) -> None:
        """Raise or clear the alarm."""
        try:
            if free_mb(self._folder) < self._min_free_mb:
                self._alarms.set(
                    "storage",
                    f"under {self._min_free_mb} MB is free in {self._folder}; move old images elsewhere",
                )
            elif self.fault and not self._waiting:
                try_writing(self._folder)
                self._alarms.clear("storage")
        except OSError as error:
            self.failed(error)

    def insist(self, write: Callable[[], T]) -> T:
        """Try `write` until it works. If the station stops first, its next start finishes the part."""
        token = object()
        try:
            while True:
                try:
                    return write()
                except STORAGE_FAULTS as error:
                    self._waiting.add(token)
                    self.failed(error)
                still_working()
                if self._stopping.wait(0.5):
                    raise StoppingError
        finally:
            self._waiting.discard(token)
