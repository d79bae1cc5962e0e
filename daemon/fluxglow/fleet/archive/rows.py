"""From what a station recorded to a row. Anyone may be able to publish, so each field is bounded."""

from datetime import UTC
from typing import Annotated, Any

from pydantic import AfterValidator, AliasPath, AwareDatetime, Field

from fluxglow.domain.causes import SYSTEM_CHECK_PANEL
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.history import LogEntry, Subject
from fluxglow.domain.identity import Identity, part_key
from fluxglow.domain.message import Message
from fluxglow.domain.result import Verdict
from fluxglow.fleet.ledger import HeardCause

COLUMN_CHARS = 255  # as long as an id may be. The row's `json` has all of a longer text

Row = dict[str, Any]


def _storable(text: str) -> str:
    return text[:COLUMN_CHARS].replace("\0", "")  # PostgreSQL stores no NUL


Words = Annotated[str, AfterValidator(_storable)]


class _Record(Message):
    id: str = Field(pattern=r"^[!-~]{1,100}$")
    sequence: int = Field(ge=1, lt=2**62)
    time: AwareDatetime

    def row(self, entry: LogEntry) -> Row:
        try:
            return vars(self) | {"time": self.time.astimezone(UTC)}
        except OverflowError as error:
            raise ValueError(error) from None


class _OfPart(_Record):
    part: Words
    part_number: Words | None = None
    folder: Words = ""

    def row(self, entry: LogEntry) -> Row:
        about = entry.subject or Subject(identity=Identity.named(self.part, self.part_number, self.folder))
        named = about.identity
        keys = {"part_key": named.part, "identity": f"{named.part_number}\t{named.folder}\t{about.series}"}
        return super().row(entry) | {name: _storable(key) for name, key in keys.items()}


class _Result(_OfPart):
    part_number: Words | None = Field(None, validation_alias=AliasPath("recipe", "part_number"))
    epoch: Words | None = None
    lot: Words | None = None
    verdict: Verdict
    system_check: Words | None = None
    causes: list[HeardCause] = []

    def row(self, entry: LogEntry) -> Row:
        row = super().row(entry)
        panel = any(cause.code == SYSTEM_CHECK_PANEL.code for cause in row.pop("causes"))
        row["lot_key"] = self.lot and _storable(part_key(self.lot))
        return row | {"panel": entry.subject.panel if entry.subject else panel, "digest": entry.digest}


class _Decision(_Record):
    result: Words
    inspector: Words
    disposition: Words

    def row(self, entry: LogEntry) -> Row:
        return super().row(entry) | {"digest": entry.digest}


class _Disposition(_OfPart):
    result: Words
    disposition: Disposition
    why: Words = Field(validation_alias=AliasPath("why", "text"))


class _Check(_Record):
    faults: list[str]

    def row(self, entry: LogEntry) -> Row:
        row = super().row(entry)
        return {"passed": not row.pop("faults")} | row


_KINDS: dict[str, type[_Record]] = {
    "result": _Result,
    "decision": _Decision,
    "disposition": _Disposition,
    "check": _Check,
}


def row_of(station: str, entry: LogEntry, *, confirmed: bool) -> Row:
    """Raises `ValueError` for what no station would send."""
    row = _KINDS[entry.topic].model_validate_json(entry.text).row(entry)
    return row | {"station": station, "confirmed": confirmed, "json": entry.text}
