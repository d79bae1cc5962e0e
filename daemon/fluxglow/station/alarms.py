"""The conditions that need a person, each under a code."""

import logging
import threading
from collections.abc import Callable, Sequence

from fluxglow.domain.health import Alarm, Status
from fluxglow.domain.result import timestamp
from fluxglow.domain.text import printable, without_codes

log = logging.getLogger(__name__)

MAX_PARTS = 100  # that an alarm names


class Alarms:
    def __init__(self, station: str) -> None:
        self.listeners: list[Callable[[Alarm | Status], None]] = []
        self._station = station
        self._active: dict[str, Alarm] = {}
        self._reported: set[str] = set()
        self._lock = threading.Lock()

    def active(self) -> dict[str, Alarm]:
        return self._active.copy()

    def message(self, code: str) -> str | None:
        alarm = self._active.get(code)
        return alarm.message if alarm else None

    def is_well(self, code: str) -> bool:
        """Whoever watches for that condition has looked, and found nothing wrong."""
        return code in self._reported and code not in self._active

    def report(self, code: str, message: str | None, parts: Sequence[str] = ()) -> None:
        """Raise or reword an alarm or, with no message, end it."""
        message = printable(without_codes(message)) if message else None
        with self._lock:
            if message != self.message(code):
                alarm = self._raise(code, message, parts) if message else self._end(code)
                for listener in self.listeners:
                    listener(alarm)
            self._reported.add(code)

    def _raise(self, code: str, message: str, parts: Sequence[str]) -> Alarm:
        log.warning("alarm %s: %s", code, message)
        self._active[code] = Alarm(
            station=self._station, time=timestamp(), code=code, active=True, message=message, parts=[*parts]
        )
        return self._active[code]

    def _end(self, code: str) -> Alarm:
        log.info("alarm %s is over", code)
        return self._active.pop(code).model_copy(update={"active": False, "time": timestamp()})
