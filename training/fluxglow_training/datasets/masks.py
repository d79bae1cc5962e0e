"""From a label to the crack mask of its decoded image."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from PIL import Image

from fluxglow.domain.frame import Frame, Pixels
from fluxglow.errors import DataError, UnusableImageError
from fluxglow.imaging.decode import read_layers
from fluxglow.imaging.orientation import swaps_axes, upright
from fluxglow_training.datasets.samples import Mask
from fluxglow_training.datasets.shapes import Drawing

DrawnOn = Literal["upright", "stored"]

_MAX_CLASS = 32  # a mask that stays below this holds class numbers, not shades
_FEW_LEVELS = 2
_EDGE_PX = 11  # a soft edge is cut at half the strongest level within this window
_JPEG_RINGING = 1 / 4  # of the strongest level


def _turn(size: tuple[int, ...], frame: Frame, drawn_on: DrawnOn | None, path: Path) -> int | None:
    """The orientation that puts a label of `size` on `frame`. None if the size fits either way."""
    height, width = frame.pixels.shape[:2]
    stored = (width, height) if swaps_axes(frame.orientation) else (height, width)
    if size not in ((height, width), stored):
        raise DataError(f"{path}: is for an image of {size[1]}x{size[0]}, but the image is {width}x{height}")
    if frame.orientation == 1 or stored != (height, width):
        return 1 if size == (height, width) else frame.orientation
    return {"upright": 1, "stored": frame.orientation, None: None}[drawn_on]


def _strength(layers: Pixels, path: Path) -> Pixels:
    """How strongly each pixel is marked."""
    if layers.ndim == 2:
        return layers
    if layers.shape[2] == 3:
        return np.asarray(layers.max(axis=2))
    colour, alpha = layers[..., :-1].max(axis=2), layers[..., -1]
    if alpha.min() == alpha.max():
        return np.asarray(colour)
    if np.count_nonzero(alpha) < alpha.size / 2:
        return alpha  # paint of any colour on a clear layer
    if not colour[alpha > 0].any():
        raise DataError(f"{path}: is black with transparent holes; paint cracks white on black")
    return np.where(alpha > 0, colour, 0)


def _marked(strength: Pixels, path: Path) -> Mask:
    peak = float(strength.max())
    marked = np.asarray(strength > 0)
    if peak == 0:
        return marked
    # Soft edges leave many levels. With only a few, each is a class or a colour, and marks in full.
    if strength.dtype.kind == "u" and (peak < _MAX_CLASS or len(np.unique(strength[marked])) <= _FEW_LEVELS):
        return marked
    # Against the level nearby, not the mask's highest: a blurred hairline or a second colour is fainter.
    nearby = cv2.dilate(np.ascontiguousarray(strength), np.ones((_EDGE_PX, _EDGE_PX), np.uint8))
    marked[marked] = strength[marked] >= nearby[marked] / 2
    with path.open("rb") as file:
        lossy = file.read(2) == b"\xff\xd8"
    return marked & (strength >= peak * _JPEG_RINGING) if lossy else marked


def _check_blank(path: Path) -> None:
    """A mask can look blank, and yet have been drawn on."""
    with Image.open(path) as saved:
        if saved.mode == "P" and len(saved.getcolors() or []) > 1:
            raise DataError(f"{path}: has marks, but its palette shows them as black; save it as grey")


def painted_mask(path: Path, drawn_on: DrawnOn | None, frame: Frame) -> Mask:
    try:
        layers = read_layers(path)
    except UnusableImageError as error:
        raise DataError(f"mask {error}") from None
    mask = _marked(_strength(layers.pixels, path), path)
    if not mask.any() and not layers.grid:
        _check_blank(path)
    if np.count_nonzero(mask) > mask.size / 2:
        raise DataError(f"{path}: marks most of the image; a mask is black except on cracks")
    turn = _turn(mask.shape, frame, "upright" if layers.orientation != 1 else drawn_on, path)
    if turn is None and mask.any():
        raise DataError(
            f"{path}: its image has an EXIF orientation, and the mask fits either way round; "
            'set labels_drawn_on = "upright" or "stored" in dataset.toml'
        )
    return upright(mask.view(np.uint8), turn or 1).view(np.bool_)


def drawn_mask(drawing: Drawing, path: Path, drawn_on: DrawnOn | None, frame: Frame) -> Mask:
    height, width = drawing.size or frame.pixels.shape[:2]
    if drawing.size is None and drawn_on == "stored" and swaps_axes(frame.orientation):
        height, width = width, height
    turn = _turn((height, width), frame, drawn_on or "upright", path)  # labelling tools show images upright
    canvas = np.zeros((height, width), np.uint8)
    for shape in drawing.shapes:
        if not shape.draw(canvas, (width, height) if drawing.fractions else (1, 1)):
            raise DataError(f"{path}: a shape labelled {shape.label!r} is empty or lies outside its image")
    return upright(canvas, turn or 1).view(np.bool_)


def no_cracks(frame: Frame) -> Mask:
    return np.zeros(frame.pixels.shape[:2], np.bool_)
