"""The console's calls on the station, over their private socket."""

import json
import threading
import time
from multiprocessing.connection import Connection

from pydantic import JsonValue

from fluxglow.errors import FluxglowError
from fluxglow.plant.messages import Status

PATIENCE_S = 10
STATUS_S = 0.5  # however many pages are open, the station is asked no more often than this


class SilentStationError(FluxglowError):
    """The station did not answer, so what was asked may or may not have been done."""


class Caller:
    def __init__(self, link: Connection, patience_s: float = PATIENCE_S) -> None:
        self._link, self._patience_s = link, patience_s
        self._lock = threading.Lock()
        self._owed = False  # an answer that came too late must not be taken for the next call's
        self._status: tuple[float, Status] | None = None

    def _answer(self) -> dict[str, JsonValue]:
        if not self._link.poll(self._patience_s):
            raise TimeoutError
        self._owed = False
        return dict(json.loads(self._link.recv_bytes()))

    def call(self, name: str, argument: JsonValue = None) -> JsonValue:
        silent = SilentStationError(
            "the station does not answer; load the page again to see how things stand"
        )
        if not self._lock.acquire(timeout=self._patience_s):
            raise silent
        try:
            if self._owed:
                self._answer()
            self._link.send_bytes(json.dumps([name, argument]).encode())
            self._owed = True
            answer = self._answer()
        except (OSError, EOFError):
            raise silent from None
        finally:
            self._lock.release()
        if "error" in answer:
            raise FluxglowError(answer["error"])
        return answer["value"]

    def status(self) -> Status:
        if self._status is None or time.monotonic() - self._status[0] > STATUS_S:
            status = Status.model_validate(self.call("status"))
            self._status = time.monotonic(), status
        return self._status[1]
