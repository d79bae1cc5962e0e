"""Accepting parts. Once `accept` returns, the part will get exactly one result, whatever happens."""

import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import ImageRef, timestamp
from fluxglow.records import journal
from fluxglow.records.archive import archived_recipe
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.records.journal import Part, Shot
from fluxglow.station.config import Config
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
    """A part keeps the recipe that it started with and, unless the station restarts, the model."""

    part: Part
    setup: Setup
    recipe: Recipe | None
    touched: float = field(default_factory=time.monotonic)
    accepted: set[int] = field(default_factory=set)
    seen: dict[int, Seen] = field(default_factory=dict)
    ended: bool = False  # it takes no further view

    @property
    def views(self) -> int:
        return self.recipe.views if self.recipe else 1


class Intake:
    def __init__(
        self, config: Config, db: Database, setups: Setups, storage: Storage, checks: SystemChecks
    ) -> None:
        self.closed = False
        self._db, self._setups, self._storage, self._checks = db, setups, storage, checks
        self._view_timeout_s = config.station.view_timeout_s
        # Files may arrive in any order, but a carousel shows a part's views from first to last.
        self._in_order = config.source.kind == "camera"
        self._open: dict[str, OpenPart] = {}
        self._lock = threading.Lock()

    def reopen(self) -> list[Shot]:
        """Take up the parts that were in hand when the station last stopped."""
        shots = journal.unfinished(self._db)
        for shot in shots:
            part = shot.part
            recipe = archived_recipe(self._db.state_dir, part.recipe) if part.recipe else None
            opened = self._open.get(part.id) or OpenPart(part, self._setups.current, recipe)
            self._add_view(opened, shot.view)
            opened.touched -= max(time.time() - datetime.fromisoformat(part.time).timestamp(), 0)
        return shots

    @property
    def refusal(self) -> str | None:
        """Why no part can be accepted just now."""
        return "the station is stopping" if self.closed else self._storage.fault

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
            self._add_view(opened, request.view)
            return shot

    def _add_view(self, opened: OpenPart, view: int) -> None:
        for other in self._open.values():
            # A new run of a part ends any earlier one, so that views of two runs are never mixed.
            other.ended |= other is not opened and other.part.part == opened.part.part
        opened.accepted.add(view)
        opened.touched = time.monotonic()
        opened.ended |= view == opened.views if self._in_order else len(opened.accepted) == opened.views
        self._open[opened.part.id] = opened

    def _over(self, opened: OpenPart) -> bool:
        return opened.ended or time.monotonic() > opened.touched + self._view_timeout_s

    def _continues(self, opened: OpenPart, request: Request, recipe: Recipe | None) -> bool:
        if opened.part.part != request.part or self._over(opened) or not (recipe and opened.recipe):
            return False
        first = max(opened.accepted) + 1 if self._in_order else 1
        is_new = first <= request.view <= opened.views and request.view not in opened.accepted
        return is_new and recipe.part_number == opened.recipe.part_number

    def _part_for(self, request: Request) -> OpenPart:
        setup = self._setups.current
        # The panel is judged against its baseline, so no recipe's zones may hide its defects.
        recipe = None if self._checks.is_panel(request.part) else setup.recipe(request.recipe)
        for opened in self._open.values():
            if self._continues(opened, request, recipe):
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
        with self._lock:
            finished = [
                opened.part.id
                for opened in self._open.values()
                if len(opened.seen) == len(opened.accepted) and self._over(opened)
            ]
            return [self._open.pop(part_id) for part_id in finished]
