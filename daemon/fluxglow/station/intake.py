"""Accepting parts. Once `accept` returns, the part will get exactly one result, whatever happens."""

import threading
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.inspection import Finding
from fluxglow.records import journal
from fluxglow.records.archive import archived_recipe
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.records.journal import Part, Shot
from fluxglow.result import ImageRef, timestamp
from fluxglow.station.setup import RefusedError, Setup, Setups
from fluxglow.station.storage import Storage
from fluxglow.station.system_check import SystemChecks

MAX_OPEN_PARTS = 1000


class BadViewError(RefusedError):
    """The part's recipe has no such view."""


@dataclass(frozen=True)
class Request:
    ticket: str  # the same for a repeat of the same request
    part: str
    view: int = 1
    recipe: str | int | None = None
    name: str = ""
    plc_trigger: int | None = None


@dataclass(frozen=True)
class Seen:
    """A view that has been stored and inspected."""

    finding: Finding
    image: ImageRef
    path: Path | None


@dataclass
class OpenPart:
    """A part keeps the model and recipe that it started with."""

    part: Part
    setup: Setup
    recipe: Recipe | None
    touched: float = field(default_factory=time.monotonic)
    accepted: set[int] = field(default_factory=set)
    seen: dict[int, Seen] = field(default_factory=dict)
    abandoned: bool = False

    @property
    def views(self) -> int:
        return self.recipe.views if self.recipe else 1


class Intake:
    def __init__(
        self, db: Database, setups: Setups, storage: Storage, checks: SystemChecks, view_timeout_s: float
    ) -> None:
        self._db, self._setups, self._storage, self._view_timeout_s = db, setups, storage, view_timeout_s
        self._checks = checks
        self.closed = False
        self._open: dict[str, OpenPart] = {}
        self._lock = threading.Lock()

    def reopen(self) -> list[Shot]:
        """Take up the parts that were in hand when the station last stopped."""
        shots = journal.unfinished(self._db)
        for shot in shots:
            part = shot.part
            recipe = archived_recipe(self._db.state_dir, part.recipe) if part.recipe else None
            opened = self._open.setdefault(part.id, OpenPart(part, self._setups.current, recipe))
            opened.accepted.add(shot.view)
        return shots

    @property
    def refusal(self) -> str | None:
        """Why no part can be accepted just now."""
        return "the station is stopping" if self.closed else self._storage.fault

    def known(self, ticket: str) -> Shot | None:
        return journal.shot_for(self._db, ticket)

    def accept(self, request: Request) -> Shot:
        if self.refusal:
            raise RefusedError(self.refusal)
        with self._lock:
            opened = self._part_for(request)
            shot = Shot(request.ticket, opened.part, request.view, request.name)
            try:
                journal.accept(self._db, shot, request.plc_trigger)
            except STORAGE_FAULTS as error:
                self._storage.failed(error)
                raise RefusedError(f"the station cannot record: {error}") from None
            for other in self._unfilled(request.part):
                # A view asked for again starts the part afresh. Views of two runs are never mixed.
                other.abandoned = other is not opened
            opened.accepted.add(request.view)
            opened.touched = time.monotonic()
            self._open[opened.part.id] = opened
            return shot

    def _unfilled(self, part: str) -> list[OpenPart]:
        return [
            opened
            for opened in self._open.values()
            if opened.part.part == part and not opened.abandoned and len(opened.accepted) < opened.views
        ]

    def _part_for(self, request: Request) -> OpenPart:
        setup = self._setups.current
        # The panel is judged against its baseline, so no recipe's zones may hide its defects.
        recipe = None if self._checks.is_panel(request.part) else setup.recipe(request.recipe)
        for opened in self._unfilled(request.part):
            same_recipe = recipe and opened.recipe and recipe.part_number == opened.recipe.part_number
            if same_recipe and request.view not in opened.accepted and 1 <= request.view <= opened.views:
                return opened
        part = Part(str(uuid.uuid4()), timestamp(), request.part, recipe.reference.sha256 if recipe else None)
        opened = OpenPart(part, setup, recipe)
        if not 1 <= request.view <= opened.views:
            raise BadViewError(f"view {request.view} was asked for, but this part has {opened.views}")
        if len(self._open) >= MAX_OPEN_PARTS:
            raise RefusedError(f"{MAX_OPEN_PARTS} parts are already waiting for their other views")
        return opened

    def part_of(self, shot: Shot) -> OpenPart:
        return self._open[shot.part.id]

    def take_finished(self) -> list[OpenPart]:
        """Parts that will get no further view, and whose views have all been inspected."""
        too_old = time.monotonic() - self._view_timeout_s
        with self._lock:
            finished = [
                opened.part.id
                for opened in self._open.values()
                if len(opened.seen) == len(opened.accepted)
                and (len(opened.seen) == opened.views or opened.abandoned or opened.touched < too_old)
            ]
            return [self._open.pop(part_id) for part_id in finished]
