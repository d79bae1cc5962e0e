"""What the line tells of a part besides its id: its lot, when it was developed, and other facts."""

from collections.abc import Iterable
from datetime import MAXYEAR, MINYEAR, datetime

from fluxglow.domain.identity import visible
from fluxglow.domain.message import Message
from fluxglow.domain.result import timestamp
from fluxglow.domain.text import as_key, printable

MAX_FACTS = 32  # besides the lot and the time
MAX_FACT_CHARS = 200


class ProcessFacts(Message):
    """As one trigger, command or sidecar gave them. Make one with `facts_from`."""

    lot: str | None = None
    developed_at: str | None = None
    others: dict[str, str] = {}
    fault: str | None = None  # what could not be read


def zoned_time(text: str) -> str:
    """As a `timestamp`. Raises `ValueError`, since a time with no zone could be hours out."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        moment = None
    if not (moment and moment.tzinfo):
        raise ValueError(f"{text[:40]!r} is not a time with a zone, such as 2027-01-04T09:30:00+01:00")
    if moment.year in (MINYEAR, MAXYEAR):  # which not every zone can show
        raise ValueError(f"{text[:40]!r} is how programs write a time that was never set")
    return timestamp(moment)


def named_values(text: str) -> list[tuple[str, str]]:
    """From `penetrant_batch=B7; developer=D2`, for senders that have only text. Raises `ValueError`."""
    pieces = [piece.partition("=") for piece in text.split(";") if piece.strip()]
    if not all(name.strip() and equals for name, equals, _ in pieces):
        raise ValueError(f"{text[:40]!r} is not written as name=value; name=value")
    return [(name, value) for name, _, value in pieces]


def known_fact(name: str) -> str | None:
    """`lot` or `developed_at`, however it is spelt."""
    return {"lot": "lot", "developedat": "developed_at"}.get(as_key(name).replace("_", ""))


def _kept(text: str) -> str:
    return printable(visible(text[: 4 * MAX_FACT_CHARS]))


def facts_from(given: Iterable[tuple[str, str]], fault: str | None = None) -> ProcessFacts | None:
    """None if nothing is given. What cannot be read becomes the `fault`, and the rest is kept."""
    named: dict[str, str] = {}
    for name, value in ((known_fact(name) or _kept(name)[:MAX_FACT_CHARS], _kept(v)) for name, v in given):
        if value and named.setdefault(name, value) != value:
            fault = fault or f"{name} is given twice"
        if len(value) > MAX_FACT_CHARS and known_fact(name):
            fault = fault or f"{name} is over the limit of {MAX_FACT_CHARS} characters"
    named = {name: value[:MAX_FACT_CHARS] for name, value in named.items()}
    lot, developed_at = named.pop("lot", None), named.pop("developed_at", None)
    try:
        developed_at = developed_at and zoned_time(developed_at)
    except ValueError as error:
        developed_at, fault = None, fault or f"developed_at: {error}"
    if not (lot or developed_at or named or fault):
        return None
    others = dict(list(named.items())[:MAX_FACTS])
    return ProcessFacts(lot=lot, developed_at=developed_at, others=others, fault=fault)
