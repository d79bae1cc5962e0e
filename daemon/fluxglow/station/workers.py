"""The station's threads. Each repeats one step, and shows whether it is still getting anywhere."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)


class StoppingError(Exception):
    """Raised in a thread that gives up a wait because the station is stopping."""


class Worker(threading.Thread):
    def __init__(self, name: str, step: Callable[[], object], limit_s: float = 60) -> None:
        super().__init__(name=name, daemon=True)
        self._step, self._limit_s = step, limit_s
        self._ending = False
        self.last_progress = time.monotonic()

    def run(self) -> None:
        try:
            while not self._ending:
                self._step()
                self.last_progress = time.monotonic()
        except StoppingError:
            pass
        except Exception:
            log.exception("the %s thread has died", self.name)

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self.last_progress > self._limit_s

    def end(self, wait_s: float = 0) -> None:
        self._ending = True
        if self.is_alive():
            self.join(wait_s)


def still_working() -> None:
    """For a step that is waiting on purpose, as for disk space, where a restart would not help."""
    thread = threading.current_thread()
    if isinstance(thread, Worker):
        thread.last_progress = time.monotonic()
