"""Is any area darker than it was in training? It guards a view in which no mask says what is part.

An outline that was learnt without a mask may be a lit basket's. The checks of the frame then measure the
basket, which glows whether or not the part in it got penetrant.
"""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.domain.planes import packed, unpacked
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.settings import UsualLight
from fluxglow.methods.fpi.silhouette import Plane

POINTS = 256  # that are sampled along the frame's longer side
TILE = 4  # points along a tile
BLACK = 0.03  # of the frame's bright level. It is added before the logarithm, to quieten the noise of black
AREA = 3  # tiles each way that must all be dark. Less is an edge that has moved
ZERO, UNITS = 16, 2000  # a logarithm is stored as the whole number (logarithm + ZERO) * UNITS


def tile_light(pixels: Pixels, part: PlacedPart | None) -> Plane:
    """Logarithms of the green light, and of green over blue, which the lamp's strength does not change.

    They are in tiles that move with the outline. They are NaN beyond the frame and on other parts.
    """
    step = max(1, max(pixels.shape[:2]) // POINTS)
    small = np.atleast_3d(cv2.medianBlur(np.ascontiguousarray(pixels[::step, ::step]), 5)).astype(np.float32)
    green, blue = small[..., small.shape[2] // 2], small[..., -1]
    black = np.float32(BLACK * np.quantile(green, 0.98) + 0.5)
    green, blue = np.log(green + black), np.log(blue + black)
    planes = np.dstack([green, green - blue])
    if part:
        if (others := part.seen.neighbours) is not None:
            planes[cv2.resize(others, green.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0] = np.nan
        matrix, flags = part.pose.matrix / (1, 1, step), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        planes = cv2.warpAffine(planes, matrix, green.shape[::-1], flags=flags, borderValue=(np.nan,) * 2)
    rows, columns = np.array(green.shape) // TILE
    tiles = planes[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE, 2).mean(axis=(1, 3))
    return np.asarray(np.moveaxis(tiles, 2, 0), np.float32)


def shortfall(light: Plane, mean: Plane, spread: Plane) -> tuple[float, float, float]:
    """By how many deviations the darkest area lies under the mean; and where, as shares of the frame."""
    under = np.nan_to_num((mean - light) / spread)
    least = np.max([cv2.erode(plane, np.ones((AREA, AREA), np.uint8)) for plane in under], axis=0)
    _, most, _, (x, y) = cv2.minMaxLoc(least[1:-1, 1:-1]) if min(least.shape) >= AREA else (0, 0, 0, (0, 0))
    return most, (x + 1.5) / least.shape[1], (y + 1.5) / least.shape[0]


def stored(planes: Plane) -> str:
    return packed((np.vstack(list(planes)) + ZERO) * UNITS)


def dark_area(pixels: Pixels, part: PlacedPart | None, usual: UsualLight) -> tuple[int, int] | None:
    """The middle of one that is over the limit, in pixels."""
    mean, spread = (
        np.array(np.split(unpacked(each) / UNITS - ZERO, 2), np.float32)
        for each in (usual.mean, usual.spread)
    )
    deviations, across, down = shortfall(tile_light(pixels, part), mean, spread)
    return (
        (round(across * pixels.shape[1]), round(down * pixels.shape[0])) if deviations > usual.limit else None
    )
