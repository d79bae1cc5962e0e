"""Inspectors' decisions. They stand beside the machine's verdict, and never replace it."""

import re
import uuid
from typing import Annotated, Literal

from pydantic import Field

from fluxglow.domain.message import Message
from fluxglow.domain.result import Result, Verdict, timestamp
from fluxglow.errors import FluxglowError
from fluxglow.records import outbox
from fluxglow.records.database import Database, chain
from fluxglow.records.search import result_for

Millimetres = Annotated[float, Field(gt=0, le=10_000)]
Position = Annotated[int, Field(ge=0, le=10**8)]


class DecisionError(FluxglowError):
    """The decision cannot stand as it is, and nothing was recorded."""


class Dimensions(Message):
    """As measured by another method, not as the model gave them."""

    length_mm: Millimetres
    width_mm: Millimetres
    depth_mm: Millimetres


class Mark(Message):
    crack: bool | None = Field(None, description="Null if the inspector did not say")
    measured: Dimensions | None = None


class MissedCrack(Message):
    """A line that the inspector drew along a crack."""

    view: int = Field(ge=1)
    points_px: list[tuple[Position, Position]] = Field(min_length=2, max_length=2000)
    measured: Dimensions | None = None


class Proposal(Message):
    """What the inspector says."""

    result: str = Field(description="The id of the result that is decided")
    supersedes: str | None = Field(None, description="The id of the decision that this one replaces")
    inspector: str = Field(min_length=1, max_length=100)
    disposition: Literal["accept", "reject"]
    marks: list[Mark] = Field(description="One for each of the result's indications, in their order")
    missed: list[MissedCrack] = Field(default=[], max_length=100)
    no_other_cracks: bool = Field(False, description="Every image was searched, and shows no other crack")
    note: str = Field("", max_length=2000)


class Decision(Proposal):
    """An inspector's word on a part. The latest one on a result is in force."""

    schema_: Literal[1] = Field(1, alias="schema")
    id: str
    station: str
    time: str = Field(json_schema_extra={"format": "date-time"})
    sequence: int = Field(description="The result's")
    part: str
    verdict: Verdict = Field(description="The machine's, which stands unchanged")


def decisions_json(db: Database, sequence: int) -> list[str]:
    """Oldest first."""
    return [
        row[0] for row in db.rows("SELECT json FROM decisions WHERE sequence = ? ORDER BY number", sequence)
    ]


def decisions_on(db: Database, sequence: int) -> list[Decision]:
    """Oldest first."""
    return [Decision.model_validate_json(json) for json in decisions_json(db, sequence)]


def decision_in_force(db: Database, sequence: int) -> Decision | None:
    return next(reversed(decisions_on(db, sequence)), None)


def other_reasons(result: Result, view: int | None = None) -> list[str]:
    """What holds up the part, or one view of it, besides its indications: a bad image, a missing check."""
    rules = {indication.rule for indication in result.indications}
    others = []
    for reason in result.reasons:
        named = re.match(r"view (\d+): ", reason)
        cause = reason[named.end() :] if named else reason
        elsewhere = named and view and int(named[1]) != view
        if not (elsewhere or cause in rules or re.fullmatch(r"and \d+ more", cause)):
            others.append(reason)
    return others


def _check_fit(proposal: Proposal, result: Result) -> None:
    if len(proposal.marks) != len(result.indications):
        raise DecisionError(f"the part has {len(result.indications)} indications; load its page again")
    views = {image.view for image in result.images if image.sha256}
    if any(crack.view not in views for crack in proposal.missed):
        raise DecisionError("a crack is drawn on a view that has no image")
    for number, mark in enumerate(proposal.marks, 1):
        if mark.measured and not mark.crack:
            raise DecisionError(f"indication {number} has dimensions, so mark it as a crack or clear them")


def _check_acceptance(proposal: Proposal, result: Result, latest: Decision | None) -> None:
    """Accepting is the dangerous way to be wrong, so whatever held the part up needs an answer."""
    pairs = enumerate(zip(result.indications, proposal.marks, strict=True), 1)
    held = {number: mark.crack for number, (found, mark) in pairs if found.verdict != "pass"}
    if unmarked := [str(number) for number, crack in held.items() if crack is None]:
        raise DecisionError(f"to accept the part, first mark indication {', '.join(unmarked[:20])}")
    if proposal.note.strip():
        return
    if any(held.values()) or proposal.missed:
        raise DecisionError("to accept a part with a crack, say in the note why the crack is allowed")
    if latest and latest.disposition == "reject":
        raise DecisionError("to accept a part that was rejected, say in the note why")
    if others := other_reasons(result):
        raise DecisionError(f"to accept the part, say in the note how you cleared this: {others[0]}")


def decide(db: Database, proposal: Proposal) -> Decision:
    """Record a decision, and queue it for the broker."""
    with db.transaction():
        result = result_for(db, proposal.result)
        latest = decision_in_force(db, result.sequence)
        if proposal.supersedes != (latest.id if latest else None):
            news = f"{latest.inspector} has {latest.disposition}ed it" if latest else "it has changed"
            raise DecisionError(f"since you opened this part, {news}; load the page again to see that")
        _check_fit(proposal, result)
        if proposal.disposition == "accept":
            _check_acceptance(proposal, result, latest)
        decision = Decision.model_validate(
            proposal.model_dump()
            | result.model_dump(include={"station", "sequence", "part", "verdict"})
            | {"result": result.id, "id": str(uuid.uuid4()), "time": timestamp()}
        )
        json = decision.model_dump_json()
        previous = db.value("SELECT digest FROM decisions ORDER BY number DESC LIMIT 1") or ""
        db.write(
            "INSERT INTO decisions (sequence, json, digest) VALUES (?, ?, ?)",
            *(result.sequence, json, chain(previous, json)),
        )
        outbox.post(db, "decision", result.sequence, json)
    return decision
