"""A frame that a source hands over: the file for the records and the pixels to inspect are one buffer."""

import io
from dataclasses import dataclass

import numpy as np
import tifffile
from PIL.ExifTags import Base

from fluxglow.domain.frame import Exposure, Pixels

MICROSECONDS = 1_000_000
MOST_ISO = 0xFFFF


@dataclass(frozen=True)
class PixelPlace:
    """Where in an uncompressed file its pixels lie."""

    offset: int
    shape: tuple[int, ...]
    sample: str


class HandedFrame(bytes):
    """An uncompressed TIFF, whose pixels `decode` takes as they lie."""

    place: PixelPlace

    @classmethod
    def of(cls, data: bytes, place: PixelPlace) -> "HandedFrame":
        handed = cls(data)
        handed.place = place
        return handed

    @property
    def pixels(self) -> Pixels:
        return np.ndarray(self.place.shape, self.place.sample, self, self.place.offset)


def with_header(pixels: Pixels, exposure: Exposure) -> tuple[bytes, PixelPlace]:
    """As a TIFF. It holds no time, so that a camera which has frozen gives the same file twice."""
    tags: list[tuple[int, str, int, object, bool]] = []
    if "shutter_s" in exposure:
        tags += [
            (Base.ExposureTime, "2I", 1, (round(exposure["shutter_s"] * MICROSECONDS), MICROSECONDS), True)
        ]
    if "iso" in exposure:
        tags += [(Base.ISOSpeedRatings, "H", 1, min(round(exposure["iso"]), MOST_ISO), True)]
    file, colours = io.BytesIO(), "rgb" if pixels.ndim == 3 else "minisblack"
    place = tifffile.imwrite(
        file, pixels, photometric=colours, metadata=None, extratags=tags, returnoffset=True
    )
    assert place
    return file.getvalue(), PixelPlace(place[0], pixels.shape, pixels.dtype.name)
