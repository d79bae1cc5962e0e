"""Pictures of misses and false calls."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from fluxglow.domain.finding import Finding
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box
from fluxglow.imaging.picture import picture, png
from fluxglow.runtime.progress import track

_SIDE = 240
_LEAST_PX = 64
_MARK = (255, 0, 255)


def place_of(box: Box, finding: Finding | None) -> str:
    """Along the tube where that is known, and otherwise the box's centre in pixels."""
    for found in finding.indications if finding else ():
        if found.box_px == box and found.position_mm is not None:
            return f"{found.position_mm:.0f} mm"
    return f"{box[0] + box[2] // 2}, {box[1] + box[3] // 2}"


def crop(pixels: Pixels, box: Box, field: bool) -> Pixels:
    """The box and its surroundings, with the box marked clear of what is in it."""
    corner, extent, whole = np.array(box[:2]), np.array(box[2:]), np.array(pixels.shape[1::-1])
    size = np.minimum(max(_LEAST_PX, int(1.5 * extent.max())), whole)
    start = np.clip(corner + extent // 2 - size // 2, 0, whole - size)
    shown = picture(pixels, box=(*start.tolist(), *size.tolist()), field=field)
    zoom = np.full(2, _SIDE / size.max())
    if field:  # a tube's scan is thousands of readings long, and only a few sensors high
        zoom = np.maximum(zoom, _SIDE / 2 / size)
    wanted = np.maximum(np.rint(size * zoom), 1).astype(int)
    shown = cv2.resize(shown, np.minimum(size, wanted).tolist(), interpolation=cv2.INTER_AREA)
    shown = cv2.resize(shown, wanted.tolist(), interpolation=cv2.INTER_NEAREST)
    shown = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if shown.ndim == 2 else shown
    low, high = ((corner - start) * zoom - 6).astype(int), ((corner + extent - start) * zoom + 6).astype(int)
    return cv2.rectangle(shown, np.maximum(low, 0).tolist(), np.minimum(high, wanted - 1).tolist(), _MARK)


def crops(places: Sequence[tuple[Path, Box]], read: Callable[[Path], Pixels], field: bool) -> list[bytes]:
    """A PNG of each place. Each image is decoded once, and one at a time is held."""
    boxes: dict[Path, list[Box]] = {}
    for image, box in places:
        boxes.setdefault(image, []).append(box)
    made: dict[tuple[Path, Box], bytes] = {}
    for image, its_boxes in track(boxes.items(), "Drawing pictures"):
        pixels = read(image)
        made |= {(image, box): png(crop(pixels, box, field)) for box in its_boxes}
    return [made[place] for place in places]
