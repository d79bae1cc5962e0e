"""From pixels to candidate regions and their features. Training and the station both come through here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi import features, paper
from fluxglow.methods.fpi.conspicuity import NO_LINE, line_facts, no_lines
from fluxglow.methods.fpi.context import Context
from fluxglow.methods.fpi.contrast import Marks, binned, find_marks
from fluxglow.methods.fpi.network import CrackMap
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import MAX_REGIONS, Floats, Ints, Regions, full_scale, group, refuse_flood
from fluxglow.methods.fpi.sections import sections_of
from fluxglow.methods.fpi.settings import ContrastSearch, NetworkSettings, PaperSearch, Search
from fluxglow.methods.fpi.splitting import with_pieces
from fluxglow.methods.fpi.tracing import faint_lines, proposals

BY_LINES, BY_NETWORK = 1, 2
UNSUSPECTED = -20.0  # log-odds
CHAIN_SHARE = 1.5  # caps `share_of_whole` for a chain, which outweighs the mark that it is filed under


@dataclass(frozen=True)
class Candidates:
    """An entry for each region. With no regions there are no names either."""

    regions: Regions
    family: Ints  # the region that it is a piece of, or else itself
    prominence: Floats  # two columns: its size, and its contrast
    names: list[str]
    features: NDArray[np.float32]
    lines: Floats  # as `line_facts` gives them
    suspicion: Floats  # the network's log-odds for what it proposed, and `UNSUSPECTED` for the rest
    source: Ints  # which search found it: the first, or else `BY_LINES` or `BY_NETWORK`

    @property
    def spots(self) -> Regions:
        """Those of the first search, by which a part's usual glows were learnt."""
        return self.regions.only(self.source == 0)

    @property
    def count(self) -> int:
        """Of separate marks."""
        return int(self.family.max(initial=-1)) + 1


def _none(regions: Regions) -> Candidates:
    rows = np.empty((0, 0), np.float32)
    nothing = np.empty(0, np.int64)
    return Candidates(regions, nothing, np.empty((0, 2)), [], rows, no_lines(0), np.empty(0), nothing)


def _by_threshold(pixels: Pixels, grey: Pixels, search: PaperSearch, limit: int) -> Candidates:
    regions = paper.find_regions(grey, search)
    refuse_flood(len(regions), limit)
    if not len(regions):
        return _none(regions)
    rows = paper.describe(pixels, regions).astype(np.float32)
    mean = rows[:, paper.FEATURES.index("grey_mean")] / full_scale(grey)
    prominence = np.column_stack([np.sqrt(regions.sizes), mean if search.polarity == "bright" else 1 - mean])
    family, unsuspected = np.arange(len(regions)), np.full(len(regions), UNSUSPECTED)
    return Candidates(
        regions, family, prominence, list(paper.FEATURES), rows, no_lines(len(rows)), unsuspected, 0 * family
    )


def _families(known: Regions, family: Ints, more: Regions) -> Ints:
    """Of `more` regions: that of a `known` one which they overlap, or else a new one."""
    if not len(more):
        return family
    places, wanted = (each.y << 32 | each.x for each in (known, more))
    shared = np.full(len(more), -1)
    _, ours, theirs = np.intersect1d(places, wanted, return_indices=True)
    shared[more.owner[theirs]] = family[known.owner[ours]]
    return np.append(family, np.where(shared < 0, family.max(initial=-1) + np.cumsum(shared < 0), shared))


def _on_part(marks: Marks, part: PlacedPart | None, search: ContrastSearch) -> Marks:
    """Cut off at the part's edge, or a crack that touches a lit wire would be one mark with the basket."""
    found = marks.regions
    if not part or not (off := part.on_fixture(found.centres)).any():
        return marks
    kept = np.flatnonzero(~off)
    kept = kept[np.lexsort((found.x[kept], found.y[kept]))]
    order, sizes = group(found.x[kept], found.y[kept])
    cut = Marks(
        Regions(found.x[kept[order]], found.y[kept[order]], sizes, found.cell), marks.contrast[kept[order]]
    )
    return cut.only(cut.strength >= search.least)


def _mostly_on_part(marks: Marks, part: PlacedPart | None) -> Marks:
    if not part or not (off := part.on_fixture(marks.regions.centres)).any():
        return marks
    return marks.only(marks.regions.mean(off) < 0.5)


class FrameSearch:
    """The marks that stand out in one frame. Raises `UnusableImageError` on more than `limit` of them."""

    def __init__(
        self,
        pixels: Pixels,
        grey: Pixels,
        search: ContrastSearch,
        part: PlacedPart | None,
        limit: int = MAX_REGIONS,
    ) -> None:
        self._pixels, self._grey, self._search, self._part = pixels, grey, search, part
        self._cells = binned(grey, search.cell)
        self._first = _on_part(find_marks(self._cells, search), part, search)
        refuse_flood(len(self._first.regions), limit)
        self._lines = (
            [_mostly_on_part(faint_lines(self._cells, search), part)] if search.route == "both" else []
        )

    @property
    def marks(self) -> Marks:
        return Marks.together([self._first, *self._lines])

    def candidates(self, crack_map: CrackMap | None = None, proposed: Marks | None = None) -> Candidates:
        pixels, search, marks = self._pixels, self._search, self._first
        family = np.empty(0, np.int64)
        if len(marks.regions):
            marks, family = with_pieces(marks, pixels, self._cells, search, self._part)
        share = marks.strength / marks.strength[family]
        source = np.zeros(len(family), np.int64)
        for number, more in enumerate([*self._lines, *filter(None, [proposed])], BY_LINES):
            family = _families(marks.regions, family, more.regions)
            marks, source = (
                Marks.together([marks, more]),
                np.append(source, np.full(len(more.regions), number)),
            )
        if not len(family):
            return _none(marks.regions)
        sections = sections_of(pixels, self._grey, marks, search)
        columns, lines = features.describe(marks, sections), no_lines(len(family))
        columns["share_of_whole"] = share = np.append(share, np.ones(len(family) - len(share)))
        if search.revision > 1:
            context = Context(sections, self._part)
            columns["share_of_whole"] = np.minimum(share, CHAIN_SHARE)
            columns, lines = columns | context.describe(), line_facts(context, search.lines)
        if search.revision > 2:
            columns["source"] = source.astype(np.float32)
            lines[source > 0, :2] = NO_LINE  # what is conspicuous, the first search finds and outlines better
        suspicion = np.full(len(family), UNSUSPECTED)
        if crack_map:
            columns |= crack_map.describe(marks.regions)
            suspicion[source == BY_NETWORK] = crack_map.summits(marks.regions.only(source == BY_NETWORK))
        rows = np.array(list(columns.values()), np.float32).T
        prominence = np.exp(np.column_stack([columns["log_extent"], columns["log_height"]]))
        return Candidates(marks.regions, family, prominence, list(columns), rows, lines, suspicion, source)

    def with_network(self, crack_map: CrackMap, settings: NetworkSettings) -> Candidates:
        proposed = proposals(self._cells, self._search, crack_map, settings)
        return self.candidates(crack_map, proposed and _mostly_on_part(proposed, self._part))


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
    return FrameSearch(pixels, grey, search, part, limit).candidates()
