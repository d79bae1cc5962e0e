"""The conditions that need a person, each under a code."""

import logging
import threading
from collections.abc import Callable, Sequence

from fluxglow.domain.result import timestamp
from fluxglow.plant.messages import Alarm
from fluxglow.text import printable

log = logging.getLogger(__name__)


class Alarms:
    def __init__(self, station: str) -> None:
        self.on_change: Callable[[Alarm], None] = lambda _alarm: None
        self._station = station
        self._active: dict[str, Alarm] = {}
        self._lock = threading.Lock()

    def active(self) -> dict[str, Alarm]:
        return self._active.copy()

    def set(self, code: str, message: str, parts: Sequence[str] = ()) -> None:
        message = printable(message)
        with self._lock:
            if code in self._active and self._active[code].message == message:
                return
            alarm = self._active[code] = Alarm(
                station=self._station,
                time=timestamp(),
                code=code,
                active=True,
                message=message,
                parts=[*parts],
            )
            log.warning("alarm %s: %s", code, message)
            self.on_change(alarm)

    def clear(self, code: str) -> None:
        with self._lock:
            if alarm := self._active.pop(code, None):
                log.info("alarm %s is over", code)
                self.on_change(alarm.model_copy(update={"active": False, "time": timestamp()}))

    def update(self, code: str, message: str | None) -> None:
        if message:
            self.set(code, message)
        else:
            self.clear(code)
