"""What no restore may undo, in a file beside the database that only grows.

A note is written before its transaction is committed. So the notes at the logbook's end that the database
does not know are all that the database has lost, however it came to be put back.
"""

import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from fluxglow.domain.history import PeerFinding
from fluxglow.domain.message import Message
from fluxglow.domain.result import RecipeRef, Result
from fluxglow.files import sync_folder
from fluxglow.records.seal import Seal, new_seal, remove_other_seals

LOGBOOK = "logbook"


class Note(Message):
    """Of a part, of a change of model or recipes, or only of a start or a stop."""

    commit: tuple[str, int] | None = None  # an epoch, and a count of its transactions; none before format 3
    seal: Seal | None = None
    result: str = ""  # the id of the part's result that has been recorded, decided or put in doubt
    part: str = ""
    recipe: RecipeRef | None = None
    folder: str = ""
    panel: bool = False  # it is the system check's, and no part
    views: int = 0  # how many were taken, if the result is new
    pictures: dict[str, int] = {}  # the view that each digest is of
    against: str | None = None  # why no further run of the part may pass
    releasable: bool = False  # the part is accepted, or only suspect
    finding: Result | None = None  # the whole of a new result that shows something about the part
    paths: dict[int, str] = {}  # of that result's images
    heard: tuple[str, PeerFinding] | None = None  # with the station that told it
    setup: str | None = None  # a `SetupRevision`
    gap: bool = False  # notes may be missing before this one
    # Only before format 3, when a failed check did not note each part that it put in doubt.
    decision: str | None = None
    failed_check: bool = False

    @property
    def is_grave(self) -> bool:
        """To forget it could release a bad part."""
        return not (self.views and self.against is None)


class Logbook:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._seal: Seal | None = None

    def append(self, added: Sequence[Note], commit: tuple[str, int]) -> None:
        """Durable on return."""
        seal = self._seal
        if seal is None or any(note.is_grave for note in added):
            seal = new_seal(self._state_dir)
        stamped = (note.model_copy(update={"commit": commit, "seal": seal}) for note in added)
        with (self._state_dir / LOGBOOK).open("ab") as file:
            # The line break leads, so that a note which a power cut has torn does not spoil the next.
            file.writelines(b"\n" + note.model_dump_json(exclude_defaults=True).encode() for note in stamped)
            file.flush()
            os.fsync(file.fileno())
        if seal != self._seal:
            self._seal = seal
            sync_folder(self._state_dir)  # the logbook may be new
            remove_other_seals(self._state_dir, seal)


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
