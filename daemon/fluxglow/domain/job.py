"""Work that a source or a connector asks the station to repeat in a thread of its own."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    name: str
    step: Callable[[], object]  # returns every few seconds, even with nothing to do
    limit_s: float = 60  # a step that takes longer is stuck
    vital: bool = True  # if it dies or sticks, the station must be restarted; otherwise it is tried again
