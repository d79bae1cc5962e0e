"""Stored images as pictures for the pages. Only the last image that was decoded is held in memory."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box, ImageRef
from fluxglow.imaging.decode import decode
from fluxglow.imaging.picture import picture, png
from fluxglow.records.evidence import verified_bytes

OVERVIEW_PX = 1400
DETAIL_PX = 2400
CROP_PX = 320
HOLD_S = 120


@dataclass(frozen=True)
class Source:
    path: Path
    image: ImageRef
    field: bool


@dataclass(frozen=True)
class Overview:
    width: int
    height: int
    png: bytes


class Pictures:
    """Each method raises `UnusableImageError` if the file cannot be shown."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: tuple[Source, Pixels] | None = None
        self._release = threading.Timer(HOLD_S, self._let_go)
        self.overview = lru_cache(8)(self._overview)
        self.crop = lru_cache(128)(self._crop)

    def _let_go(self) -> None:
        with self._lock:
            self._held = None

    def _pixels(self, source: Source) -> Pixels:
        if self._held is None or self._held[0] != source:
            self._held = None  # before the next is decoded, so that two are never held
            self._held = source, decode(verified_bytes(source.path, source.image), source.image.name).pixels
        self._release.cancel()
        self._release = threading.Timer(HOLD_S, self._let_go)
        self._release.daemon = True
        self._release.start()
        return self._held[1]

    def _overview(self, source: Source) -> Overview:
        with self._lock:
            pixels = self._pixels(source)
            height, width = pixels.shape[:2]
            # A long scan may use the pixels that its height leaves over.
            side = max(OVERVIEW_PX, min(8192, OVERVIEW_PX * width // (4 * height)))
            return Overview(width, height, png(picture(pixels, max_side=side, field=source.field)))

    def _crop(self, source: Source, box: Box) -> bytes:
        return self.detail(source, box, 1, CROP_PX)

    def detail(self, source: Source, box: Box, contrast: float, side: int = DETAIL_PX) -> bytes:
        with self._lock:
            return png(picture(self._pixels(source), contrast, box=box, max_side=side, field=source.field))


def surroundings(box: Box, width: int, height: int) -> Box:
    """A square round an indication, moved and cut to lie inside the image."""
    side = max(48, round(1.4 * max(box[2:])))
    across, down = min(side, width), min(side, height)
    x = min(max(box[0] + box[2] // 2 - across // 2, 0), width - across)
    y = min(max(box[1] + box[3] // 2 - down // 2, 0), height - down)
    return x, y, across, down
