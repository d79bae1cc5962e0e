"""Which events go to the broker next. No sockets here; the publisher tells it what happened."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fluxglow.connectors.mqtt.abridge import abridged
from fluxglow.domain.events import BROKER, Event, EventLog

WINDOW = 10
STRIKES = 3
MAX_MESSAGE_BYTES = 1 << 20
HEADER_BYTES = 128  # the topic and the packet's own fields
ABRIDGED_BYTES = 10**6 - HEADER_BYTES  # for brokers whose megabyte is a million bytes


@dataclass(frozen=True)
class DeliveryFailure:
    event: Event
    cause: str

    def __str__(self) -> str:
        return f"{self.event.topic} {self.event.sequence} is kept, but not sent: {self.cause}"


class Dispatch:
    """Goes through what is pending in rounds. An event is acknowledged only on the broker's acceptance.

    One that is denied or too large is passed over, so that it blocks nothing, and tried again next round.
    """

    def __init__(self, events: EventLog) -> None:
        self.failure: DeliveryFailure | None = None  # the first message that is being passed over
        self._events = events
        self._after = 0
        self._flying: dict[int, Event] = {}
        self._accepted: set[int] = set()
        self._limit = MAX_MESSAGE_BYTES
        # Some brokers hang up on a large message with no warning. After a hang-up, the messages that were
        # in flight go one at a time, to find the one to blame.
        self._careful_until = 0
        self._strikes = (0, 0)  # a message's number, and the hang-ups that it alone has caused
        self._fatal: set[int] = set()

    @property
    def idle(self) -> bool:
        return not self._flying

    def fits(self, payload: str) -> bool:
        return len(payload.encode()) + HEADER_BYTES <= self._limit

    def connected(self, announced_limit: int | None) -> None:
        self._limit = min(announced_limit or MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES)
        self._after = 0

    def disconnected(self) -> None:
        if len(self._flying) == 1:
            (event,) = self._flying.values()
            strikes = self._strikes[1] + 1 if self._strikes[0] == event.number else 1
            self._strikes = (event.number, strikes)
            if strikes >= STRIKES:
                self._fatal.add(event.number)
        self._careful_until = max([self._careful_until, *self._flying])
        self._flying.clear()

    def retry(self, *, forgive: bool) -> None:
        """Start a new round. With `forgive`, it includes messages that made the broker hang up."""
        if forgive:
            self._fatal.clear()
        if self.idle:
            self._after = 0
            # One that is no longer owed, since a later disposition has replaced it, has not failed.
            number = self.failure.event.number if self.failure else 0
            if number and number not in [e.number for e in self._events.pending(BROKER, number - 1, 1)]:
                self.failure = None

    def take(self) -> list[Event]:
        """What to publish now. Each must be answered by `acknowledged`, or all by `disconnected`."""
        taken, pending = [], self._pending()
        while len(self._flying) < (1 if any(n <= self._careful_until for n in self._flying) else WINDOW):
            event = next(pending, None)
            if event is None:
                break
            self._after = event.number
            if event.topic == "result":
                event = replace(event, payload=abridged(event.payload, ABRIDGED_BYTES))
            size = len(event.payload.encode())
            if event.number in self._accepted:
                continue
            if not self.fits(event.payload):
                self._pass_over(event, f"its {size} bytes are over the limit of {self._limit}")
            elif event.number in self._fatal:
                self._pass_over(
                    event, f"the broker hangs up on its {size} bytes; check its size limit and ACL"
                )
            else:
                self._flying[event.number] = event
                taken.append(event)
        return taken

    def _pending(self) -> Iterator[Event]:
        while True:
            yield from (batch := self._events.pending(BROKER, self._after, WINDOW))
            if len(batch) < WINDOW:
                return

    def acknowledged(self, number: int, denial: str | None) -> None:
        event = self._flying.pop(number)
        if denial:
            self._pass_over(event, f"the broker answers: {denial}; check its ACL")
            return
        self._accepted.add(number)
        if self.failure and self.failure.event.number == number:
            self.failure = None

    def settle(self) -> None:
        """Acknowledge what the broker has accepted. Until the disk allows that, it is not sent again."""
        if self._accepted and (self.idle or len(self._accepted) >= WINDOW):  # one write for a part's events
            self._events.ack(BROKER, *self._accepted)
            self._accepted.clear()

    def _pass_over(self, event: Event, cause: str) -> None:
        if self.failure is None or event.number <= self.failure.event.number:
            self.failure = DeliveryFailure(event, cause)
