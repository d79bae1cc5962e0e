"""An inspector's decision. It stands beside the machine's verdict, and never replaces it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fluxglow.domain.message import Message
from fluxglow.domain.result import Verdict

Millimetres = Annotated[float | None, Field(gt=0, le=10_000)]
Position = Annotated[int, Field(ge=0, le=10**8)]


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
    measured: Dimensions | None = None


class MissedCrack(Message):
    """A line that the inspector drew along a crack."""

    view: int = Field(ge=0)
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
    shown: list[int] = Field(default=[], description="Other results whose findings the inspector saw")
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
