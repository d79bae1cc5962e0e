"""The watched folder as a source.

A whole file is claimed by renaming it into a hidden folder under a new ticket, and deleted from there only
once the state folder holds it. So a crash at any point neither loses it nor takes it twice.
"""

import os
import shutil
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from fluxglow.domain.errors import FluxglowError, RefusedError, UnusableImageError
from fluxglow.domain.identity import part_key
from fluxglow.domain.job import Job
from fluxglow.domain.source import Acquisition, Holder, Request, Shot, Sink, Traits
from fluxglow.domain.text import printable
from fluxglow.imaging.decode import SUFFIXES, read_image_bytes
from fluxglow.runtime.files import make_folder, read_limited, sync_folder
from fluxglow.runtime.workers import still_working
from fluxglow.sources.causes import UNREADABLE_FILE
from fluxglow.sources.folder.config import FolderConfig
from fluxglow.sources.folder.facts import FactFiles
from fluxglow.sources.folder.inbox import Inbox
from fluxglow.sources.folder.mount import CLAIMS, Mount, UnmountedError
from fluxglow.sources.folder.names import part_by_part, request_for
from fluxglow.sources.folder.sidecars import Sidecars, is_no_image

UNREAD = ".fluxglow-unread"  # files that could not be copied into the records, kept as evidence
STRAYS_TOLD = 5
MAX_SIDECAR_BYTES = 64 << 20


def _file_in(claim: Path) -> Path | None:
    """It lies in the same subfolders as it did in the inbox, since they may name its part."""
    entry = next(claim.iterdir(), None)
    return _file_in(entry) if entry and entry.is_dir() and not entry.is_symlink() else entry


def _drop(claim: Path) -> None:
    shutil.rmtree(claim, ignore_errors=True)  # whatever is left is known by its ticket, and dropped later


class FolderSource:
    name = "folder"
    device = None

    def __init__(self, config: FolderConfig, state_dir: Path) -> None:
        self._path, self._inbox, self._mount = config.path, Inbox(config), Mount(config.path, state_dir)
        self.traits = Traits(triggered=False, resaved=True, facts_follow_s=config.patience_s)
        self._awaited: set[str] = set()  # tickets accepted before a crash, and yet to be delivered
        self._storing: set[str] = set()
        self._fault: str | None = None
        self._sink: Sink
        self._sidecars: Sidecars
        self._facts: FactFiles

    def check(self) -> str:
        self._mount.verify()
        folder = self._path if self._path.exists() else self._path.parent
        if not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
            raise FluxglowError(
                f"{self._path} must be a folder that this user can read and take files out of"
            )
        return str(self._path)

    def recover(self, unfinished: list[Shot]) -> set[str]:
        self._awaited = {shot.ticket for shot in unfinished} & {claim.name for claim in self._claims()}
        return self._awaited.copy()

    def start(self, sink: Sink) -> Job:
        self._sink, self._sidecars = sink, Sidecars(sink)
        self._facts = FactFiles(self._path, self._inbox, sink)
        with suppress(OSError, UnmountedError):  # each step tries again, and tells of it
            self._mount.claim()
        return Job(self.name, self._step)

    def trigger(self, request: Request, holder: Holder) -> Shot:
        raise RefusedError("this station watches a folder, and has no camera to fire")

    def trial(self) -> NoReturn:
        raise RefusedError("this station reads a folder, and has no camera to try")

    def close(self) -> None:
        self._inbox.close()

    def _step(self) -> None:
        report, left = self._sink.health.report, []
        try:
            self._mount.claim()
            files = self._inbox.files()
            if not self._fault:
                report(self.name, None)  # a station with a backlog is ready, not still starting
            left, self._fault = self._take_all(files), None
        except UnmountedError as error:
            self._fault = str(error)
        except OSError as error:
            self._fault = (
                f"cannot take files from {self._path}: {error.strerror}; check its mount and permissions"
            )
        report(self.name, self._fault)
        strays = ", ".join([*left, *self._inbox.strays][:STRAYS_TOLD])
        report("strays", strays and f"these lie in the inbox, and cannot be taken: {strays}")
        self._inbox.wait()

    def _claims(self) -> list[Path]:
        """Those that the station does not have, oldest first."""
        storing = self._storing.copy()
        with (
            suppress(FileNotFoundError, NotADirectoryError, PermissionError),
            os.scandir(self._path / CLAIMS) as listing,
        ):
            claims = [entry for entry in listing if entry.name not in storing and entry.is_dir()]
            return [Path(entry) for entry in sorted(claims, key=lambda entry: entry.stat().st_mtime_ns)]
        return []

    def _take_all(self, files: list[Path]) -> list[str]:
        """Gives the files that could not be taken, as when another host holds one open."""
        left, in_order = [], part_by_part(self._facts.sort_out(files), self._path, self._sink)
        of_part, surplus = defaultdict(list), []
        for request, path in in_order:
            of_part[part_key(request.part)].append(path)
            lacking = not 1 <= request.view <= self._sink.views_of(request.part, request.folder)
            if lacking and path.suffix.lower() in SUFFIXES and not is_no_image(path):
                surplus.append(request)
        self._sink.expect(surplus)
        for claim in self._claims():
            with suppress(RefusedError):  # the claim stands, and is offered again
                self._hand_over(claim, max(time.time() - claim.stat().st_mtime, 0))
        self._facts.give_the_rest(partial(self._sidecars.waits_for_image, of_part=of_part))
        for request, path in in_order:
            if refusal := self._sink.refusal(request.part):
                if self._sink.health.fault.takes_parts:  # otherwise another alarm says why
                    left.append(f"{path.name} ({refusal})")
            elif self._inbox.is_whole(path) and not self._sidecars.waits_for_image(
                path, request.folder, of_part
            ):
                claim = self._path / CLAIMS / uuid.uuid4().hex
                claimed = claim / path.relative_to(self._path)
                claim.mkdir()
                try:
                    make_folder(claimed.parent)
                    path.rename(claimed)
                    sync_folder(claimed.parent)
                except OSError as error:
                    left.append(f"{path.name} ({error.strerror})")
                waited_ns = claim.stat().st_mtime_ns - self._inbox.arrival_ns(path)
                with suppress(RefusedError):
                    self._hand_over(claim, max(waited_ns / 1e9, 0))
        return left + self._facts.forgotten

    def _hand_over(self, claim: Path, waited_s: float) -> None:
        still_working()
        file, shot = _file_in(claim), self._sink.shot_for(claim.name)
        if shot and claim.name in self._awaited:
            self._awaited.remove(claim.name)
            self._deliver(shot, claim, file)
        elif file is None or (shot and self._sink.is_stored(shot)):
            _drop(claim)
        elif shot:
            self._set_aside(claim, shot)  # it was out of reach when its part had to be given a result
        else:
            request = replace(request_for(file, claim, self._sink), ticket=claim.name, waited_s=waited_s)
            if image := self._sidecars.image_of(file, request.folder):
                self._attach(image, claim, file)
            else:
                self._deliver(self._sink.accept(request), claim, file)

    def _attach(self, image: Shot, claim: Path, sidecar: Path) -> None:
        try:
            self._sink.attach(image, sidecar.name, read_limited(sidecar, MAX_SIDECAR_BYTES, FluxglowError))
            _drop(claim)
        except FluxglowError:
            self._set_aside(claim, image)

    def _deliver(self, shot: Shot, claim: Path, file: Path | None) -> None:
        if file:
            self._facts.give_for(request_for(file, claim, self._sink))
        try:
            # Following a link would let whoever writes to the inbox read this host's files.
            if file is None or os.path.islink(file):  # noqa: PTH114  (this one never raises)
                raise UnusableImageError("the file is a link, or has gone; copy the image itself")
            data = read_image_bytes(file)
        except UnusableImageError as error:
            self._set_aside(claim, shot)
            doubt = UNREADABLE_FILE(problem=printable(str(error).removeprefix(f"{claim}/")))
            self._sink.deliver(Acquisition(replace(shot, doubt=doubt), None))
            return
        self._storing.add(claim.name)
        self._sink.deliver(Acquisition(shot, data, on_stored=partial(self._stored, claim)))

    def _stored(self, claim: Path) -> None:
        _drop(claim)
        self._storing.remove(claim.name)

    def _set_aside(self, claim: Path, shot: Shot) -> None:
        with suppress(OSError):
            folder = self._path / UNREAD / f"{shot.part.id}-{shot.view}"
            folder.mkdir(parents=True, exist_ok=True)
            if file := _file_in(claim):
                file.rename(folder / file.name)
            _drop(claim)
