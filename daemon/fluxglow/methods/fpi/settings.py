"""Everything in a penetrant model but its forest: how to search, when to call, and what a good frame is."""

from typing import Annotated, Literal

from pydantic import Field

from fluxglow.domain.frame import PixelFormat
from fluxglow.settings import Strict

Polarity = Literal["bright", "dark"]
GRAPH = "forest"


class PaperSearch(Strict):
    """Regions over a brightness threshold, described by the paper's 21 features."""

    route: Literal["paper"] = "paper"
    polarity: Polarity
    level: float = Field(gt=0, lt=1)  # of full scale
    local: bool  # measured from the local ground, not from black


class ContrastSearch(Strict):
    """Regions that stand out from the noise round them, described by their shape, profile and colour."""

    # `spots` is quick, and suits a quiet ground. `lines` adds up faint contrast, for a rough one.
    route: Literal["spots", "lines"]
    polarity: Polarity
    cell: Literal[1, 2, 4, 8]  # pixels are binned into squares of this side for the search
    least: float = Field(ge=0)  # a region of less strength is no candidate


Search = Annotated[PaperSearch | ContrastSearch, Field(discriminator="route")]


def sign_of(search: Search) -> float:
    """Multiplied by this, an indication is brighter than its ground."""
    return 1.0 if search.polarity == "bright" else -1.0


class Probe(Strict):
    """What training computed from a fixed picture. The features are in the forest's order."""

    features: dict[str, float]
    measures: dict[str, float]


class Thresholds(Strict):
    review: float = Field(gt=0, le=1)
    fail: float = Field(gt=0, le=1)
    # Pairs of size and contrast. A candidate that fits under none of them goes to review whatever its score.
    harmless: list[tuple[float, float]] = Field(min_length=1)


class Usable(Strict):
    """What the training frames were like, with a margin."""

    format: PixelFormat
    width: tuple[int, int]
    height: tuple[int, int]
    regions: int = Field(gt=0)  # more than this is a flood
    ranges: dict[str, tuple[float, float]]


class FpiSettings(Strict):
    search: Search
    probe: Probe
    thresholds: Thresholds
    usable: Usable
