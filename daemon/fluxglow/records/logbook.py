"""What no restore may undo, in a file beside the database that only grows.

A note is written before its transaction is committed. So the notes at the logbook's end that the database
does not know are all that the database has lost, however it came to be put back.
"""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from fluxglow.domain.message import Message

LOGBOOK = "logbook"


class Note(Message):
    result: str  # its id
    part: str
    decision: str | None = None  # its id, if the note is of a decision on that result
    views: int = 0  # how many were taken
    pictures: dict[str, int] = {}  # the view that each digest is of
    against: str | None = None  # why no further run of the part may pass
    failed_check: bool = False  # the part is the panel, and has put the parts before it in doubt


def add_note(state_dir: Path, note: Note) -> None:
    with (state_dir / LOGBOOK).open("ab") as file:
        # The line break leads, so that a note which a power cut has torn does not spoil the next.
        file.write(b"\n" + note.model_dump_json(exclude_defaults=True).encode())
        if note.against or note.failed_check:
            file.flush()
            os.fsync(file.fileno())


def notes(state_dir: Path) -> Iterator[Note]:
    """Newest first."""
    path = state_dir / LOGBOOK
    if not (path.exists() and path.stat().st_size):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        end = len(text)
        while (start := text.rfind(b"\n", 0, end)) >= 0:
            with suppress(ValidationError):
                yield Note.model_validate_json(text[start:end])
            end = start
