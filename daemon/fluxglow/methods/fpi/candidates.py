"""From pixels to candidate regions and their features. Training and the station both come through here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi import features, paper
from fluxglow.methods.fpi.conspicuity import NO_LINE, line_facts
from fluxglow.methods.fpi.context import Context
from fluxglow.methods.fpi.contrast import binned, find_marks
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import MAX_REGIONS, Floats, Ints, Regions, full_scale, refuse_flood
from fluxglow.methods.fpi.sections import sections_of
from fluxglow.methods.fpi.settings import ContrastSearch, PaperSearch, Search
from fluxglow.methods.fpi.splitting import with_pieces

CHAIN_SHARE = 1.5  # a chain is stronger than the mark that it is filed under, and by how much says nothing


@dataclass(frozen=True)
class Candidates:
    """An entry for each region. With no regions there are no names either."""

    regions: Regions
    family: Ints  # the region that it is a piece of, or else itself
    prominence: Floats  # two columns: its size, and its contrast
    names: list[str]
    features: NDArray[np.float32]
    lines: Floats  # as `line_facts` gives them

    @property
    def count(self) -> int:
        """Of separate marks."""
        return int(self.family.max(initial=-1)) + 1


def _none(regions: Regions) -> Candidates:
    rows = np.empty((0, 0), np.float32)
    return Candidates(regions, np.empty(0, np.int64), np.empty((0, 2)), [], rows, _no_lines(0))


def _no_lines(count: int) -> Floats:
    return np.tile([NO_LINE, NO_LINE, np.nan, np.nan], (count, 1))


def _by_threshold(pixels: Pixels, grey: Pixels, search: PaperSearch, limit: int) -> Candidates:
    regions = paper.find_regions(grey, search)
    refuse_flood(len(regions), limit)
    if not len(regions):
        return _none(regions)
    rows = paper.describe(pixels, regions).astype(np.float32)
    mean = rows[:, paper.FEATURES.index("grey_mean")] / full_scale(grey)
    prominence = np.column_stack([np.sqrt(regions.sizes), mean if search.polarity == "bright" else 1 - mean])
    return Candidates(
        regions, np.arange(len(regions)), prominence, list(paper.FEATURES), rows, _no_lines(len(rows))
    )


def _by_contrast(
    pixels: Pixels, grey: Pixels, search: ContrastSearch, part: PlacedPart | None, limit: int
) -> Candidates:
    cells = binned(grey, search.cell)
    marks = find_marks(cells, search)
    refuse_flood(len(marks.regions), limit)
    if not len(marks.regions):
        return _none(marks.regions)
    marks, family = with_pieces(marks, pixels, cells, search, part)
    sections = sections_of(pixels, grey, marks, search)
    columns, lines = features.describe(marks, sections), _no_lines(len(family))
    columns["share_of_whole"] = marks.strength / marks.strength[family]
    if search.revision > 1:
        context = Context(sections, part)
        columns["share_of_whole"] = np.minimum(columns["share_of_whole"], CHAIN_SHARE)
        columns, lines = columns | context.describe(), line_facts(context)
    rows = np.array(list(columns.values()), np.float32).T
    prominence = np.exp(np.column_stack([columns["log_extent"], columns["log_height"]]))
    return Candidates(marks.regions, family, prominence, list(columns), rows, lines)


def find_regions(grey: Pixels, search: Search) -> Regions:
    """The whole marks alone, undescribed."""
    if isinstance(search, PaperSearch):
        return paper.find_regions(grey, search)
    return find_marks(binned(grey, search.cell), search).regions


def find_candidates(
    pixels: Pixels, grey: Pixels, search: Search, part: PlacedPart | None = None, limit: int = MAX_REGIONS
) -> Candidates:
    """Raises `UnusableImageError` on more than `limit` regions, before any time is spent on them."""
    if isinstance(search, PaperSearch):
        return _by_threshold(pixels, grey, search, limit)
    return _by_contrast(pixels, grey, search, part, limit)
