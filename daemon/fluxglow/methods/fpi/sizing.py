"""The length and width of an indication, measured along its crest at full resolution."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box, corners_of
from fluxglow.methods.fpi.regions import Floats, full_scale
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.strokes import Points, course, evenly, length_of
from fluxglow.methods.median import median_along

TIP_LEVEL = 0.3  # an indication ends where its crest falls under this share of its median height
OUTLINE_POINTS = 32
# A crack's zigzags are smoothed over, and its tips fade or hide under a glow. On simulated plates and blades,
# 96% of the cracks were no longer than their measure plus this share of it and these pixels.
LENGTH_SHARE, LENGTH_PIXELS = 0.1, 5


@dataclass(frozen=True)
class StrokeSize:
    """In pixels."""

    middle: complex  # on the stroke, half way along it
    length: float
    width: float  # across the stroke, at half its height
    height: float  # of its usual crest over its sides, as a share of full scale
    box: Box
    outline: list[tuple[int, int]]
    shortest: float = 1 - LENGTH_SHARE  # the share of the length that is surely a crack
    longest: float = 0  # with the light that may or may not be its own

    @property
    def crack_length(self) -> tuple[float, float]:
        """How long a crack with this indication may be."""
        return self.shortest * self.length, (1 + LENGTH_SHARE) * max(
            self.length, self.longest
        ) + LENGTH_PIXELS


def _normals(path: Points) -> Points:
    heading = np.concatenate([path[1:], path[-1:]]) - np.concatenate([path[:1], path[:-1]])
    return np.asarray(1j * np.exp(1j * np.angle(heading)))


def _strip(grey: Pixels, path: Points, reach: int, sign: float) -> Floats:
    """The image straightened along `path`: a row for each point, and `reach` columns to each side."""
    places = path[:, None] + _normals(path)[:, None] * np.arange(-reach, reach + 1)
    return values_at(grey, places) * np.float32(sign)


def _on_crest(grey: Pixels, path: Points, reach: int, sign: float, smoothing: float) -> Points:
    strip = cv2.GaussianBlur(_strip(grey, path, reach, sign), (1, 0), sigmaX=0, sigmaY=smoothing)
    strip -= strip.min(axis=1, keepdims=True)
    weights = (strip / (strip.max(axis=1, keepdims=True) + 1e-6)) ** 4 + 1e-6
    return evenly(
        path + _normals(path) * (weights @ np.arange(-reach, reach + 1) / weights.sum(axis=1)), smoothing
    )


def _half_width(profile: Floats) -> float:
    """How far `profile`, which starts on the crest, runs before it has fallen half way to its lowest."""
    half = (profile[0] + profile.min()) / 2
    after = int(np.argmax(profile <= half))
    return after - float((half - profile[after]) / (profile[after - 1] - profile[after])) if after else 0.5


def _outline(path: Points, width: float, shape: tuple[int, ...]) -> tuple[Box, list[tuple[int, int]]]:
    normals = _normals(path)
    side, ends = normals * (width / 2 + 1.5), np.zeros(len(path), complex)
    ends[0], ends[-1] = 1.5j * normals[0], -1.5j * normals[-1]
    ring = np.concatenate([path + ends + side, (path + ends - side)[::-1]])
    points = np.column_stack([ring.real.clip(0, shape[1] - 1), ring.imag.clip(0, shape[0] - 1)])
    whole, slack = points.round().astype(np.int32), 1.0
    while len(polygon := cv2.approxPolyDP(whole, slack, True)) > OUTLINE_POINTS:
        slack *= 1.5
    x, y, across, down = cv2.boundingRect(whole)
    box = x, y, across, down
    return box, [(a, b) for a, b in polygon[:, 0].tolist()] if len(polygon) > 2 else corners_of(box)


def measure(grey: Pixels, cells: Points, cell: int, sign: float) -> StrokeSize:
    """Size the indication that `cells` cover. `sign` is 1 if it is bright and -1 if it is dark."""
    rough = course(cells)
    thickness = cell * len(np.unique(cells)) / (length_of(rough) + 1)
    smoothing = max(1.5, thickness / 2)
    path = evenly(rough * cell + (cell - 1) / 2 * (1 + 1j), smoothing + cell)
    path = _on_crest(grey, path, int(thickness / 2) + cell + 1, sign, smoothing)
    # Binning blunts the tips, so they are sought a little beyond the cells.
    beyond = np.arange(1, 2 * cell + 1)
    first, last = 1j * _normals(path)[[0, -1]]
    path = np.concatenate([path[0] + first * beyond[::-1], path, path[-1] - last * beyond])
    reach = int(1.5 * thickness) + 6
    strip = _strip(grey, path, reach, sign)
    crest = strip[:, reach - 1 : reach + 2].max(axis=1) - median_along(strip[:, [0, 1, -2, -1]].ravel())
    lit = np.flatnonzero(
        crest >= min(TIP_LEVEL * median_along(crest[len(beyond) : -len(beyond)]), crest.max())
    )
    kept = slice(lit[0], lit[-1] + 1) if lit[-1] > lit[0] else slice(None)
    path, profile = path[kept], median_along(strip[kept])
    width = _half_width(profile[reach:]) + _half_width(profile[reach::-1])
    middle = complex(path[len(path) // 2])
    middle = complex(min(max(middle.real, 0), grey.shape[1] - 1), min(max(middle.imag, 0), grey.shape[0] - 1))
    height = float(profile[reach] - profile.min()) / full_scale(grey)
    return StrokeSize(middle, max(length_of(path), width), width, height, *_outline(path, width, grey.shape))
