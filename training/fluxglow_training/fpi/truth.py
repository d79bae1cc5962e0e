"""The cracks in a mask, and which candidate lies on which."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.fpi.regions import Ints, Regions
from fluxglow_training.datasets.samples import Mask

REACH = 3  # pixels by which a drawn mask may miss its crack; pieces twice as far apart are still one crack
MOSTLY = 0.4


@dataclass(frozen=True)
class Hits:
    """For each candidate."""

    crack: Ints  # the crack that it is a call on, or -1
    touches: NDArray[np.bool_]  # some of it lies on a crack, so it is no example of a harmless mark


class Truth:
    def __init__(self, mask: Mask) -> None:
        grown = cv2.dilate(mask.view(np.uint8), np.ones((2 * REACH + 1, 2 * REACH + 1), np.uint8))
        count, self._labels = cv2.connectedComponents(grown)
        where = np.flatnonzero(mask)
        owner = self._labels.ravel()[where]
        y, x = np.divmod(where[np.argsort(owner, kind="stable")], mask.shape[1])
        self.cracks = Regions(x, y, np.bincount(owner, minlength=count)[1:], 1)

    def _under(self, regions: Regions) -> Ints:
        """The crack under each cell, or -1."""
        x, y = (cells * regions.cell + regions.cell // 2 for cells in (regions.x, regions.y))
        return np.asarray(self._labels[y, x] - 1, np.int64)

    def _spans(self, regions: Regions, under: Ints, index: int, crack: int) -> float:
        """The share of a crack's extent that one region spans."""
        on = (regions.owner == index) & (under == crack)
        extent = np.hypot(np.ptp(regions.x[on]) + 1, np.ptp(regions.y[on]) + 1) * regions.cell
        return min(1.0, float(extent / np.hypot(*self.cracks.boxes[crack, 2:])))

    def hits(self, regions: Regions) -> Hits:
        """A candidate is a call on a crack if much of it lies on the crack, or it spans much of the crack."""
        under = self._under(regions)
        crack, touches = np.full(len(regions), -1), np.zeros(len(regions), bool)
        for index in np.unique(regions.owner[under >= 0]):
            shared = np.bincount(under[(regions.owner == index) & (under >= 0)])
            best = int(shared.argmax())
            touches[index] = True
            if max(shared[best] / regions.sizes[index], self._spans(regions, under, index, best)) >= MOSTLY:
                crack[index] = best
        return Hits(crack, touches)
