"""A candidate model that sees the same images as the live one, after it and without a say."""

import json
import logging
import queue
from contextlib import suppress

from fluxglow.domain.result import Result
from fluxglow.errors import FluxglowError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.records.replay import replay

log = logging.getLogger(__name__)


class Shadow:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._waiting: queue.Queue[tuple[Result, InspectionPipeline]] = queue.Queue(1000)

    def offer(self, result: Result, candidate: InspectionPipeline) -> None:
        with suppress(queue.Full):  # a slow candidate misses parts; it never holds the line up
            self._waiting.put_nowait((result, candidate))

    def step(self) -> None:
        try:
            result, candidate = self._waiting.get(timeout=5)
        except queue.Empty:
            return
        try:
            if finding := replay(self._db, result, candidate):
                self._db.write(
                    "INSERT OR IGNORE INTO shadows VALUES (?, ?, ?, ?)",
                    *(candidate.model.sha256, result.sequence, finding.verdict, json.dumps(finding.reasons)),
                )
        except (FluxglowError, *STORAGE_FAULTS) as error:
            log.warning("the shadow model skipped result %d: %s", result.sequence, error)
