"""From a scan to sized flaws."""

import numpy as np

from fluxglow.errors import ModelError
from fluxglow.examination import Examination
from fluxglow.imaging.frame import Frame
from fluxglow.mfl import features, quality
from fluxglow.mfl.features import Signal
from fluxglow.mfl.glcm import Floats
from fluxglow.mfl.locate import Peak, near, rows_apart
from fluxglow.mfl.search import search
from fluxglow.mfl.settings import DIMENSIONS, Dimension, Familiar, MflSettings, Spread
from fluxglow.model import Model
from fluxglow.result import Indication, Intervals

SMALLEST = 0.1  # no estimate is under this share of the smallest size trained on


def half_interval(spread: Spread, size: Floats, strength: Floats) -> Floats:
    return np.asarray(spread.factor * size**spread.power * np.hypot(1, spread.knee / strength))


def shape_distance(familiar: Familiar, rows: Floats) -> Floats:
    shapes = rows[:, features.SHAPE_COLUMNS] - np.array(familiar.centre)
    return np.asarray(np.linalg.norm(shapes @ np.array(familiar.axes), axis=1))


def _verify(settings: MflSettings) -> None:
    advice = "train the model again with this version"
    if tuple(settings.features) != features.NAMES or set(settings.usable.ranges) != set(quality.CAUSES):
        raise ModelError(f"the model's features are not the ones that this version computes; {advice}")
    computed = features.reference_features(settings.signature, settings.texture)
    if len(computed) != len(settings.reference) or not np.allclose(computed, settings.reference, 1e-3, 1e-4):
        raise ModelError(f"this version computes the model's features differently; {advice}")


class MflExaminer:
    def __init__(self, model: Model) -> None:
        self.settings = model.settings(MflSettings)
        _verify(self.settings)
        self._graphs = [model.graph(name) for name in DIMENSIONS]
        self._dimensions: list[Dimension] = [getattr(self.settings, name) for name in DIMENSIONS]
        self._mm_per_px = model.manifest.mm_per_px

    def examine(self, frame: Frame) -> Examination:
        settings = self.settings
        seen = search(frame, settings.usable, settings.signature, settings.detection)
        signals = [
            features.measure(seen.field, peak, settings.signature, settings.texture, seen.noise)
            for peak in seen.peaks
        ]
        indications = self._size(seen.peaks, signals, seen.field.shape) if signals else []
        return Examination(indications, seen.doubts, seen.measures)

    def _size(self, peaks: list[Peak], signals: list[Signal], shape: tuple[int, ...]) -> list[Indication]:
        rows = np.array([signal.features for signal in signals])
        strengths = np.array([peak.strength for peak in peaks])
        sizes, halves = np.empty((2, len(peaks), len(DIMENSIONS)))
        for index, (graph, dimension) in enumerate(zip(self._graphs, self._dimensions, strict=True)):
            sizes[:, index] = np.maximum(graph.run(rows)[:, 0], SMALLEST * dimension.trained[0])
            halves[:, index] = half_interval(dimension.spread, sizes[:, index], strengths)
        strange = shape_distance(self.settings.familiar, rows) > self.settings.familiar.distance
        return [
            self._indication(
                peak, size, half, shape, self._doubt(peak, signal, size, peaks, shape[0], strange=odd)
            )
            for peak, signal, size, half, odd in zip(peaks, signals, sizes, halves, strange, strict=True)
        ]

    def _overlaps(self, peak: Peak, peaks: list[Peak], sensors: int) -> bool:
        signature = self.settings.signature
        return any(
            abs(rows_apart(peak.y, other.y, sensors)) < signature.half_rows + other.extent / 2
            for other in near(peaks, peak.x, 1.25 * signature.half_columns)
            if other is not peak
        )

    def _doubt(
        self, peak: Peak, signal: Signal, size: Floats, peaks: list[Peak], sensors: int, *, strange: bool
    ) -> str | None:
        familiar = self.settings.familiar
        if signal.cut:
            return "the signal is cut by the scan's end"
        if self._overlaps(peak, peaks, sensors):
            return "the signal overlaps another"
        if peak.strength < familiar.strength[0]:
            return "the signal is weaker than the training range"
        if peak.strength > familiar.strength[1]:
            return "the signal is stronger than the training range"
        if strange or signal.misfit > familiar.misfit:
            return "the signal's shape is outside the training range"
        for name, value, dimension in zip(DIMENSIONS, size, self._dimensions, strict=True):
            if not dimension.trusted[0] <= value <= dimension.trusted[1]:
                low, high = dimension.trained
                return f"the {name} is outside the training range of {low:.3g} to {high:.3g} mm"
        return None

    def _indication(
        self, peak: Peak, size: Floats, half: Floats, shape: tuple[int, ...], doubt: str | None
    ) -> Indication:
        length, width, depth = size.round(3).tolist()
        spans = np.column_stack([np.maximum(size - half, 0), size + half]).round(3).tolist()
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
            doubt=doubt,
        )


def _box(peak: Peak, width: float, height: float, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """The signal's box, inside the scan. Across the seam, it is the part on the side of the centre."""
    x, y = round(peak.x), round(peak.y) % shape[0]
    left, top = max(0, x - round(width / 2)), max(0, y - round(height / 2))
    right, bottom = min(shape[1], x + round(width / 2) + 1), min(shape[0], y + round(height / 2) + 1)
    return left, top, right - left, bottom - top
