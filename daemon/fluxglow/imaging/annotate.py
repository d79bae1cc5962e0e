"""Pictures with verdicts, outlines and labels drawn on them."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from fluxglow.domain.finding import Finding
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box, Verdict
from fluxglow.imaging.picture import picture

Colour = tuple[int, int, int]

LABEL: Colour = (255, 0, 255)  # no penetrant, dye or field map is magenta
VERDICTS: dict[Verdict, Colour] = {"fail": (255, 60, 50), "review": (255, 190, 0), "pass": (90, 220, 120)}
_OUTLINE: Colour = (235, 235, 235)
_ZONE: Colour = (0, 200, 255)
_IGNORED: Colour = (160, 160, 160)
_LONG_SIDE = range(800, 2400)  # a picture is enlarged or shrunk to lie in this
_STRIP_HEIGHT = 256  # a scan is stretched to at least this
_CLEARANCE = 5  # pixels between a mark and the line round it
_LINE_HEIGHT = 20
_MAX_LINES = 12


class Overlay:
    """An image at a size for looking at. Places are given in the image's own pixels."""

    def __init__(self, pixels: Pixels, field: bool) -> None:
        height, width = pixels.shape[:2]
        long = max(height, width)
        zoom = min(max(long, _LONG_SIDE.start), _LONG_SIDE.stop) / long
        # A tube's scan is thousands of columns by a few sensors, and shrinking it would lose its flaws.
        across, down = (max(zoom, 1), max(zoom, _STRIP_HEIGHT / height)) if field else (zoom, zoom)
        shown = picture(pixels, max_side=round(long * across), field=field)
        size = max(1, round(width * across)), max(1, round(height * down))
        shown = cv2.resize(shown, size, interpolation=cv2.INTER_NEAREST)
        self.pixels = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if shown.ndim == 2 else shown
        self._zoom = np.array([across, down])

    def _write(self, text: str, x: int, y: int, colour: Colour) -> None:
        height, width = self.pixels.shape[:2]
        (length, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        x, y = max(0, min(x, width - length)), min(max(y, 14), height - 4)
        cv2.rectangle(self.pixels, (x, y - 13), (x + length, y + 3), (0, 0, 0), cv2.FILLED)
        cv2.putText(self.pixels, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)

    def polygon(self, corners: Sequence[tuple[float, float]], colour: Colour, name: str = "") -> None:
        points = np.rint((np.array(corners) + 0.5) * self._zoom).astype(np.int32)
        cv2.polylines(self.pixels, [points], True, colour, 1, cv2.LINE_AA)
        if name:
            x, y = points[points.sum(axis=1).argmin()].tolist()
            self._write(name, x + 3, y + 16, colour)

    def box(self, box: Box, colour: Colour, name: str) -> None:
        left, top = (np.rint(np.array(box[:2]) * self._zoom).astype(int) - _CLEARANCE).tolist()
        right, bottom = (np.rint(np.add(box[:2], box[2:]) * self._zoom).astype(int) + _CLEARANCE).tolist()
        cv2.rectangle(self.pixels, (left, top), (right, bottom), colour, 2)
        self._write(name, left, top - 6, colour)

    def mask(self, mask: Pixels, colour: Colour) -> None:
        """A line round what is marked, which leaves it to be seen. Shrinking loses no hairline."""
        size = self.pixels.shape[1::-1]
        shown = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
        sides = _CLEARANCE + 2, _CLEARANCE + 4
        inner, outer = (cv2.dilate(shown.view(np.uint8), np.ones((n, n), np.uint8)) for n in sides)
        self.pixels[outer > inner] = colour

    def caption(self, lines: Iterable[tuple[str, Colour]]) -> None:
        """Text below the picture."""
        for text, colour in lines:
            extra = max(0, _LONG_SIDE.start - self.pixels.shape[1])
            self.pixels = np.pad(self.pixels, ((0, _LINE_HEIGHT), (0, extra), (0, 0)))
            self._write(text, 4, len(self.pixels) - 6, colour)


def annotated(pixels: Pixels, finding: Finding, field: bool) -> Pixels:
    """One view, with the part's outline, zones and landmarks, its numbered indications, and the verdict."""
    canvas = Overlay(pixels, field)
    for scene in finding.scenes:
        for polygon in scene.outline_px:
            canvas.polygon(polygon, _OUTLINE)
        for zone in scene.zones:
            if zone.polygon_px:
                name = f"{zone.name} (ignored)" if zone.ignore else zone.name
                canvas.polygon(zone.polygon_px, _IGNORED if zone.ignore else _ZONE, name)
        for mark in scene.landmarks:
            canvas.polygon([(mark.x_px, 0), (mark.x_px, len(pixels) - 1)], _OUTLINE, mark.kind)
    lines = [(finding.verdict.upper(), VERDICTS[finding.verdict])]
    for number, found in enumerate(finding.indications, 1):
        canvas.box(found.box_px, VERDICTS[found.verdict], str(number))
        lines.append((f"{number}: {found.rule}", VERDICTS[found.verdict]))
    ruled = {found.rule for found in finding.indications}
    lines[1:1] = [(reason, VERDICTS["review"]) for reason in finding.reasons if reason not in ruled]
    more = [(f"and {len(lines) - _MAX_LINES} more", _OUTLINE)] * (len(lines) > _MAX_LINES)
    canvas.caption([*lines[:_MAX_LINES], *more])
    return canvas.pixels
