"""What became of a mark that an inspector wiped off."""

from typing import Literal

from pydantic import Field

from fluxglow.domain.message import Message

Outcome = Literal["came_back", "stayed_away", "unclear", "not_compared", "too_soon"]


class WipedMark(Message):
    """An indication of an earlier run, as this run shows its place."""

    result: int = Field(description="The sequence number of the run that showed it")
    indication: int = Field(description="Its number in that result, from 1")
    view: int
    outcome: Outcome
    minutes: float = Field(description="At least so long after the wipe was recorded")
    share: float | None = Field(None, description="Its brightness now, as a share of what it was")
    now: int | None = Field(None, description="The number of this result's indication at that place")
    box_px: tuple[int, int, int, int] | None = Field(None, description="Its place in this run's picture")
    matrix: list[list[float]] | None = Field(None, description="2x3: from that run's pixels to this one's")
