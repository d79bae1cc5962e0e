"""Sizing whole indications, with and without the part's own glow."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.candidates import Candidates
from fluxglow.methods.fpi.joining import joined, without_rings
from fluxglow.methods.fpi.lines import ALONG
from fluxglow.methods.fpi.part import RING, PlacedPart
from fluxglow.methods.fpi.regions import Flags, Floats, Ints, Regions
from fluxglow.methods.fpi.settings import ContrastSearch, Search, SizingRule, sign_of
from fluxglow.methods.fpi.sizing import StrokeSize, measure
from fluxglow.methods.fpi.strokes import Points

FOLLOWED = 0.5  # a coarse candidate is left out if spots that were called span this share of it
SCORE_NOISE = 0.04  # scores this near to 1 say nothing of which is better


@dataclass(frozen=True)
class IndicationSizer:
    grey: Pixels
    search: Search
    part: PlacedPart | None
    rule: SizingRule

    @property
    def _reads_cores(self) -> bool:
        """Earlier models read the whole, as they always did."""
        return isinstance(self.search, ContrastSearch) and self.search.revision > 2

    def _size(self, cells: Points, whole: Points, cell: int) -> StrokeSize:
        """`cells` are those of `whole` that lie off the usual glow, and what carries them on.

        Which of the light on a usual glow is a crack's cannot be told. But every length here only grows with
        the crack, whichever way it runs, and the interval reaches to the whole.
        """
        sized = partial(measure, self.grey, cell=cell, sign=sign_of(self.search))
        off_glow = sized(cells)
        if not self.part:
            return off_glow
        glowing = whole[self.part.glow_at(whole * cell + (cell - 1) / 2 * (1 + 1j)) >= RING]
        if np.isin(glowing, cells).all():
            return off_glow
        longest = max(sized(np.append(cells, glowing)), off_glow, key=lambda size: size.length)
        on_glow = longest.length - off_glow.length
        if on_glow > self.rule.longest_ring * max(1, cell / 2):
            return longest
        return replace(
            off_glow, length=max(off_glow.length, on_glow * self._reads_cores), longest=longest.length
        )

    def indications(
        self, found: Candidates, scores: Floats, called: Flags, calls: Ints
    ) -> Iterator[tuple[StrokeSize, Ints]]:
        """The size of each indication that `calls` make, and which of the calls it holds.

        A crack often touches a scratch or a droplet. So the length is read on the indication's core, while
        its outline and the top of its interval take in all that may be the crack.
        """
        if not len(calls):
            return
        stand_in = _stand_ins(found, calls)
        shaping = np.isin(np.arange(len(called)), stand_in) | (called & (found.source == 0))
        regions = found.regions.emptied(~shaping & (found.source > 0))
        if self.part:
            regions = without_rings(regions, shaping, self.part)
        for cells, own in joined(regions, shaping, list(dict.fromkeys(stand_in.tolist()))):
            size = self._size(cells, _cells(found.regions, own), regions.cell)
            if self._reads_cores:
                core = _core(found.regions, scores, own, self.rule.length_weight)
                read = self._size(_cells(regions, core), _cells(found.regions, core), regions.cell)
                read = read if read.length * self.rule.tips < size.length else size
                shortest, slack = self.rule.interval
                longest = slack * max(size.length, size.longest)
                size = replace(size, length=read.length, width=read.width, shortest=shortest, longest=longest)
            yield size, calls[np.isin(stand_in, own)]


def _cells(regions: Regions, chosen: Ints) -> Points:
    return np.concatenate([regions.cells(index) for index in chosen])


def _core(regions: Regions, scores: Floats, calls: Ints, length_weight: float) -> Ints:
    """The `calls` that overlap no better one: non-maximum suppression, with a bias to length."""
    log_odds = np.log((scores[calls] + SCORE_NOISE) / (1 + SCORE_NOISE - scores[calls]))
    merit = log_odds + length_weight * np.log(np.hypot(*regions.boxes[calls, 2:].T))
    best, *rest = calls[np.argsort(-merit, kind="stable")]
    kept = np.array([best])
    for call in rest:
        if not np.isin(regions.cells(call), _cells(regions, kept)).any():
            kept = np.append(kept, call)
    return kept


def _stand_ins(found: Candidates, calls: Ints) -> Ints:
    """For each call, the one that gives its shape: itself, unless it is coarse and a finer one follows it."""
    spans, stand_in = np.hypot(*found.regions.boxes[calls, 2:].T), calls.copy()
    blur = 2 * ALONG * found.regions.cell  # by which the line filter lengthens a mark
    for place in np.flatnonzero(found.source[calls] > 0):
        own = found.regions.cells(calls[place])
        finer = np.flatnonzero((found.source[calls] == 0) & (spans >= FOLLOWED * (spans[place] - blur)))
        on_it = (
            other for other in calls[finer] if np.isin(found.regions.cells(other), own).mean() >= FOLLOWED
        )
        stand_in[place] = next(on_it, calls[place])
    return stand_in
