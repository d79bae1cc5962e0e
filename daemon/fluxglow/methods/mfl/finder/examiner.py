"""From a scan to the places of its flaws, for a model that was trained without sizes."""

import numpy as np

from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.domain.result import Indication
from fluxglow.domain.scene import Scene
from fluxglow.errors import UnusableImageError
from fluxglow.methods.mfl import causes, quality
from fluxglow.methods.mfl.finder.calls import Spot, reference_values, spots
from fluxglow.methods.mfl.finder.maps import Maps, in_cells
from fluxglow.methods.mfl.finder.settings import GRAPH, FinderSettings
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.locate import MAX_FLAWS
from fluxglow.methods.mfl.placing import place, scene_of
from fluxglow.methods.mfl.reference import require_same
from fluxglow.model import Model


class FinderExaminer:
    needs_system_check = True

    def __init__(self, model: Model) -> None:
        self.settings = settings = model.settings(FinderSettings)
        require_same(reference_values(settings.cells), settings.reference, "features", 1e-2)
        self.pixel_format = PixelFormat(channels=1, sample=settings.usable.sample)
        self._graph, self._mm_per_px = model.graph(GRAPH), model.manifest.mm_per_px

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        """A faulty scan cannot pass, but is still searched: no fault spreads far in these features."""
        settings, usable, cells = self.settings, self.settings.usable, self.settings.cells
        grid = quality.grid_for(frame, usable)
        if len(grid) != usable.sensors:
            raise UnusableImageError(quality.wrong_size(grid.shape, usable))
        seen, maps = health(grid), Maps.of(in_cells(grid, cells), cells.wraps)
        found = spots(maps, grid.shape, self._graph.run, cells, settings.limits, settings.threshold)
        if len(found) > MAX_FLAWS:
            raise UnusableImageError(causes.SIGNALS_TOO_MANY(most=MAX_FLAWS))
        doubts = list(quality.faults(seen, usable).values())[:1]
        swell = np.abs(maps.background).max(axis=0)
        if swell.max() > settings.limits.swell:
            doubts.append(causes.FIELD_SWELL(column=int(swell.argmax()) * cells.columns))
        scene = scene_of(frame, grid.shape, self._mm_per_px, settings.mm_per_sensor, cells.wraps)
        measures = {"noise": seen.noise, "level": seen.level, "candidates": len(found)}
        return Examination([self._indication(spot, scene) for spot in found], scene, doubts, measures)

    def _doubt(self, spot: Spot) -> str | None:
        if spot.score >= self.settings.sure or (spot.too_strong and spot.score >= self.settings.threshold):
            return None
        if spot.too_strong:
            return "the signal is unlike a flaw's, but stronger than any harmless one in training"
        return "harmless signals in training sometimes looked like this"

    def _indication(self, spot: Spot, scene: Scene) -> Indication:
        cells = self.settings.cells
        width, length = 2 * cells.apart * cells.columns, 2 * cells.apart * cells.rows
        return Indication(
            **place(spot.x, spot.y, width, length, scene),
            kind=self.settings.kind,
            score=round(spot.score, 4),
            length_px=spot.extent[1],
            width_px=spot.extent[0],
            amplitude=float(f"{spot.energy:.4g}"),
            doubt=self._doubt(spot),
        )
