"""Stored images as pictures for the pages. Only the last image that was decoded is held in memory."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from fluxglow.console.painting import PhotographPainter, ScanPainter, Strip, reshaped, scan_of
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.result import Box, ImageRef
from fluxglow.imaging.decode import decode, read_for_viewing
from fluxglow.imaging.layout import AS_STORED, ScanLayout
from fluxglow.imaging.picture import picture, png
from fluxglow.inspection.bleed_back import Matrix
from fluxglow.records.evidence import verified_bytes

OVERVIEW_PX = 1400
DETAIL_PX = 2048
CROP_PX = 320
HOLD_S = 120


@dataclass(frozen=True)
class PictureSource:
    path: Path
    image: ImageRef
    field: bool  # a scan, not a photograph
    layout: ScanLayout = AS_STORED
    transposed: bool = False


@dataclass(frozen=True)
class Format:
    width: int
    height: int
    strip: bool


def _read(source: PictureSource) -> PhotographPainter | ScanPainter:
    if source.field:
        pixels = decode(verified_bytes(source.path, source.image), source.image.name, source.layout).pixels
        return scan_of(pixels.swapaxes(0, 1) if source.transposed else pixels)
    verified_bytes(source.path, source.image)  # and let go, since a photograph's file is large
    return PhotographPainter(read_for_viewing(source.path))


class Pictures:
    """Each method raises `UnusableImageError` if the file cannot be shown."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: tuple[PictureSource, PhotographPainter | ScanPainter] | None = None
        self._release = threading.Timer(HOLD_S, self._let_go)
        self.format = lru_cache(256)(self._format)
        self.overview = lru_cache(2)(self._overview)

    def _let_go(self) -> None:
        with self._lock:
            self._held = None

    def _hold(self, source: PictureSource, rings: bool = True) -> PhotographPainter | ScanPainter:
        if self._held is None or self._held[0] != source:
            self._held = None  # before the next is decoded, so that two are never held
            self._held = source, _read(source)
        self._release.cancel()
        self._release = threading.Timer(HOLD_S, self._let_go)
        self._release.daemon = True
        self._release.start()
        image = self._held[1]
        return image.without_rings if isinstance(image, Strip) and not rings else image

    def _format(self, source: PictureSource) -> Format:
        with self._lock:
            image = self._hold(source)
            return Format(image.shape[1], image.shape[0], isinstance(image, Strip))

    def _overview(self, source: PictureSource) -> bytes:
        with self._lock:
            image = self._hold(source)
            height, width = image.shape
            return png(image.window((0, 0, width, height), 1, OVERVIEW_PX))

    def crop(self, source: PictureSource, box: Box, aspect: float, *, rings: bool, paper: bool) -> bytes:
        with self._lock:
            image = self._hold(source, rings)
            shown = image.crop(box, CROP_PX)
            return png(reshaped(image.on_paper(shown) if paper else shown, aspect, CROP_PX))

    def pair(self, before: PictureSource, after: PictureSource, box: Box, matrix: Matrix) -> bytes:
        """One place in two photographs. They are painted as one, so their zoom and contrast are equal."""
        sides = []
        with self._lock:
            for source, move in ((before, np.eye(2, 3)), (after, matrix)):
                if isinstance(image := self._hold(source), PhotographPainter):
                    sides.append(image.laid_on(move, box))
                del image  # so that two are never held
        if len({(side.shape, side.dtype) for side in sides}) != 1:
            raise UnusableImageError("the two images are not of one kind")
        shown = [reshaped(side, 1, CROP_PX) for side in np.hsplit(picture(np.hstack(sides)), 2)]
        return png(np.hstack([shown[0], np.full_like(shown[0][:, :4], 128), shown[1]]))

    def detail(
        self, source: PictureSource, box: Box, contrast: float, side: int, *, rings: bool, paper: bool
    ) -> bytes:
        with self._lock:
            image = self._hold(source, rings)
            shown = image.window(box, contrast, side)
            # A whole photograph keeps its colours, which tell penetrant from lint.
            return png(image.on_paper(shown) if paper and source.field else shown)
