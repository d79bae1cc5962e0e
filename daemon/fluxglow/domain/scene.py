"""What was established about the part itself in one view, as opposed to its flaws."""

from typing import Literal

from pydantic import Field, JsonValue

from fluxglow.domain.message import Message

Polygon = list[tuple[int, int]]
LandmarkKind = Literal["end", "sheet", "support", "weld"]


class Landmark(Message):
    """A part of a tube's construction that shows in its scan."""

    kind: LandmarkKind
    x_px: int = Field(description="The scan's column at its centre")
    position_mm: float = Field(description="From the tube's start")


class PlacedZone(Message):
    """A recipe's zone, where it was applied in this image."""

    name: str
    ignore: bool
    polygon_px: Polygon
    margin_px: int = Field(
        0, description="How far off it may lie. Limits reach that much further, and ignoring that much less"
    )


class Scene(Message):
    """The part as it lay in one image."""

    view: int = 1
    size_px: tuple[int, int] = Field(description="The image's width and height")
    mm_per_px: float | None = Field(None, description="Along a row; null if this image's scale is unknown")
    mm_per_row: float | None = Field(None, description="From one row to the next, where that differs")
    wraps: bool = Field(False, description="The last row lies beside the first, as round a tube")
    transposed: bool = Field(
        False, description="The file holds a column a sensor, and all pixels are counted as if it were turned"
    )
    outline_px: list[Polygon] = Field(default=[], description="The part's outline and holes, if learnt")
    zones: list[PlacedZone] = []
    landmarks: list[Landmark] = []
    read_as: dict[str, JsonValue] | None = Field(
        None, description="How the file's columns were read, if the recipe said so and not the model"
    )
