"""From pixels to candidate regions and their features. Training and the station both come through here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi import features, paper
from fluxglow.methods.fpi.contrast import binned, find_marks
from fluxglow.methods.fpi.regions import MAX_REGIONS, Floats, Ints, Regions, full_scale, refuse_flood
from fluxglow.methods.fpi.settings import ContrastSearch, PaperSearch, Search, sign_of
from fluxglow.methods.fpi.tangles import with_parts


@dataclass(frozen=True)
class Candidates:
    """An entry for each region. With no regions there are no names either."""

    regions: Regions
    family: Ints  # the region that it is a part of, or else itself
    prominence: Floats  # two columns: its size, and its contrast
    names: list[str]
    features: NDArray[np.float32]

    @property
    def count(self) -> int:
        """Of separate marks."""
        return int(self.family.max(initial=-1)) + 1


def _none(regions: Regions) -> Candidates:
    return Candidates(regions, np.empty(0, np.int64), np.empty((0, 2)), [], np.empty((0, 0), np.float32))


def _by_threshold(pixels: Pixels, grey: Pixels, search: PaperSearch, limit: int) -> Candidates:
    regions = paper.find_regions(grey, search)
    refuse_flood(len(regions), limit)
    if not len(regions):
        return _none(regions)
    rows = paper.describe(pixels, regions).astype(np.float32)
    mean = rows[:, paper.FEATURES.index("grey_mean")] / full_scale(grey)
    prominence = np.column_stack([np.sqrt(regions.sizes), mean if search.polarity == "bright" else 1 - mean])
    return Candidates(regions, np.arange(len(regions)), prominence, list(paper.FEATURES), rows)


def _by_contrast(pixels: Pixels, grey: Pixels, search: ContrastSearch, limit: int) -> Candidates:
    cells = binned(grey, search.cell)
    marks = find_marks(cells, search)
    refuse_flood(len(marks.regions), limit)
    if not len(marks.regions):
        return _none(marks.regions)
    family = np.arange(len(marks.regions))
    if search.route == "spots":
        marks, family = with_parts(marks, pixels, cells, sign_of(search), search.least)
    columns = features.describe(pixels, grey, marks, search)
    columns["share_of_whole"] = marks.strength / marks.strength[family]
    rows = np.array(list(columns.values()), np.float32).T
    prominence = np.exp(np.column_stack([columns["log_extent"], columns["log_height"]]))
    return Candidates(marks.regions, family, prominence, list(columns), rows)


def find_candidates(pixels: Pixels, grey: Pixels, search: Search, limit: int = MAX_REGIONS) -> Candidates:
    """Raises `UnusableImageError` on more than `limit` regions, before any time is spent on them."""
    if isinstance(search, PaperSearch):
        return _by_threshold(pixels, grey, search, limit)
    return _by_contrast(pixels, grey, search, limit)
