"""Is the watched folder the real one? A share that is not mounted leaves an empty folder in its place.

The station leaves a hidden folder in the inbox, and notes in its state folder that it has, and on what mount.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.files import write_atomic

CLAIMS = ".fluxglow"
FSTAB, MOUNTS = Path("/etc/fstab"), Path("/proc/self/mountinfo")
_ESCAPE = re.compile(rb"\\([0-7]{3})")


class UnmountedError(FluxglowError):
    def __init__(self, inbox: Path, sign: str) -> None:
        super().__init__(
            f"{inbox} {sign}; mount its share or, if this is the right folder, make a folder {CLAIMS} in it"
        )


def _is_mounted(point: Path) -> bool:
    """`ismount` alone misses a bind mount within one file system."""
    with suppress(OSError):
        listed = (line.split(b" ")[4] for line in MOUNTS.read_bytes().splitlines())
        if bytes(point) in (_ESCAPE.sub(lambda code: bytes([int(code[1], 8)]), each) for each in listed):
            return True
    return os.path.ismount(point)


def _mount_of(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if os.path.ismount(each))


def _listed_mounts() -> list[Path]:
    with suppress(OSError):
        rows = [line.split() for line in FSTAB.read_text(errors="replace").splitlines()]
        return [Path(row[1].replace("\\040", " ")) for row in rows if len(row) > 1 and row[0][0] != "#"]
    return []


class Mount:
    def __init__(self, inbox: Path, state_dir: Path) -> None:
        self._inbox, self._note = inbox, state_dir / "inbox"
        self._noted = False

    def verify(self) -> None:
        """Changes nothing."""
        inbox = self._inbox.resolve()
        if (inbox / CLAIMS).is_dir():
            return
        expected, known = _listed_mounts(), False
        with suppress(OSError):
            folder, _, mount = self._note.read_bytes().partition(b"\0")
            if known := folder == bytes(inbox):
                expected.append(Path(os.fsdecode(mount)))
        for point in expected:
            if inbox.is_relative_to(point) and not _is_mounted(point):
                raise UnmountedError(self._inbox, f"should be on {point}, which is not mounted")
        # If files come, then somebody has made the folder anew, and it is the one in use.
        if known and not (inbox.is_dir() and any(inbox.iterdir())):
            raise UnmountedError(self._inbox, "is not the folder that the station was watching")

    def claim(self) -> None:
        if not (self._noted and (self._inbox / CLAIMS).is_dir()):
            self.verify()
            self._inbox.mkdir(exist_ok=True)
            (self._inbox / CLAIMS).mkdir(exist_ok=True)
            inbox = self._inbox.resolve()
            with suppress(OSError):  # the storage alarm tells of that
                write_atomic(self._note, bytes(inbox) + b"\0" + bytes(_mount_of(inbox)))
                self._noted = True
