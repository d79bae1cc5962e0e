"""The features of each cell of a scan, shared by training and the station."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.mfl.finder.settings import Cells
from fluxglow.methods.mfl.locate import Field

# All in cells. A flaw's lobes are one to three apart, and a weld or the magnet's own field is much broader.
BACKGROUNDS = (1.0, 2.0)  # what is smoother than these is taken away
SURROUNDS = (0.8, 1.6, 3.2)  # over which energy is averaged
BROAD = 6.0  # the background itself
RIDGE = (0.01, 4.0)  # a weld or a faulty sensor is this smooth across and along itself
PATCH = 2  # to each side: the readings that the classifier sees one by one
MARGIN = 24  # past which nothing above reaches
Places = tuple[NDArray[np.intp], NDArray[np.intp]]  # rows and columns


def in_cells(grid: Pixels, cells: Cells) -> Field:
    shape = (max(1, round(grid.shape[1] / cells.columns)), max(1, round(grid.shape[0] / cells.rows)))
    return np.asarray(cv2.resize(grid.astype(np.float32), shape, interpolation=cv2.INTER_AREA), np.float32)


def blurred(values: Field, along: float, across: float | None = None) -> Field:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), along, sigmaY=across or along), np.float32)


def _extended(field: Field, wraps: bool) -> Field:
    """Slopes carry on past an edge, where a mirror would make a ridge of them."""
    if wraps:
        field = field.take(np.arange(-MARGIN, len(field) + MARGIN), axis=0, mode="wrap")
    rows = (0, 0) if wraps else (MARGIN, MARGIN)
    return np.pad(field, (rows, (MARGIN, MARGIN)), "reflect", reflect_type="odd")


def _energy(values: Field, surround: float) -> Field:
    return np.sqrt(blurred(values * values, surround))


@dataclass(frozen=True)
class Maps:
    """Each has `MARGIN` cells round the scan."""

    field: Field
    detail: Field

    @classmethod
    def of(cls, field: Field, wraps: bool) -> "Maps":
        extended = _extended(field - np.median(field), wraps)
        return cls(extended, extended - blurred(extended, BACKGROUNDS[0]))

    @property
    def energy(self) -> Field:
        """Of the finest detail, in each cell of the scan."""
        return _energy(self.detail, SURROUNDS[0])[MARGIN:-MARGIN, MARGIN:-MARGIN]

    @property
    def background(self) -> Field:
        return blurred(self.field, BROAD)[MARGIN:-MARGIN, MARGIN:-MARGIN]

    def features(self, places: Places) -> Field:
        """A row for each of the scan's cells at `places`."""
        rows, columns = places[0] + MARGIN, places[1] + MARGIN
        steps = range(-PATCH, PATCH + 1)
        features = [self.detail[rows + down, columns + right] for down in steps for right in steps]
        coarser = self.field - blurred(self.field, BACKGROUNDS[1])
        # What is left of the detail without whatever runs on along the rows, and along the columns.
        spots = [coarser - blurred(coarser, *ridge) for ridge in (RIDGE, RIDGE[::-1])]
        for values in (self.detail, coarser, *spots):
            energies = [_energy(values, surround)[rows, columns] for surround in SURROUNDS]
            features += [values[rows, columns], *energies, energies[0] / (energies[-1] + 1e-20)]
        # A flaw lies at the middle of its signal, and on a weld's centre line.
        for values in (self.detail, spots[0]):
            energy = _energy(values, SURROUNDS[1])
            for down, right in ((0, PATCH), (PATCH, 0)):
                sides = energy[rows - down, columns - right], energy[rows + down, columns + right]
                features += [side / (energy[rows, columns] + 1e-20) for side in np.sort(sides, axis=0)]
        return np.stack(features, axis=1)
