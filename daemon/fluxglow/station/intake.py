"""Accepting parts. Once `accept` returns, the part will get exactly one result, whatever happens."""

import re
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.errors import BadViewError, RefusedError
from fluxglow.domain.finding import Finding
from fluxglow.domain.identity import Identity, part_key, visible
from fluxglow.domain.process import ProcessFacts
from fluxglow.domain.result import NO_MODEL, ImageRef, Method, timestamp
from fluxglow.domain.source import Part, Request, Shot, Traits
from fluxglow.domain.system_check import model_reads_panel
from fluxglow.records import journal
from fluxglow.records.archive import archived_recipe
from fluxglow.records.database import Database
from fluxglow.records.parts import last_run_as
from fluxglow.records.process import add_facts, facts_are_usual, facts_of
from fluxglow.station.in_service import Service, Setup
from fluxglow.station.setup import Setups
from fluxglow.station.storage import Storage
from fluxglow.station.system_check import SystemChecks

MAX_OPEN_PARTS = 10_000  # each holds a few kB, and is looked at after every image
# Nobody says when a part's last file has come. So one that seems whole waits for a view too many: half as
# long again as its views were apart, within these limits.
LINGER_GAPS, LINGER_S, LONGEST_LINGER_S = 1.5, 1, 30
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def _identity(part: str, recipe: Recipe | None, folder: str) -> Identity:
    return Identity.named(part, recipe.part_number if recipe else None, folder)


@dataclass(frozen=True)
class Seen:
    """A view that has been stored and inspected."""

    finding: Finding
    image: ImageRef
    path: Path | None
    digests: tuple[str, ...] = ()


@dataclass(eq=False)
class OpenPart:
    """A part keeps the recipe that it started with and, unless the station restarts, the model."""

    part: Part
    method: Method
    service: Service
    views_now: int = 0  # more than `views` if its recipe has gained some since
    deadline: float = 0  # after this it takes no further view
    facts_due: float = 0  # until then it waits for its sidecar
    waited_s: float = 0  # before it was accepted
    lingering: bool = False
    late: bool = False  # it has only views too many, of a part that has its result
    last_view_at: float = field(default_factory=time.monotonic)
    longest_gap_s: float = 0  # between its views
    accepted: set[int] = field(default_factory=set)
    seen: dict[int, Seen] = field(default_factory=dict)

    @property
    def recipe(self) -> Recipe | None:
        return self.service.recipe

    @property
    def views(self) -> int:
        return self.recipe.views if self.recipe else 1

    @property
    def identity(self) -> Identity:
        return _identity(self.part.part, self.recipe, self.part.folder)

    @property
    def pictures(self) -> dict[str, int]:
        """The view that each digest is of."""
        return {digest: view for view, seen in self.seen.items() for digest in seen.digests}

    @property
    def over(self) -> bool:
        return time.monotonic() >= self.deadline


class Intake:
    def __init__(
        self,
        db: Database,
        setups: Setups,
        storage: Storage,
        checks: SystemChecks,
        traits: Traits,
        view_timeout_s: float,
        stopping: threading.Event,
    ) -> None:
        self._db, self._setups, self._storage, self._checks = db, setups, storage, checks
        self._triggered, self._view_timeout_s, self._stopping = traits.triggered, view_timeout_s, stopping
        self._facts_follow_s = traits.facts_follow_s
        self._open: dict[str, OpenPart] = {}  # by result id, oldest first
        self._newest: dict[Identity, OpenPart] = {}  # by `_key`: the only one that a further view may join
        self._open_ids: Counter[str] = Counter()
        self._surplus: Mapping[Identity, set[int]] = {}
        self._lock = threading.Lock()

    @property
    def idle(self) -> bool:
        return not self._open

    @property
    def lingering(self) -> bool:
        return any(opened.lingering for opened in list(self._open.values()))

    def reopen(self) -> list[Shot]:
        """Take up the parts that were in hand when the station last stopped."""
        shots = journal.unfinished(self._db)
        for shot in shots:
            part = shot.part
            recipe = archived_recipe(self._db.state_dir, part.recipe) if part.recipe else None
            opened = self._open.get(part.id) or self._new_part(part, self._setups.current, recipe)
            self._add_view(opened, shot.view)
            opened.deadline -= max(time.time() - datetime.fromisoformat(part.time).timestamp(), 0)
        return shots

    def _new_part(
        self, part: Part, setup: Setup, recipe: Recipe | None, request: Request | None = None
    ) -> OpenPart:
        service = setup.service(recipe)
        if self._checks.is_panel(part.part):
            service = Service(None, NO_MODEL, setup.lead.simulated)
            if model_reads_panel(setup.method):  # that of the recipe which it names
                named = request and (request.recipe or self._named_folder(request, setup))
                chosen = setup.service(setup.recipe(named)) if named else setup.lead
                service = Service(None, chosen.model, chosen.simulated)
        return OpenPart(part, setup.method, service, waited_s=request.waited_s if request else 0)

    @staticmethod
    def _named_folder(request: Request, setup: Setup) -> str | None:
        return next((name for name in request.folder.split("/") if setup.find(name)), None)

    def _key(self, identity: Identity) -> Identity:
        """One part at a time stands before a camera, so there a new part number ends the run of that id."""
        return Identity(identity.part) if self._triggered else identity

    def _resolve(self, request: Request, setup: Setup) -> tuple[Recipe | None, str, Identity]:
        """The part's recipe, its `Result.folder` and its key. A subfolder that names a recipe chooses it."""
        named = self._named_folder(request, setup)
        folder = "/".join(
            name for name in request.folder.split("/") if name != named and not _DATE.fullmatch(name)
        )
        # The panel is judged against its baseline, so no recipe's zones may hide its defects.
        recipe = None if self._checks.is_panel(request.part) else setup.recipe(request.recipe or named)
        return recipe, folder, self._key(_identity(request.part, recipe, folder))

    def identity_for(self, request: Request) -> Identity:
        return self._resolve(request, self._setups.current)[2]

    def views_of(self, part: str, folder: str) -> int:
        recipe, _, key = self._resolve(Request("", part, folder=folder), self._setups.current)
        opened = self._newest.get(key)
        return max(recipe.views if recipe else 1, opened.views if opened else 1)

    def expect(self, coming: Iterable[Request]) -> None:
        surplus = defaultdict(set)
        for request in coming:
            surplus[self._resolve(request, self._setups.current)[2]].add(request.view)
        with self._lock:
            self._surplus = surplus
            for key in surplus.keys() & self._newest.keys():
                if (opened := self._newest[key]).lingering and surplus[key] - opened.accepted:
                    self._start_waiting(opened)

    def refusal(self, part: str) -> str | None:
        if self._stopping.is_set():
            return "the station is stopping"
        if len(self._open) >= MAX_OPEN_PARTS and not (
            self._open_ids[part_key(part)] or self._checks.is_panel(part)
        ):
            return f"{MAX_OPEN_PARTS} parts are already waiting for their other views"
        return self._storage.fault

    def accept(self, request: Request) -> Shot:
        if refusal := self.refusal(request.part):
            raise RefusedError(refusal)
        with self._lock:
            opened = self._part_for(request)
            shot = Shot(request.ticket, opened.part, request.view, request.name)
            taken = timestamp(datetime.now(UTC) - timedelta(seconds=request.waited_s))
            try:
                with self._db.transaction():
                    journal.accept(self._db, shot, request.trigger_id, request.origin, taken)
                    if request.facts:
                        add_facts(self._db, opened.part.id, request.facts)
            except OSError as error:
                self._storage.failed(error)
                raise RefusedError(f"the station cannot record: {error.strerror}") from None
            self._add_view(opened, request.view, request.waited_s)
            return shot

    def describe(self, request: Request, facts: ProcessFacts) -> Shot | None:
        with self._lock:
            if (opened := self._newest.get(self.identity_for(request))) is None:
                return None
            add_facts(self._db, opened.part.id, facts)
            if not self._lacks_facts(opened):
                opened.facts_due = 0
            return Shot(
                "", opened.part, request.view if request.view in opened.accepted else min(opened.accepted)
            )

    def _lacks_facts(self, opened: OpenPart) -> bool:
        """Its recipe needs a time, or the parts before it have come with facts."""
        given = facts_of(self._db, opened.part.id)
        if opened.recipe and opened.recipe.process:
            return not any(each.developed_at or each.fault for each in given)
        return not (given or self._checks.is_panel(opened.part.part)) and facts_are_usual(self._db)

    def part_of(self, shot: Shot) -> OpenPart:
        return self._open[shot.part.id]

    def take_finished(self) -> list[OpenPart]:
        """Parts that will get no further view, and whose views have all been inspected."""
        with self._lock:
            stopping = self._stopping.is_set()
            finished = [
                opened
                for opened in self._open.values()
                if len(opened.seen) == len(opened.accepted)
                and (opened.over or (stopping and opened.lingering))
                and time.monotonic() >= opened.facts_due
            ]
            for opened in finished:
                del self._open[opened.part.id]
                key = self._key(opened.identity)
                self._open_ids[key.part] -= 1
                if not self._open_ids[key.part]:
                    del self._open_ids[key.part]
                if self._newest.get(key) is opened:
                    del self._newest[key]
            return finished

    def _add_view(self, opened: OpenPart, view: int, waited_s: float = 0) -> None:
        key = self._key(opened.identity)
        self._open_ids[key.part] += opened.part.id not in self._open
        if (earlier := self._newest.get(key, opened)) is not opened:
            earlier.deadline = earlier.facts_due = 0  # so that views of two runs are never mixed
        if self._checks.is_panel(key.part):
            for other in self._open.values():  # a whole part belongs under the check that it was taken under
                if other.lingering or other.over:
                    other.deadline = other.facts_due = 0
        opened.accepted.add(view)
        now = time.monotonic()
        opened.longest_gap_s, opened.last_view_at = max(opened.longest_gap_s, now - opened.last_view_at), now
        opened.views_now = self._views_now(opened)
        if self._facts_follow_s and self._lacks_facts(opened):
            opened.facts_due = now + self._facts_follow_s - waited_s
        self._start_waiting(opened)
        self._open[opened.part.id] = self._newest[key] = opened

    def _start_waiting(self, opened: OpenPart) -> None:
        key, wanted = self._key(opened.identity), set(range(1, opened.views_now + 1))
        if self._triggered or not opened.recipe or opened.views_now == 1:
            wait_s = self._view_timeout_s if opened.recipe and max(opened.accepted) < opened.views_now else 0
        else:
            opened.late = not wanted & opened.accepted and bool(last_run_as(self._db, key))
            more_coming = bool(self._surplus.get(key, set()) - opened.accepted)
            opened.lingering = (opened.late or wanted <= opened.accepted) and not more_coming
            linger_s = min(max(LINGER_GAPS * opened.longest_gap_s, LINGER_S), LONGEST_LINGER_S)
            wait_s = linger_s if opened.lingering else self._view_timeout_s
        opened.deadline = time.monotonic() + wait_s

    def _views_now(self, opened: OpenPart) -> int:
        number = opened.recipe.part_number if opened.recipe else None
        same = [recipe.views for recipe in self._setups.current.recipes if recipe.part_number == number]
        return max([opened.views, *same])

    def _continues(self, opened: OpenPart, view: int, recipe: Recipe | None) -> bool:
        if opened.over or not (recipe and opened.recipe) or recipe.part_number != opened.recipe.part_number:
            return False
        if self._triggered:
            return max(opened.accepted) < view <= self._views_now(opened)
        return view not in opened.accepted

    def _part_for(self, request: Request) -> OpenPart:
        setup = self._setups.current
        recipe, folder, key = self._resolve(request, setup)
        if not key.part:
            raise RefusedError("the part's id has nothing that can be seen")
        opened = self._newest.get(key)
        if opened and self._continues(opened, request.view, recipe):
            return opened
        sha256 = recipe.reference.sha256 if recipe else None
        part = Part(str(uuid.uuid4()), timestamp(), visible(request.part), sha256, folder)
        opened = self._new_part(part, setup, recipe, request)
        # A file has been made already, so one of a view that the recipe lacks is inspected, and cannot pass.
        if self._triggered and not 1 <= request.view <= opened.views:
            raise BadViewError(f"view {request.view} was asked for, but this part has {opened.views}")
        return opened
