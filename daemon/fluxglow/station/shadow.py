"""A candidate model that sees the same images as the live one, after it and without a say."""

import logging
import queue
from contextlib import suppress

from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.replay import replay
from fluxglow.records.shadows import add_shadow
from fluxglow.station.models import Models

log = logging.getLogger(__name__)

MAX_WAITING = 1000


class ShadowRunner:
    def __init__(self, db: Database, models: Models) -> None:
        self._db, self._models = db, models
        self._waiting: queue.Queue[tuple[Result, str]] = queue.Queue(MAX_WAITING)

    def offer(self, result: Result, candidate: str) -> None:
        with suppress(queue.Full):  # a slow candidate misses parts; it never holds the line up
            self._waiting.put_nowait((result, candidate))

    def step(self) -> None:
        try:
            result, candidate = self._waiting.get(timeout=5)
        except queue.Empty:
            return
        try:
            if finding := replay(self._db, result, self._models.get(candidate)):
                add_shadow(self._db, candidate, result.sequence, finding)
        except (FluxglowError, OSError) as error:
            log.warning("the shadow model skipped result %d: %s", result.sequence, error)
