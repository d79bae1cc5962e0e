"""Starting and following the long steps of teaching, one at a time."""

import importlib.util
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fluxglow.domain.errors import RefusedError
from fluxglow.runtime.children import end, spawn
from fluxglow.runtime.files import write_atomic
from fluxglow.teaching.work import EXIT, LOG, ORDER, Kind, Order
from fluxglow.teaching.workbook import Workbook

SHOWN_LINES = 60
PROGRESS = re.compile(r"[^():]+: \d+( of \d+)?")  # a trial's criterion has its requirement in brackets
WARNING = re.compile(r"\s*(warning:|NOT MET|Stopped:|Every part will be held)", re.IGNORECASE)


def can_train() -> bool:
    """The `training` extra is installed. Nothing of it is imported here."""
    return importlib.util.find_spec("sklearn") is not None


@dataclass(frozen=True)
class TeachingJob:
    """A part number's latest of its kind."""

    folder: Path
    order: Order
    state: Literal["running", "done", "failed", "cut off"]
    lines: list[str]

    @property
    def warnings(self) -> list[str]:
        return [line for line in self.lines if WARNING.match(line)]

    @property
    def maps(self) -> dict[int, Path]:
        """Of the coverage, by view."""
        found = {int(path.stem.rpartition("-")[2]): path for path in self.folder.glob("*.coverage-*.png")}
        return dict(sorted(found.items())) if self.state == "done" else {}


def _told(log: str, book: Workbook) -> list[str]:
    """A line of progress is shown only while it is the last."""
    lines = log.replace(f"{book.folder}/", "").splitlines()
    return [*(line for line in lines[:-1] if not PROGRESS.fullmatch(line)), *lines[-1:]][-SHOWN_LINES:]


class Jobs:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[Path, subprocess.Popen[bytes]] | None = None

    def _busy_with(self) -> Path | None:
        running = self._running
        return running[0] if running and running[1].poll() is None else None

    def start(
        self, book: Workbook, order: Order, files: Mapping[str, bytes], then: Callable[[], object]
    ) -> None:
        """`files` are for it to read. `then` is called when it has ended, on another thread."""
        with self._lock:
            if self._busy_with():
                raise RefusedError("another training or trial is running; wait for it, or stop it")
            self.stop()
            folder = book.folder / f"latest-{order.kind}"
            shutil.rmtree(folder, ignore_errors=True)
            for name, data in {ORDER: order.model_dump_json().encode(), **files}.items():
                write_atomic(folder / name, data)
            process, link = spawn("fluxglow.teaching.work", os.environ | {"PYTHONUNBUFFERED": "1"})
            with link:
                link.send_bytes(str(folder).encode())
            self._running = folder, process
        threading.Thread(target=lambda: (process.wait(), then()), daemon=True).start()

    def stop(self) -> None:
        if running := self._running:
            end(running[1])

    def latest_maps(self, book: Workbook) -> TeachingJob | None:
        jobs = (job for job in (self.latest(book, "train"), self.latest(book, "map")) if job and job.maps)
        return max(jobs, key=lambda job: job.order.time, default=None)

    def latest(self, book: Workbook, kind: Kind) -> TeachingJob | None:
        folder = book.folder / f"latest-{kind}"
        if not (folder / ORDER).exists():
            return None
        running = self._busy_with() == folder  # before its files are read, since it may end meanwhile
        order, log = Order.model_validate_json((folder / ORDER).read_bytes()), folder / LOG
        lines = _told(log.read_text("utf-8", "replace") if log.exists() else "", book)
        if (folder / EXIT).exists():
            return TeachingJob(
                folder, order, "done" if (folder / EXIT).read_text() == "0" else "failed", lines
            )
        return TeachingJob(folder, order, "running" if running else "cut off", lines)
