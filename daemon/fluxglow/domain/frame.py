"""Decoded pixels, and exact conversion to the format that a model was trained on."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.errors import UnusableImageError
from fluxglow.settings import Strict

Pixels = NDArray[Any]
ExposureSetting = Literal["iso", "shutter_s", "aperture", "focal_mm"]
Exposure = dict[ExposureSetting, float]

MAX_PIXELS = 80_000_000
_WIDENED = 257  # an 8-bit level saved in 16 bits is this many times larger


class PixelFormat(Strict):
    channels: Literal[1, 3]
    sample: Literal["uint8", "uint16", "float32"]
    raw: bool = False  # linear light from a camera RAW file

    def __str__(self) -> str:
        depth = {"uint8": "8-bit", "uint16": "16-bit", "float32": "floating-point"}[self.sample]
        return f"{depth} {'grey' if self.channels == 1 else 'RGB'}{' from camera RAW' if self.raw else ''}"


@dataclass(frozen=True)
class Frame:
    pixels: Pixels  # height x width, or height x width x 3 in RGB order; may be read-only
    raw: bool = False
    grid: bool = False  # the pixels are numbers from a table, not levels between black and white
    orientation: int = 1  # the EXIF orientation that was applied to the stored pixels
    exposure: Exposure = field(default_factory=dict)  # as much as the file's EXIF tells

    @property
    def format(self) -> PixelFormat:
        channels = 1 if self.pixels.ndim == 2 else 3
        return PixelFormat.model_validate(
            {"channels": channels, "sample": self.pixels.dtype.name, "raw": self.raw}
        )


def check_size(height: int, width: int) -> None:
    """For a decoder to call on the header, before it spends memory."""
    if height < 1 or width < 1:
        raise UnusableImageError("the image has no pixels")
    if height * width > MAX_PIXELS:
        raise UnusableImageError(
            f"the image is {width}x{height}, over the limit of {MAX_PIXELS // 10**6} megapixels"
        )


def _as_sample(frame: Frame, sample: str) -> Pixels | None:
    pixels = frame.pixels
    if pixels.dtype == sample:
        return pixels
    if frame.grid:
        with np.errstate(invalid="ignore"):
            cast = pixels.astype(sample)
        return cast if np.array_equal(cast, pixels) else None
    # Nothing is widened: an 8-bit file has lost the faint levels that a 16-bit model relies on.
    if (pixels.dtype.name, sample) == ("uint16", "uint8") and not (pixels % _WIDENED).any():
        return pixels.astype(np.uint8)
    return None


def _with_channels(pixels: Pixels, channels: int) -> Pixels | None:
    if (pixels.ndim == 2) == (channels == 1):
        return pixels
    # A blank frame has lost no colour, and the quality check will say better what is wrong with it.
    if channels == 3 and pixels.min() == pixels.max():
        return np.dstack([pixels] * 3)
    return None


def conform(frame: Frame, wanted: PixelFormat) -> Pixels:
    """The frame's pixels in the `wanted` format, or `UnusableImageError` if that would change them."""
    pixels = _as_sample(frame, wanted.sample) if frame.raw == wanted.raw else None
    hint = ""
    if pixels is not None:
        pixels = _with_channels(pixels, wanted.channels)
        hint = (
            "; a pseudo-colour picture must be lossless, in a known colour map, with no axes or legend"
            if wanted.channels == 1
            else "; it was saved without colour, or is too dark or too washed out to show any"
        )
    if pixels is None:
        raise UnusableImageError(f"the image is {frame.format}, but the model was trained on {wanted}{hint}")
    return np.ascontiguousarray(pixels)
