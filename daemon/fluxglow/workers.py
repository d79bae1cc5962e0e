"""The station's threads. Each repeats one step, and shows whether it is still getting anywhere."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from fluxglow.errors import FluxglowError

log = logging.getLogger(__name__)


class StoppingError(Exception):
    """Raised in a thread that gives up a wait because the station is stopping."""


@dataclass(frozen=True)
class Job:
    name: str
    step: Callable[[], object]  # returns every few seconds, even with nothing to do
    limit_s: float = 60  # a step that takes longer is stuck
    vital: bool = True  # if it dies or sticks, the station must be restarted; otherwise the line goes on


class Worker(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name=job.name, daemon=True)
        self.job = job
        self._ending = False
        self.last_progress = time.monotonic()

    def run(self) -> None:
        try:
            while not self._ending:
                self.last_progress = time.monotonic()
                self.job.step()
        except StoppingError:
            pass
        except Exception as error:
            if not self._ending:  # otherwise what it used may simply have been closed
                is_bug = not isinstance(error, FluxglowError)
                log.error("the %s thread has died: %s", self.name, error, exc_info=is_bug)

    @property
    def stuck(self) -> bool:
        return time.monotonic() - self.last_progress > self.job.limit_s

    def end(self, wait_s: float = 0) -> None:
        self._ending = True
        if self.is_alive():
            self.join(wait_s)


def still_working() -> None:
    """For a step that is waiting on purpose, as for disk space, where a restart would not help."""
    thread = threading.current_thread()
    if isinstance(thread, Worker):
        thread.last_progress = time.monotonic()
