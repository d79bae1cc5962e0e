"""Every mark as bright as a flaw, for a recipe's limits on pores. The forest has no say in these."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.conspicuity import off_colour
from fluxglow.methods.fpi.contrast import SPOT_WIDTH, background_of, binned, find_marks, top_hat
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import CLIPPED, Flags, Regions, full_scale
from fluxglow.methods.fpi.settings import LEAST_STRENGTH, SMEARED, ContrastSearch, Flaws, Search, sign_of
from fluxglow.methods.fpi.sizing import StrokeSize
from fluxglow.methods.fpi.strokes import Points

CELL = 2  # at most, whatever the search for cracks uses
WIDE = 4  # a second search, with cells this many times larger, finds what is too wide for the first
CORE = 0.3  # of a region's peak: what is fainter is its halo, or a fainter mark that touches it
SUMMIT = 0.9  # of the highest cell within two
LEAST_CONTRAST = 2.0  # times the search's level, for a model that does not know how bright a flaw is


def is_smeared(size: StrokeSize, smeared: tuple[float, float] = SMEARED) -> bool:
    """It is broad and drawn out, as a wiped film is. A pore's glow is round."""
    least_width, elongation = smeared
    return size.width >= least_width and size.length >= elongation * size.width


def _like_flaws(pixels: Pixels, found: Regions, sign: float, flaws: Flaws) -> Flags:
    """Which cells add light of the flaws' colour, or are too bright to tell.

    Each region is cut out by itself, which takes under half the time that the whole frame would.
    """
    cell, reach = found.cell, (SPOT_WIDTH - 1) * found.cell
    levels, added = np.empty((2, len(found.x), 3))
    for start, size, (x, y, width, height) in zip(
        found.starts, found.sizes, found.boxes.tolist(), strict=True
    ):
        own, left, top = slice(start, start + size), max(0, x - reach), max(0, y - reach)
        around = binned(pixels[top : y + height + reach, left : x + width + reach], cell)
        places = found.y[own] - top // cell, found.x[own] - left // cell
        levels[own], added[own] = around[places], top_hat(around, sign)[places] + 0.5
    red, _, blue = added.T / added.sum(axis=1)
    clipped = levels.max(axis=1) > CLIPPED * full_scale(pixels)
    return np.asarray(clipped | (off_colour(red, blue, flaws) < 1))


def _cores(
    pixels: Pixels, cells: Pixels, search: ContrastSearch, flaws: Flaws | None, part: PlacedPart | None
) -> Regions:
    """The bright middles of the marks that are as bright as a flaw, and of its colour."""
    marks, sign = find_marks(cells, search), sign_of(search)
    found, heights = marks.regions, top_hat(cells, sign)
    height = heights[found.y, found.x] / full_scale(cells)
    # The fringe of an edge's glow may be bright, but it has no summit of its own.
    summit = (
        heights[found.y, found.x] >= SUMMIT * cv2.dilate(heights, np.ones((5, 5), np.uint8))[found.y, found.x]
    )
    own = ~part.explains(found.centres) if part else np.ones(len(height), bool)
    bright = own & summit & (height >= flaws.faint if flaws else marks.contrast >= LEAST_CONTRAST)
    if flaws and pixels.ndim == 3:
        lit = found.highest(bright)
        own[lit[found.owner]] &= _like_flaws(pixels, found.only(lit), sign, flaws)
        bright &= own
    own &= found.highest(bright)[found.owner]
    cores = found.regrouped(own & (height >= CORE * found.highest(height * bright)[found.owner]))
    return cores.only(cores.highest(np.isin(cores.centres, found.centres[bright])))


def bright_marks(
    pixels: Pixels, grey: Pixels, search: Search, flaws: Flaws | None, part: PlacedPart | None
) -> list[tuple[Points, int]]:
    """The cells of each, and their side. What the part's geometry explains is left out."""
    cell = min(search.cell, CELL) if isinstance(search, ContrastSearch) else CELL
    spots = ContrastSearch(route="spots", polarity=search.polarity, cell=cell, least=LEAST_STRENGTH)
    cells = binned(grey, cell)
    # The first search takes a wide mark for background, so the second looks at that background.
    background = binned(background_of(cells, sign_of(search)), WIDE)
    fine = _cores(pixels, cells, spots, flaws, part)
    wide = _cores(pixels, background, spots.model_copy(update={"cell": WIDE * cell}), flaws, part)
    taken = np.zeros(np.array(background.shape) + 1, np.uint8)
    taken[wide.y, wide.x] = 1
    fine = fine.regrouped(cv2.dilate(taken, np.ones((3, 3), np.uint8))[fine.y // WIDE, fine.x // WIDE] == 0)
    return [(found.cells(index), found.cell) for found in (wide, fine) for index in range(len(found))]
