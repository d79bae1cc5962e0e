"""Filling in faulty readings, so that the rest of a scan can still be searched."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels

Mask = NDArray[np.bool_]


def repeated(same: Mask, length: int) -> Mask:
    """The runs of `same` along each row that are at least `length` long."""
    kernel = np.ones((1, length | 1), np.uint8)
    return np.asarray(cv2.morphologyEx(same.view(np.uint8), cv2.MORPH_OPEN, kernel)).view(bool)


def held(grid: Pixels, length: int) -> Mask:
    """The readings in each run that repeats one value `length` times or more."""
    stuck = repeated(np.pad(grid[:, 1:] == grid[:, :-1], ((0, 0), (1, 0))), length)
    stuck[:, :-1] |= stuck[:, 1:]
    return stuck


def filled(field: NDArray[np.float32], bad: Mask, wraps: bool) -> NDArray[np.float32]:
    """Interpolated across the sensors. A column with no good reading takes the scan's median."""
    field, sensors = field.copy(), np.arange(len(field))
    level = np.median(field[~bad]) if not bad.all() else 0
    # Columns that lack the same sensors share their weights, and faults are long, so there are few kinds.
    edges = np.flatnonzero(np.r_[True, (bad[:, 1:] != bad[:, :-1]).any(axis=0), True])
    for first, stop in pairwise(edges.tolist()):
        lost, part = bad[:, first], field[:, first:stop]
        if lost.all():
            part[:] = level
        elif lost.any():
            good = sensors[~lost]
            places = np.r_[good[-1] - len(field), good, good[0] + len(field)] if wraps else good
            share, at = np.modf(np.interp(sensors[lost], places, np.arange(len(places))))
            rows = places.take([at.astype(int), at.astype(int) + 1], mode="clip") % len(field)
            part[lost] = part[rows[0]] + share[:, None] * (part[rows[1]] - part[rows[0]])
    return field
