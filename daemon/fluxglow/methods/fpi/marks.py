"""Every mark as bright as a flaw, for a recipe's limits on pores. The forest has no say in these."""

from collections.abc import Iterator

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.conspicuity import CLIPPED, off_colour
from fluxglow.methods.fpi.contrast import SPOT_WIDTH, binned, find_marks, top_hat
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Regions, connected, full_scale
from fluxglow.methods.fpi.settings import ContrastSearch, Flaws, Search, sign_of
from fluxglow.methods.fpi.strokes import Points

WIDE = 4  # a second search, with cells this many times larger, finds what is too wide for the first
CORE = 0.3  # of a region's peak: what is fainter is its halo, or a fainter mark that touches it
LEAST_STRENGTH = 1.5
LEAST_CONTRAST = 2.0  # times the search's level, for a model that does not know how bright a flaw is


def _cores(pixels: Pixels, grey: Pixels, search: ContrastSearch, flaws: Flaws | None) -> Regions:
    """The bright middles of the marks that are as bright as a flaw, and of its colour."""
    cells, sign = binned(grey, search.cell), sign_of(search)
    marks = find_marks(cells, search)
    found = marks.regions
    height = top_hat(cells, sign)[found.y, found.x] / full_scale(grey)
    bright = height >= flaws.faint if flaws else marks.contrast >= LEAST_CONTRAST
    if flaws and pixels.ndim == 3:
        small = binned(pixels, search.cell)
        added = top_hat(small, sign)[found.y, found.x] + 0.5
        red, _, blue = added.T / added.sum(axis=1)
        clipped = small[found.y, found.x].max(axis=1) > CLIPPED * full_scale(pixels)
        own_colour = clipped | (off_colour(red, blue, flaws.colour) < 1)
        height, bright = height * own_colour, bright & own_colour
    kept = np.flatnonzero(
        found.highest(bright)[found.owner] & (height >= CORE * found.highest(height)[found.owner])
    )
    kept = kept[np.lexsort((found.x[kept], found.y[kept]))]
    return connected(found.x[kept], found.y[kept], search.cell)


def _is_wide(cells: Points) -> bool:
    """Whether a blob of coarse `cells` is so wide that the fine search sees little but its rim."""
    places = (cells - complex(cells.real.min(), cells.imag.min())) + (1 + 1j)
    blob = np.zeros((int(places.imag.max()) + 2, int(places.real.max()) + 2), np.uint8)
    blob[places.imag.astype(int), places.real.astype(int)] = 1
    return bool(cv2.erode(blob, np.ones((SPOT_WIDTH // WIDE + 1,) * 2, np.uint8)).any())


def bright_marks(
    pixels: Pixels, grey: Pixels, search: Search, flaws: Flaws | None, part: PlacedPart | None
) -> Iterator[tuple[Points, int]]:
    """The cells of each, and their size. What the part's geometry explains is left out."""
    cell = search.cell if isinstance(search, ContrastSearch) else 2
    fine = ContrastSearch(route="spots", polarity=search.polarity, cell=cell, least=LEAST_STRENGTH)
    taken = np.zeros(np.array(grey.shape) // (WIDE * cell) + 1, np.uint8)
    for size in (WIDE * cell, cell):
        cores = _cores(pixels, grey, fine.model_copy(update={"cell": size}), flaws)
        free = ~part.explains(cores.centres) if part else np.ones(len(cores.x), bool)
        if size == cell:
            free &= cv2.dilate(taken, np.ones((3, 3), np.uint8))[cores.y // WIDE, cores.x // WIDE] == 0
        order = np.flatnonzero(free)[np.lexsort((cores.x[free], cores.y[free]))]
        rest = connected(cores.x[order], cores.y[order], size)
        for cells in map(rest.cells, range(len(rest))):
            if size == cell or _is_wide(cells):
                yield cells, size
                if size != cell:
                    taken[cells.imag.astype(int), cells.real.astype(int)] = 1
