"""Two ways to find what stands out from the background. Both measure contrast in units of the local noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.lines import lit_lines
from fluxglow.methods.fpi.regions import Floats, Ints, Regions, full_scale, regions_at
from fluxglow.methods.fpi.settings import ContrastSearch, sign_of
from fluxglow.runtime.cores import on_all_cores

# Lengths are in cells.
SPOT_WIDTH = 11  # anything wider is background
SPOT_LEVEL = 2.75  # times the top-hat's local median: about 3.5 deviations above the background
SPOT_SHOULDER = 0.3  # a cell under this share of a close neighbour is its glow, or another mark
BAND = 320  # rows that are searched at a time
BAND_MARGIN = 32  # rows beyond a band that its filters reach


@dataclass(frozen=True)
class Marks:
    regions: Regions
    contrast: Floats  # of each cell, as a multiple of the level at which cells are taken

    @cached_property
    def strength(self) -> Floats:
        """For each region. It grows with both contrast and size."""
        return self.regions.total(self.contrast - 0.9)

    def only(self, kept: np.typing.NDArray[np.bool_]) -> "Marks":
        return Marks(self.regions.only(kept), self.contrast[kept[self.regions.owner]])

    @staticmethod
    def together(several: Sequence["Marks"]) -> "Marks":
        columns = zip(
            *((m.regions.x, m.regions.y, m.regions.sizes, m.contrast) for m in several), strict=True
        )
        x, y, sizes, contrast = map(np.concatenate, columns)
        return Marks(Regions(x, y, sizes, several[0].regions.cell), contrast)


def binned(grey: Pixels, cell: int) -> Pixels:
    if cell == 1:
        return grey
    height, width = grey.shape[0] // cell, grey.shape[1] // cell
    return cv2.resize(grey[: height * cell, : width * cell], (width, height), interpolation=cv2.INTER_AREA)


def background_of(cells: Pixels, sign: float) -> Pixels:
    """All that is wider than a spot. This and `top_hat` work in place, since fresh memory is slow."""
    kernel = np.ones((SPOT_WIDTH, SPOT_WIDTH), np.uint8)
    shrink, grow = (cv2.erode, cv2.dilate) if sign > 0 else (cv2.dilate, cv2.erode)
    background = shrink(cells, kernel)
    return grow(background, kernel, background)


def top_hat(cells: Pixels, sign: float) -> Pixels:
    """How far each cell stands out from its background."""
    background = background_of(cells, sign)
    return cv2.absdiff(cells, background, background)


def _spots_in_band(cells: Pixels, sign: float, top: int) -> tuple[Ints, Floats]:
    """The flat index and the contrast of each lit cell in the band that starts at row `top`."""
    above = min(top, BAND_MARGIN)
    height = top_hat(cells[top - above : top + BAND + BAND_MARGIN], sign)
    noise = cv2.blur(cv2.medianBlur(np.ascontiguousarray(height[::4, ::4]), 5).astype(np.float32), (7, 7))
    # A background that is clipped to black, or smoothed by JPEG, still has the noise of its rounding.
    levels = np.clip(SPOT_LEVEL * noise + 0.5, SPOT_LEVEL + 0.5, full_scale(cells)).astype(cells.dtype)
    width, rows = cells.shape[1], slice(above, above + BAND)
    level = cv2.merge([levels] * 4).reshape(len(levels), -1)[above // 4 :, :width]  # each, four times over
    over = np.empty(height[rows].shape, bool)
    for row in range(4):
        np.greater(height[rows][row::4], level[: len(over[row::4])], out=over[row::4])
    lit = np.flatnonzero(over)
    own, nearby = height[rows].take(lit), cv2.dilate(height, np.ones((5, 5), np.uint8))[rows].take(lit)
    y = lit // width
    kept = own >= SPOT_SHOULDER * nearby
    return lit[kept] + top * width, (own / level[y // 4, lit - y * width])[kept]


def _spots(cells: Pixels, search: ContrastSearch) -> tuple[Ints, Floats]:
    # OpenCV's morphology uses one core, so the bands are shared out here.
    bands = on_all_cores(partial(_spots_in_band, cells, sign_of(search)), range(0, len(cells), BAND))
    return np.concatenate([lit for lit, _ in bands]), np.concatenate([contrast for _, contrast in bands])


def find_marks(cells: Pixels, search: ContrastSearch) -> Marks:
    """`cells` is the grey image, binned as `search` asks. Of `both`, these are the spots."""
    if search.route == "lines":
        lit, contrast = lit_lines(cells, sign_of(search), search.revision)
    else:
        lit, contrast = _spots(cells, search)
    regions, order = regions_at(lit, cells.shape, search.cell)
    marks = Marks(regions, contrast[order])
    return marks.only(marks.strength >= search.least)
