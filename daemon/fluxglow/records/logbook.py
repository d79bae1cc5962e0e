"""Every change to the database, in a file beside it that only grows: a redo log.

An entry is written before its transaction is committed, and names the entry that it follows. The database
keeps the name of its last one. So however it came to be put back, the entries after that bring it up to date.
"""

import hashlib
import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from fluxglow.domain.message import Message
from fluxglow.records.seal import Seal, new_seal, remove_other_seals
from fluxglow.runtime.files import sync_folder

LOGBOOK = "logbook"
NAME_CHARS = 32

Statement = tuple[str, tuple[bool | int | float | str | None, ...]]


class Note(Message):
    """What a transaction was about, for a database that cannot repeat it. Format 2 wrote only these."""

    part: str = ""
    result: str = ""  # the id of a new result, or in format 2 of the one that `decision` is on
    run: str = ""  # the id of the run that has been begun, decided or put in doubt
    panel: bool = False  # it is the system check's, and no part
    views: int = 0  # how many were taken, if that is all that has happened
    pictures: dict[str, int] = {}  # the view that each digest is of
    against: str | None = None  # why no further run of the part may pass
    setup: str | None = None  # a `SetupRevision`
    gap: bool = False  # entries may be missing before this one
    # Only in format 2, where a failed check did not note each part that it put in doubt.
    decision: str | None = None
    failed_check: bool = False

    @property
    def is_grave(self) -> bool:
        """To forget it could release a bad part."""
        return not (self.views and self.against is None)


class Entry(Message):
    """One transaction."""

    after: str = ""  # the name of the one before it
    epoch: str = ""
    seal: Seal | None = None
    notes: list[Note] = []
    statements: list[Statement] = []


class Line(NamedTuple):
    name: str  # the start of the entry's hash; a note of format 2 has none
    entry: Entry
    offset: int


def _name_of(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:NAME_CHARS]


class Logbook:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._seal: Seal | None = None

    def append(self, after: str, epoch: str, notes: Sequence[Note], statements: Sequence[Statement]) -> str:
        """Durable on return. Gives the entry's name."""
        seal = self._seal
        if seal is None or any(note.is_grave for note in notes):
            seal = new_seal(self._state_dir)
        entry = Entry(after=after, epoch=epoch, seal=seal, notes=list(notes), statements=list(statements))
        name = _name_of(text := entry.model_dump_json(exclude_defaults=True).encode())
        with (self._state_dir / LOGBOOK).open("ab") as file:
            # The line break leads, so that an entry which a power cut has torn does not spoil the next.
            file.write(b"\n" + name.encode() + text)
            file.flush()
            os.fdatasync(file.fileno())
        if seal != self._seal:
            self._seal = seal
            sync_folder(self._state_dir)  # the logbook may be new
            remove_other_seals(self._state_dir, seal)
        return name


def lines(state_dir: Path) -> Iterator[Line]:
    """Those that are whole, newest first."""
    path = state_dir / LOGBOOK
    if not (path.exists() and path.stat().st_size):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        end = len(text)
        while (start := text.rfind(b"\n", 0, end)) >= 0:
            line, end = text[start + 1 : end], start
            with suppress(ValidationError):
                if line.startswith(b"{"):
                    yield Line("", Entry(notes=[Note.model_validate_json(line)]), start + 1)
                elif (name := _name_of(line[NAME_CHARS:])).encode() == line[:NAME_CHARS]:
                    yield Line(name, Entry.model_validate_json(line[NAME_CHARS:]), start + 1)


def lines_at(state_dir: Path, offsets: Iterable[int]) -> Iterator[Line]:
    """Some that `lines` has given, read again, since a month's may not fit in memory."""
    with (state_dir / LOGBOOK).open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            line = file.readline()
            yield Line(line[:NAME_CHARS].decode(), Entry.model_validate_json(line[NAME_CHARS:]), offset)
