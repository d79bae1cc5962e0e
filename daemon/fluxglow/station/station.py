"""A station, between its source and its connectors. See `domain.api.StationApi`."""

import threading
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from fluxglow.domain import commands
from fluxglow.domain.commands import MAX_REPLAY, Command
from fluxglow.domain.decision import Decision, Proposal
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.errors import RefusedError, RepeatedError
from fluxglow.domain.health import Fault, Status
from fluxglow.domain.history import LogPage
from fluxglow.domain.identity import part_key, visible
from fluxglow.domain.job import Job
from fluxglow.domain.result import Result
from fluxglow.domain.source import Holder, Request, Shot, Source
from fluxglow.domain.system_check import Readings
from fluxglow.records import decisions, dispositions, journal
from fluxglow.records.archive import archived_recipe
from fluxglow.records.changes import add_command
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.events import StoredEvents
from fluxglow.records.log_pages import log_page
from fluxglow.records.logbook import Note
from fluxglow.records.losses import catch_up
from fluxglow.records.oversight import answer_misses
from fluxglow.records.peers import StoredHistory
from fluxglow.records.reconcile import hold_unknown, reconcile, restore_setup
from fluxglow.records.search import Query, find, last_sequence, result_for
from fluxglow.records.system_checks import add_readings
from fluxglow.records.users import certification_in_force
from fluxglow.station.alarms import Alarms
from fluxglow.station.config import StationTables
from fluxglow.station.health import StationHealth
from fluxglow.station.housekeeping import Housekeeping
from fluxglow.station.inspector import Inspector
from fluxglow.station.intake import Intake
from fluxglow.station.processor import Processor
from fluxglow.station.setup import Setups
from fluxglow.station.shadow import ShadowRunner
from fluxglow.station.sink import StationSink
from fluxglow.station.storage import Storage
from fluxglow.station.system_check import SystemChecks
from fluxglow.station.upgrade import upgrade
from fluxglow.station.verdicts import Verdicts

PROCESSOR_LIMIT_S = 120  # the largest image that is allowed, on the slowest board, with room to spare


class Station:
    def __init__(self, config: StationTables, db: Database, source: Source) -> None:
        own, traits = config.station, source.traits
        self.stopping = stopping = threading.Event()
        self.events, self.history = StoredEvents(db), StoredHistory(db)
        self._name, self._db, self._source = own.name, db, source
        alarms = Alarms(own.name)
        with db.transaction():  # so that a start which fails leaves the losses to be found again
            losses = catch_up(db)
            restore_setup(db, losses)
            self._setups = setups = Setups(config, db, alarms)
            upgrade(db, setups)
            hold_unknown(db, losses, own.name)
        self._storage = storage = Storage(db, own.min_free_mb, alarms, stopping)
        self._checks = checks = SystemChecks(config.system_check, db, setups)
        self.health = health = StationHealth(own.name, db, alarms, setups, checks, source, stopping)
        intake = Intake(db, setups, storage, checks, traits, own.view_timeout_s, stopping)
        inspector = Inspector(setups, checks, fingerprinted=traits.resaved)
        shadow, verdicts = ShadowRunner(db, setups.models), Verdicts(own, db, checks, setups, traits)
        self._processor = processor = Processor(
            db, intake, inspector, storage, verdicts, health, shadow, traits, stopping
        )
        self._sink = StationSink(db, setups, intake, processor, health)
        self.jobs = [
            Job("processor", processor.step, PROCESSOR_LIMIT_S),
            Job("shadow", shadow.step, vital=False),
            Job("housekeeping", Housekeeping(config, db, alarms).step, vital=False),
        ]
        storage.look()
        self._unfinished = intake.reopen()

    def start_source(self) -> Job:
        """The source's own job. Its first step finishes what a crash interrupted, with `jobs` running."""
        unstored = [shot for shot in self._unfinished if not self._sink.is_stored(shot)]
        coming = self._source.recover(unstored)
        job = self._source.start(self._sink)

        def step() -> None:
            if self._unfinished:
                unfinished, self._unfinished = self._unfinished, []
                self._processor.recover(unfinished, coming)
            job.step()

        return replace(job, step=step)

    def beat(self, stuck: list[str]) -> Status:
        self._storage.look()
        return self.health.beat(stuck)

    def drain(self, timeout_s: float) -> None:
        """Wait for the results of the images in hand. With no storage, the next start gives them."""
        self._processor.wait_until_empty(0 if self._storage.fault else timeout_s)

    def close(self) -> None:
        """A note of the stop shows up any copy of the state folder that was made before it."""
        with suppress(OSError), self._db.transaction():
            self._db.notes.append(Note())

    def _repeats(self, request: Request, earlier: Shot) -> bool:
        """Parts of two part numbers may share an id, and one must never be given the other's result."""
        if (earlier.part.part, earlier.view) != (visible(request.part), request.view):
            return False
        if self._checks.is_panel(request.part):
            return True
        recipe = archived_recipe(self._db.state_dir, earlier.part.recipe) if earlier.part.recipe else None
        wanted = str(request.recipe or self._setups.current.default or "")
        return part_key(wanted) == part_key(recipe.part_number if recipe else "")

    def trigger(self, request: Request, holder: Holder) -> Shot:
        if earlier := journal.shot_for(self._db, request.ticket):
            if not self._repeats(request, earlier):
                raise RefusedError("this id was used for another part or view; give each command a new one")
            raise RepeatedError(earlier.part.id, in_doubt=earlier.doubt is not None)
        if request.trigger_id:
            # A trigger's id is in use until its verdict has been taken.
            takers = self.events.consumers_of("verdict")
            waiting = [event.sequence for taker in takers for event in self.events.pending(taker)]
            if shots := journal.shots_triggered_as(self._db, request.trigger_id, waiting):
                found = [(shot.part.part, shot.view, shot.doubt is not None) for shot in shots]
                raise RepeatedError(
                    shots[0].part.id, in_doubt=found == [(visible(request.part), request.view, True)]
                )
        if self.health.fault is Fault.RESULTS_WAITING:
            raise RefusedError("too many verdicts have yet to be acknowledged")
        return self._source.trigger(request, holder)

    def decide(self, proposal: Proposal) -> Decision:
        return decisions.decide(self._db, proposal)

    def disposition(self, part: str | int, recipe: int = 0) -> Disposition | None:
        if isinstance(part, int):
            return dispositions.vouched_disposition(self._db, part)
        if not recipe:
            return dispositions.current_disposition(self._db, part)
        named = self._setups.current.find(recipe)
        return dispositions.current_disposition(self._db, part, named.part_number) if named else None

    def log_page(self, after: str, most_bytes: int) -> LogPage:
        return log_page(self._db, after, most_bytes)

    def result(self, key: str) -> Result | None:
        with suppress(RecordsError):
            return result_for(self._db, key)
        return None

    def results(self, limit: int, *, part: str = "", after: int = 0) -> list[Result]:
        return find(self._db, Query(part, after_sequence=after), limit)

    def last_part(self) -> Result | None:
        return next(iter(find(self._db, Query(panels=False), 1)), None)

    def command(self, command: Command) -> dict[str, JsonValue]:
        if isinstance(command, commands.TrialShot):
            return self._source.trial()
        if operator := getattr(command, "operator", None):
            certification_in_force(self._db.state_dir, operator)
        try:
            add_command(self._db, command)
            self._do(command)
        except OSError as error:
            raise RefusedError(f"the station cannot record: {error.strerror}") from None
        setup = self._setups.current
        named = getattr(command, "recipe", None)
        service = setup.service(setup.find(named)) if named else setup.lead
        return {
            "model": service.model,
            "shadow": service.shadow,
            "recipes": [recipe.part_number for recipe in setup.recipes],
            "sequence": last_sequence(self._db),
        }

    def _do(self, command: Command) -> None:
        match command:
            case commands.Replay(first=first, last=last):
                if not 0 <= last - first < MAX_REPLAY:
                    raise RefusedError(
                        f"ask for 1 to {MAX_REPLAY} results at a time, the first before the last"
                    )
                if not (consumers := self.events.consumers_of("result")):
                    raise RefusedError("this station has no broker; use `fluxglow records export`")
                for consumer in consumers:
                    dispositions.replay_events(self._db, consumer, first, last)
            case commands.Reconcile():
                reconcile(self._db, command, self._name)
            case commands.EnterReadings():
                add_readings(self._db, Readings(**command.model_dump(include=set(Readings.model_fields))))
            case commands.Clear():
                dispositions.clear(self._db, command)
            case commands.AnswerMiss():
                answer_misses(self._db, command)
            case commands.Reload(force=force):
                self._setups.reload(force=force)
            case commands.UseModel():
                self._setups.use_model(command.name, command.recipe)
            case commands.Shadow():
                self._setups.shadow(command.name, command.recipe)
            case commands.Rollback():
                self._setups.rollback(command.recipe)
