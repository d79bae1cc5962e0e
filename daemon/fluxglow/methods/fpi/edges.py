"""How sharp a part's edges are. Marks show the focus only where there are some, but edges run all round."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.silhouette import Plane
from fluxglow.methods.fpi.strokes import Points

PLACES = 800  # on the edges, at most
TILES = 4  # each way over the part, in which the focus is judged apart
LEAST_PLACES = 16  # in a tile; with fewer, one mark could set its width
ALONG = np.arange(-2, 3)  # pixels along an edge that are averaged, against the noise
CLEAR = 0.25  # of the usual step across an edge; a fainter edge has no width to speak of


def edge_places(cover: Plane) -> tuple[Points, Points]:
    """Points on the edges of a template's `cover`, and the way across the edge at each."""
    down, across = np.gradient(cv2.GaussianBlur(cover, (0, 0), 1.5))
    slope = across + 1j * down
    y, x = np.nonzero(cv2.morphologyEx((cover >= 0.5).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2))))
    # An outline that wanders from image to image follows the shading, and is no edge.
    steep = np.flatnonzero(np.abs(slope[y, x]) >= 0.6 * np.abs(slope).max())
    chosen = steep[:: len(steep) // PLACES + 1]
    return x[chosen] + 1j * y[chosen], np.exp(1j * np.angle(slope[y[chosen], x[chosen]]))


def softest_edge(pixels: Pixels, channel: int | None, points: Points, ways: Points, reach: int) -> float:
    """In pixels, the usual width of the edges in the tile where it is greatest.

    An edge's width is its step over its steepest slope, within `reach` pixels of its point.
    The answer is 0 if too few edges are clear enough to be measured.
    """
    if not len(points):
        return 0.0
    patch = np.add.outer(1j * ALONG, np.arange(-reach, reach + 1))
    places = points[:, None] + ways[:, None] * patch.ravel()
    levels = values_at(pixels, places)
    if levels.ndim == 3:
        levels = levels.mean(axis=2) if channel is None else levels[..., channel]
    profiles = levels.reshape(len(points), *patch.shape).mean(axis=1)
    steps = np.ptp(profiles, axis=1)
    widths = steps / (np.abs(profiles[:, 2:] - profiles[:, :-2]).max(axis=1) / 2 + 1e-6)
    column, row = (
        (TILES * (axis - axis.min()) / (np.ptp(axis) + 1)).astype(int) for axis in (points.real, points.imag)
    )
    tiles = np.where(steps >= CLEAR * np.median(steps), row * TILES + column, -1)
    own = (widths[tiles == tile] for tile in range(TILES**2))
    return max((float(np.median(each)) for each in own if len(each) >= LEAST_PLACES), default=0.0)
