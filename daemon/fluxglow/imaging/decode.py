"""Decoding, shared by training and the station. One picture gives one frame, however it was saved."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame, Pixels
from fluxglow.imaging.bayer import Mosaic
from fluxglow.imaging.bitmaps import (
    PNM_HEADER,
    read_bmp,
    read_gif,
    read_jpeg,
    read_png,
    read_pnm,
    read_webp,
    stream_png,
)
from fluxglow.imaging.exposure import read_exif
from fluxglow.imaging.grid import as_grid, read_npy
from fluxglow.imaging.handed import HandedFrame
from fluxglow.imaging.layout import AS_STORED, ScanLayout
from fluxglow.imaging.orientation import upright
from fluxglow.imaging.pseudocolour import invert, invert_stated
from fluxglow.imaging.raw import read_mosaic, read_raw
from fluxglow.imaging.text_grid import read_csv
from fluxglow.imaging.tiff import holds_raw, read_tiff
from fluxglow.runtime.files import read_limited

MAX_BYTES = 256 << 20

RAW_SUFFIXES = {".cr2", ".cr3", ".crw", ".dng", ".nef", ".arw", ".orf", ".pef", ".raf", ".rw2"}
_PICTURE_SUFFIXES = {
    ".jpg",
    ".jpeg",
    ".png",
    ".tif",
    ".tiff",
    ".bmp",
    ".pgm",
    ".ppm",
    ".pnm",
    ".gif",
    ".webp",
}
PHOTOGRAPH_SUFFIXES = frozenset(_PICTURE_SUFFIXES | RAW_SUFFIXES)
SUFFIXES = PHOTOGRAPH_SUFFIXES | {".npy", ".csv", ".tsv", ".txt", ".lvm"}

# How each kind of file begins.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\0*\xff",
    "PNG": rb"\x89PNG",
    "NumPy": rb"\x93NUMPY",
    "RAW": rb"IIR[OS]|IIU\0|FUJIFILM|.{4}ftypcrx|.{6}HEAPCCDR",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "PGM or PPM": PNM_HEADER,
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF.{4}WEBP",
}
_UNREAD = {
    "a workbook or a zip archive; save the scan as CSV or .npy": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "a MATLAB, HDF5 or TDMS file; export the scan as CSV or .npy": rb"MATLAB \d.\d MAT|\x89HDF|TDSm",
    "HEIC, AVIF or a video; save it as JPEG, PNG or TIFF": rb".{4}ftyp",
    "JPEG 2000 or JPEG XL; save it as PNG or TIFF": rb"\0\0\0\x0c(?:jP|JXL)|\xff\x4f\xff\x51|\xff\x0a",
    "PBM, PAM, PFM, OpenEXR or FITS; save it as PNG or TIFF": rb"P[147Ff][\r\n]|P[14] \d+ |v/1\x01|SIMPLE  =",
    "DICOM or DICONDE; export its image as PNG or TIFF": rb".{128}DICM",
    "a PDF document, not an image": rb"%PDF",
    "XML, SVG or HTML text, not an image": rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|svg|html|!DOCTYPE)",
    "a Git LFS pointer; fetch the image with `git lfs pull`": rb"version https://git-lfs",
}
_PICTURES: dict[str, Callable[[bytes], tuple[Pixels, int]]] = {
    "JPEG": read_jpeg,
    "PNG": read_png,
    "TIFF": read_tiff,
    "BMP": read_bmp,
    "PGM or PPM": read_pnm,
    "GIF": read_gif,
    "WebP": read_webp,
}
_STREAMED: dict[str, Callable[[Path], tuple[Pixels, int]]] = {"TIFF": read_tiff, "PNG": stream_png}
_STREAMED_BYTES = 8 << 20  # a smaller file costs little memory beside its pixels
# How decoders word a feature of a format that they lack.
_UNSUPPORTED = re.compile(
    r"^unsupported|not (supported|implemented|configured|a known)|requires the", re.IGNORECASE
)
_STRIP = 32  # rows compared at a time, so that a colour picture is told early


def _kind(data: bytes, name: str) -> str:
    if not data:
        raise UnusableImageError("the file is empty")
    for kind, signature in (_SIGNATURES | _UNREAD).items():
        if re.match(signature, data[:1024], re.DOTALL):
            if kind in _UNREAD:
                raise UnusableImageError(f"the file is {kind}")
            return kind
    if b"\0" not in data[:1024] or data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "CSV"
    if data.startswith(b"BM"):
        return "BMP"
    if PurePath(name).suffix.lower() in RAW_SUFFIXES:
        return "RAW"
    raise UnusableImageError("the file is not a JPEG, PNG, TIFF, BMP, PGM, camera RAW, CSV or .npy image")


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except UnusableImageError:
        raise
    except Exception as error:  # each codec has errors of its own, and parsers trip over junk in many ways
        reason = str(error)[:100]
        if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(reason):
            problem = f"this kind of {kind} file is not read ({reason}); save it as PNG"
        else:  # only a refusal is in words; any other error tells of the parser's insides
            problem = f"the {kind} file is cut short or damaged" + f" ({reason})" * (
                type(error) is ValueError
            )
        raise UnusableImageError(problem) from None


def _true_kind(data: bytes, name: str) -> str:
    kind = _kind(data, name)
    with _reading(kind):
        return "RAW" if kind == "TIFF" and holds_raw(data) else kind


def at_once() -> None:
    """For a caller that has no need to wait for memory."""


def _stored(
    data: bytes, name: str, layout: ScanLayout = AS_STORED, await_memory: Callable[[], object] = at_once
) -> Frame:
    """Upright, with every channel that the file has."""
    if isinstance(data, HandedFrame):
        await_memory()
        return Frame(data.pixels)
    kind = _true_kind(data, name)
    with _reading(kind):
        if kind == "RAW":
            return read_raw(data, await_memory)
        await_memory()
        if kind == "CSV":
            return read_csv(data, layout)
        if kind == "NumPy":
            return read_npy(data)
        pixels, orientation = _PICTURES[kind](data)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.dtype.name in ("uint8", "uint16"):
        return Frame(upright(pixels, orientation), orientation=orientation)
    grid = as_grid(pixels)
    return replace(grid, pixels=upright(grid.pixels, orientation), orientation=orientation)


def _opaque(pixels: Pixels) -> Pixels:
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return pixels
    if pixels[..., -1].min() < np.iinfo(pixels.dtype).max:
        raise UnusableImageError(
            "the image has transparent pixels, which show nothing; save it without alpha"
        )
    return pixels[..., 0] if pixels.shape[2] == 2 else np.ascontiguousarray(pixels[..., :3])


def _is_grey(rgb: Pixels) -> bool:
    strips = [rgb[::_STRIP, ::_STRIP], *(rgb[top : top + _STRIP] for top in range(0, len(rgb), _STRIP))]
    return all((s[..., 0] == s[..., 1]).all() and (s[..., 1] == s[..., 2]).all() for s in strips)


def _plain(pixels: Pixels, any_known_map: bool) -> Pixels:
    """One channel, if the three say no more than one would."""
    if pixels.ndim == 3 and _is_grey(pixels):
        return pixels[..., 0]
    levels = invert(pixels) if any_known_map and pixels.ndim == 3 and pixels.dtype == np.uint8 else None
    return pixels if levels is None else levels


def decode(
    data: bytes, name: str = "", layout: ScanLayout = AS_STORED, await_memory: Callable[[], object] = at_once
) -> Frame:
    """The pixels in `data`, or `UnusableImageError`. `name` is the file's name, a hint to its type.

    `await_memory` is called just before the pixels take up their memory, and may hold them back.
    """
    if len(data) > MAX_BYTES:
        raise UnusableImageError(f"the file is over the limit of {MAX_BYTES >> 20} MB")
    frame = _stored(data, name, layout, await_memory)
    frame = replace(frame, exposure=read_exif(data) | frame.exposure)
    if frame.raw:
        return frame
    pixels = _opaque(frame.pixels)
    painted = layout.colour_tables and not frame.grid
    pixels = invert_stated(pixels, layout.colour_tables) if painted else _plain(pixels, layout.any_known_map)
    if layout.sensors_in == "columns":
        pixels = pixels.swapaxes(0, 1)
    return replace(frame, pixels=np.ascontiguousarray(pixels))


def read_image_bytes(path: Path) -> bytes:
    return read_limited(path, MAX_BYTES, UnusableImageError)


def _read(path: Path, reader: Callable[[bytes, str], Frame]) -> Frame:
    data = read_image_bytes(path)
    try:
        return reader(data, path.name)
    except UnusableImageError as error:
        raise UnusableImageError(f"{path}: {error}") from None


def read_frame(path: Path, layout: ScanLayout = AS_STORED) -> Frame:
    return _read(path, partial(decode, layout=layout))


def read_for_viewing(path: Path) -> Pixels | Mosaic:
    """A photograph in little memory. Nothing may be measured on it: it may differ slightly from its frame."""
    data = read_image_bytes(path)
    kind = _true_kind(data, path.name)
    with _reading(kind):
        if kind == "RAW" and (mosaic := read_mosaic(data)):
            return mosaic
        if kind in _STREAMED and len(data) > _STREAMED_BYTES:
            del data
            pixels, orientation = _STREAMED[kind](path)
            plain = pixels.dtype.name in ("uint8", "uint16")
            return upright(_opaque(pixels), orientation) if plain else read_frame(path).pixels
    return decode(data, path.name).pixels


def read_layers(path: Path) -> Frame:
    """For masks: upright, but with colours left as they are, and alpha as a second or fourth channel."""
    frame = _read(path, _stored)
    if frame.causes:
        raise UnusableImageError(f"{path}: {frame.causes[0].text}")
    return frame
