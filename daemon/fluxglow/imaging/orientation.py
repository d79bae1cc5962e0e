"""EXIF orientation."""

import struct

import cv2
from PIL import Image

from fluxglow.domain.frame import Pixels

_TAG = 274
_TURNS = {3: cv2.ROTATE_180, 6: cv2.ROTATE_90_CLOCKWISE, 8: cv2.ROTATE_90_COUNTERCLOCKWISE}
_FLIPS = {2: 1, 4: 0}


def exif_orientation(block: bytes | None) -> int:
    if not block:
        return 1
    exif = Image.Exif()
    try:
        exif.load(block)
        value = exif.get(_TAG)
    except (SyntaxError, struct.error):  # a viewer, too, shows such a picture as it is stored
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def swaps_axes(orientation: int) -> bool:
    return orientation >= 5


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Stored pixels, turned as a viewer shows them."""
    if orientation in _TURNS:
        return cv2.rotate(pixels, _TURNS[orientation])
    if orientation in _FLIPS:
        return cv2.flip(pixels, _FLIPS[orientation])
    if orientation == 5:
        return cv2.transpose(pixels)
    if orientation == 7:
        return cv2.rotate(cv2.transpose(pixels), cv2.ROTATE_180)
    return pixels
