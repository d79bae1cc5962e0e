"""From a view's pixels to what an inspector sees, on the screen and on paper."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box
from fluxglow.imaging.picture import field_colours, picture

STRIP_SHAPE = 6  # a scan with this many times more columns than rows is shown as a strip
# Signals over this many times the noise are compressed, so that a flaw shows beside a tube sheet.
KNEE = 6
FAINTEST_KNEE = 1 / 200  # of the strongest signal, for a scan that has no noise


def is_strip(pixels: Pixels) -> bool:
    return pixels.ndim == 2 and pixels.shape[1] > STRIP_SHAPE * pixels.shape[0]


def evened(scan: Pixels) -> Pixels:
    """Each sensor's departure from its own usual level, compressed to lie between -1 and 1."""
    signal = scan.astype(np.float32)
    signal -= np.median(signal, axis=1, keepdims=True)
    strongest = float(np.abs(signal).max()) or 1.0
    knee = max(KNEE * float(np.median(np.abs(signal))), FAINTEST_KNEE * strongest)
    return np.asarray(np.arcsinh(signal / knee) / np.arcsinh(strongest / knee), np.float32)


def _narrowed(signal: Pixels, columns: int) -> Pixels:
    """Keeps the strongest of each run of columns. A mean would let a flaw's two lobes cancel."""
    if signal.shape[1] <= columns:
        return signal
    starts = np.arange(columns) * signal.shape[1] // columns
    high, low = np.maximum.reduceat(signal, starts, axis=1), np.minimum.reduceat(signal, starts, axis=1)
    return np.where(high >= -low, high, low)


def strip_picture(signal: Pixels, box: Box, contrast: float, side: int) -> Pixels:
    """Part of an `evened` scan, with every row that it has."""
    x, y, width, height = box
    part = signal[min(y, len(signal) - 1) : y + height, min(x, signal.shape[1] - 1) : x + width]
    return field_colours(_narrowed(part, side) * contrast)


def flaw_picture(scan: Pixels, box: Box) -> Pixels:
    """Scaled to its own signal. Rows past either edge come from the other side of the seam."""
    x, y, width, height = box
    return picture(scan[:, x : x + width].take(range(y, y + height), axis=0, mode="wrap"), field=True)


def reshaped(shown: Pixels, aspect: float, side: int) -> Pixels:
    """In true proportion, where a row is `aspect` times as high as a column is wide."""
    width, height = shown.shape[1], shown.shape[0] * aspect
    scale = side / max(width, height)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(shown, size, interpolation=cv2.INTER_AREA)


def field_on_paper(shown: Pixels) -> Pixels:
    """Sound wall is white, and signals keep their hues."""
    return 255 - shown[..., ::-1]


def photograph_on_paper(shown: Pixels) -> Pixels:
    """Dark on white, at full contrast. A printer loses a faint glow in a black ground."""
    grey = (shown if shown.ndim == 2 else cv2.cvtColor(shown, cv2.COLOR_RGB2GRAY)).astype(np.float32)
    marks = grey - np.median(grey)
    if marks.max() < -marks.min():  # dark marks on a light part
        marks = -marks
    return np.asarray(255 - 255 * np.clip(marks / (marks.max() or 1), 0, 1), np.uint8)
