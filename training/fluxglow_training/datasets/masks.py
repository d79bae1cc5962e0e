"""From a label to the crack mask of its decoded image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Frame
from fluxglow.imaging.orientation import swaps_axes, upright
from fluxglow_training.datasets.paint import Paint
from fluxglow_training.datasets.samples import DrawnOn, Mask
from fluxglow_training.datasets.shapes import ImageShapes, Outline, Shape

_LABEL_RAW = (
    "A camera's JPEG shows less of the scene than its RAW file, so labels do not carry over. "
    "Label the pictures that `fluxglow dataset preview` writes of RAW files"
)


def _turn(size: tuple[int, ...], frame: Frame, drawn_on: DrawnOn | None, path: Path) -> int | None:
    """The EXIF orientation that puts a label of `size` on `frame`. None if the size cannot tell."""
    height, width = frame.pixels.shape[:2]
    stored = (width, height) if swaps_axes(frame.orientation) else (height, width)
    if size not in ((height, width), stored):
        remedy = f". {_LABEL_RAW}" if frame.raw else ""
        raise DataError(
            f"{path}: is for an image of {size[1]}x{size[0]}, but the image is {width}x{height}{remedy}"
        )
    if frame.orientation == 1 or stored != (height, width):
        return 1 if size == (height, width) else frame.orientation
    return {"upright": 1, "raw": 1, "stored": frame.orientation, None: None}[drawn_on]


@dataclass(frozen=True)
class PaintedLabel:
    path: Path
    drawn_on: DrawnOn | None
    classes: frozenset[str] | None  # those that are cracks; None for all

    def mask(self, frame: Frame) -> Mask:
        mask = self.painted(frame)
        if np.count_nonzero(mask) > mask.size / 2:
            raise DataError(f"{self.path}: marks most of the image; a mask is black except on cracks")
        return mask

    def painted(self, frame: Frame) -> Mask:
        paint = Paint(self.path)
        mask = paint.mask(self.classes)
        turn = _turn(mask.shape, frame, "upright" if paint.orientation != 1 else self.drawn_on, self.path)
        if turn is None and mask.any():
            raise DataError(
                f"{self.path}: its image has an EXIF orientation, and the mask fits either way round; "
                'set labels_drawn_on = "upright" or "stored" in dataset.toml'
            )
        return upright(mask.view(np.uint8), turn or 1).view(np.bool_)


@dataclass(frozen=True)
class DrawnLabel:
    path: Path
    drawn_on: DrawnOn | None
    drawing: ImageShapes  # of the cracks alone

    def mask(self, frame: Frame, painted: Mask | None = None) -> Mask:
        """A box that only bounds an outline, or some of the `painted` marks, adds nothing to them."""
        drawing, path = self.drawing, self.path
        if frame.raw and drawing.size is None and drawing.shapes and self.drawn_on != "raw":
            raise DataError(
                f"{path}: does not say what picture it was drawn on, and its image is RAW. {_LABEL_RAW}, "
                'or set labels_drawn_on = "raw" in dataset.toml if the picture showed the whole RAW frame'
            )
        height, width = drawing.size or frame.pixels.shape[:2]
        if drawing.size is None and self.drawn_on == "stored" and swaps_axes(frame.orientation):
            height, width = width, height
        turn = _turn((height, width), frame, self.drawn_on or "upright", path)  # as tools show images
        canvas, scale = np.zeros((height, width), np.uint8), (width, height) if drawing.fractions else (1, 1)
        boxes = [shape for shape in drawing.shapes if isinstance(shape, Outline) and shape.kind == "box"]
        self._draw(canvas, scale, [shape for shape in drawing.shapes if shape not in boxes])
        finer = canvas | painted if painted is not None and turn == 1 else canvas
        self._draw(canvas, scale, [box for box in boxes if not box.bounds(finer, scale)])
        return upright(canvas, turn or 1).view(np.bool_)

    def _draw(self, canvas: NDArray[np.uint8], scale: tuple[int, int], shapes: Sequence[Shape]) -> None:
        for shape in shapes:
            over = self.drawing.cut_outs.get(shape)
            layer = np.zeros_like(canvas) if over else canvas
            if not shape.draw(layer, scale):
                raise DataError(
                    f"{self.path}: a shape labelled {shape.label!r} is empty or lies outside its image"
                )
            if over:
                ground = np.zeros_like(canvas)
                for each in over:
                    each.draw(ground, scale)
                if not (left := layer > ground).any():
                    raise DataError(
                        f"{self.path}: a shape labelled {shape.label!r} lies wholly under a background"
                    )
                canvas |= left


def united(painted: Sequence[PaintedLabel], drawn: Sequence[DrawnLabel], frame: Frame) -> Mask:
    mask = np.zeros(frame.pixels.shape[:2], np.bool_)
    for paint in painted:
        mask |= paint.mask(frame)
    return reduce(np.logical_or, (label.mask(frame, mask) for label in drawn), mask)
