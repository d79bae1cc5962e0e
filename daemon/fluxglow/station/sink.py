"""The station as its source sees it. See `domain.source.Sink`."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import ModelError, RefusedError
from fluxglow.domain.health import Health
from fluxglow.domain.process import ProcessFacts
from fluxglow.domain.source import Request, Shot
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.records.parts import last_run_as
from fluxglow.records.process import RECENT_PARTS, add_facts, facts_of
from fluxglow.records.search import result_for
from fluxglow.station.intake import Intake
from fluxglow.station.processor import Processor
from fluxglow.station.setup import Setups

RECENT = timedelta(hours=1)


class StationSink:
    def __init__(
        self, db: Database, setups: Setups, intake: Intake, processor: Processor, health: Health
    ) -> None:
        self.health = health
        self.views_of, self.refusal = intake.views_of, intake.refusal
        self.expect, self.deliver = intake.expect, processor.deliver
        self._db, self._setups, self._intake = db, setups, intake
        self._since_fault = 0  # good facts. The alarm outlasts the next part, so that someone sees it

    @property
    def wants_raw(self) -> bool:
        pipeline = self._lead()
        return bool(pipeline and pipeline.examiner.pixel_format.raw)

    def objections(self, data: bytes, name: str) -> list[Cause]:
        pipeline = self._lead()
        causes = pipeline.inspect(data, name).causes if pipeline else []
        return [cause for cause in causes if cause.code not in ON_INDICATIONS]

    def _lead(self) -> InspectionPipeline | None:
        with suppress(ModelError):  # its parts are held, with that cause
            if model := self._setups.current.lead.model:
                return self._setups.models.get(model)
        return None

    def accept(self, request: Request) -> Shot:
        shot = self._intake.accept(request)
        if request.facts:
            self._report_facts(shot, request.facts.fault)
        return shot

    def describe(self, request: Request, facts: ProcessFacts) -> Shot | None:
        if shot := self._intake.describe(request, facts):
            self._report_facts(shot, facts.fault)
        return shot

    def describe_late(self, request: Request, facts: ProcessFacts) -> Shot | None:
        if journal.is_in_hand(self._db, request.part):
            raise RefusedError("the part's result is being recorded; offer its facts again")
        last = last_run_as(self._db, self._intake.identity_for(request))
        run = result_for(self._db, last).id if last else None
        shot = next((shot for shot in self.recent_shots(request.part) if shot.part.id == run), None)
        # Otherwise they are for the part's next run.
        if shot is None or facts_of(self._db, shot.part.id) or (facts.developed_at or "") > shot.part.time:
            return None
        add_facts(self._db, shot.part.id, facts)  # so that the next parts wait for theirs
        self._report_facts(shot, "its sidecar came after its result; write each sidecar before its picture")
        return shot

    def _report_facts(self, shot: Shot, fault: str | None) -> None:
        """With no `[process]` such a part is not held, so only this tells that its record is incomplete."""
        self._since_fault = 0 if fault else self._since_fault + 1
        if fault or self._since_fault >= RECENT_PARTS:
            message = fault and f"the process facts of {shot.part.part} are not all in its result: {fault}"
            self.health.report("process_facts", message, [shot.part.part])

    def shot_for(self, ticket: str) -> Shot | None:
        return journal.shot_for(self._db, ticket)

    def is_stored(self, shot: Shot) -> bool:
        return journal.stored_image(self._db, shot) is not None

    def recent_shots(self, part: str) -> list[Shot]:
        now, shots = datetime.now(UTC), journal.latest_shots(self._db, part)
        return [shot for shot in shots if abs(now - datetime.fromisoformat(shot.part.time)) < RECENT]

    def attach(self, shot: Shot, name: str, data: bytes) -> None:
        journal.store_sidecar(self._db, shot, name, data)
