"""Stored images as pictures for the pages. Only the last image that was decoded is held in memory."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fluxglow.console import painting
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box, ImageRef
from fluxglow.imaging.decode import decode
from fluxglow.imaging.layout import ScanLayout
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
    field: bool  # a scan, not a photograph
    layout: ScanLayout


@dataclass(frozen=True)
class Overview:
    width: int
    height: int
    strip: bool
    png: bytes


@dataclass(frozen=True)
class _Held:
    source: Source
    pixels: Pixels
    field: bool
    strip: Pixels | None  # the evened signal of a long scan

    @classmethod
    def read(cls, source: Source) -> "_Held":
        pixels = decode(verified_bytes(source.path, source.image), source.image.name, source.layout).pixels
        field = source.field and pixels.ndim == 2
        return cls(
            source, pixels, field, painting.evened(pixels) if field and painting.is_strip(pixels) else None
        )

    def window(self, box: Box, contrast: float, side: int) -> Pixels:
        if self.strip is not None:
            return painting.strip_picture(self.strip, box, contrast, side)
        return picture(self.pixels, contrast, box=box, max_side=side, field=self.field)


class Pictures:
    """Each method raises `UnusableImageError` if the file cannot be shown."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: _Held | None = None
        self._release = threading.Timer(HOLD_S, self._let_go)
        self.overview = lru_cache(8)(self._overview)
        self.crop = lru_cache(128)(self._crop)

    def _let_go(self) -> None:
        with self._lock:
            self._held = None

    def _hold(self, source: Source) -> _Held:
        if self._held is None or self._held.source != source:
            self._held = None  # before the next is decoded, so that two are never held
            self._held = _Held.read(source)
        self._release.cancel()
        self._release = threading.Timer(HOLD_S, self._let_go)
        self._release.daemon = True
        self._release.start()
        return self._held

    def _overview(self, source: Source) -> Overview:
        with self._lock:
            held = self._hold(source)
            height, width = held.pixels.shape[:2]
            shown = held.window((0, 0, width, height), 1, OVERVIEW_PX)
            return Overview(width, height, held.strip is not None, png(shown))

    def _crop(self, source: Source, box: Box, aspect: float, paper: bool) -> bytes:
        with self._lock:
            held = self._hold(source)
            shown = painting.flaw_picture(held.pixels, box) if held.field else held.window(box, 1, CROP_PX)
        if paper:
            shown = painting.field_on_paper(shown) if held.field else painting.photograph_on_paper(shown)
        return png(painting.reshaped(shown, aspect, CROP_PX))

    def detail(self, source: Source, box: Box, contrast: float, side: int, paper: bool) -> bytes:
        with self._lock:
            held = self._hold(source)
            shown = held.window(box, contrast, side)
            return png(painting.field_on_paper(shown) if paper and held.field else shown)
