"""Decoded pixels, and exact conversion to the format that a model was trained on."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.errors import UnusableImageError
from fluxglow.settings import Strict

Pixels = NDArray[Any]


class PixelFormat(Strict):
    channels: Literal[1, 3]
    sample: Literal["uint8", "uint16", "float32"]
    raw: bool = False  # linear light from a camera RAW file

    def __str__(self) -> str:
        depth = {"uint8": "8-bit", "uint16": "16-bit", "float32": "floating-point"}[self.sample]
        return f"{depth} {'grey' if self.channels == 1 else 'RGB'}{' from camera RAW' if self.raw else ''}"


@dataclass(frozen=True)
class Frame:
    pixels: Pixels  # height x width, or height x width x 3 in RGB order
    raw: bool = False

    @property
    def format(self) -> PixelFormat:
        channels = 1 if self.pixels.ndim == 2 else 3
        return PixelFormat.model_validate(
            {"channels": channels, "sample": self.pixels.dtype.name, "raw": self.raw}
        )


def conform(frame: Frame, wanted: PixelFormat) -> Pixels:
    """The frame's pixels in the `wanted` format, or `UnusableImageError` if that would change them."""
    if frame.format != wanted:
        raise UnusableImageError(f"the image is {frame.format}, but the model was trained on {wanted}")
    return np.ascontiguousarray(frame.pixels)
