"""Pixels of any format as an 8-bit picture for people. Nothing is measured on these."""

import cv2
import imagecodecs
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box

_PROBES = 512  # a side of the sample from which levels are taken
_GAMMA = 2.2
_RLE, _SUB = imagecodecs.PNG.STRATEGY.RLE, imagecodecs.PNG.FILTER.SUB
# Blue to amber through near black, so that sound wall does not dazzle in a dark booth.
_STOPS = np.array([(170, 220, 255), (40, 105, 200), (18, 20, 26), (200, 100, 20), (255, 225, 150)])
_FIELD_COLOURS = np.column_stack(
    [np.interp(np.arange(256), (0, 80, 127.5, 175, 255), channel) for channel in _STOPS.T]
).astype(np.uint8)


def _shrunk(pixels: Pixels, max_side: int | None) -> Pixels:
    height, width = pixels.shape[:2]
    if max_side is None or max(height, width) <= max_side:
        return pixels
    scale = max_side / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def field_colours(signal: Pixels) -> Pixels:
    """RGB for a signal that is 0 over sound wall, and reaches the ends of the scale at -1 and 1."""
    return np.asarray(_FIELD_COLOURS[np.clip(127.5 + 127.5 * signal, 0, 255).astype(np.uint8)])


def _field_map(part: Pixels, whole: Pixels, contrast: float) -> Pixels:
    """The undisturbed field is mid-scale, and the strongest signal reaches an end."""
    level = float(np.median(whole[:: 1 + len(whole) // _PROBES, :: 1 + whole.shape[1] // _PROBES]))
    swing = max(float(whole.max()) - level, level - float(whole.min())) or 1.0
    return field_colours((part.astype(np.float32) - level) * (contrast / swing))


def photograph(part: Pixels, whole: Pixels, contrast: float) -> Pixels:
    """`part` in 8 bits. Of `whole`, only the least and the greatest value matter."""
    if part.dtype == np.uint8:
        return cv2.convertScaleAbs(part, alpha=contrast)
    # Deep images are linear and often use little of their range, so they are stretched and given a gamma.
    low, high = min(float(whole.min()), 0.0), float(whole.max())
    gain = contrast / (high - low or 1.0)

    def shown(values: Pixels) -> Pixels:
        levels: Pixels = np.clip((values - low) * gain, 0, 1) ** (1 / _GAMMA) * 255 + 0.5
        return levels.astype(np.uint8)

    return shown(np.arange(65536.0))[part] if part.dtype == np.uint16 else shown(part)


def picture(
    pixels: Pixels,
    contrast: float = 1.0,
    *,
    box: Box | None = None,
    max_side: int | None = None,
    field: bool = False,
) -> Pixels:
    """8-bit grey or RGB. A `contrast` above 1 brings up faint things, and `field` paints a field map.

    Levels come from the whole of `pixels`, so the crop to `box` looks as it does in the whole picture.
    """
    part = pixels
    if box is not None:
        x, y, width, height = box
        left, top = min(max(x, 0), pixels.shape[1] - 1), min(max(y, 0), pixels.shape[0] - 1)
        part = pixels[top : max(y + height, top + 1), left : max(x + width, left + 1)]
    paint = _field_map if field and pixels.ndim == 2 else photograph
    return paint(_shrunk(part, max_side), pixels, contrast)


def png(shown: Pixels) -> bytes:
    """A picture as a PNG file."""
    # The quickest settings. OpenCV would make three copies of it.
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(shown), level=1, strategy=_RLE, filter=_SUB))
