"""The scale of a photograph, from a checkerboard or a grid of dots in it."""

from dataclasses import dataclass
from math import acos, degrees

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.imaging.picture import picture

Points = NDArray[np.float64]
Lattice = tuple[Points, Points]  # marks in pitches, and the same in pixels

_MIN_SIDE = 3  # marks
_SEARCH_PX = 1600  # a checkerboard is sought at this size, and refined at full size
_MIN_DOT_PX = 12
_MAX_DOTS = 20_000
_MAX_ERROR = 0.05  # of a pitch


@dataclass(frozen=True)
class Scale:
    mm_per_px: float  # in the middle of the target
    target: str
    marks: int
    tilt_degrees: float
    spread: float  # of the scale over the target and over all directions, as a share
    error_px: float  # of the marks, from a flat grid seen through a perfect lens


def _dot_centres(marked: Pixels) -> Points:
    """Of round blobs that are about the usual size."""
    dots = []
    outlines, family = cv2.findContours(marked, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    for outline, (*_, parent) in zip(outlines, family[0] if outlines else (), strict=True):
        moments = cv2.moments(outline)
        if parent < 0 and (area := moments["m00"]) >= _MIN_DOT_PX:
            _, (across, down), _ = cv2.minAreaRect(outline)
            if 0.65 < area / (across * down) < 0.9 and 0.5 < across / down < 2:  # an ellipse fills 0.79
                dots.append((moments["m10"] / area, moments["m01"] / area, area))
    if not _MIN_SIDE**2 <= len(dots) <= _MAX_DOTS:
        return np.empty((0, 2))
    table = np.array(dots)
    usual = np.quantile(table[:, 2], 0.5, method="inverted_cdf", weights=table[:, 2])  # specks weigh little
    return np.asarray(table[np.abs(np.log2(table[:, 2] / usual)) < 1, :2])


def _number_dots(dots: Points) -> Lattice | None:
    """Walk from the middle dot to its neighbours, and on to theirs."""
    if len(dots) < _MIN_SIDE**2:
        return None
    seed = int(np.linalg.norm(dots - np.median(dots, axis=0), axis=1).argmin())
    offsets = dots - dots[seed]
    first, *rest = offsets[np.argsort(np.linalg.norm(offsets, axis=1))[1:9]]
    square = [v for v in rest if abs(v @ first) < 0.35 * np.linalg.norm(v) * np.linalg.norm(first)]
    if not square or np.linalg.norm(square[0]) > 1.5 * np.linalg.norm(first):
        return None
    places, queue = {seed: np.zeros(2)}, [(seed, np.array([first, square[0]]))]
    for dot, basis in queue:
        for axis, sign in ((0, 1), (0, -1), (1, 1), (1, -1)):
            misses = np.linalg.norm(dots - dots[dot] - sign * basis[axis], axis=1)
            found = int(misses.argmin())
            if found not in places and misses[found] < 0.2 * np.linalg.norm(basis[axis]):
                places[found] = places[dot] + sign * np.eye(2)[axis]
                local = basis.copy()
                local[axis] = sign * (dots[found] - dots[dot])
                queue.append((found, local))
    grid = np.array(list(places.values()))
    whole = len(places) >= max(_MIN_SIDE**2, len(dots) / 2) and np.ptp(grid, axis=0).min() >= _MIN_SIDE - 1
    return (grid, dots[list(places)]) if whole else None


def _dots(grey: Pixels) -> Lattice | None:
    kinds = (cv2.THRESH_BINARY_INV, cv2.THRESH_BINARY)  # dark dots, or glowing ones
    found = [_number_dots(_dot_centres(cv2.threshold(grey, 0, 1, k | cv2.THRESH_OTSU)[1])) for k in kinds]
    return max(filter(None, found), key=lambda lattice: len(lattice[0]), default=None)


def _checkerboard(grey: Pixels) -> Lattice | None:
    small = picture(grey, max_side=_SEARCH_PX)
    flags = cv2.CALIB_CB_LARGER | cv2.CALIB_CB_NORMALIZE_IMAGE
    found, corners, layout = cv2.findChessboardCornersSBWithMeta(small, (_MIN_SIDE, _MIN_SIDE), flags)
    if not found:
        return None
    zoom = np.divide(grey.shape, small.shape)[::-1]
    rough = ((corners.reshape(-1, 2) + 0.5) * zoom - 0.5).astype(np.float32)
    half = max(2, int(np.linalg.norm(rough[1] - rough[0]) / 4))
    until = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
    fine = cv2.cornerSubPix(grey, rough, (half, half), (-1, -1), until)
    return np.argwhere(np.ones(layout.shape)).astype(float), fine.reshape(-1, 2).astype(float)


def _fit(lattice: Lattice, pitch_mm: float, target: str) -> Scale | None:
    grid, seen = lattice
    view = cv2.findHomography(grid, seen)[0]
    if view is None:
        return None

    def project(points: Points) -> Points:
        return np.asarray(cv2.perspectiveTransform(points[None], view)[0], dtype=float)

    # Pixels a pitch, in the most and the least stretched direction: in the middle, then at each mark.
    places = np.vstack([grid.mean(axis=0), grid])
    slopes = np.stack([project(places + step / 2) - project(places - step / 2) for step in np.eye(2)], axis=2)
    stretch = np.linalg.svd(slopes, compute_uv=False)
    most, least = stretch[0]
    error = float(np.sqrt(np.mean(np.sum((project(grid) - seen) ** 2, axis=1))))
    if error > _MAX_ERROR * least:
        return None
    spread = float(stretch.max() / stretch.min() - 1)
    return Scale(
        float(pitch_mm / np.sqrt(most * least)), target, len(grid), degrees(acos(least / most)), spread, error
    )


def measure_target(pixels: Pixels, pitch_mm: float) -> Scale:
    """`pitch_mm` is the side of a square, or the distance between the centres of neighbouring dots."""
    shown = picture(pixels)
    grey = cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY) if shown.ndim == 3 else shown
    # The checkerboard comes first: its squares, rounded by blur, could be taken for a slanting grid of dots.
    for target, find in (("checkerboard", _checkerboard), ("dot grid", _dots)):
        lattice = find(grey) if min(grey.shape) >= 32 else None
        if lattice and (scale := _fit(lattice, pitch_mm, target)):
            return scale
    raise UnusableImageError(
        "no checkerboard of 4x4 squares or square grid of 3x3 dots, or larger, was found; "
        "photograph the whole target in focus, or measure two points with --points and --distance"
    )
