"""Where the lamp and the focus let cracks be found in one view."""

from pydantic import Field

from fluxglow.domain.message import Message
from fluxglow.domain.planes import Packed

NEVER = 65535  # the length that stands for no crack at all


class CoverageMap(Message):
    """Maps of square cells, over a frame with the part in its usual place."""

    view: int | None  # None stands for every view
    shape: int | None  # which of the model's outlines it is for, if the view has any
    outline_in_doubt: bool = False  # some of what was mapped may be the fixture
    size_px: tuple[int, int]  # the frame's width and height
    cell_px: int = Field(ge=1)
    light: Packed  # in hundredths of the well lit surface's; 0 off the part
    shortest_px: Packed  # the shortest crack that is found nearly as often as in good light; 0 is any
