"""The detector for stretches of tube or plate: a matched filter, and sizers that labelled flaws taught."""

import numpy as np

from fluxglow.artifacts.model import Model
from fluxglow.domain.examination import Expectation
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.domain.result import Kind
from fluxglow.domain.scene import Scene
from fluxglow.methods.mfl import quality
from fluxglow.methods.mfl.bounds import worst_depth
from fluxglow.methods.mfl.flaw import Flaw, Interval, Survey, even_positions, scene_of
from fluxglow.methods.mfl.locate import Peak
from fluxglow.methods.mfl.reference import verify
from fluxglow.methods.mfl.search import Search, search
from fluxglow.methods.mfl.settings import MflSettings
from fluxglow.methods.mfl.sizing import Sized, Sizing

LOBES = 4  # filter scales that a narrow flaw's signal spans along the scan
LINEAR = 3  # a flaw over this many times longer than it is wide is a crack


class WindowDetector:
    knows_landmarks = False

    def __init__(self, model: Model) -> None:
        self.settings = settings = model.settings(MflSettings)
        verify(settings)
        self.wall_mm = settings.wall_mm
        self.pixel_format = PixelFormat(channels=1, sample=settings.usable.sample)
        self._sizing = Sizing(settings, {name: model.graph(name).run for name in settings.dimensions})
        self._mm_per_px = model.manifest.mm_per_px
        self._mm_per_sensor = settings.mm_per_sensor or self._mm_per_px

    def survey(self, frame: Frame, expected: Expectation) -> Survey:
        settings = self.settings
        scan = quality.check(frame, settings.usable)
        scene = scene_of(frame, scan.shape, self._mm_per_px, self._mm_per_sensor, settings.usable.wraps)
        searches = [search(stretch, settings.signature, settings.detection) for stretch in scan.stretches]
        flaws = [self._flaw(peak, seen, scene) for seen in searches for peak in seen.peaks]
        doubts = [*scan.doubts, *(doubt for seen in searches for doubt in seen.doubts)]
        measures = {"noise": scan.noise, "level": scan.level, "candidates": len(flaws)}
        return Survey(scene, flaws, doubts, measures, even_positions(scene))

    def _greatest(self, scene: Scene) -> dict[str, float]:
        """The greatest sizes possible: the circumference, the scan's length and the wall, where known."""
        columns, rows = scene.size_px
        trained = self.settings.length.trained[1] if self.settings.length else 0
        return {
            "length": max(rows * (self._mm_per_sensor or np.inf), trained),
            "width": columns * (self._mm_per_px or np.inf),
            "depth": self.settings.wall_mm or np.inf,
        }

    def _kind(self, sized: Sized) -> Kind:
        kinds, sizes = self.settings.kinds, sized.sizes
        if not sized.certain:
            return "flaw"
        if "length" not in sizes or "width" not in sizes:
            return kinds[0] if len(kinds) == 1 else "flaw"
        if sizes["length"] > LINEAR * sizes["width"]:
            return "crack"
        # A model that was shown no pit reads one as a short, wide slot, so it cannot say which this is.
        return "pit" if "pit" in kinds else "flaw"

    def _flaw(self, peak: Peak, seen: Search, scene: Scene) -> Flaw:
        settings, sensors = self.settings, seen.stretch.sensors
        sized = self._sizing.size(peak, seen, self._greatest(scene))
        length, width, depth = (sized.sizes.get(name) for name in ("length", "width", "depth"))
        lobes = LOBES * settings.signature.scale_px
        length_px = length / self._mm_per_sensor if length and self._mm_per_sensor else peak.extent
        width_px = width / self._mm_per_px if width and self._mm_per_px else lobes
        y = peak.y
        if not scene.wraps and y > sensors - 1:  # in the rows that keep a flat array's edges apart
            y = sensors - 1 if y < 1.5 * sensors else 0
        worst = worst_depth(sized.sizes, sized.intervals["depth"][1], settings) if depth else None
        return Flaw(
            self._kind(sized),
            seen.stretch.start + peak.x,
            y,
            extent_px=(width_px, length_px),
            box_px=(width_px + 2 * lobes, max(length_px, peak.extent)),
            score=peak.strength / (peak.strength + settings.detection.threshold),
            amplitude=sized.amplitude,
            sizes={name: Interval(size, *sized.intervals[name]) for name, size in sized.sizes.items()},
            worst_depth=worst,
            doubt=sized.doubt,
            certain=sized.certain,
        )
