"""The one queue between a station and its connectors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from fluxglow.domain.message import Message
from fluxglow.domain.result import Verdict

Topic = Literal["result", "decision", "disposition", "verdict"]
# The consumers that every database has from the start.
BROKER, PLC = "mqtt", "plc"


@dataclass(frozen=True)
class Event:
    number: int
    topic: Topic
    sequence: int  # of the result that it is, or is about
    payload: str  # JSON: a `Result`, `Decision`, `DispositionChange` or `TriggeredVerdict`


class TriggeredVerdict(Message):
    """The verdict on a part that a PLC triggered."""

    trigger_id: int
    sequence: int
    verdict: Verdict
    part: str
    address: str | None = None  # the PLC's; not known of a trigger from before database format 3


class EventLog(Protocol):
    """Keeps every event in order, on disk, and what each consumer is still owed."""

    def append(self, topic: Topic, sequence: int, payload: str) -> int:
        """Call this in the transaction that records what the event tells. Gives its number."""

    def subscribe(self, consumer: str, topics: Iterable[Topic], wake: Callable[[], None]) -> None:
        """A new consumer starts at the end of the log. `wake` hints at news, and must not block."""

    def pending(self, consumer: str, after: int = 0, limit: int = 1000) -> list[Event]:
        """What `consumer` has not acknowledged, oldest first."""

    def ack(self, consumer: str, *numbers: int) -> None:
        """In any order. An event that is passed over stays pending."""

    def backlog(self, consumer: str) -> tuple[int, float]:
        """How many events `consumer` is owed, and for how many seconds it has been owed the oldest."""
