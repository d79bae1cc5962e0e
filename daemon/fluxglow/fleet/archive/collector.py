"""Which station's log to ask for next, and what to do with the answer. No sockets and no clock here.

The archive is filled from each station's own log, since only that shows that nothing is missing. What is
published meanwhile is a hint to ask. It is also kept, unconfirmed, if the station does not then answer.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from fluxglow.connectors.mqtt.log_replies import Pieces
from fluxglow.connectors.mqtt.messages import Reply
from fluxglow.domain.history import LogEntry, LogPage
from fluxglow.domain.text import printable
from fluxglow.fleet.archive.database import ArchiveError
from fluxglow.fleet.archive.rows import row_of
from fluxglow.fleet.archive.store import Store

PAUSE_S = 1  # between pages of a station that is level, so that a busy one gives many results at once
PATIENCE_S = 10
RETRY_S = 2  # after the archive has failed
MOST_ASKED = 16  # at one time, which keeps within a broker's queue for one client
OVERHEARD_S = 5  # for which the log is waited for
MOST_OVERHEARD_BYTES = 4 << 20  # of one station. Whatever is dropped is still in its log
SILENT = "it does not answer `read_log`; check that this login may send it commands"


@dataclass
class _Reader:
    cursor: str | None = None  # None until the archive has been asked
    wanted: bool = True
    ask_at: float = 0
    request: str | None = None
    pieces: Pieces = field(default_factory=Pieces)
    overheard: dict[str, tuple[float, LogEntry]] = field(default_factory=dict)  # by text
    overheard_bytes: int = 0
    trouble: str = ""


class Collector:
    def __init__(self, store: Store, tell: Callable[[str], None]) -> None:
        self._store, self._tell = store, tell
        self._readers: dict[str, _Reader] = {}
        self._alerts = store.alerts()
        self._retry_at = 0.0
        self.fault = ""  # of the archive itself

    def alarms(self, name: str) -> dict[str, str]:
        reader = self._readers.get(name)
        found = {"rewritten": self._alerts.get(name), "not_archived": reader and reader.trouble}
        return {code: text for code, text in found.items() if text}

    def heard(self, name: str, level: str, payload: bytes, now: float) -> None:
        """A sign that there may be more in that station's log."""
        reader = self._readers.setdefault(name, _Reader())
        reader.wanted = True
        if level != "status" and reader.overheard_bytes < MOST_OVERHEARD_BYTES:
            entry = LogEntry.model_validate({"topic": level, "text": payload})
            reader.overheard_bytes += len(entry.text) * (entry.text not in reader.overheard)
            reader.overheard.setdefault(entry.text, (now, entry))

    def due(self, present: Iterable[str], now: float) -> Iterator[tuple[str, str, str]]:
        """Each station to ask now, with the command's id and the cursor."""
        if now < self._retry_at:
            return
        try:
            self.keep_overheard(now - OVERHEARD_S)
            for reader in self._readers.values():
                if reader.request and now >= reader.ask_at:
                    reader.request, reader.wanted = None, True
                    reader.trouble = reader.trouble or SILENT
            room = MOST_ASKED - sum(bool(reader.request) for reader in self._readers.values())
            readers = [(name, self._readers[name]) for name in present if name in self._readers]
            ready = [(name, each) for name, each in readers if each.wanted and now >= each.ask_at]
            for name, reader in sorted(ready, key=lambda pair: pair[1].ask_at)[:room]:
                cursor = reader.cursor = self._store.cursor(name) if reader.cursor is None else reader.cursor
                reader.request, reader.pieces = f"archive-{uuid.uuid4()}", Pieces()
                reader.wanted, reader.ask_at = False, now + PATIENCE_S
                yield name, reader.request, cursor
        except ArchiveError as error:
            self._failed(error, now)

    def ask_again(self, name: str | None = None) -> None:
        """The question or its answer has been lost with a connection: that station's, or else our own."""
        for each, reader in self._readers.items():
            if name in (None, each):
                reader.request, reader.wanted, reader.ask_at = None, True, 0

    def answered(self, name: str, reply: Reply, now: float) -> None:
        if (reader := self._readers.get(name)) is None or reply.id is None or reply.id != reader.request:
            return
        try:
            if reply.state == "refused":
                raise ValueError(f"it refuses `read_log`, as version 0.2 does: {reply.message}")
            if page := reader.pieces.add(reply):
                self._take(name, reader, page, now)
        except ValueError as error:
            reader.request, reader.trouble = None, printable(str(error)[:200])
        except ArchiveError as error:
            reader.cursor, reader.wanted = None, True  # the commit may have gone through
            self._failed(error, now)

    def _take(self, name: str, reader: _Reader, page: LogPage, now: float) -> None:
        reader.request, reader.ask_at = None, now
        taken = [(entry, row_of(name, entry, confirmed=True)) for entry in page.entries]
        signs = self._store.add_page(name, page, taken)
        if self.fault:
            self._tell("the archive is back")
        reader.trouble = self.fault = ""
        if signs is None:
            reader.cursor, reader.wanted, reader.ask_at = None, True, now + PAUSE_S
            return
        for sign in signs[:1]:
            self._alerts.setdefault(name, sign)
        for entry in page.entries:
            reader.overheard_bytes -= len(entry.text) * bool(reader.overheard.pop(entry.text, None))
        behind = page.upto != page.head
        reader.cursor, reader.wanted = page.upto, reader.wanted or behind
        reader.ask_at = now if behind else now + PAUSE_S

    def keep_overheard(self, until: float) -> None:
        """Store what was heard by then, and has not come in a page. Raises `ArchiveError`."""
        for name, reader in self._readers.items():
            old = [entry for _, entry in takewhile(lambda each: each[0] <= until, reader.overheard.values())]
            taken = []
            for entry in old:
                with suppress(ValueError):  # no station would send it
                    taken.append((entry, row_of(name, entry, confirmed=False)))
            if taken:
                self._store.add_overheard(taken)
            for entry in old:
                reader.overheard_bytes -= len(reader.overheard.pop(entry.text)[1].text)

    def _failed(self, error: ArchiveError, now: float) -> None:
        if not self.fault:
            self._tell(f"the archive cannot be written, so the stations' records wait: {error}")
        self.fault, self._retry_at = str(error), now + RETRY_S
