"""The features of each cell of a scan, shared by training and the station."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.mfl.finder.settings import Cells
from fluxglow.methods.mfl.locate import Field

# All in cells. A flaw's lobes are one to three apart, and a weld or the magnet's own field is much broader.
FINE, COARSE, BROAD = 1.0, 2.0, 6.0  # backgrounds: what is smoother than one of these is taken away
RIDGE = 4.0  # a weld that crosses the sensors is this smooth along itself
NOISE = 0.7  # smoothing, before differences that would otherwise show only noise
SURROUND = 1.0  # over which a filter's energy is averaged
RIVALS = (3, 7, 24)  # to each side: where a stronger signal may make this one its side lobe, or mere weld
BESIDE = (-6, -3, 3, 6)  # rows at which a weld's energy is compared, since a flaw is a spot on it
BAND = 5  # columns that a weld may wander by
EDGE = 6  # closer to a scan's edge, a flaw is seen only in part
MARGIN = 24  # the farthest that any of these reaches
NONE = 0.01  # no smoothing
TINY = 1e-20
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


def _energy(values: Field) -> Field:
    return np.sqrt(blurred(values * values, SURROUND)) + np.float32(TINY)


def _greatest(values: Field, rows: int, columns: int) -> Field:
    return np.asarray(cv2.dilate(values, np.ones((rows, columns), np.uint8)), np.float32)


def _without_ridges(values: Field) -> Field:
    return values - blurred(values, NONE, RIDGE)


def _filtered(field: Field) -> list[Field]:
    """The scan through filters that pass a flaw, and stop a smooth background or a straight weld."""
    coarse, smooth = field - blurred(field, COARSE), blurred(field, NOISE)
    slope = np.gradient(smooth - blurred(smooth, RIDGE), axis=1)
    return [
        field - blurred(field, FINE),
        coarse,
        *np.gradient(coarse),
        _without_ridges(coarse),
        _without_ridges(np.gradient(blurred(field, FINE), axis=1)),
        np.gradient(slope, axis=0),
        np.diff(slope, 2, axis=0, prepend=0, append=0),
    ]


@dataclass(frozen=True)
class Maps:
    field: Field  # with `MARGIN` cells round the scan
    energy: Field  # of the finest detail, in each cell of the scan
    wraps: bool

    @classmethod
    def of(cls, field: Field, wraps: bool) -> "Maps":
        extended = _extended(field - np.median(field), wraps)
        energy = _energy(extended - blurred(extended, FINE))
        return cls(extended, energy[MARGIN:-MARGIN, MARGIN:-MARGIN], wraps)

    @property
    def background(self) -> Field:
        return blurred(self.field, BROAD)[MARGIN:-MARGIN, MARGIN:-MARGIN]

    def features(self, places: Places) -> Field:
        """A row for each of the scan's cells at `places`. Only the columns round them are filtered."""
        height, width = self.energy.shape
        first, last = (places[1].min(), places[1].max()) if len(places[1]) else (0, 0)
        near = slice(max(0, first - MARGIN), last + 3 * MARGIN + 1)
        rows, columns = places[0] + MARGIN, places[1] + MARGIN - near.start
        real = np.pad(np.ones((height, width), bool), ((0, 0), (MARGIN, MARGIN)))[:, near]
        real = np.pad(real, ((MARGIN, MARGIN), (0, 0)), "edge" if self.wraps else "constant")
        from_side = np.minimum(places[0], height - 1 - places[0]) + EDGE * self.wraps
        from_end = np.minimum(places[1], width - 1 - places[1])
        features = [np.minimum(from_side, EDGE), np.minimum(from_end, EDGE)]
        for values in _filtered(self.field[:, near]):
            energy = _energy(values.astype(np.float32))
            own, band = energy[rows, columns], _greatest(energy, 1, BAND)
            rivals = (_greatest(energy * real, 2 * reach + 1, 2 * reach + 1) for reach in RIVALS)
            features += [values[rows, columns], own]
            features += [own / other[rows, columns] for other in (blurred(band, NONE, 2 * RIDGE), *rivals)]
            features += [np.log(band[rows + down, columns]) - np.log(own) for down in BESIDE]
        return np.stack(features, axis=1, dtype=np.float32)
