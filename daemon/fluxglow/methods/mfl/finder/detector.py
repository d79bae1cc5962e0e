"""From a scan to the places of its flaws, for a model that was trained without sizes."""

import numpy as np

from fluxglow.artifacts.model import Model
from fluxglow.domain.examination import Expectation
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.methods.mfl import causes, quality
from fluxglow.methods.mfl.finder.calls import Spot, reference_values, spots
from fluxglow.methods.mfl.finder.maps import Maps, in_cells
from fluxglow.methods.mfl.finder.settings import GRAPH, FinderSettings
from fluxglow.methods.mfl.flaw import Flaw, Survey, even_positions, scene_of
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.locate import MAX_FLAWS
from fluxglow.methods.mfl.reference import require_same


class CellDetector:
    knows_landmarks = False

    def __init__(self, model: Model) -> None:
        self.settings = settings = model.settings(FinderSettings)
        require_same(reference_values(settings.cells), settings.reference, "features", 1e-2)
        self.pixel_format = PixelFormat(channels=1, sample=settings.usable.sample)
        self.wall_mm = settings.wall_mm
        self._graph, self._mm_per_px = model.graph(GRAPH), model.manifest.mm_per_px

    def survey(self, frame: Frame, expected: Expectation) -> Survey:
        """A faulty scan cannot pass, but is still searched: no fault spreads far in these features."""
        settings, usable, cells = self.settings, self.settings.usable, self.settings.cells
        grid, doubts = quality.grid_for(frame, usable)
        seen = health(grid)
        faults = quality.faults(seen, usable)
        doubts += quality.worth_naming(faults)
        grid = quality.repaired(grid, seen, usable) if faults else grid
        grid = frame.resampling(grid) if frame.resampling else grid
        maps = Maps.of(in_cells(grid, cells), cells.wraps)
        found = spots(maps, grid.shape, self._graph.run, cells, settings.limits, settings.threshold)
        if len(found) > MAX_FLAWS:
            doubts.append(causes.SIGNALS_TOO_MANY(most=MAX_FLAWS))
            found = sorted(found, key=lambda spot: -spot.energy)[:MAX_FLAWS]
        swell = np.abs(maps.background).max(axis=0)
        if not swell.max() <= settings.limits.swell:
            doubts.append(causes.FIELD_SWELL(column=int(swell.argmax()) * cells.columns))
        scene = scene_of(frame, grid.shape, self._mm_per_px, settings.mm_per_sensor, cells.wraps)
        measures = {"noise": seen.noise, "level": seen.level, "candidates": len(found)}
        flaws = [self._flaw(spot, len(grid) == usable.sensors) for spot in found]
        return Survey(scene, flaws, doubts, measures, even_positions(scene))

    def _flaw(self, spot: Spot, own_probe: bool) -> Flaw:
        settings, cells = self.settings, self.settings.cells
        sure, called = spot.score >= settings.sure, spot.score >= settings.threshold
        doubt = None if sure else "harmless signals in training sometimes looked like this"
        if not called:
            doubt = "the signal is unlike a flaw's, but stronger than any harmless one in training"
        return Flaw(
            settings.kind,
            spot.x,
            spot.y,
            extent_px=spot.extent,
            box_px=(2 * cells.apart * cells.columns, 2 * cells.apart * cells.rows),
            score=spot.score,
            amplitude=spot.energy,
            doubt=doubt if own_probe else "the scan is from another probe",
            certain=own_probe and (sure or (called and spot.too_strong)),
        )
