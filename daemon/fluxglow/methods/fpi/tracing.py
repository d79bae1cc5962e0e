"""Candidates that no threshold on single cells would give: faint lines, and what the network proposes."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.contrast import Marks, binned
from fluxglow.methods.fpi.lines import TILE_MARGIN, line_response, lit_lines
from fluxglow.methods.fpi.network import CrackMap
from fluxglow.methods.fpi.regions import Regions, regions_at
from fluxglow.methods.fpi.settings import LEAST_STRENGTH, ContrastSearch, NetworkSettings, sign_of

MOST_LINE_CELLS = 400_000  # 15 ms of one core. A larger frame is binned further for the line search
QUIET_BINNING = 2  # binned further, only a surface that is crowded with specks has lines that spots miss
CREST = 0.4  # of the strongest response in a proposed area: what is weaker is no part of its line


def faint_lines(cells: Pixels, search: ContrastSearch) -> Marks:
    """Regions of the search's own cells, however coarsely they were found."""
    side = int(np.ceil(np.sqrt(cells.size / MOST_LINE_CELLS)))
    if side > QUIET_BINNING and search.least <= LEAST_STRENGTH:
        return Marks(regions_at(np.empty(0, np.int64), cells.shape, search.cell)[0], np.empty(0, np.float32))
    coarse = binned(cells, side)
    lit, contrast = lit_lines(coarse, sign_of(search), search.revision)
    found, order = regions_at(lit, coarse.shape, search.cell)
    marks = Marks(found, contrast[order])
    marks = marks.only(marks.strength >= LEAST_STRENGTH)
    found, (down, across) = marks.regions, np.divmod(np.arange(side**2), side)
    x, y = (np.add.outer(v * side, within).ravel() for v, within in ((found.x, across), (found.y, down)))
    return Marks(Regions(x, y, found.sizes * side**2, search.cell), marks.contrast.repeat(side**2))


def proposals(
    cells: Pixels, search: ContrastSearch, crack_map: CrackMap, settings: NetworkSettings
) -> Marks | None:
    """In each area that the network suspects, the cells that are most like a line."""
    side, found = crack_map.patch_px // search.cell, []
    for (row, column), area in crack_map.hot_areas(settings.proposal_level, settings.most_proposals):
        # A patch is centred on its corner of the grid.
        y, x = np.nonzero(cv2.resize(area, None, fx=side, fy=side, interpolation=cv2.INTER_NEAREST))
        y, x = y + row * side - side // 2, x + column * side - side // 2
        y, x = y[inside := (x >= 0) & (y >= 0)], x[inside]
        top, left = max(0, y.min() - TILE_MARGIN), max(0, x.min() - TILE_MARGIN)
        around = cells[top : y.max() + TILE_MARGIN, left : x.max() + TILE_MARGIN]
        best, level = (
            each[y - top, x - left] for each in line_response(around, sign_of(search), search.revision)
        )
        kept = best >= min(CREST * np.quantile(best, 0.95), best.max())
        # Taken as if it had only just stood out, if it did not.
        contrast = np.maximum(best / level, 1)[kept]
        found.append(Marks(Regions(x[kept], y[kept], np.array([kept.sum()]), search.cell), contrast))
    return Marks.together(found) if found else None
