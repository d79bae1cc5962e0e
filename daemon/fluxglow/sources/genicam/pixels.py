"""From a camera's pixel format to grey or RGB, in 8 or 16 bits."""

import re

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.sources.camera.faults import CameraError, SetUpError

# The packed formats are left out: `Mono12p` and `Mono12Packed` differ, and no emulator sends either.
_FORMAT = re.compile(r"(Mono|BayerRG|BayerGR|BayerGB|BayerBG|RGB|BGR)(8|10|12|14|16)(?:(?<=[BR]8)Packed)?")
_TO_RGB = {
    "BayerRG": cv2.COLOR_BayerRGGB2RGB,
    "BayerGR": cv2.COLOR_BayerGRBG2RGB,
    "BayerGB": cv2.COLOR_BayerGBRG2RGB,
    "BayerBG": cv2.COLOR_BayerBGGR2RGB,
    "BGR": cv2.COLOR_BGR2RGB,
}


def parse_format(name: str) -> tuple[str, int]:
    """Its colours, and its bits."""
    if not (parts := _FORMAT.fullmatch(name)) or (parts[1] not in ("RGB", "BGR") and name.endswith("Packed")):
        raise SetUpError(
            f"the pixel format {name} is not read; choose an unpacked one, such as Mono12 or RGB8"
        )
    return parts[1], int(parts[2])


def unpack(data: bytes, name: str, size_px: tuple[int, int], padding: int = 0) -> Pixels:
    """10 to 14 bits are widened to 16, so that the sensor's top level is white, where clipping is sought."""
    (colours, bits), (width, height) = parse_format(name), size_px
    sample, channels = np.dtype("u1" if bits == 8 else "<u2"), 3 if colours in ("RGB", "BGR") else 1
    row_bytes = width * channels * sample.itemsize
    if not 0 < height * (row_bytes + padding) <= len(data):
        raise CameraError("the frame has fewer pixels than it should")
    strides = row_bytes + padding, channels * sample.itemsize, sample.itemsize
    pixels: Pixels = np.ndarray((height, width, channels), sample, data, strides=strides)
    pixels = pixels[..., 0] if channels == 1 else pixels
    if 8 < bits < 16:
        if pixels.max() >> bits:
            raise CameraError(f"the frame has levels that {name} cannot hold")
        pixels = (pixels << 16 - bits) | (pixels >> 2 * bits - 16)
    return cv2.cvtColor(pixels, _TO_RGB[colours]) if colours in _TO_RGB else pixels
