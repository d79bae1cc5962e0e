"""An inspector's decision. It stands beside the machine's verdict, and never replaces it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fluxglow.domain.certification import Certification
from fluxglow.domain.message import Message
from fluxglow.domain.result import Verdict

Millimetres = Annotated[float | None, Field(gt=0, le=10_000)]
Position = Annotated[int, Field(ge=0, le=10**8)]
# What is to become of a part, beyond being accepted or rejected. The first three are for tubes.
# `first_look` is a blind acceptance that cannot stand until the inspector has seen what the machine found.
Action = Literal["monitor", "pull_again", "restricted", "wipe", "first_look"]
DISPOSITION_OF = {
    "monitor": "accept",
    "pull_again": "hold",
    "restricted": "hold",
    "wipe": "hold",
    "first_look": "hold",
}


class Dimensions(Message):
    """As measured by another method, not as the model gave them. A size that was not measured is null."""

    length_mm: Millimetres = None
    width_mm: Millimetres = None
    depth_mm: Millimetres = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.length_mm or self.width_mm or self.depth_mm):
            raise ValueError("give a length, a width or a depth")
        return self


class Mark(Message):
    crack: bool | None = Field(None, description="Null if the inspector did not say")
    pore: bool = Field(False, description="It is no crack, but it is a flaw: a pore")
    measured: Dimensions | None = None
    wiped: bool = Field(False, description="It was wiped off, to see whether it bleeds back")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.pore and self.crack is not False:
            raise ValueError("a pore is marked as no crack")
        return self

    @property
    def is_flaw(self) -> bool:
        return bool(self.crack or self.pore)


class MissedCrack(Message):
    """A line that the inspector drew along a crack."""

    view: int = Field(ge=0)
    points_px: list[tuple[Position, Position]] = Field(min_length=2, max_length=2000)
    measured: Dimensions | None = None
    pore: bool = Field(False, description="The line is across a pore, and not along a crack")


class Proposal(Message):
    """What the inspector says."""

    result: str = Field(description="The id of the result that is decided")
    supersedes: str | None = Field(None, description="The id of the decision that this one replaces")
    inspector: str = Field(min_length=1, max_length=100)
    disposition: Literal["accept", "reject", "hold"] = Field(description="Only an `action` holds")
    action: Action | None = Field(None, description="It is accepted to `monitor`, or held for the others")
    in_set: bool = Field(False, description="It was decided from a list of tubes, and not on its own page")
    marks: list[Mark] = Field(description="One for each of the result's indications, in their order")
    wiped: list[Mark] = Field(default=[], description="What each of the result's `wipes` is")
    missed: list[MissedCrack] = Field(default=[], max_length=100)
    no_other_cracks: bool = Field(False, description="Every image was searched, and shows no other crack")
    shown: list[int] = Field(default=[], description="Other results whose findings the inspector saw")
    note: str = Field("", max_length=2000)

    @model_validator(mode="after")
    def _action_suits(self) -> Self:
        if self.disposition not in ([DISPOSITION_OF[self.action]] if self.action else ["accept", "reject"]):
            raise ValueError("`monitor` goes with `accept`, and any other action with `hold`")
        if any(mark.wiped for mark in self.marks) != (self.action == "wipe"):
            raise ValueError("mark the indications that you have wiped, and then say that you have")
        return self

    @property
    def finds_a_flaw(self) -> bool:
        return bool(self.missed) or any(mark.is_flaw for mark in (*self.marks, *self.wiped))

    @property
    def doubts_the_part(self) -> bool:
        """It settles nothing, yet the inspector has seen something: a mark to wipe, a blockage or a flaw."""
        return self.disposition == "hold" and (self.action in ("wipe", "restricted") or self.finds_a_flaw)

    @property
    def outcome(self) -> str:
        """In a word or two, for people."""
        return self.action.replace("_", " ") if self.action else f"{self.disposition}ed"


class Decision(Proposal):
    """An inspector's word on a part. The latest one on a result is in force."""

    schema_: Literal[1] = Field(1, alias="schema")
    id: str
    station: str
    time: str = Field(json_schema_extra={"format": "date-time"})
    sequence: int = Field(description="The result's")
    part: str
    verdict: Verdict = Field(description="The machine's, which stands unchanged")
    uptime: tuple[str, float] | None = Field(None, description="The host's boot and seconds, to time a wipe")
    certification: Certification | None = Field(None, description="The inspector's, as it then stood")
    blind: bool = Field(False, description="It was made without the machine's verdict and findings")
