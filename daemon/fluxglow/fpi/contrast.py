"""Two ways to find what stands out from the ground. Both measure contrast in units of the local noise."""

from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from fluxglow.fpi.regions import Floats, Regions, connected, lit_cells
from fluxglow.fpi.settings import ContrastSearch
from fluxglow.imaging.frame import Pixels

# Lengths are in cells.
SPOT_WIDTH = 11  # anything wider is ground
SPOT_LEVEL = 2.75  # times the top-hat's local median: about 3.5 deviations above the ground
SPOT_SHOULDER = (
    0.3  # a cell under this share of a close neighbour is its glow, or another mark that it touches
)
LINE_ACROSS, LINE_ALONG = 1.3, 8.0  # deviations of the line filter
LINE_ANGLES = 12
LINE_LEVEL = 4.3  # times the mean response nearby
LINE_SURROUND = 61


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


def binned(grey: Pixels, cell: int) -> Pixels:
    if cell == 1:
        return grey
    height, width = grey.shape[0] // cell, grey.shape[1] // cell
    return cv2.resize(grey[: height * cell, : width * cell], (width, height), interpolation=cv2.INTER_AREA)


def _spots(cells: Pixels, search: ContrastSearch) -> Marks:
    hat = cv2.MORPH_TOPHAT if search.polarity == "bright" else cv2.MORPH_BLACKHAT
    height = cv2.morphologyEx(cells, hat, np.ones((SPOT_WIDTH, SPOT_WIDTH), np.uint8))
    noise = cv2.blur(cv2.medianBlur(np.ascontiguousarray(height[::4, ::4]), 5).astype(np.float32), (7, 7))
    # A ground that is clipped to black, or smoothed by JPEG, still has the noise of its rounding.
    coarse = np.minimum(SPOT_LEVEL * np.maximum(noise, 1), np.iinfo(cells.dtype).max).round()
    level = np.repeat(coarse.astype(cells.dtype), 4, axis=1)[:, : cells.shape[1]]
    lit = np.empty(cells.shape, bool)
    for row in range(4):
        np.greater(height[row::4], level[: len(height[row::4])], out=lit[row::4])
    x, y = lit_cells(lit)
    crest = height[y, x] >= SPOT_SHOULDER * cv2.dilate(height, np.ones((5, 5), np.uint8))[y, x]
    regions = connected(x[crest], y[crest], search.cell)
    return Marks(regions, height[regions.y, regions.x] / coarse[regions.y // 4, regions.x // 4])


@cache
def _line_filters() -> list[Floats]:
    reach = int(2.5 * LINE_ALONG)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    filters = []
    for angle in np.arange(LINE_ANGLES) * np.pi / LINE_ANGLES:
        turned = (x + 1j * y) * np.exp(-1j * angle)
        along, across = (turned.real / LINE_ALONG) ** 2, (turned.imag / LINE_ACROSS) ** 2
        ridge, wide = (1 - across) * np.exp(-(across + along) / 2), np.exp(-across / 8 - along / 2)
        filters.append((ridge - wide * ridge.sum() / wide.sum()).astype(np.float32))  # blind to a flat ground
    return filters


def _lines(cells: Pixels, search: ContrastSearch) -> Marks:
    # On a log scale a mark has one contrast however brightly it is lit.
    light = np.log(cells.astype(np.float32) + np.float32(0.05 * cells.mean() + 1))
    light = light if search.polarity == "bright" else -light
    best, usual = np.zeros_like(light), np.full_like(light, 1e-3 * LINE_ANGLES)
    for kernel in _line_filters():
        response = cv2.filter2D(light, -1, kernel)
        np.maximum(best, response, out=best)
        usual += np.abs(response)
    contrast = best / cv2.blur(usual, (LINE_SURROUND, LINE_SURROUND)) * (LINE_ANGLES / LINE_LEVEL)
    regions = connected(*lit_cells(contrast > 1), search.cell)
    return Marks(regions, contrast[regions.y, regions.x])


def find_marks(cells: Pixels, search: ContrastSearch) -> Marks:
    """`cells` is the grey image, binned as `search` asks."""
    marks = (_spots if search.route == "spots" else _lines)(cells, search)
    return marks.only(marks.strength >= search.least)
