"""The station as its source sees it. See `domain.source.Sink`."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import ModelError
from fluxglow.domain.health import Health
from fluxglow.domain.source import Shot
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.station.intake import Intake
from fluxglow.station.processor import Processor
from fluxglow.station.setup import Setups

RECENT = timedelta(hours=1)


class StationSink:
    def __init__(
        self, db: Database, setups: Setups, intake: Intake, processor: Processor, health: Health
    ) -> None:
        self.health = health
        self.views_of, self.refusal, self.accept = intake.views_of, intake.refusal, intake.accept
        self.expect, self.deliver = intake.expect, processor.deliver
        self._db, self._setups = db, setups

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

    def shot_for(self, ticket: str) -> Shot | None:
        return journal.shot_for(self._db, ticket)

    def is_stored(self, shot: Shot) -> bool:
        return journal.stored_image(self._db, shot) is not None

    def recent_shots(self, part: str) -> list[Shot]:
        now, shots = datetime.now(UTC), journal.latest_shots(self._db, part)
        return [shot for shot in shots if abs(now - datetime.fromisoformat(shot.part.time)) < RECENT]

    def attach(self, shot: Shot, name: str, data: bytes) -> None:
        journal.store_sidecar(self._db, shot, name, data)
