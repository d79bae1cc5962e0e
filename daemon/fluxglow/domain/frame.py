"""Decoded pixels, and exact conversion to the format that a model was trained on."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.strict import Strict

Pixels = NDArray[Any]
ExposureSetting = Literal[
    "iso", "shutter_s", "aperture", "focal_mm", "raw_black", "raw_white", "raw_red", "raw_blue"
]
Exposure = dict[ExposureSetting, float]

MAX_PIXELS = 80_000_000
_BRIDGE = 24  # columns: a longer gap is bridged between the means of this many readings on each side
_WIDENED = 257  # an 8-bit level saved in 16 bits is this many times larger


class PixelFormat(Strict):
    channels: Literal[1, 3]
    sample: Literal["uint8", "uint16", "float32"]
    raw: bool = False  # linear light from a camera RAW file

    def __str__(self) -> str:
        depth = {"uint8": "8-bit", "uint16": "16-bit", "float32": "floating-point"}[self.sample]
        return f"{depth} {'grey' if self.channels == 1 else 'RGB'}{' from camera RAW' if self.raw else ''}"


@dataclass(frozen=True)
class Resampling:
    """From readings as they were taken to even steps along the part."""

    among: Pixels  # for each even step, its place among the readings
    coarseness: float  # how many even steps lie between two readings where they are far apart; at least 1

    def __call__(self, values: Pixels, first: int = 0) -> Pixels:
        """By cubic convolution, along rows whose readings start at number `first`."""
        last = values.shape[1] - 1
        within = self.among[(self.among >= first) & (self.among < first + last + 1)] - first
        t, at = np.modf(within)
        weights = [-t * (1 - t) ** 2, 2 - 5 * t**2 + 3 * t**3, t + 4 * t**2 - 3 * t**3, -(t**2) * (1 - t)]
        even = np.zeros((len(values), len(at)), np.float32)
        for offset, weight in enumerate(weights, -1):
            even += values.take(at.astype(int) + offset, axis=1, mode="clip") * (weight / 2).astype(
                np.float32
            )
        # One reading's noise, drawn out across a long gap, would look like a broad signal.
        before, counts = np.unique(at.astype(int), return_counts=True)
        for reading in before[counts > _BRIDGE].tolist():
            sides = (
                values[:, max(reading + 1 - _BRIDGE, 0) : reading + 1],
                values[:, reading + 1 :][:, :_BRIDGE],
            )
            one, other = ((side if side.size else sides[0]).mean(axis=1, keepdims=True) for side in sides)
            gap = slice(*np.searchsorted(at, [reading, reading + 1]).tolist())
            even[:, gap] = one + (other - one) * t[gap]
        if values.dtype.kind == "u":
            return even.round().clip(0, np.iinfo(values.dtype).max).astype(values.dtype)
        return even


@dataclass(frozen=True)
class Channels:
    """All else that a scan's table holds. But for `taken`, each has the columns of the frame."""

    # The sensors' readings before they were resampled. Their noise shows the probe's health.
    taken: Pixels
    resampling: Resampling | None = None
    columns: Pixels | None = None  # where each line of the table lies in the frame, if an encoder placed it
    gaps: list[tuple[int, int]] = field(default_factory=list)  # first and last columns, with no reading
    wall_mm: Pixels | None = None
    components: dict[str, Pixels] = field(default_factory=dict)

    def evenly(self, values: Pixels) -> Pixels:
        return self.resampling(values) if self.resampling else values


@dataclass(frozen=True)
class Frame:
    pixels: Pixels  # height x width, or height x width x 3 in RGB order; may be read-only
    raw: bool = False
    grid: bool = False  # the pixels are numbers from a table, not levels between black and white
    orientation: int = 1  # the EXIF orientation that was applied to the stored pixels
    exposure: Exposure = field(default_factory=dict)  # as much as the file's EXIF tells
    causes: tuple[Cause, ...] = ()  # faults of the file, which keep it from passing
    channels: Channels | None = None

    @property
    def resampling(self) -> Resampling | None:
        return self.channels.resampling if self.channels else None

    def as_taken(self) -> "Frame":
        return replace(self, pixels=self.channels.taken) if self.channels else self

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
            "; save it as grey, or train on pseudo-colour pictures with colour_map in dataset.toml"
            if wanted.channels == 1
            else "; it was saved without colour, or is too dark or too washed out to show any"
        )
    if pixels is None:
        raise UnusableImageError(f"the image is {frame.format}, but the model was trained on {wanted}{hint}")
    return np.ascontiguousarray(pixels)
