"""Whether every piece of a view's surface is inspectable under a recipe, or else accounted for by name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.acceptance import causes
from fluxglow.acceptance.recipe import Limits, Recipe, Zone
from fluxglow.domain.cause import Cause
from fluxglow.domain.coverage import NEVER, CoverageMap
from fluxglow.domain.examination import Pose
from fluxglow.domain.planes import unpacked

Cells = NDArray[np.bool_]

LEAST_GAP = 0.004  # of the surface. A smaller patch is within the error of the map, or of a hand-drawn zone
NAMED_GAPS = 4
FEWEST_PIXELS = 10  # a shorter crack cannot be told from a droplet, however well it is lit
MASK_IT = "first train with a part_mask, since the outline is in doubt; then light it better"


def patches(cells: Cells, surface: Cells) -> list[Cells]:
    """The connected pieces of `cells` that are more than a sliver, the largest first."""
    solid = cv2.morphologyEx(cells.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    count, labels = cv2.connectedComponents(cells.astype(np.uint8))
    areas = np.bincount(labels[(solid > 0) & cells], minlength=count)
    return [labels == label for label in np.argsort(-areas) if areas[label] > LEAST_GAP * surface.sum()]


def smallest_rejectable_mm(limits: Limits) -> float:
    """Of a crack. Where neighbours add up, any relevant one may decide the part."""
    return max(limits.relevant_mm or 0, 0 if limits.on_neighbours else limits.linear_mm or 0)


def resolution_warning(recipe: Recipe, view: int, mm_per_px: float | None) -> str | None:
    """A map compares each place with the best lit, so it cannot show that the whole view is too coarse."""
    limits = (each.under(recipe.limits) for each in recipe.limits_of(view))
    least = min(filter(None, map(smallest_rejectable_mm, limits)), default=0)
    if not (mm_per_px and 0 < least < FEWEST_PIXELS * mm_per_px):
        return None
    return (
        f"a crack of {least:g} mm is {least / mm_per_px:.0f} pixels long in view {view}, "
        "which is too short to be found anywhere in it. Move the camera closer."
    )


@dataclass(frozen=True)
class Coverage:
    """One view's map, under one recipe."""

    map: CoverageMap
    surface: Cells
    wanted_mm: NDArray[np.float64]  # the smallest rejectable crack
    weak: Cells  # that crack cannot be relied on to be found
    named: list[tuple[Zone, Cells]]  # excluded, or left to another view
    drawn: Pose | None  # of the part in the picture that the zones were drawn on
    cell_area: float  # in square mm, or with no scale in pixels

    @classmethod
    def of(
        cls, map: CoverageMap, recipe: Recipe | None, view: int, mm_per_px: float | None, drawn: Pose | None
    ) -> "Coverage":
        surface, shortest = unpacked(map.light) > 0, unpacked(map.shortest_px)
        general, zones = (recipe.limits, recipe.zones_of(view)) if recipe else (Limits(), [])
        placed = [(zone, _cells_of(zone, map.cell_px, surface, drawn)) for zone in zones]
        wanted = np.full(surface.shape, np.inf)
        for zone, cells in placed:
            if zone.limits:
                wanted[cells] = np.minimum(wanted[cells], smallest_rejectable_mm(zone.limits.under(general)))
        wanted[np.isinf(wanted)] = smallest_rejectable_mm(general)
        weak = surface & ((shortest == NEVER) | (shortest * (mm_per_px or 1) > wanted * bool(mm_per_px)))
        named = [(zone, cells) for zone, cells in placed if zone.ignore or zone.covered_by]
        return cls(map, surface, wanted, weak, named, drawn, (map.cell_px * (mm_per_px or 1)) ** 2)

    @property
    def gaps(self) -> list[Cells]:
        """What is weak, and that no zone accounts for."""
        left = self.weak & ~np.any([cells for _, cells in self.named], axis=0)
        return patches(left, self.surface) if left.any() else []

    @property
    def inspected_area(self) -> float:
        left_out = np.any([self.weak, *(cells for zone, cells in self.named if zone.ignore)], axis=0)
        return self.cell_area * float((self.surface & ~left_out).sum())

    def unmet_covers(self, coverage_of: Callable[[int], list["Coverage"]]) -> Iterator[Cause]:
        """Views cannot be laid on each other, but none can cover more surface than it inspects at all."""
        for other in sorted({zone.covered_by for zone, _ in self.named if zone.covered_by}):
            left = self.weak & np.any([cells for z, cells in self.named if z.covered_by == other], axis=0)
            if any(each.inspected_area < self.cell_area * left.sum() for each in coverage_of(other)):
                yield causes.COVER_TOO_SMALL(other=other)

    def percent(self, cells: Cells) -> float:
        return round(100 * float((cells & self.surface).sum() / self.surface.sum()), 1)

    def _box(self, cells: Cells) -> list[int]:
        """With a cell to spare, in the picture that zones are drawn on."""
        points = (np.argwhere(cells)[:, ::-1] + 0.5) * self.map.cell_px
        if self.drawn:
            points = cv2.transform(points[None], self.drawn.matrix)[0]
        low = np.maximum(points.min(axis=0) - 1.5 * self.map.cell_px, 0)
        high = np.minimum(points.max(axis=0) + 1.5 * self.map.cell_px, self.map.size_px)
        return [round(value) for value in (*low, *(high - low))]

    def causes(self) -> Iterator[Cause]:
        for gap in self.gaps[:NAMED_GAPS]:
            least = float(self.wanted_mm[gap].min())
            yield causes.SURFACE_NOT_COVERED(
                percent=self.percent(gap),
                box_px=str(self._box(gap)),
                crack=f"a crack of {least:g} mm" if least else "a small crack",
                remedy=MASK_IT if self.map.outline_in_doubt else "light it better",
            )


def _cells_of(zone: Zone, cell_px: int, grid: Cells, drawn: Pose | None) -> Cells:
    """With no picture that it was drawn on, a zone is taken as drawn with the part in its usual place."""
    corners = np.array([zone.corners], np.float64)
    if drawn:
        corners = np.asarray(cv2.transform(corners, cv2.invertAffineTransform(drawn.matrix)), np.float64)
    cells = np.zeros(grid.shape, np.uint8)
    cv2.fillPoly(cells, [(corners[0] // cell_px).astype(np.int32)], (1,))
    return cells > 0
