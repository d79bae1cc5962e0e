"""Telling when a file in the watched folder is whole.

Change events only hurry things along. The folder is also listed twice a second, which is all that a network
share needs.
"""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inotify_simple import INotify, flags

from fluxglow.imaging.decode import SUFFIXES, read_frame
from fluxglow.station.config import FolderConfig

LOOK_S = 0.5
STALLED_S = 600
# A copy may set permissions by name after closing the file, as `shutil.copy` does, and fail if it has gone.
GRACE_S = 0.015
WATCHED = flags.CREATE | flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_TO
CLUTTER = ("thumbs.db", "ehthumbs.db", "desktop.ini")
TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
PNG_END = b"IEND\xaeB`\x82"
JPEG_END = b"\xff\xd9"


@dataclass
class _Sighting:
    state: tuple[int, int, int]
    since: float
    whole: bool | None = None  # as found by decoding, once it has settled


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _sealed(path: Path, size: int) -> bool:
    """Does the file end as its format says that a whole one does?"""
    start = end = b""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(4)
        file.seek(max(size - len(PNG_END), 0))
        end = file.read(len(PNG_END))
    return end == PNG_END if start == b"\x89PNG" else start[:2] == b"\xff\xd8" and end.endswith(JPEG_END)


def _decodes(path: Path) -> bool:
    try:
        read_frame(path)
    except Exception:  # whatever is wrong with it, its inspection will say
        return False
    return True


class Inbox:
    def __init__(self, config: FolderConfig) -> None:
        self.strays: list[str] = []  # what has lain here for long and will never be taken
        self._config = config
        self._sightings: dict[str, _Sighting] = {}
        self._last_event: dict[str, int] = {}  # by name, for files written on this host
        self._due: list[float] = []  # when to look again at files that their writers have only just left
        self._events: INotify | None = None
        with suppress(OSError):  # out of inotify instances
            self._events = INotify()

    def wait(self) -> None:
        """Until a file has been closed or renamed, or it is time to look anyway."""
        deadline = min(self._due, default=time.monotonic() + LOOK_S)
        self._due.clear()
        if self._events is None:
            time.sleep(max(deadline - time.monotonic(), 0))
        while self._events and not self._note_events(deadline - time.monotonic()):
            if time.monotonic() >= deadline:
                return

    def _note_events(self, wait_s: float) -> bool:
        finished = False
        for event in self._events.read(timeout=max(int(wait_s * 1000) + 1, 0)) if self._events else ():
            if event.mask & flags.Q_OVERFLOW:
                self._last_event.clear()
            self._last_event[event.name] = event.mask
            finished |= not event.mask & (flags.MODIFY | flags.CREATE)
        return finished

    def whole_files(self) -> Iterator[Path]:
        """Oldest first, each judged as its turn comes. Raises `OSError` if the folder cannot be listed."""
        for name in self._look():
            path, seen = self._config.path / name, self._sightings[name]
            with suppress(FileNotFoundError):
                if _state(path.lstat()) != seen.state:
                    self._due.append(time.monotonic() + GRACE_S)
                elif self._is_whole(path, seen):
                    renamed = self._last_event.get(name, 0) & flags.MOVED_TO
                    if renamed or time.monotonic() > seen.since + GRACE_S:
                        yield path
                    else:
                        self._due.append(seen.since + GRACE_S)

    def _look(self) -> list[str]:
        if self._events:
            with suppress(OSError):  # asked anew each time, since a share may have been mounted again
                self._events.add_watch(self._config.path, WATCHED)
        self._note_events(-1)
        now, sightings, files, strays = time.monotonic(), {}, [], []
        for path in self._config.path.iterdir():
            name = path.name
            if name[0] in ".~" or name.lower() in CLUTTER:
                continue
            with suppress(FileNotFoundError):
                status, seen = path.lstat(), self._sightings.get(name)
                if seen is None or seen.state != _state(status):
                    seen = _Sighting(_state(status), now)
                sightings[name] = seen
                if not (stat.S_ISDIR(status.st_mode) or name.lower().endswith(TEMPORARY)):
                    files.append((status.st_mtime_ns, name))
                elif now - seen.since > STALLED_S:
                    strays.append(name)
        self._sightings, self.strays = sightings, sorted(strays)
        self._last_event = {name: mask for name, mask in self._last_event.items() if name in sightings}
        return [name for _, name in sorted(files)]

    def _is_whole(self, path: Path, seen: _Sighting) -> bool:
        (size, _, changed_ns), quiet_s = seen.state, time.monotonic() - seen.since
        event, settled = self._last_event.get(path.name, 0), quiet_s > self._config.settle_s
        if path.is_symlink() or not path.is_file():
            return settled
        if event & flags.MODIFY or (event & flags.CREATE and not size):
            # Open for writing, unless a file server keeps a finished file open, or its time was set.
            return quiet_s > STALLED_S or (settled and _sealed(path, size))
        if quiet_s > self._config.patience_s:
            return True  # it will get no better, and its part needs a verdict
        if path.suffix.lower() not in SUFFIXES:
            return False
        if _sealed(path, size):
            return True
        if seen.whole is None and (settled or event & flags.MOVED_TO):
            # A backlog is not decoded twice, nor is a file that crashes the decoder tried for ever.
            old = settled and time.time() - changed_ns / 1e9 > 4 * self._config.patience_s
            seen.whole = old or _decodes(path)
        return bool(seen.whole)
