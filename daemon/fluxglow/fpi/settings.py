"""Everything in a penetrant model but its forest: how to search, when to call, and what a good frame is."""

from typing import Annotated, Literal

from pydantic import Field

from fluxglow.imaging.frame import PixelFormat
from fluxglow.settings import Strict

Polarity = Literal["bright", "dark"]
GRAPH = "forest"


class PaperSearch(Strict):
    """Regions over a brightness threshold, described by the paper's 21 features."""

    route: Literal["paper"] = "paper"
    polarity: Polarity
    level: float = Field(gt=0, lt=1)  # of full scale
    local: bool  # measured from the local ground, not from black


Search = Annotated[PaperSearch, Field(discriminator="route")]


class Thresholds(Strict):
    review: float = Field(gt=0, le=1)
    fail: float = Field(gt=0, le=1)


class Usable(Strict):
    """What the training frames were like, with a margin."""

    format: PixelFormat
    width: tuple[int, int]
    height: tuple[int, int]
    regions: int = Field(gt=0)  # more than this is a flood
    ranges: dict[str, tuple[float, float]]


class FpiSettings(Strict):
    search: Search
    features: list[str]
    probe: list[list[float]]  # the features of a fixed picture, as training computed them
    thresholds: Thresholds
    usable: Usable
