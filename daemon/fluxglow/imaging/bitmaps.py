"""JPEG, PNG and BMP. Each reader gives the stored channels, alpha last, and the EXIF orientation."""

import io
import struct
from collections.abc import Iterator

import imagecodecs
import numpy as np
import simplejpeg
from PIL.BmpImagePlugin import BmpImageFile

from fluxglow.domain.frame import Pixels, check_size
from fluxglow.errors import UnusableImageError
from fluxglow.imaging.orientation import exif_orientation

_APP1, _START_OF_SCAN = 0xE1, 0xDA


def _jpeg_exif(data: bytes) -> bytes | None:
    at = 2
    while data[at] == 0xFF and data[at + 1] != _START_OF_SCAN:
        if data[at + 1] == 0xFF:  # a fill byte
            at += 1
            continue
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if data[at + 1] == _APP1 and data.startswith(b"Exif\0", at + 4):
            return data[at + 10 : end]
        at = end
    return None


def read_jpeg(data: bytes) -> tuple[Pixels, int]:
    height, width, space, _ = simplejpeg.decode_jpeg_header(data)
    check_size(height, width)
    if space in ("CMYK", "YCCK"):
        raise UnusableImageError("the JPEG is in CMYK; save it as RGB or grey")
    # Strict, because libjpeg otherwise only warns of missing data, and fills the gap with grey.
    pixels = simplejpeg.decode_jpeg(data, "GRAY" if space == "Gray" else "RGB", strict=True)
    return pixels, exif_orientation(_jpeg_exif(data))


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at, kind = 8, b""
    while kind != b"IEND":
        if at + 12 > len(data) or not data[at + 4 : at + 8].isalpha():
            raise ValueError("it has no end marker")
        size, kind = struct.unpack_from(">I4s", data, at)
        yield kind, memoryview(data)[at + 8 : at + 8 + size]
        at += size + 12


def read_png(data: bytes) -> tuple[Pixels, int]:
    width, height = struct.unpack_from(">II", data, 16)
    check_size(height, width)
    chunks = dict(_png_chunks(data))
    if (frames := int.from_bytes(chunks.get(b"acTL", b"")[:4])) > 1:
        raise UnusableImageError(f"the PNG is an animation of {frames} frames; save one image a file")
    return imagecodecs.png_decode(data), exif_orientation(bytes(chunks.get(b"eXIf", b"")))


def read_bmp(data: bytes) -> tuple[Pixels, int]:
    with BmpImageFile(io.BytesIO(data)) as image:
        check_size(image.height, image.width)
        mode = {"1": "L", "P": "RGB"}.get(image.mode)
        return np.asarray(image.convert(mode) if mode else image), 1
