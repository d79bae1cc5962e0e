"""Decoding, shared by training and the station."""

from pathlib import Path

import cv2
import numpy as np

from fluxglow.errors import UnusableImageError
from fluxglow.files import read_limited
from fluxglow.imaging.frame import Frame

MAX_BYTES = 256 << 20


def decode(data: bytes, name: str = "") -> Frame:
    """The pixels in `data`, or `UnusableImageError`. `name` is the file's name, a hint to its type."""
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if pixels is None:
        raise UnusableImageError("the file is not a whole image")
    return Frame(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))


def read_image_bytes(path: Path) -> bytes:
    return read_limited(path, MAX_BYTES, UnusableImageError)


def read_frame(path: Path) -> Frame:
    data = read_image_bytes(path)
    try:
        return decode(data, path.name)
    except UnusableImageError as error:
        raise UnusableImageError(f"{path}: {error}") from None
