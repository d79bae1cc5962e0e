"""A station's event log in pages, as other stations and the plant's archive read it.

A reader keeps one cursor for each station, and asks for what follows it. Only the station that gave a cursor
can read it, so a reader need know nothing of restores. Taking a page twice changes nothing.
"""

from typing import Annotated, Literal, Protocol

from pydantic import Field

from fluxglow.domain.identity import Identity
from fluxglow.domain.message import Message

MAX_TEXT = 500
Cursor = Annotated[str, Field(max_length=120)]  # empty for the start of the log
Text = Annotated[str, Field(max_length=MAX_TEXT)]
FindingKind = Literal["failed", "rejected", "doubted"]


class PeerFinding(Message):
    """A station's word against a part. It is never withdrawn; each station's inspector answers it."""

    id: Text = Field(description="Of the result, or of the decision")
    kind: FindingKind
    sequence: int = Field(ge=1, lt=2**62, description="The result's")
    part: Text
    part_number: Text = ""
    folder: Text = ""
    why: Text

    @property
    def identity(self) -> Identity:
        return Identity.named(self.part, self.part_number, self.folder)


class PeerPictures(Message):
    """The pictures of one result."""

    part: Text
    views: dict[Annotated[str, Field(max_length=64)], Annotated[int, Field(ge=0, lt=2**31)]]


class Page(Message):
    after: Cursor = Field("", description="The cursor that it follows")
    upto: Cursor = Field("", description="The cursor for the next page")
    head: Cursor = Field("", description="The end of the log. A reader with that cursor has it all")


class HistoryPage(Page):
    """What other stations need of a stretch of a station's log."""

    to: Text | None = Field(None, description="The station that asked; null for news")
    findings: list[PeerFinding] = []
    pictures: list[PeerPictures] = []


class Subject(Message):
    """The part that an entry is about. A message of an earlier version does not say all of this itself."""

    identity: Identity
    series: int = Field(0, description="Where ids are reused, the sequence number of the part's first run")
    panel: bool = False


class LogEntry(Message):
    topic: Literal["result", "decision", "disposition", "check"]
    text: str = Field(description="Its JSON, exactly as it was recorded")
    previous: str | None = Field(None, description="For a result or decision, the digest of the one before")
    digest: str | None = Field(None, description="The SHA-256 of `previous` and `text`")
    subject: Subject | None = None


class LogPage(Page):
    """A stretch of a station's log, whole."""

    entries: list[LogEntry] = []
    rewritten: bool = Field(False, description="The records no longer hold what they did at `after`")


class SharedHistory(Protocol):
    """The station's side of the history that stations share. May be used from any thread."""

    def head(self) -> str: ...

    def page(self, after: str, most_bytes: int) -> HistoryPage: ...

    def recent_findings(self, count: int) -> list[PeerFinding]:
        """Oldest first."""

    def cursors(self) -> dict[str, str]:
        """How far each other station's log has been taken."""

    def take(self, pages: list[tuple[str, HistoryPage]], cursors: dict[str, str]) -> None:
        """Record those stations' pages together with the new cursors, and recall what they concern."""
