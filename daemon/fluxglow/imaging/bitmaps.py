"""JPEG, PNG and lesser formats. Each reader gives the stored channels, alpha last, and the orientation."""

import io
import math
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.WebPImagePlugin import WebPImageFile

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels, check_size
from fluxglow.imaging.codec_warnings import codec_warnings
from fluxglow.imaging.orientation import exif_orientation

PNM_HEADER = rb"P([2356])" + rb"(?:\s|#[^\r\n]*+)++(\d{1,9})" * 3 + rb"\s"
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")  # of a segment that has a length
_START_OF_SCAN, _FIRST_NOTE = 0xDA, 0xE0
# Of the notes in a header, only these bear on the pixels: whole JFIF and Adobe ones, and the EXIF.
_NEEDED_NOTE = re.compile(rb"\xff(\xe0..JFIF\0.{9}|\xee..Adobe.{6}[\0-\2]|\xe1..Exif\0)", re.DOTALL)
_SEQUENTIAL = {0xC0, 0xC1}
_FRAME_HEADERS = {*_SEQUENTIAL, 0xC2, 0xC3}
_WHOLE_SPECTRUM = b"\0\x3f\0"  # the only scan parameters that a sequential JPEG can mean
_MAX_SEGMENTS = 4096
_OTHER_PROCESSES = {0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF, 0xDE, 0xF7}  # hierarchical, and JPEG-LS
# libpng names the chunk that it warns of. One with a small first letter, as iCCP, holds no pixels.
_ABOUT_A_NOTE = re.compile(r"\b[a-z][a-zA-Z][A-Z][a-zA-Z]\b|Interlace handling")


def _with_tidy_header(data: bytes) -> bytes:
    """Cameras leave faults in the header that touch no pixel, but that a strict decoder refuses."""
    segments, sequential, at = [data[:2]], False, 2
    for _ in range(_MAX_SEGMENTS):
        if (marker := _MARKER.search(data, at)) is None:  # which skips padding
            break
        kind, at = marker[1][0], marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        segment = data[marker.start() : at]
        if kind == _START_OF_SCAN:
            scan = segment[:-3] + _WHOLE_SPECTRUM if sequential else segment
            return b"".join([*segments, scan, memoryview(data)[at:]])
        if segment.startswith(b"JFIF\0", 4):
            segment = segment[:9] + b"\1" + segment[10:]  # the only major version that there is
        if kind in _OTHER_PROCESSES:
            raise NotImplementedError("JPEG-LS or hierarchical JPEG")
        sequential |= kind in _SEQUENTIAL
        if kind in _FRAME_HEADERS and (bits := segment[4]) != 8:
            raise UnusableImageError(f"the JPEG has {bits} bits a level; save it as PNG or TIFF")
        if kind < _FIRST_NOTE or _NEEDED_NOTE.match(segment):
            segments.append(segment)
    raise ValueError("it has no picture after its header")


def read_jpeg(data: bytes) -> tuple[Pixels, int]:
    data = _with_tidy_header(data)
    with JpegImageFile(io.BytesIO(data)) as header:
        check_size(header.height, header.width)
        mode, orientation = header.mode, exif_orientation(header.info.get("exif"))
    if mode == "CMYK":
        raise UnusableImageError("the JPEG is in CMYK; save it as RGB or grey")
    # Strict, because libjpeg otherwise only warns of missing data, and fills the gap with grey.
    return simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else "RGB", strict=True), orientation


def _png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at, kind = 8, b""
    while kind != b"IEND":
        if at + 12 > len(data) or not data[at + 4 : at + 8].isalpha():
            raise ValueError("it has no end marker")
        size, kind = struct.unpack_from(">I4s", data, at)
        yield kind, memoryview(data)[at + 8 : at + 8 + size]
        at += size + 12


def _png_orientation(data: bytes) -> int:
    """Refuses a file that is cut short, too large or animated."""
    if data.startswith(b"CgBI", 12):
        raise NotImplementedError("Apple's own kind")
    width, height = struct.unpack_from(">II", data, 16)
    check_size(height, width)
    chunks = dict(_png_chunks(data))
    if (frames := int.from_bytes(chunks.get(b"acTL", b"")[:4])) > 1:
        raise UnusableImageError(f"the PNG is an animation of {frames} frames; save one image a file")
    return exif_orientation(bytes(chunks.get(b"eXIf", b"")))


def read_png(data: bytes) -> tuple[Pixels, int]:
    orientation = _png_orientation(data)
    with codec_warnings(_ABOUT_A_NOTE):
        return imagecodecs.png_decode(data), orientation


def stream_png(path: Path) -> tuple[Pixels, int]:
    """As RGB, without holding the file and its pixels in memory together."""
    orientation = _png_orientation(path.read_bytes())
    pixels = cv2.imread(
        str(path), None, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    )
    if pixels is None:
        raise ValueError("its pixels cannot be read")
    return pixels, orientation


def _by_pillow(image: Image.Image) -> tuple[Pixels, int]:
    with image:
        check_size(image.height, image.width)
        if getattr(image, "is_animated", False):
            raise UnusableImageError(f"the {image.format} file is an animation; save one image a file")
        mode = "RGBA" if image.has_transparency_data else {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
        return np.asarray(image.convert(mode)), exif_orientation(image.info.get("exif"))


def read_bmp(data: bytes) -> tuple[Pixels, int]:
    return _by_pillow(BmpImageFile(io.BytesIO(data)))


def read_gif(data: bytes) -> tuple[Pixels, int]:
    return _by_pillow(GifImageFile(io.BytesIO(data)))


def read_webp(data: bytes) -> tuple[Pixels, int]:
    return _by_pillow(WebPImageFile(io.BytesIO(data)))


def read_pnm(data: bytes) -> tuple[Pixels, int]:
    """PGM and PPM, with a 10- or 12-bit camera's counts as they are. Pillow and OpenCV stretch some."""
    header = re.match(PNM_HEADER, data)
    assert header is not None
    kind, width, height, top = map(int, header.groups())
    check_size(height, width)
    shape = (height, width, 3) if kind in (3, 6) else (height, width)
    sample, body = np.dtype(">u2" if top > 255 else "u1"), data[header.end() :]
    if kind in (2, 3):
        values = np.fromstring(re.sub(rb"#[^\r\n]*", b"", body), np.int32, sep=" ")
    else:
        body = body.removeprefix(b"\n") if data[2] == data[header.end() - 1] == ord("\r") else body
        values = np.frombuffer(body, sample, len(body) // sample.itemsize)
    if not (count := math.prod(shape)) <= len(values) < 2 * count:
        raise ValueError(f"it has {len(values)} values, where one image has {count}")
    if not 0 <= values[:count].min() <= values[:count].max() <= top <= 0xFFFF:
        raise ValueError(f"it has a value outside 0 to {top}")
    return values[:count].astype(sample.name).reshape(shape), 1
