"""Listing the watched folder and the folders in it, and telling which files are whole.

Change events only hurry things along. The folder is also listed twice a second, which is all that a network
share needs.
"""

import os
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inotify_simple import INotify, flags

from fluxglow.imaging.decode import SUFFIXES
from fluxglow.runtime.files import is_clutter
from fluxglow.sources.folder.config import FolderConfig
from fluxglow.sources.folder.whole import is_sealed, looks_whole

LOOK_S = 0.5
STALLED_S = 600
# A copy may set permissions by name after closing the file, as `shutil.copy` does, and fail if it has gone.
GRACE_S = 0.015
# A folder that has been empty and untouched for this long, as a past day's is, is listed only that often.
DORMANT_S, DORMANT_LOOK_S = 3600, 10
MAX_DEPTH = 8  # of folders in folders
WATCHED = flags.CREATE | flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_TO
TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")


@dataclass
class _WatchedFile:
    state: tuple[int, int, int]
    since: float
    regular: bool  # no link, pipe or device
    whole: bool | None = None  # as found once it has settled


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Inbox:
    def __init__(self, config: FolderConfig) -> None:
        self.strays: list[str] = []  # what has lain here for long and will never be taken
        self._config = config
        self._watched: dict[Path, _WatchedFile] = {}
        self._folders: dict[int, Path] = {}  # by inotify's number for its watch
        self._last_event: dict[Path, int] = {}  # for files written on this host
        self._due: list[float] = []  # when to look again at files that their writers have only just left
        self._looked = 0.0  # waits are counted up to here, so that files which came together stay in order
        self._dormant: set[str] = set()
        self._roused = 0.0  # when they were last listed
        self._events: INotify | None = None
        with suppress(OSError):  # out of inotify instances
            self._events = INotify()

    def close(self) -> None:
        if self._events:
            self._events.close()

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
                self._dormant.clear()
            elif event.mask & flags.IGNORED:
                self._folders.pop(event.wd, None)
            elif event.wd in self._folders:
                path = self._folders[event.wd] / event.name
                self._last_event[path] = event.mask
                if not self._dormant.isdisjoint((str(self._folders[event.wd]), str(path))):
                    self._dormant.clear()
            finished |= bool(event.mask & flags.ISDIR) or not event.mask & (flags.MODIFY | flags.CREATE)
        return finished

    def files(self) -> list[Path]:
        """Whole or not, oldest first. Raises `OSError` if the folder cannot be listed."""
        self._note_events(-1)
        now, watched, files, strays = time.monotonic(), {}, [], []
        if now - self._roused > DORMANT_LOOK_S:
            self._dormant, self._roused = set(), now
        for path, status in self._walk(self._config.path, MAX_DEPTH):
            seen = self._watched.get(path)
            if seen is None or seen.state != _state(status):
                seen = _WatchedFile(_state(status), now, stat.S_ISREG(status.st_mode))
            watched[path] = seen
            if not (stat.S_ISDIR(status.st_mode) or path.name.lower().endswith(TEMPORARY)):
                files.append((status.st_mtime_ns, path))
            elif now - seen.since > STALLED_S:
                strays.append(str(path.relative_to(self._config.path)))
        self._watched, self.strays, self._looked = watched, sorted(strays), now
        self._last_event = {path: mask for path, mask in self._last_event.items() if path in watched}
        return [path for _, path in sorted(files)]

    def _walk(self, folder: Path, depth: int) -> list[tuple[Path, os.stat_result]]:
        """Gives a folder itself only if it cannot be entered."""
        if self._events:
            with suppress(OSError):  # asked anew each time, since a share may have been mounted again
                self._folders[self._events.add_watch(folder, WATCHED)] = folder
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if entry.path not in self._dormant]
        found, all_dormant = [], True
        for entry in entries:
            name = entry.name.lower()
            if is_clutter(name, folder=entry.is_dir()):
                continue
            with suppress(FileNotFoundError):
                path, status = folder / entry.name, entry.stat(follow_symlinks=False)
                inside = [(path, status)]
                if stat.S_ISDIR(status.st_mode) and depth and not name.endswith(TEMPORARY):
                    with suppress(PermissionError):
                        inside = self._walk(path, depth - 1)
                found += inside
            all_dormant &= entry.path in self._dormant
        if all_dormant and depth < MAX_DEPTH and time.time() - folder.stat().st_mtime > DORMANT_S:
            self._dormant.add(str(folder))
        return found

    def arrival_ns(self, path: Path) -> int:
        """Of one of `files`, by the clock of the host that keeps the folder. No copy can set it."""
        return self._watched[path].state[2]

    def quiet_s(self, path: Path) -> float:
        """For how long one of `files` has been seen unchanged."""
        return self._looked - self._watched[path].since

    def has_settled(self, path: Path) -> bool:
        return self.quiet_s(path) > self._config.settle_s

    def is_whole(self, path: Path) -> bool:
        """Ask this just before taking one of `files`."""
        seen = self._watched[path]
        with suppress(FileNotFoundError):
            if _state(path.lstat()) != seen.state:
                self._due.append(time.monotonic() + GRACE_S)
            elif self._is_finished(path, seen):
                if self._last_event.get(path, 0) & flags.MOVED_TO or self._looked > seen.since + GRACE_S:
                    return True
                self._due.append(seen.since + GRACE_S)
        return False

    def _is_finished(self, path: Path, seen: _WatchedFile) -> bool:
        size, quiet_s = seen.state[0], self.quiet_s(path)
        event, settled = self._last_event.get(path, 0), self.has_settled(path)
        if not seen.regular:
            return settled
        if event & flags.MODIFY or (event & flags.CREATE and not size):
            # Open for writing, unless a file server keeps a finished file open, or its time was set.
            return quiet_s > STALLED_S or (settled and is_sealed(path, size))
        if quiet_s > self._config.patience_s:
            return True  # it will get no better, and its part needs a verdict
        if path.suffix.lower() not in SUFFIXES:
            return False
        if is_sealed(path, size):
            return True
        if seen.whole is None and (settled or event & flags.MOVED_TO):
            seen.whole = looks_whole(path, size)
        return bool(seen.whole)
