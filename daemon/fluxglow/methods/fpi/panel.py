"""A penetrant panel's known defects, found and compared with no model, so that one check serves every recipe.

The defects are the thin bright lines of the baseline picture. A later picture is laid on that one, and its
light is measured along those same lines.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Frame
from fluxglow.domain.result import Box

Plane = NDArray[np.float32]

# Lengths are in points of the binned picture. The figures were set on simulated panels.
MOST_POINTS = 2000  # along its longer side
WIDEST_LINE = 15  # a wider mark is background
LEAST_LINE = 15
LINEAR_RATIO = 4  # length over width; two droplets side by side come to 3
LEAST_HEIGHT = 8  # standard deviations of the background's grain
MOST_DEFECTS = 24
UNEVEN = 2  # where the background changes by this factor lies the panel's edge, whose glow is no defect
TURNS = np.arange(-12, 12.1, 1.5)  # degrees by which a panel may lie otherwise than in the baseline
COARSE, NUDGE = 4, 6  # points to one of the search for the panel; how far each defect is sought from there
GAMMA = 2.2  # of an 8-bit photograph
CLIPPED = 0.95  # of full scale
SPREAD = 7  # light is summed over a square this wide, so that a slight change of focus takes none from a line


@dataclass(frozen=True)
class Defect:
    box_px: Box
    length_px: float
    width_px: float
    height: float  # above its background, as a share of full scale
    blue_share: float | None  # of its light; None if it is dark, grey, or so bright that it turns white
    ridge: tuple[NDArray[np.intp], NDArray[np.intp]]  # the rows and columns of the points along it

    @property
    def centre_px(self) -> tuple[int, int]:
        x, y, width, height = self.box_px
        return x + width // 2, y + height // 2


@dataclass(frozen=True)
class Change:
    """Of one defect, as ratios to the baseline's."""

    defect: Defect
    brightness: float
    length: float
    sharpness: float  # its peak, for the light that it gives


class PanelPicture:
    def __init__(self, frame: Frame, *, dark: bool = False) -> None:
        """With `dark`, the defects are darker than the panel, as with visible dye."""
        pixels = frame.pixels
        self.size_px = pixels.shape[1], pixels.shape[0]
        self.step = -(-max(self.size_px) // MOST_POINTS)
        shrink = 1 / self.step
        small = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA).astype(
            np.float32
        )
        small = np.maximum(small / (np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1), 0)
        light = np.atleast_3d(cv2.blur(small**GAMMA if pixels.dtype == np.uint8 else small, (3, 3)))
        square = np.ones((WIDEST_LINE, WIDEST_LINE), np.uint8)
        added = np.atleast_3d(
            cv2.morphologyEx(light, cv2.MORPH_BLACKHAT if dark else cv2.MORPH_TOPHAT, square)
        )
        heights = added.mean(axis=2)
        self.heights: Plane = heights - np.float32(np.median(heights))
        ground = light.mean(axis=2) + (heights if dark else -heights)
        self.level = float(np.median(ground))
        # Bare metal reflects the lamp's violet, to which a film of penetrant adds little.
        self.lamp = float(np.median(light[..., -1]))
        # One level of the file is the least grain, or a picture with no noise would be all defects.
        self.grain = max(float(np.quantile(self.heights, 0.84)), 1 / 255**GAMMA)
        about = np.ones((2 * WIDEST_LINE + 1,) * 2, np.uint8)
        self._even = (
            cv2.dilate(ground, about) <= UNEVEN * cv2.erode(ground, about) + LEAST_HEIGHT * self.grain
        )
        self._colours = None if dark or added.shape[2] < 3 else added
        self._clipped = np.atleast_3d(small).max(axis=2) >= CLIPPED

    def defects(self) -> list[Defect]:
        """The strongest first. Droplets are round, and lint glows blue, so neither is among them."""
        # Against the nearby peak, so that a crack's faint end is as much of it as its bright middle, and
        # fainter dirt that touches it is not.
        peaks = cv2.dilate(self.heights, np.ones((WIDEST_LINE,) * 2, np.uint8))
        cores = (self.heights > LEAST_HEIGHT * self.grain / 2) & (self.heights >= peaks / 2)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(cores.view(np.uint8))
        long = np.flatnonzero(np.hypot(stats[:, 2], stats[:, 3]) >= LEAST_LINE)
        found = [self._defect(labels, label, stats[label, :4]) for label in long.tolist() if label]
        lines = sorted((each for each in found if each), key=lambda each: -each.height)
        return lines[:MOST_DEFECTS]

    def _defect(self, labels: NDArray[np.generic], label: int, box: NDArray[np.generic]) -> Defect | None:
        x, y, width, height = map(int, box)
        window = np.s_[y : y + height, x : x + width]
        heights, core = self.heights[window], np.asarray(labels[window] == label)
        rows, columns = np.nonzero(core)
        length = math.hypot(width, height)
        across = 2 * float(cv2.distanceTransform(np.pad(core, 1).view(np.uint8), cv2.DIST_L2, 3).max()) - 1
        ridge, level = (rows + y, columns + x), float(heights[core].mean())
        if length < max(LEAST_LINE, LINEAR_RATIO * across) or level < LEAST_HEIGHT * self.grain:
            return None
        blue_share = None
        if self._colours is not None:
            colours = self._colours[ridge]
            if np.mean(colours[:, 2] > colours[:, 1]) > 0.5:
                return None
            if self._clipped[ridge].mean() < 0.25:
                blue_share = float(np.median(colours[:, 2] / colours.sum(axis=1)))
        if self._even[ridge].mean() < 0.5:
            return None
        step = self.step
        box_px = x * step, y * step, width * step, height * step
        return Defect(box_px, length * step, across * step, level, blue_share, ridge)


def _coarse(heights: Plane) -> Plane:
    """The root keeps one bright droplet from outweighing the cracks."""
    shrink = 1 / COARSE
    small = cv2.resize(
        np.sqrt(np.maximum(heights, 0)), None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA
    )
    return np.asarray(small - small.mean(), np.float32)


def _laid_on(known: Plane, heights: Plane, reach: int) -> Plane:
    """`heights`, turned and moved by up to `reach` to where they best cover the `known` defects."""
    template, margin = _coarse(known), min(reach // COARSE + 1, max(known.shape) // COARSE)
    searched = np.pad(_coarse(heights), margin)
    centre, size = (np.array(template.shape[::-1]) - 1) / 2, template.shape[::-1]

    def best(degrees: float) -> tuple[float, float, NDArray[np.float64]]:
        turned = cv2.warpAffine(template, cv2.getRotationMatrix2D(centre, degrees, 1), size)
        _, fit, _, place = cv2.minMaxLoc(cv2.matchTemplate(searched, turned, cv2.TM_CCORR))
        return (
            fit / (float(np.linalg.norm(turned)) + 1e-9),
            degrees,
            np.subtract(place, margin) * float(COARSE),
        )

    _, degrees, shift = max(map(best, TURNS), key=lambda each: each[0])
    _, degrees, shift = max(map(best, degrees + np.arange(-0.75, 0.8, 0.25)), key=lambda each: each[0])
    matrix = cv2.getRotationMatrix2D((np.array(known.shape[::-1]) - 1) / 2, degrees, 1)
    matrix[:, 2] = matrix[:, 2] + shift
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(heights, matrix, known.shape[::-1], flags=flags), np.float32)


def changes(baseline: PanelPicture, now: PanelPicture, reach_px: float) -> list[Change]:
    """For each of the baseline's defects. The pictures are of one size."""
    defects, known = baseline.defects(), np.zeros_like(baseline.heights)
    for defect in defects:
        known[defect.ridge] = baseline.heights[defect.ridge]
    laid = np.pad(_laid_on(known, now.heights, int(reach_px / now.step)), NUDGE)
    nudges = [(down, across) for down in range(2 * NUDGE + 1) for across in range(2 * NUDGE + 1)]
    summed_before, summed_now = (cv2.blur(each, (SPREAD, SPREAD)) for each in (baseline.heights, laid))
    found = []
    for defect in defects:
        (rows, columns), before = defect.ridge, known[defect.ridge]
        places = ((rows + down, columns + across) for down, across in nudges)
        place = max(places, key=lambda each: before @ laid[each])
        # Medians, since a droplet on a crack must not make up for the rest of it.
        ratios = laid[place] / before
        peak = max(float(np.median(ratios)), 0)
        light = max(float(np.median(summed_now[place] / summed_before[defect.ridge])), 0)
        length = float(np.mean(ratios >= min(peak, 1) / 2))
        found.append(Change(defect, light, length, peak / light if light else 0))
    return found
