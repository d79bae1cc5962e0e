"""Reading a picture between its pixels. Points are complex numbers, x + iy."""

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels

# Points are handed to OpenCV in rows this long. It is slow at each row's end, and takes no side over 32,767.
ROW = 1024


def values_at(
    pixels: Pixels, points: NDArray[np.complexfloating], beyond: float | None = None
) -> NDArray[np.float32]:
    """Interpolated, for `points` of any shape. Outside, the picture is `beyond`, or else its mirror image."""
    count, shape = points.size, points.shape + pixels.shape[2:]
    if not count:
        return np.empty(shape, np.float32)
    places = np.empty((-(-count // ROW), min(count, ROW), 2), np.float32)
    flat = places.view(np.complex64).ravel()
    flat[:count].reshape(points.shape)[...], flat[count:] = points, 0
    border = cv2.BORDER_REFLECT if beyond is None else cv2.BORDER_CONSTANT
    values = cv2.remap(pixels, places, None, cv2.INTER_LINEAR, borderMode=border, borderValue=(beyond or 0,))
    return values.reshape(len(flat), -1)[:count].astype(np.float32, copy=False).reshape(shape)
