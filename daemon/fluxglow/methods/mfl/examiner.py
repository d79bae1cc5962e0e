"""From a scan to sized flaws."""

from dataclasses import dataclass

import numpy as np

from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.domain.result import Indication, Intervals
from fluxglow.domain.scene import Scene
from fluxglow.errors import ModelError
from fluxglow.methods.mfl import features, quality
from fluxglow.methods.mfl.features import Signal
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field, Peak
from fluxglow.methods.mfl.neighbours import isolate, neighbours_of, overlap
from fluxglow.methods.mfl.reference import reference_values
from fluxglow.methods.mfl.search import Search, search
from fluxglow.methods.mfl.settings import DIMENSIONS, Dimension, Familiar, MflSettings, Spread
from fluxglow.model import Model

SMALLEST = 0.1  # no estimate is under this share of the smallest size trained on
UNEXPLAINED = 0.3  # of the change in a size when the neighbours are taken out
SWAMPED = 4  # neighbours that widen an interval this many times leave the size in doubt


@dataclass(frozen=True)
class Estimate:
    sizes: Floats  # by dimension
    halves: Floats  # of their intervals
    doubt: str | None


def half_interval(spread: Spread, size: Floats, strength: Floats) -> Floats:
    return np.asarray(spread.factor * size**spread.power * np.hypot(1, spread.knee / strength))


def shape_distance(familiar: Familiar, rows: Floats) -> Floats:
    shapes = rows[:, features.SHAPE_COLUMNS] - np.array(familiar.centre)
    return np.asarray(np.linalg.norm(shapes @ np.array(familiar.axes), axis=1))


def _verify(settings: MflSettings) -> None:
    advice = "train the model again with this version"
    if tuple(settings.features) != features.NAMES or set(settings.usable.ranges) != set(quality.CAUSES):
        raise ModelError(f"the model's features are not the ones that this version computes; {advice}")
    computed = reference_values(settings.signature, settings.texture)
    if len(computed) != len(settings.reference) or not np.allclose(computed, settings.reference, 1e-3, 1e-4):
        raise ModelError(f"this version computes the model's features differently; {advice}")


class MflExaminer:
    needs_system_check = True

    def __init__(self, model: Model) -> None:
        self.settings = model.settings(MflSettings)
        _verify(self.settings)
        self.pixel_format = PixelFormat(channels=1, sample=self.settings.usable.sample)
        self._graphs = [model.graph(name) for name in DIMENSIONS]
        self._dimensions: list[Dimension] = [getattr(self.settings, name) for name in DIMENSIONS]
        self._mm_per_px = model.manifest.mm_per_px

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        settings = self.settings
        seen = search(frame, settings.usable, settings.signature, settings.detection)
        indications = [self._indication(self._size(peak, seen), peak, seen) for peak in seen.peaks]
        rows, columns = seen.scan.field.shape
        scene = Scene(size_px=(columns, rows), mm_per_px=self._mm_per_px, wraps=True)
        causes = [UNUSABLE_IMAGE(problem=doubt) for doubt in seen.doubts]
        return Examination(indications, scene, causes, seen.measures)

    def _estimate(self, field: Field, peak: Peak, noise: float) -> Estimate:
        signal = features.measure(field, peak, self.settings.signature, self.settings.texture, noise)
        sizes, halves = np.empty((2, len(DIMENSIONS)))
        for index, (graph, dimension) in enumerate(zip(self._graphs, self._dimensions, strict=True)):
            sizes[index] = max(graph.run(signal.features[None])[0, 0], SMALLEST * dimension.trained[0])
            halves[index] = half_interval(dimension.spread, sizes[index], np.array(peak.strength))
        return Estimate(sizes, halves, self._unfamiliar(signal, peak.strength, sizes))

    def _unfamiliar(self, signal: Signal, strength: float, sizes: Floats) -> str | None:
        familiar = self.settings.familiar
        if signal.cut:
            return "the signal is cut by the scan's end"
        if strength < familiar.strength[0]:
            return "the signal is weaker than the training range"
        if strength > familiar.strength[1]:
            return "the signal is stronger than the training range"
        if (signal.misfit > familiar.misfit).any():
            return "the signal is lopsided, as no single flaw in the training range is"
        if shape_distance(familiar, signal.features[None])[0] > familiar.distance:
            return "the signal's shape is outside the training range"
        for name, size, dimension in zip(DIMENSIONS, sizes, self._dimensions, strict=True):
            if not dimension.trusted[0] <= size <= dimension.trusted[1]:
                low, high = dimension.trained
                return f"the {name} is outside the training range of {low:.3g} to {high:.3g} mm"
        return None

    def _size(self, peak: Peak, seen: Search) -> Estimate:
        scan, signature = seen.scan, self.settings.signature
        estimate = crowded = self._estimate(scan.field, peak, scan.noise)
        if others := neighbours_of(peak, seen.peaks, signature):
            alone = self._estimate(*isolate(scan.field, peak, others, signature), scan.noise)
            # The neighbours' model is not exact, so a share of what it changed widens the intervals.
            halves = np.hypot(alone.halves, UNEXPLAINED * (alone.sizes - crowded.sizes))
            touching = any(overlap(peak, other, signature, len(scan.field)) for other in others)
            swamped = peak.masked or touching or (halves > SWAMPED * alone.halves).any()
            estimate = Estimate(
                alone.sizes, halves, "the signal overlaps another" if swamped else alone.doubt
            )
        doubt = estimate.doubt if scan.gain_known else "the scan's gain is uncertain, and so is this size"
        return Estimate(estimate.sizes, estimate.halves * scan.excess, doubt)

    def _most(self, shape: tuple[int, ...]) -> Floats:
        """The greatest sizes possible: the circumference, the scan's length and the wall, where known."""
        scale = self._mm_per_px or np.inf
        return np.array([shape[0] * scale, shape[1] * scale, self.settings.wall_mm or np.inf])

    def _indication(self, estimate: Estimate, peak: Peak, seen: Search) -> Indication:
        shape = seen.scan.field.shape
        most = self._most(shape)
        low, high = estimate.sizes - estimate.halves, estimate.sizes + estimate.halves
        impossible = low > most  # such an estimate says nothing of how small the flaw may be
        length, width, depth = np.minimum(estimate.sizes, most).round(3).tolist()
        spans = np.clip([np.where(impossible, 0, low), high], 0, most).T.round(3).tolist()
        lobes = 4 * self.settings.signature.scale_px
        scale, wall = self._mm_per_px, self.settings.wall_mm
        length_px, width_px = (length / scale, width / scale) if scale else (peak.extent, lobes)
        return Indication(
            x_px=round(peak.x),
            y_px=round(peak.y) % shape[0],
            box_px=_box(peak, width_px + 2 * lobes, max(length_px, peak.extent), shape),
            score=round(peak.strength / (peak.strength + self.settings.detection.threshold), 4),
            length_mm=length,
            width_mm=width,
            depth_mm=depth,
            intervals_mm=Intervals(length=spans[0], width=spans[1], depth=spans[2]),
            length_px=round(length_px, 1),
            width_px=round(width_px, 1),
            depth_percent=round(100 * depth / wall, 1) if wall else None,
            doubt=estimate.doubt or ("the size is more than the tube allows" if impossible.any() else None),
        )


def _box(peak: Peak, width: float, height: float, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The signal's box, inside the scan. Across the seam, it is the part on the side of the centre."""
    x, y = round(peak.x), round(peak.y) % shape[0]
    left, top = max(0, x - round(width / 2)), max(0, y - round(height / 2))
    right, bottom = min(shape[1], x + round(width / 2) + 1), min(shape[0], y + round(height / 2) + 1)
    return left, top, right - left, bottom - top
