"""The cracks in a mask, and which candidate lies on which."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.regions import Floats, Ints, Regions
from fluxglow.methods.fpi.strokes import course, evenly, length_of
from fluxglow_training.datasets.samples import Mask

REACH = 3  # pixels by which a drawn mask may miss its crack; pieces twice as far apart are still one crack
# A candidate is a call on a crack if the share MOSTLY of it lies on the crack, or if the share PARTLY does
# and spans MOSTLY of the crack.
MOSTLY, PARTLY = 0.4, 0.1
CLEAN = 0.6  # a call is learnt from if this share of it lies on the crack
CRUMB = 0.3  # and it spans this share of the crack


@dataclass(frozen=True)
class Hits:
    """For each candidate."""

    crack: Ints  # the crack that it is a call on, or -1
    span: Floats  # the share of that crack's extent that it spans
    touches: NDArray[np.bool_]  # some of it lies on a crack, so it is no example of a harmless mark
    share: Floats  # of its cells that lie on that crack

    @property
    def clean_positive(self) -> NDArray[np.bool_]:
        """Those worth learning from: not a crumb of a crack, nor a tangle with a little of one in it."""
        clean = (self.crack >= 0) & (self.share >= CLEAN) & (self.span >= CRUMB)
        # But every crack is learnt from, by its best candidate if it has no clean one.
        order = np.argsort(-(self.span * self.share), kind="stable")
        best = order[np.unique(self.crack[order], return_index=True)[1]]
        clean[best[self.crack[best] >= 0]] = True
        return np.asarray(clean)


class Truth:
    def __init__(self, mask: Mask) -> None:
        grown = cv2.dilate(mask.view(np.uint8), np.ones((2 * REACH + 1, 2 * REACH + 1), np.uint8))
        count, self._labels = cv2.connectedComponents(grown)
        where = np.flatnonzero(mask)
        owner = self._labels.ravel()[where]
        y, x = np.divmod(where[np.argsort(owner, kind="stable")], mask.shape[1])
        self.cracks = Regions(x, y, np.bincount(owner, minlength=count)[1:], 1)

    def crack_at(self, point: complex) -> int:
        return int(self._labels[round(point.imag), round(point.real)]) - 1

    def _under(self, regions: Regions) -> Ints:
        """The crack under each cell, or -1."""
        x, y = (cells * regions.cell + regions.cell // 2 for cells in (regions.x, regions.y))
        return np.asarray(self._labels[y, x] - 1, np.int64)

    def hits(self, regions: Regions) -> Hits:
        """A candidate is a call on a crack if much of it lies on the crack, or it spans much of the crack."""
        under = self._under(regions)
        crack, (span, share) = np.full(len(regions), -1), np.zeros((2, len(regions)))
        for index in np.unique(regions.owner[under >= 0]):
            cells, own = regions.cells(index), under[regions.starts[index] :][: regions.sizes[index]]
            best = int(np.bincount(own[own >= 0]).argmax())
            on = cells[own == best]
            extent = np.hypot(np.ptp(on.real) + 1, np.ptp(on.imag) + 1) * regions.cell
            span[index] = min(1.0, (extent + REACH) / np.hypot(*self.cracks.boxes[best, 2:]))
            share[index] = len(on) / len(cells)
            if len(on) >= MOSTLY * len(cells) or (span[index] >= MOSTLY and len(on) >= PARTLY * len(cells)):
                crack[index] = best
        return Hits(crack, span, share > 0, share)

    def near(self, regions: Regions, reach: int) -> NDArray[np.bool_]:
        """Which regions come within about `reach` pixels of a crack."""
        taken = np.zeros(np.array(self._labels.shape) // reach + 1, np.uint8)
        taken[self.cracks.y // reach, self.cracks.x // reach] = 1
        taken = np.asarray(cv2.dilate(taken, np.ones((3, 3), np.uint8)), np.uint8)
        places = (cells * regions.cell // reach for cells in (regions.y, regions.x))
        return np.asarray(regions.highest(taken[tuple(places)]) > 0)

    def length(self, crack: int) -> float:
        """Along the drawn crack, in pixels."""
        return length_of(evenly(course(self.cracks.cells(crack)), 2))
