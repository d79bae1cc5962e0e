"""The geometry of one view as the pages draw it: its scale, its seam, and the boxes round its indications."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from pydantic import JsonValue

from fluxglow.bundle.pulls import ruler
from fluxglow.domain.result import Box, Indication, Result
from fluxglow.domain.scene import Polygon, Scene

SEAM_SHARE = 1 / 5  # of a tube's rows are repeated past each side of its seam
CROP_ROOM = 1.4  # a crop's side, in lengths of what it shows
LEAST_CROP_PX = 48
LANDMARK_REACH_MM = 30
MOST_STRETCHES = 6  # into which a strip is cut for printing
STRETCH_SHAPE = 12  # a stretch is at least this many times as long as the tube is round


@dataclass(frozen=True)
class ShownView:
    scene: Scene
    strip: bool  # a long scan, which is stretched to the height of the screen
    source: str  # the address under which its pictures are
    placed: bool = True  # positions along it are known to count from the tube's start

    @property
    def width(self) -> int:
        return self.scene.size_px[0]

    @property
    def height(self) -> int:
        return self.scene.size_px[1]

    @property
    def aspect(self) -> float:
        """A row's height, in widths of a column."""
        along, down = self.scene.mm_per_px, self.scene.mm_per_row
        return down / along if along and down else 1.0

    @property
    def margin(self) -> int:
        return math.ceil(self.height * SEAM_SHARE) if self.scene.wraps else 0

    @property
    def shifts(self) -> list[int]:
        """Where the image is drawn. Copies above and below make a flaw across a tube's seam whole."""
        return [-self.height, 0, self.height] if self.scene.wraps else [0]

    @property
    def along(self) -> list[tuple[float, float]]:
        return ruler(self.scene)

    def position(self, column: int) -> str:
        if not self.placed:
            return f"column {column}"
        return f"{np.interp(column, *np.transpose(self.along)):z.0f} {'mm' if self.scene.mm_per_px else 'px'}"

    def hidden_by_rings(self, found: Indication) -> bool:
        """A landmark is so near that its signal would hide the flaw's. Thinning's own signal is a ring."""
        reach = LANDMARK_REACH_MM / (self.scene.mm_per_px or 1)
        near = any(abs(mark.x_px - found.x_px) < reach for mark in self.scene.landmarks)
        return near and found.kind != "thinning"

    @property
    def layout(self) -> dict[str, JsonValue]:
        """For the page's scripts."""
        names = ("source", "width", "height", "margin", "aspect", "strip", "along", "placed")
        return {name: getattr(self, name) for name in names} | {
            "number": self.scene.view,
            "mmPerPx": self.scene.mm_per_px,
        }

    @property
    def stretches(self) -> list[tuple[int, int]]:
        """The first column and the width of each line on paper."""
        count = min(MOST_STRETCHES, max(1, int(self.width / self.height / self.aspect / STRETCH_SHAPE)))
        cuts = [self.width * number // count for number in range(count + 1)]
        return [(start, stop - start) for start, stop in pairwise(cuts)]

    def box_of(self, found: Indication) -> Box:
        """A box that stops at a tube's seam is continued past it, evenly about the flaw's centre."""
        x, y, width, height = found.box_px
        if not (self.scene.wraps and height < self.height and (y == 0 or y + height == self.height)):
            return found.box_px
        reach = max(found.y_px - y, y + height - 1 - found.y_px)
        return x, found.y_px - reach, width, min(2 * reach + 1, self.height)

    def crosses_seam(self, found: Indication) -> bool:
        _, y, _, height = self.box_of(found)
        return self.scene.wraps and height < self.height and (y < 0 or y + height > self.height)

    def frame_of(self, found: Indication) -> tuple[float, float, float, float]:
        """Its box, with a gap so that the line hides none of it."""
        x, y, width, height = self.box_of(found)
        gap = max(6, min(self.width, self.height) // 100)
        if self.scene.wraps and height >= self.height:  # all the way round
            return x - gap, -self.margin, width + 2 * gap, height + 2 * self.margin
        rows = min(gap / self.aspect, self.height / 40) if self.strip else gap / self.aspect
        return x - gap, y - rows, width + 2 * gap, height + 2 * rows

    def surroundings(self, box: Box) -> Box:
        """A square on the part round `box`, moved and cut to lie inside the image, except across a seam."""
        x, y, width, height = box
        side = max(LEAST_CROP_PX, CROP_ROOM * max(width, height * self.aspect))
        across, down = min(round(side), self.width), min(math.ceil(side / self.aspect), self.height)
        left, top = x + width // 2 - across // 2, y + height // 2 - down // 2
        top = top if self.scene.wraps else min(max(top, 0), self.height - down)
        return min(max(left, 0), self.width - across), top, across, down

    def length_of(self, line: Polygon) -> float:
        """In columns."""
        return sum(math.hypot(x1 - x0, (y1 - y0) * self.aspect) for (x0, y0), (x1, y1) in pairwise(line))

    def measure(self, columns: float, decimals: int = 2) -> str:
        scale = self.scene.mm_per_px
        return f"{columns * scale:.{decimals}f} mm" if scale else f"{columns:.0f} px"


def scaled_views(result: Result) -> dict[int, ShownView]:
    """To measure with. They have no pictures."""
    return {scene.view: ShownView(scene, False, "") for scene in result.scenes}


def box_round(line: Polygon) -> Box:
    xs, ys = zip(*line, strict=True)
    return min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1
