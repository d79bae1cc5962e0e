"""A camera that recovers in steps: a retry in a new process, a power cycle, and only then an error."""

import logging
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from fluxglow.domain.cause import Cause
from fluxglow.sources.camera.config import TriggeredConfig
from fluxglow.sources.camera.faults import CameraError, SetUpError

log = logging.getLogger(__name__)

POWER_CYCLE_DEADLINE_S = 60
POWER_CYCLE_PAUSE_S = 300  # a camera that is simply unplugged must not wear its relay out


class PartGoneError(CameraError):
    """The part may have moved on, so no frame may be taken for it. The camera itself may be well."""

    def __init__(self) -> None:
        super().__init__("the part was released before the camera could take it")


class Photograph(NamedTuple):
    name: str
    data: bytes
    doubt: Cause | None


class RecoveringCamera(ABC):
    """For one thread. `state` holds what the camera tells of itself, such as its model and serial number."""

    def __init__(self, config: TriggeredConfig) -> None:
        self.state: dict[str, str] = {}
        self._power_command, self._power_cycled = config.power_cycle, -float("inf")

    @property
    @abstractmethod
    def longest_call_s(self) -> float:
        """No method takes longer than this."""

    @property
    def battery_low(self) -> bool:
        return False

    def poll(self) -> None:
        """Connect if need be. Call it every few seconds, or the camera may go to sleep."""
        self._with_recovery("poll", lambda: True)

    def expose(self, part_there: Callable[[], bool]) -> None:
        """Returns once the shutter has closed. No attempt starts unless `part_there()`."""
        self._with_recovery("expose", part_there)

    @abstractmethod
    def download(self) -> Photograph:
        """The frame just exposed. Never a new exposure: the part has been released."""

    @abstractmethod
    def close(self) -> None:
        """The next call connects afresh."""

    @abstractmethod
    def _attempt(self, call: str, part_there: Callable[[], bool]) -> None:
        """One try at `poll` or `expose`."""

    def _with_recovery(self, call: str, part_there: Callable[[], bool]) -> None:
        steps: list[Callable[[], bool]] = [lambda: True, self._power_cycle, lambda: False]
        while True:
            try:
                return self._attempt(call, part_there)
            except PartGoneError:
                raise
            except CameraError as error:
                log.debug("camera: %s", error)
                self.close()
                if isinstance(error, SetUpError) or not steps.pop(0)():
                    raise

    def _power_cycle(self) -> bool:
        if not self._power_command or time.monotonic() < self._power_cycled + POWER_CYCLE_PAUSE_S:
            return False
        self._power_cycled = time.monotonic()
        log.warning("cycling the camera's power")
        try:
            command = self._power_command
            subprocess.run(command, stdin=subprocess.DEVNULL, timeout=POWER_CYCLE_DEADLINE_S, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            log.error("source.power_cycle failed: %s", error)
            return False
        return True
