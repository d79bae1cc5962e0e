"""From a view's pixels to what an inspector sees, on the screen and on paper."""

import math
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box
from fluxglow.imaging.bayer import Mosaic
from fluxglow.imaging.picture import field_colours, photograph, picture
from fluxglow.inspection.bleed_back import Matrix, laid_on, moved

BAND_ROWS = 112  # with its margins, a band of a RAW file is developed in one step
FAINTEST_ON_PAPER = 24  # levels that print as black. With fewer, mere noise would look like marks
STRIP_SHAPE = 6  # a scan with this many times more columns than rows is shown as a strip
# Signals over this many times the noise are compressed, so that a flaw shows beside a tube sheet.
KNEE = 6
FAINTEST_KNEE = 1 / 200  # of the strongest signal, for a scan that has no noise


def _inside(box: Box, shape: tuple[int, ...]) -> tuple[range, range]:
    """Its rows and columns that are in the image; at least one of each."""
    x, y, width, height = box
    rows, columns = range(shape[0]), range(shape[1])
    return rows[min(y, rows[-1]) : y + height], columns[min(x, columns[-1]) : x + width]


def _shrunk(pixels: Pixels, factor: int) -> Pixels:
    size = math.ceil(pixels.shape[1] / factor), math.ceil(pixels.shape[0] / factor)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


class PhotographPainter:
    """Painted a band of rows at a time, so that no copy of a large image is ever made."""

    def __init__(self, pixels: Pixels | Mosaic) -> None:
        self._pixels = pixels
        self.shape = pixels.shape[:2]
        bands = self._bands((0, 0, self.shape[1], self.shape[0]), BAND_ROWS)
        self._extremes = np.array([(band.min(), band.max()) for band in bands])

    def _bands(self, box: Box, height: int) -> Iterator[Pixels]:
        rows, columns = _inside(box, self.shape)
        for top in rows[::height]:
            yield self._pixels[top : min(top + height, rows.stop), columns.start : columns.stop]

    def window(self, box: Box, contrast: float, side: int) -> Pixels:
        # By a whole factor, so that the bands join exactly.
        factor = math.ceil(max(map(len, _inside(box, self.shape))) / side)
        size = [math.ceil(len(span) / factor) for span in _inside(box, self.shape)]
        shown, step = np.empty((*size, *self._pixels.shape[2:]), np.uint8), math.ceil(BAND_ROWS / factor)
        for number, band in enumerate(self._bands(box, step * factor)):
            shown[number * step :][:step] = photograph(_shrunk(band, factor), self._extremes, contrast)
        return shown

    def crop(self, box: Box, side: int) -> Pixels:
        return self.window(box, 1, side)

    def laid_on(self, matrix: Matrix, box: Box) -> Pixels:
        """Its own pixels, as they lie in another picture's `box`."""
        x, y, width, height = moved(box, matrix)
        rows, columns = _inside((max(x, 0), max(y, 0), width + 1, height + 1), self.shape)
        within = matrix - [[0, 0, columns.start], [0, 0, rows.start]]
        return laid_on(self._pixels[rows.start : rows.stop, columns.start : columns.stop], within, box)

    @staticmethod
    def on_paper(shown: Pixels) -> Pixels:
        """Dark on white, at full contrast. A printer loses a faint glow in a black ground."""
        grey = (shown if shown.ndim == 2 else cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY)).astype(np.float32)
        marks = grey - np.median(grey)
        if marks.max() < -marks.min():  # dark marks on a light part
            marks = -marks
        return np.asarray(255 - 255 * np.clip(marks / max(marks.max(), FAINTEST_ON_PAPER), 0, 1), np.uint8)


class ScanPainter:
    """A map of the field."""

    def __init__(self, pixels: Pixels) -> None:
        self._pixels = pixels
        self.shape = pixels.shape

    def window(self, box: Box, contrast: float, side: int) -> Pixels:
        return picture(self._pixels, contrast, box=box, max_side=side, field=True)

    def crop(self, box: Box, side: int) -> Pixels:
        """Scaled to its own signal. Rows past either edge come from the other side of the seam."""
        x, y, width, height = box
        part = self._pixels[:, x : x + width].take(range(y, y + height), axis=0, mode="wrap")
        return picture(part, field=True)

    @staticmethod
    def on_paper(shown: Pixels) -> Pixels:
        """Sound wall is white, and signals keep their hues."""
        return 255 - shown[..., ::-1]


class Strip(ScanPainter):
    """A long scan. Each sensor's own level is taken away, and strong signals are compressed."""

    def __init__(self, pixels: Pixels) -> None:
        signal = pixels.astype(np.float32)
        signal -= np.median(signal, axis=1, keepdims=True)
        super().__init__(signal)
        strongest = float(np.abs(signal).max()) or 1.0
        self._knee = max(KNEE * float(np.median(np.abs(signal))), FAINTEST_KNEE * strongest)
        self._full_scale = math.asinh(strongest / self._knee)

    @cached_property
    def without_rings(self) -> "Strip":
        """Less what all sensors read alike, which brings out a flaw under a support."""
        return Strip(self._pixels - np.median(self._pixels, axis=0))

    def window(self, box: Box, contrast: float, side: int) -> Pixels:
        """Keeps every row, and the strongest of each run of columns: a mean lets a flaw's lobes cancel."""
        rows, columns = _inside(box, self.shape)
        part = self._pixels[rows.start : rows.stop, columns.start : columns.stop]
        starts = np.linspace(0, len(columns), min(side, len(columns)), endpoint=False, dtype=int)
        high, low = np.maximum.reduceat(part, starts, axis=1), np.minimum.reduceat(part, starts, axis=1)
        strongest = np.where(high >= -low, high, low)
        return field_colours(np.arcsinh(strongest / self._knee) * (contrast / self._full_scale))


def scan_of(pixels: Pixels) -> PhotographPainter | ScanPainter:
    if pixels.ndim == 3:  # in colours that cannot be read as a field
        return PhotographPainter(pixels)
    return Strip(pixels) if pixels.shape[1] > STRIP_SHAPE * pixels.shape[0] else ScanPainter(pixels)


def reshaped(shown: Pixels, aspect: float, side: int) -> Pixels:
    """In true proportion, where a row is `aspect` times as high as a column is wide."""
    width, height = shown.shape[1], shown.shape[0] * aspect
    scale = side / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(shown, size, interpolation=cv2.INTER_AREA)
