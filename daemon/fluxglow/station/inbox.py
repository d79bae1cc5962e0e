"""Telling when a file in the watched folder is whole.

Change events only hurry things along. The folder is also listed twice a second, which is all that a network
share needs.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inotify_simple import INotify, flags

from fluxglow.imaging.decode import SUFFIXES, read_frame
from fluxglow.station.config import FolderConfig

LOOK_S = 0.5
STALLED_S = 600
CLUTTER = ("thumbs.db", "ehthumbs.db", "desktop.ini")
TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
PNG_END = b"IEND\xaeB`\x82"
JPEG_END = b"\xff\xd9"


@dataclass
class _Sighting:
    state: tuple[int, int, int]
    since: float
    whole: bool | None = None  # as found by decoding, once it has settled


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
        self._writing: set[str] = set()  # written to on this host, and not yet closed
        self._renamed: set[str] = set()  # given their name in one step, as careful writers do
        self._events: INotify | None = None
        with suppress(OSError):  # out of inotify instances
            self._events = INotify()

    def wait(self) -> None:
        """Until a file has been closed or renamed, or it is time to look anyway."""
        deadline = time.monotonic() + LOOK_S
        if self._events is None:
            time.sleep(LOOK_S)
        while self._events and not self._note_events(deadline - time.monotonic()):
            if time.monotonic() >= deadline:
                return

    def _note_events(self, wait_s: float) -> bool:
        finished = False
        for event in self._events.read(timeout=max(int(wait_s * 1000) + 1, 0)) if self._events else ():
            if event.mask & flags.MODIFY:
                self._writing.add(event.name)
                self._renamed.discard(event.name)
                continue
            if event.mask & flags.Q_OVERFLOW:
                self._writing.clear()
            finished = True
            self._writing.discard(event.name)
            if event.mask & flags.MOVED_TO:
                self._renamed.add(event.name)
        return finished

    def whole_files(self) -> list[Path]:
        """Oldest first. Raises `OSError` if the folder cannot be listed."""
        if self._events:
            with suppress(OSError):  # asked anew each time, since a share may have been mounted again
                self._events.add_watch(self._config.path, flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_TO)
        now, sightings, whole, strays = time.monotonic(), {}, [], []
        with os.scandir(self._config.path) as listing:
            entries = [e for e in listing if e.name[0] not in ".~" and e.name.lower() not in CLUTTER]
        self._note_events(-1)
        for entry in entries:
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                state = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                seen = self._sightings.get(entry.name)
                seen = sightings[entry.name] = seen if seen and seen.state == state else _Sighting(state, now)
                if entry.is_dir(follow_symlinks=False) or entry.name.lower().endswith(TEMPORARY):
                    strays += [entry.name] if now - seen.since > STALLED_S else []
                elif self._is_whole(entry, seen, now - seen.since):
                    whole.append((status.st_mtime_ns, entry.name))
        self._sightings, self.strays = sightings, sorted(strays)
        self._writing &= sightings.keys()
        self._renamed &= sightings.keys()
        return [self._config.path / name for _, name in sorted(whole)]

    def unchanged(self, path: Path) -> bool:
        """Is this still the file that was found whole? A long list takes a while to work through."""
        status = path.lstat()
        return self._sightings[path.name].state == (status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def _is_whole(self, entry: os.DirEntry[str], seen: _Sighting, quiet_s: float) -> bool:
        path, size = Path(entry.path), seen.state[0]
        if entry.name in self._writing and entry.is_file(follow_symlinks=False):
            # A file server may keep a finished file open, and setting a file's time looks like writing.
            return quiet_s > STALLED_S or (quiet_s > self._config.settle_s and _sealed(path, size))
        if quiet_s > self._config.patience_s:
            return True  # it will get no better, and its part needs a verdict
        if not entry.is_file(follow_symlinks=False) or path.suffix.lower() not in SUFFIXES:
            return False
        if _sealed(path, size):
            return True
        if seen.whole is None and (entry.name in self._renamed or quiet_s > self._config.settle_s):
            seen.whole = _decodes(path)
        return bool(seen.whole)
