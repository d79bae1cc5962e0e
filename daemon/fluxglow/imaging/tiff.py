"""TIFF, through tifffile: OpenCV scrambles planar files without a word."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels, check_size
from fluxglow.imaging.codec_warnings import codec_warnings

_MAX_PAGES = 16  # looked at in search of the one that is no thumbnail
_BUFFER_BYTES = 4 << 20  # of compressed strips that are read at a time
_RAW_TAGS = ("DNGVersion", "CFAPattern")
# libtiff tells of bad data in these, where tifffile's decoders fill the gap in silence.
_BY_LIBTIFF = {
    COMPRESSION.LZW,
    COMPRESSION.JPEG,
    COMPRESSION.CCITTRLE,
    COMPRESSION.CCITTFAX3,
    COMPRESSION.CCITTFAX4,
}
# Its warnings about a writer's habits, which touch no pixel.
_ABOUT_THE_HEADER = re.compile(
    r"\btags?\b|directory|\bfield\b|ExtraSamples|old-style|nonstandard", re.IGNORECASE
)


@contextmanager
def _opened(data: bytes | Path) -> Iterator[TiffFile]:
    # A TiffFile is a reference cycle. Closing its stream frees the bytes now, not at the next collection.
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as file, TiffFile(file) as tiff:
        yield tiff


def holds_raw(data: bytes) -> bool:
    """Most RAW files are TIFFs whose first page is only a preview."""
    if data[8:10] == b"CR":
        return True
    with _opened(data) as tiff:
        page = tiff.pages.first
        return bool(
            any(tag in page.tags for tag in _RAW_TAGS)
            or page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
            or (page.is_reduced and page.subifds)
        )


def _only_page(tiff: TiffFile) -> TiffPage:
    pages = [page.aspage() for page, _ in zip(tiff.pages, range(_MAX_PAGES), strict=False)]
    whole = [page for page in pages if not page.is_reduced]
    if not whole:
        raise UnusableImageError("the TIFF holds only a thumbnail")
    stack = (tiff.imagej_metadata or {}).get("images", 1) > 1 or whole[0].imagedepth > 1
    if len(whole) > 1 or len(pages) == _MAX_PAGES or stack:
        raise UnusableImageError("the TIFF has several pages; save one image a file")
    return whole[0]


def _check_whole(page: TiffPage) -> None:
    # tifffile would fill a missing strip with black.
    file, strips = page.parent.filehandle, list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if len(strips) < np.prod(page.chunked) or not all(at and 0 < n <= file.size - at for at, n in strips):
        raise ValueError("part of the picture is missing")
    # Zeros are valid LZW, but a whole strip closes with an end code.
    for at, n in strips if page.compression == COMPRESSION.LZW else ():
        file.seek(at + n - min(n, 8))
        if file.read(min(n, 8)) == bytes(8):
            raise ValueError("part of the picture is blank")


def _by_libtiff(page: TiffPage, data: bytes) -> Pixels:
    with codec_warnings(_ABOUT_THE_HEADER):
        return np.asarray(imagecodecs.tiff_decode(data, page.treeindex[0], verbose=True)).reshape(page.shape)


def _is_jpeg_colour(page: TiffPage) -> bool:
    """The only YCbCr that the decoders turn into RGB."""
    kind = page.photometric, page.compression, page.planarconfig
    return kind == (PHOTOMETRIC.YCBCR, COMPRESSION.JPEG, PLANARCONFIG.CONTIG)


def _suits_libtiff(page: TiffPage) -> bool:
    plain = page.photometric != PHOTOMETRIC.YCBCR or _is_jpeg_colour(page)
    return page.compression in _BY_LIBTIFF and page.bitspersample in (1, 8, 16) and plain


def _has_padded_strip(page: TiffPage, data: bytes) -> bool:
    """Some writers fill the last deflated strip to full height, which only libtiff reads."""
    deflated = page.compression in (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
    if not deflated or page.is_tiled or not page.imagelength % page.rowsperstrip:
        return False
    full = page.nbytes // page.imagelength * page.rowsperstrip
    strips = (
        data[at : at + n] for at, n in zip(page.dataoffsets[::-1], page.databytecounts[::-1], strict=True)
    )
    # libtiff does not check the checksums of such a file, so every strip is inflated here.
    return all(len(imagecodecs.deflate_decode(strip, out=full)) == full for strip in strips)


def _samples(page: TiffPage, data: bytes | Path) -> Pixels:
    _check_whole(page)
    if isinstance(data, Path):
        pixels: Pixels = page.asarray(maxworkers=1, buffersize=_BUFFER_BYTES)
    elif page.is_final and page.dtype is not None:
        order = page.dtype.newbyteorder(page.parent.byteorder)
        stored = np.frombuffer(data, order, page.size, page.dataoffsets[0])
        # Copied only to swap or align its bytes.
        pixels = np.require(stored, page.dtype, "A").reshape(page.shape)
    elif _suits_libtiff(page) or _has_padded_strip(page, data):
        pixels = _by_libtiff(page, data)
    else:
        pixels = page.asarray()
    if page.planarconfig == PLANARCONFIG.SEPARATE and pixels.ndim == 3:
        return np.ascontiguousarray(np.moveaxis(pixels, 0, -1))
    return pixels


def _levels(page: TiffPage, pixels: Pixels) -> Pixels:
    """Samples as levels that rise with brightness."""
    kind = page.photometric
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None and pixels.ndim == 2:
        # A palette is stored in 16 bits, though some writers fill only the low 8.
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        colours: Pixels = palette.astype(np.uint8)[pixels.astype(np.intp)]
        return colours
    if pixels.dtype.kind in "bu" and page.bitspersample < 8:
        pixels = pixels.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if kind == PHOTOMETRIC.MINISWHITE and pixels.ndim == 2 and pixels.dtype.kind == "u":
        inverted: Pixels = (2 ** max(page.bitspersample, 8) - 1) - pixels
        return inverted
    colour = kind == PHOTOMETRIC.RGB or _is_jpeg_colour(page)
    if colour or (kind == PHOTOMETRIC.MINISBLACK and page.samplesperpixel <= 2):
        return pixels
    raise UnusableImageError(
        f"the TIFF has {page.samplesperpixel} channels of kind {getattr(kind, 'name', kind)}; "
        "save it as RGB or grey"
    )


def read_tiff(data: bytes | Path) -> tuple[Pixels, int]:
    """The stored channels, alpha last, and the orientation. A path is slower, but needs less memory."""
    with _opened(data) as tiff:
        page = _only_page(tiff)
        check_size(page.imagelength, page.imagewidth)
        if page.is_tiled:
            check_size(page.tilelength, page.tilewidth)
        if page.samplesperpixel > 4 or page.bitspersample * page.samplesperpixel > 64:
            raise UnusableImageError(
                f"the TIFF has {page.samplesperpixel} channels of {page.bitspersample} bits; "
                "save it as 8- or 16-bit RGB, or grey"
            )
        orientation = int(page.tags.valueof("Orientation", 1))
        return _levels(page, _samples(page, data)), orientation if 1 <= orientation <= 8 else 1
