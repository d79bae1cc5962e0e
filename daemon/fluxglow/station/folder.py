"""The watched folder as a source.

A whole file is claimed by renaming it into a hidden folder under a new ticket, and deleted from there only
once the state folder holds it. So a crash at any point neither loses it nor takes it twice.
"""

import re
import uuid
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from fluxglow.errors import UnusableImageError
from fluxglow.files import sync_folder
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.plant.alarms import Alarms
from fluxglow.records.journal import Shot
from fluxglow.station.config import FolderConfig
from fluxglow.station.inbox import Inbox
from fluxglow.station.intake import Intake, Request
from fluxglow.station.line import Delivery, Line
from fluxglow.station.setup import RefusedError, Setups
from fluxglow.station.workers import still_working
from fluxglow.text import printable

CLAIMS = ".fluxglow"
UNREAD = ".fluxglow-unread"  # files that could not be copied into the records, kept as evidence


def part_and_view(stem: str, views: int) -> tuple[str, int]:
    """Where a part has several views, `SN-1042_2` is the second view of `SN-1042`."""
    match = re.fullmatch(r"(.+)_(\d{1,2})", stem) if views > 1 else None
    return (match[1], int(match[2])) if match and 1 <= int(match[2]) <= views else (stem, 1)


def _drop(claim: Path) -> None:
    # Whatever is left behind is known by its ticket, and dropped at the next start.
    with suppress(OSError):
        for file in claim.iterdir():
            file.unlink()
        claim.rmdir()


class Folder:
    def __init__(
        self, config: FolderConfig, intake: Intake, line: Line, setups: Setups, alarms: Alarms
    ) -> None:
        self.ready = True
        config.path.mkdir(exist_ok=True)
        self._path, self._inbox = config.path, Inbox(config)
        self._intake, self._line, self._setups, self._alarms = intake, line, setups, alarms
        self._claimed = sorted((self._path / CLAIMS).glob("*"), key=lambda claim: claim.stat().st_mtime_ns)
        self._accepted: set[str] = set()

    def recover(self, shots: list[Shot]) -> None:
        self._accepted = self._line.recover(shots, {claim.name for claim in self._claimed})

    def step(self) -> None:
        try:
            self._take_all()
            fault = None
        except RefusedError:
            fault = None  # the claim stands, and is offered again
        except OSError as error:
            fault = f"cannot take files from {self._path}: {error.strerror}; check its mount and permissions"
        self.ready = fault is None
        self._alarms.update("folder", fault)
        strays = ", ".join(self._inbox.strays[:5])
        self._alarms.update("strays", strays and f"unfinished files or folders lie in the inbox: {strays}")
        self._inbox.wait()

    def _take_all(self) -> None:
        self._hand_over()
        for path in self._inbox.whole_files():
            if self._intake.refusal:
                return
            with suppress(FileNotFoundError):
                if self._inbox.unchanged(path):
                    self._claim(path)
            self._hand_over()
            still_working()

    def _claim(self, path: Path) -> None:
        claim = self._path / CLAIMS / uuid.uuid4().hex
        claim.mkdir(parents=True)
        try:
            path.rename(claim / path.name)
        except OSError:
            claim.rmdir()
            raise
        self._claimed.append(claim)
        sync_folder(claim)

    def _hand_over(self) -> None:
        while self._claimed:
            claim = self._claimed[0]
            file = next(claim.glob("*"), None)
            shot = self._intake.known(claim.name)
            if shot and claim.name in self._accepted:
                self._deliver(shot, claim, file)
            elif shot or file is None:
                _drop(claim)
            else:
                recipe = self._setups.current.default_recipe
                part, view = part_and_view(printable(file.stem), recipe.views if recipe else 1)
                request = Request(claim.name, part, view, name=printable(file.name))
                self._deliver(self._intake.accept(request), claim, file)
            self._claimed.pop(0)

    def _deliver(self, shot: Shot, claim: Path, file: Path | None) -> None:
        self._accepted.discard(claim.name)
        try:
            if file is None or file.is_symlink():
                # Following a link would let whoever writes to the inbox read this host's files.
                raise UnusableImageError("the file is a link, or has gone; copy the image itself")
            self._line.deliver(Delivery(shot, read_image_bytes(file), on_stored=partial(_drop, claim)))
        except UnusableImageError as error:
            with suppress(OSError):
                (self._path / UNREAD).mkdir(exist_ok=True)
                claim.rename(self._path / UNREAD / shot.part.id)
            cause = printable(str(error).removeprefix(f"{claim}/"))
            self._line.deliver(Delivery(replace(shot, doubt=cause), None))
