"""Camera RAW to linear 16-bit RGB, at full resolution, with nothing that depends on the scene."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import rawpy
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Exposure, Frame, Pixels, check_size
from fluxglow.imaging.bayer import PATTERNS, Mosaic
from fluxglow.imaging.orientation import upright

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's `flip`
_SUB_DIRECTORIES = 330
_BLOCK_TAGS = ((273, 279), (324, 325))  # offsets and lengths: of strips, of tiles
_MAX_DIRECTORIES = 16
_CANON = re.compile(rb"II\*\0.{4}CR|.{4}ftypcrx", re.DOTALL)  # a CR2 or a CR3
_BLACK_STEP = 32  # counts. A Canon measures its black anew in each frame, to within a few
_BANDS = 32  # so that no temporary is as large as the frame


def _sensor_blocks(data: bytes) -> list[tuple[int, int]]:
    """Offset and length of each part of the largest picture in a TIFF-like file."""
    file, pictures = io.BytesIO(data), []
    queue = [ImageFileDirectory_v2(data[:8]).next]
    for offset in islice(filter(None, queue), _MAX_DIRECTORIES):
        tags = ImageFileDirectory_v2(data[:8])
        file.seek(offset)
        tags.load(file)
        queue += [tags.next, *np.ravel(tags.get(_SUB_DIRECTORIES, 0)).tolist()]
        pictures += [
            list(zip(tags.get(at, ()), tags.get(size, ()), strict=False)) for at, size in _BLOCK_TAGS
        ]
    return max(pictures, key=lambda blocks: sum(size for _, size in blocks), default=[])


def _check_whole(data: bytes) -> None:
    """LibRaw makes up the rest of a lossless JPEG that is cut short, as in a CR2 or DNG, without a word."""
    for at, size in _sensor_blocks(data) if data.startswith((b"II*\0", b"MM\0*")) else ():
        jpeg = data.startswith(b"\xff\xd8\xff", at)
        if at + size > len(data) or (jpeg and data.rfind(b"\xff\xd9", at, at + size) < 0):
            raise UnusableImageError("the RAW file is cut short")


def _bayer_pattern(raw: rawpy.RawPy) -> str | None:
    sizes, tile = raw.sizes, raw.raw_pattern
    if tile is None or tile.shape != (2, 2) or sizes.pixel_aspect != 1:
        return None
    sites = [raw.raw_color(sizes.top_margin + y, sizes.left_margin + x) for y in (0, 1) for x in (0, 1)]
    pattern = "".join(chr(raw.color_desc[site]) for site in sites)
    return pattern if pattern in PATTERNS else None


def _mark_clipping(raw: rawpy.RawPy, counts: Pixels) -> None:
    """Raise the sites that are clipped to white, where a check for clipping looks for them.

    A Canon sensor fills up well below LibRaw's white level, by an amount that depends on the ISO. Scaling to
    that point instead would change every pixel with the ISO, and under every model that is already trained.
    """
    clip = min(raw.camera_white_level_per_channel or [0])
    if raw.white_level / 2 < clip < raw.white_level:
        for band in np.array_split(counts, _BANDS):
            band[band >= clip] = raw.white_level


def _balance(raw: rawpy.RawPy) -> Pixels:
    """The body's daylight balance is a constant, whereas the balance as shot may follow the scene."""
    balance = np.array(raw.daylight_whitebalance[:3])
    return balance / balance.min() if balance.min() > 0 else np.ones(3)


def _levels(raw: rawpy.RawPy) -> Exposure:
    """What LibRaw takes from its own tables. Another version may develop the same file otherwise."""
    red, green, blue = _balance(raw).tolist()
    return {
        "raw_black": _BLACK_STEP * round(min(raw.black_level_per_channel) / _BLACK_STEP),
        "raw_white": raw.white_level,
        "raw_red": round(red / green, 3),
        "raw_blue": round(blue / green, 3),
    }


def _require_known(raw: rawpy.RawPy, data: bytes) -> None:
    """LibRaw also opens a Canon body that it does not know, and then takes the sensor's black for light."""
    if _CANON.match(data) and _bayer_pattern(raw) and not any(raw.black_level_per_channel):
        raise UnusableImageError(
            f"LibRaw {'.'.join(map(str, rawpy.libraw_version))} does not know this Canon body's black level, "
            "so the RAW file would be developed wrongly; take JPEG with this body"
        )


def _mosaic(raw: rawpy.RawPy, pattern: str) -> Mosaic:
    """Its counts are the part of LibRaw's buffer that sees light, and not a copy of it."""
    sizes = raw.sizes
    counts = raw.raw_image[sizes.top_margin :, sizes.left_margin :][: sizes.height, : sizes.width]
    black = np.array(raw.black_level_per_channel[:3], dtype=float)
    gain = _balance(raw) * 65535 / (raw.white_level - black.min())
    _mark_clipping(raw, counts)
    return Mosaic(counts, pattern, black, gain)


def _develop_other(raw: rawpy.RawPy) -> Pixels:
    pixels: Pixels = raw.postprocess(
        demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
        output_color=rawpy.ColorSpace.raw if raw.num_colors <= 3 else rawpy.ColorSpace.sRGB,
        output_bps=16,
        gamma=(1, 1),
        no_auto_bright=True,
        adjust_maximum_thr=0,  # LibRaw would otherwise take white from the brightest pixel
        user_flip=0,
    )
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


@contextmanager
def _unpacked(data: bytes) -> Iterator[tuple[rawpy.RawPy, int]]:
    """With the orientation. The sensor's counts are good only while it is open."""
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.raw_height, raw.sizes.raw_width)
            _check_whole(data)
            orientation = _ORIENTATIONS[raw.sizes.flip]
            raw.unpack()
            _require_known(raw, data)
            yield raw, orientation
    except rawpy.LibRawFileUnsupportedError:
        raise UnusableImageError("the RAW file is cut short, damaged, or from an unknown camera") from None


def read_raw(data: bytes, await_memory: Callable[[], object]) -> Frame:
    """`await_memory` is called after the unpacking, which takes most of the time and little of the memory."""
    with _unpacked(data) as (raw, orientation):
        await_memory()
        pattern, levels = _bayer_pattern(raw), _levels(raw)
        pixels = _mosaic(raw, pattern).develop() if pattern else _develop_other(raw)
    return Frame(upright(pixels, orientation), raw=True, orientation=orientation, exposure=levels)


def read_levels(data: bytes) -> Exposure:
    """Those that `read_raw` gives with the frame."""
    with _unpacked(data) as (raw, _):
        return _levels(raw)


def read_mosaic(data: bytes) -> Mosaic | None:
    """Upright, and yet to be developed. None if the sensor has no Bayer pattern."""
    with _unpacked(data) as (raw, orientation):
        pattern = _bayer_pattern(raw)
        return _mosaic(raw, pattern).upright(orientation) if pattern else None
