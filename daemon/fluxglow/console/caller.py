"""The console's calls on the station, over their private socket."""

import json
import threading
import time
from multiprocessing.connection import Connection

from pydantic import JsonValue

from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.health import Status

PATIENCE_S = 10
STATUS_PATIENCE_S = 3  # a page must not go on saying "Ready" for long
STATUS_S = 0.5  # however many pages are open, the station is asked no more often than this


class SilentStationError(FluxglowError):
    """The station did not answer, so what was asked may or may not have been done."""


class Caller:
    def __init__(self, link: Connection) -> None:
        self._link = link
        self._lock = threading.Lock()
        self._owed = False  # an answer that came too late must not be taken for the next call's
        self._status: tuple[float, Status] | None = None

    def _answer(self, patience_s: float) -> dict[str, JsonValue]:
        if not self._link.poll(patience_s):
            raise TimeoutError
        self._owed = False
        return dict(json.loads(self._link.recv_bytes()))

    def call(self, name: str, argument: JsonValue = None, patience_s: float = PATIENCE_S) -> JsonValue:
        silent = SilentStationError(
            "the station does not answer, so this may or may not have been done; load the page again to see"
        )
        if not self._lock.acquire(timeout=patience_s):
            raise silent
        try:
            if self._owed:
                self._answer(patience_s)
            self._link.send_bytes(json.dumps([name, argument]).encode())
            self._owed = True
            answer = self._answer(patience_s)
        except (OSError, EOFError):
            raise silent from None
        finally:
            self._lock.release()
        if "error" in answer:
            raise FluxglowError(answer["error"])
        return answer["value"]

    def status(self, *, fresh: bool = False) -> Status:
        if fresh or self._status is None or time.monotonic() - self._status[0] > STATUS_S:
            status = Status.model_validate(self.call("status", None, STATUS_PATIENCE_S))
            self._status = time.monotonic(), status
        return self._status[1]
