"""What a station says to the others, and what it makes of what it hears. No sockets and no clock here.

There is no agreement to reach. Findings are only ever added, so they may come in any order, and twice.
"""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field

from fluxglow.connectors.mqtt.messages import topic
from fluxglow.domain.commands import NAME
from fluxglow.domain.history import MAX_TEXT, Cursor, HistoryPage, PeerFinding, SharedHistory
from fluxglow.domain.message import Message

LEVELS = HISTORY, FINDINGS, ASK = "history", "findings", "ask"
PAGE_BYTES = 32_000  # a quarter of the lowest limit among the usual brokers, which is AWS IoT's
ENVELOPE_BYTES = 600  # a page's cursors and topic
RECENT_FINDINGS = 200
BEAT_S = 10
ASK_AGAIN_S = 3
LATE_S = 5  # a station that has got no further for this long says so
MAX_PEERS = 1000
LOST = "the station has since lost that record; "
DENIED = (
    f"the broker does not pass on {', '.join(topic('+', level) for level in LEVELS)}; allow them in its ACL, "
    "or set mqtt.share_history = false"
)


class Ask(Message):
    """A station asks another for the page that follows a cursor."""

    station: str = Field(max_length=64, description="The one that is asked")
    after: Cursor


@dataclass(frozen=True)
class Outgoing:
    topic: str
    payload: str
    retain: bool = False


@dataclass
class _Peer:
    head: str
    level_at: float  # when we last had all of its log, or got further in it
    asked: str | None = None
    asked_at: float = 0


class Exchange:
    """For one thread, and one connection."""

    def __init__(self, name: str, history: SharedHistory, now: float, limit_bytes: int | None) -> None:
        self._name, self._history = name, history
        self._bytes = min(PAGE_BYTES, limit_bytes or PAGE_BYTES) - ENVELOPE_BYTES
        self._cursors, self._told = history.cursors(), history.head()
        self._recent = deque(history.recent_findings(RECENT_FINDINGS), RECENT_FINDINGS)
        self._recent_is_told = False
        self._peers: dict[str, _Peer] = {}
        self._asks: dict[str, str] = {}  # the cursor of each station that waits for an answer
        self._beat_at, self._echo_due = now, now + LATE_S

    def hear(self, messages: list[tuple[str, bytes]], now: float) -> None:
        """Each is a topic and a payload. They are recorded together or, on an `OSError`, not at all."""
        pages: list[tuple[str, HistoryPage]] = []
        moved: dict[str, str] = {}
        for heard_on, payload in messages:
            with suppress(ValueError):  # no station would send it
                _, station, level = heard_on.split("/")
                if page := self._read(station, level, payload, now):
                    follows = level == HISTORY and page.after == (self._cursors | moved).get(station, "")
                    if follows and page.upto != page.after:
                        moved[station] = page.upto
                    if (page.findings or page.pictures) and (follows or page.to in (None, self._name)):
                        pages.append((station, page))
        if pages or moved:
            self._history.take(pages, moved)
        self._cursors |= moved
        for station, peer in self._peers.items():
            if station in moved or self._cursors.get(station) == peer.head:
                peer.level_at = now

    def _read(self, station: str, level: str, payload: bytes, now: float) -> HistoryPage | None:
        if station == self._name:
            if level == ASK:  # which is never retained, so it has come through the broker just now
                self._echo_due = now + BEAT_S + LATE_S
            elif level == FINDINGS and payload:
                return self._forgotten(HistoryPage.model_validate_json(payload))
        elif not re.fullmatch(NAME, station):
            pass
        elif level == ASK:
            if (ask := Ask.model_validate_json(payload)).station == self._name and len(
                self._asks
            ) < MAX_PEERS:
                self._asks[station] = ask.after
        elif not payload:  # somebody has cleared the retained message of a station that is gone for good
            self._peers.pop(station, None)
        else:
            page = HistoryPage.model_validate_json(payload)
            if level == HISTORY and (station in self._peers or len(self._peers) < MAX_PEERS):
                peer = self._peers.setdefault(station, _Peer(page.head, now))
                if self._cursors.get(station) == peer.head:
                    peer.level_at = now
                peer.head = page.head
            return page
        return None

    def _forgotten(self, retained: HistoryPage) -> HistoryPage:
        """This station's own findings that only the broker still has, as after the loss of a disk."""
        known = {each.id for each in self._recent}
        return HistoryPage(
            findings=[
                each.model_copy(update={"why": (LOST + each.why)[:MAX_TEXT]})
                for each in retained.findings
                if each.id not in known
            ]
        )

    def due(self, now: float) -> Iterator[Outgoing]:
        """What to publish now."""
        beat = now >= self._beat_at
        if beat:
            self._beat_at = now + BEAT_S
            yield self._say(ASK, Ask(station=self._name, after=""))
        while beat or self._told != self._history.head():
            page, beat = self._history.page(self._told, self._bytes), False
            self._told = page.upto
            self._recent += page.findings
            self._recent_is_told &= not page.findings
            yield self._say(HISTORY, page, retain=True)
        if not self._recent_is_told:
            self._recent_is_told = True
            yield self._say(FINDINGS, HistoryPage(findings=self._latest_that_fit()), retain=True)
        while self._asks:
            asker, after = self._asks.popitem()
            yield self._say(HISTORY, self._history.page(after, self._bytes).model_copy(update={"to": asker}))
        for station in self._behind():
            peer, cursor = self._peers[station], self._cursors.get(station, "")
            if peer.asked != cursor or now >= peer.asked_at + ASK_AGAIN_S:
                peer.asked, peer.asked_at = cursor, now
                yield self._say(ASK, Ask(station=station, after=cursor))

    def _say(self, level: str, message: Message, *, retain: bool = False) -> Outgoing:
        return Outgoing(topic(self._name, level), message.model_dump_json(), retain)

    def _latest_that_fit(self) -> list[PeerFinding]:
        room, kept = self._bytes, []
        for finding in reversed(self._recent):
            if (room := room - len(finding.model_dump_json().encode()) - 1) < 0:
                break
            kept.append(finding)
        return kept[::-1]

    def _behind(self) -> list[str]:
        return [name for name, peer in self._peers.items() if self._cursors.get(name) != peer.head]

    def trouble(self, now: float) -> str | None:
        """Why findings of other stations may be unknown here."""
        if now > self._echo_due:
            return DENIED
        if late := sorted(name for name in self._behind() if now > self._peers[name].level_at + LATE_S):
            return f"it has yet to hear all that {', '.join(late[:10])} found"
        return None
