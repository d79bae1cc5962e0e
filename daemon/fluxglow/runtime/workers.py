"""The station's threads. Each repeats one step, and shows whether it is still getting anywhere."""

import logging
import threading
import time

from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.job import Job

log = logging.getLogger(__name__)

RETRY_S = 10  # before a job that is not vital is tried again


class StoppingError(Exception):
    """Raised in a thread that gives up a wait because the station is stopping."""


class Worker(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name=job.name, daemon=True)
        self.job = job
        self._ending = False
        self.failure: str | None = None  # of its last step
        self.last_progress = time.monotonic()

    def run(self) -> None:
        while not self._ending:
            self.last_progress = time.monotonic()
            try:
                self.job.step()
                self.failure = None
            except StoppingError:
                return
            except Exception as error:
                if self._ending:  # what it used may simply have been closed
                    return
                is_bug = not isinstance(error, FluxglowError)
                self.failure = str(error) if isinstance(error, FluxglowError | OSError) else "see the log"
                log.error("the %s thread has failed: %s", self.name, error, exc_info=is_bug)
                if self.job.vital:
                    return
                time.sleep(RETRY_S)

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
