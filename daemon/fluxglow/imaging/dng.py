"""The sensor data of a compressed DNG, through libjpeg-turbo, which takes a third of LibRaw's time."""

import io
import re

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from fluxglow.cores import core_count
from fluxglow.domain.frame import Pixels

# With these, LibRaw changes the counts as it unpacks them, or takes the black level from them.
_LEFT_TO_LIBRAW = ("LinearizationTable", "MaskedAreas")
_LOSSLESS_FRAME = re.compile(rb"\xff\xc3\x00..", re.DOTALL)  # a frame's header, up to its number of rows
_HEADER_BYTES = 1024


def _sensor_page(tiff: TiffFile) -> TiffPage | None:
    first = tiff.pages.first
    pages = [page.aspage() for page in (first, *(first.pages or ()))] if first.is_dng else []
    sensors = [page for page in pages if page.photometric == PHOTOMETRIC.CFA]
    if len(sensors) != 1 or any(tag in page.tags for page in pages for tag in _LEFT_TO_LIBRAW):
        return None
    (page,) = sensors
    plain = page.compression == COMPRESSION.JPEG and page.ndim == 2 and page.dtype == "uint16"
    return page if plain else None


def _counts(page: TiffPage) -> Pixels:
    if page.chunks == page.shape:
        # One piece is the whole picture already, and to copy it into fresh memory adds a tenth to the time.
        ((piece, *_),) = page.segments()
        return np.reshape(np.asarray(piece), page.shape)
    return page.asarray(maxworkers=core_count())


def split_dng(data: bytes, shape: tuple[int, int]) -> tuple[bytes, Pixels] | None:
    """The file with one row left in each strip or tile, and the counts. None for any other file.

    LibRaw gives its levels and colour pattern only after unpacking, which takes it no time on the former.
    """
    if not data.startswith((b"II*\0", b"MM\0*")) or data.startswith(b"CR", 8):
        return None
    with io.BytesIO(data) as file, TiffFile(file) as tiff:
        page = _sensor_page(tiff)
        if page is None or page.shape != shape:
            return None
        pieces, end = [], 0
        for start in sorted(page.dataoffsets):
            if not (header := _LOSSLESS_FRAME.search(data, start, start + _HEADER_BYTES)):
                return None
            pieces += [memoryview(data)[end : header.end()], memoryview(b"\0\1")]
            end = header.end() + 2
        return b"".join([*pieces, memoryview(data)[end:]]), _counts(page)
