"""The watched folder as a source.

A whole file is claimed by renaming it into a hidden folder under a new ticket, and deleted from there only
once the state folder holds it. So a crash at any point neither loses it nor takes it twice.
"""

import os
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
from fluxglow.records import journal
from fluxglow.records.database import Database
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
    with suppress(OSError):  # whatever is left is known by its ticket, and dropped later
        for file in claim.iterdir():
            file.unlink()
        claim.rmdir()


class Folder:
    def __init__(
        self, config: FolderConfig, db: Database, intake: Intake, line: Line, setups: Setups, alarms: Alarms
    ) -> None:
        self.ready = True
        config.path.mkdir(exist_ok=True)
        self._path, self._inbox = config.path, Inbox(config)
        self._db, self._intake, self._line, self._setups, self._alarms = db, intake, line, setups, alarms
        self._awaited: set[str] = (
            set()
        )  # tickets accepted before a crash, whose files the line has yet to get
        self._storing: set[str] = set()

    def recover(self, shots: list[Shot]) -> None:
        self._awaited = self._line.recover(shots, {claim.name for claim in self._claims()})

    def step(self) -> None:
        fault, stuck = None, []
        try:
            stuck = self._take_all()
        except RefusedError:
            pass  # the claim stands, and is offered again
        except OSError as error:
            fault = f"cannot take files from {self._path}: {error.strerror}; check its mount and permissions"
        self.ready = fault is None
        self._alarms.update("folder", fault)
        strays = ", ".join([*stuck, *self._inbox.strays][:5])
        self._alarms.update("strays", strays and f"these lie in the inbox, and cannot be taken: {strays}")
        self._inbox.wait()

    def _claims(self) -> list[Path]:
        """Those that the line does not have, oldest first."""
        storing, dated = self._storing.copy(), []
        for claim in (self._path / CLAIMS).glob("*"):
            if claim.name not in storing:
                dated.append((claim.stat().st_mtime_ns, claim))
        return [claim for _, claim in sorted(dated)]

    def _take_all(self) -> list[str]:
        """Gives the files that could not be moved, as when another host holds one open."""
        for claim in self._claims():
            self._hand_over(claim)
        stuck = []
        for path in self._inbox.whole_files():
            if self._intake.refusal:
                break
            claim = self._path / CLAIMS / uuid.uuid4().hex
            claim.mkdir(parents=True)
            try:
                path.rename(claim / path.name)
            except OSError as error:
                stuck.append(f"{path.name} ({error.strerror})")
            sync_folder(claim)
            self._hand_over(claim)
        return stuck

    def _hand_over(self, claim: Path) -> None:
        still_working()
        file, shot = next(claim.iterdir(), None), journal.shot_for(self._db, claim.name)
        if shot and claim.name in self._awaited:
            self._awaited.remove(claim.name)
            self._deliver(shot, claim, file)
        elif file is None or (shot and journal.stored_image(self._db, shot)):
            _drop(claim)
        elif shot:
            self._set_aside(claim, shot)  # it was out of reach when its part had to be given a result
        else:
            recipe = self._setups.current.default_recipe
            part, view = part_and_view(printable(file.stem), recipe.views if recipe else 1)
            request = Request(claim.name, part, view, name=printable(file.name))
            self._deliver(self._intake.accept(request), claim, file)

    def _deliver(self, shot: Shot, claim: Path, file: Path | None) -> None:
        try:
            # Following a link would let whoever writes to the inbox read this host's files.
            if file is None or os.path.islink(file):  # noqa: PTH114  (this one never raises)
                raise UnusableImageError("the file is a link, or has gone; copy the image itself")
            data = read_image_bytes(file)
        except UnusableImageError as error:
            self._set_aside(claim, shot)
            cause = printable(str(error).removeprefix(f"{claim}/"))
            self._line.deliver(Delivery(replace(shot, doubt=cause), None))
            return
        self._storing.add(claim.name)
        self._line.deliver(Delivery(shot, data, on_stored=partial(self._stored, claim)))

    def _stored(self, claim: Path) -> None:
        _drop(claim)
        self._storing.remove(claim.name)

    def _set_aside(self, claim: Path, shot: Shot) -> None:
        with suppress(OSError):
            (self._path / UNREAD).mkdir(exist_ok=True)
            claim.rename(self._path / UNREAD / shot.stem.name)
