"""Which outbox messages go to the broker next. No sockets here; the link tells it what happened."""

from dataclasses import dataclass

from fluxglow.records import outbox
from fluxglow.records.database import Database
from fluxglow.records.outbox import Letter

WINDOW = 10
STRIKES = 3
MAX_MESSAGE_BYTES = 1 << 20
HEADER_BYTES = 128  # the topic and the packet's own fields


@dataclass(frozen=True)
class Setback:
    letter: Letter
    cause: str

    def __str__(self) -> str:
        return f"{self.letter.topic} {self.letter.sequence} is kept, but not sent: {self.cause}"


class Dispatch:
    """Goes through the outbox in rounds. A message leaves it only on the broker's acceptance.

    One that is denied or too large is passed over, so that it blocks nothing, and tried again next round.
    """

    def __init__(self, db: Database) -> None:
        self.setback: Setback | None = None  # the first message that is being passed over
        self._db = db
        self._after = 0
        self._flying: dict[int, Letter] = {}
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
            (letter,) = self._flying.values()
            strikes = self._strikes[1] + 1 if self._strikes[0] == letter.number else 1
            self._strikes = (letter.number, strikes)
            if strikes >= STRIKES:
                self._fatal.add(letter.number)
        self._careful_until = max([self._careful_until, *self._flying])
        self._flying.clear()

    def retry(self, *, forgive: bool) -> None:
        """Start a new round. With `forgive`, it includes messages that made the broker hang up."""
        if forgive:
            self._fatal.clear()
        if self.idle:
            self._after = 0

    def take(self) -> list[Letter]:
        """What to publish now. Each must be answered by `acknowledged`, or all by `disconnected`."""
        taken = []
        while len(self._flying) < (1 if any(n <= self._careful_until for n in self._flying) else WINDOW):
            letter = next(iter(outbox.waiting(self._db, self._after, 1)), None)
            if letter is None:
                break
            self._after = letter.number
            size = len(letter.payload.encode())
            if letter.number in self._accepted:
                continue
            if not self.fits(letter.payload):
                self._pass_over(letter, f"its {size} bytes are over the limit of {self._limit}")
            elif letter.number in self._fatal:
                self._pass_over(letter, f"the broker hangs up on its {size} bytes; raise its size limit")
            else:
                self._flying[letter.number] = letter
                taken.append(letter)
        return taken

    def acknowledged(self, number: int, denial: str | None) -> None:
        letter = self._flying.pop(number)
        if denial:
            self._pass_over(letter, f"the broker answers: {denial}; check its ACL")
            return
        self._accepted.add(number)
        if self.setback and self.setback.letter.number == number:
            self.setback = None

    def settle(self) -> None:
        """Strike accepted messages from the outbox. Until the disk allows it, they are not resent."""
        if self._accepted:
            outbox.delivered(self._db, self._accepted)
            self._accepted.clear()

    def _pass_over(self, letter: Letter, cause: str) -> None:
        if self.setback is None or letter.number <= self.setback.letter.number:
            self.setback = Setback(letter, cause)
