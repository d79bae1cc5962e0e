"""From a peak to its sizes and their intervals, and whether to trust them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from fluxglow.methods.mfl import features
from fluxglow.methods.mfl.features import MeasuredSignal
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field, Peak
from fluxglow.methods.mfl.neighbours import isolate, neighbours_of, overlap
from fluxglow.methods.mfl.search import Search
from fluxglow.methods.mfl.settings import MflSettings, Range, Spread, TrainingDomain

SMALLEST = 0.1  # no estimate is under this share of the smallest size trained on
UNEXPLAINED = 0.3  # of the change in a size when the neighbours are taken out
REPAIRED = 3  # a factor on the intervals, where faulty readings were filled in from their neighbours
SWAMPED = 4  # neighbours that widen an interval this many times leave the size in doubt

Regressor = Callable[[Floats], Floats]  # from rows of features to a column of sizes


@dataclass(frozen=True)
class Estimate:
    sizes: Floats  # for each dimension that the model gives
    halves: Floats  # of their intervals
    amplitude: float
    doubt: str | None
    beyond: bool  # it is stronger or deeper than the training flaws, and like them in all else


@dataclass(frozen=True)
class Sized:
    sizes: dict[str, float]
    intervals: dict[str, Range]
    amplitude: float
    doubt: str | None
    certain: bool  # the intervals hold, whatever the doubt


def half_interval(spread: Spread, size: Floats, strength: Floats) -> Floats:
    return np.asarray(spread.factor * size**spread.power * np.hypot(1, spread.knee / strength))


def shape_distance(domain: TrainingDomain, rows: Floats) -> Floats:
    shapes = rows[:, features.SHAPE_COLUMNS] - np.array(domain.centre)
    return np.asarray(np.linalg.norm(shapes @ np.array(domain.axes), axis=1))


def at_edge(peak: Peak, seen: Search) -> bool:
    """Whether part of the signal may lie past the side of a flat array."""
    reach, sensors = peak.extent / 2, seen.stretch.sensors
    return len(seen.field) > sensors and not reach < peak.y < sensors - 1 - reach


class Sizing:
    def __init__(self, settings: MflSettings, regressors: Mapping[str, Regressor]) -> None:
        self._settings, self._regressors = settings, regressors
        self._dimensions = settings.dimensions

    def _estimate(self, field: Field, peak: Peak, noise: float) -> Estimate:
        settings = self._settings
        signal = features.measure(field, peak, settings.signature, settings.texture, noise)
        sizes, halves = np.empty((2, len(self._dimensions)))
        for index, (name, dimension) in enumerate(self._dimensions.items()):
            said = self._regressors[name](signal.features[None])[0, 0]
            sizes[index] = max(said, SMALLEST * dimension.trained[0])
            halves[index] = half_interval(dimension.spread, sizes[index], np.array(peak.strength))
        named = dict(zip(self._dimensions, sizes, strict=True))
        too_strong = peak.strength > settings.domain.strength[1]
        # The wall bounds such a flaw's depth, so its interval holds and it can still fail.
        beyond = bool(
            settings.depth and settings.wall_mm and (too_strong or named["depth"] > settings.depth.trusted[1])
        )
        doubt = self._unlike_training(signal, peak.strength, named, beyond)
        return Estimate(sizes, halves, signal.amplitude, doubt, beyond)

    def _unlike_training(
        self, signal: MeasuredSignal, strength: float, sizes: dict[str, float], beyond: bool
    ) -> str | None:
        domain = self._settings.domain
        if signal.cut:
            return "the signal is cut by the scan's end"
        if strength < domain.strength[0]:
            return "the signal is weaker than the training range"
        if strength > domain.strength[1] and not beyond:
            return "the signal is stronger than the training range"
        if not (signal.misfit <= domain.misfit).all():
            return "the signal is lopsided, as no single flaw in the training range is"
        if not shape_distance(domain, signal.features[None])[0] <= domain.distance:
            return "the signal's shape is outside the training range"
        for name, dimension in self._dimensions.items():
            least, most = dimension.trusted
            if not least <= sizes[name] <= (np.inf if beyond and name == "depth" else most):
                low, high = dimension.trained
                return f"the {name} is outside the training range of {low:.3g} to {high:.3g} mm"
        return None

    def _among_neighbours(self, peak: Peak, seen: Search) -> Estimate:
        signature, noise = self._settings.signature, seen.stretch.noise
        crowded = self._estimate(seen.field, peak, noise)
        if not (others := neighbours_of(peak, seen.peaks, signature)):
            return replace(crowded, doubt="the signal overlaps another") if peak.masked else crowded
        alone = self._estimate(*isolate(seen.field, peak, others, signature), noise)
        # The neighbours' model is not exact, so a share of what it changed widens the intervals.
        halves = np.hypot(alone.halves, UNEXPLAINED * (alone.sizes - crowded.sizes))
        touching = any(overlap(peak, other, signature, len(seen.field)) for other in others)
        swamped = peak.masked or touching or (halves > SWAMPED * alone.halves).any()
        return replace(alone, halves=halves, doubt="the signal overlaps another" if swamped else alone.doubt)

    def size(self, peak: Peak, seen: Search, greatest: Mapping[str, float]) -> Sized:
        """No size or interval goes past the `greatest` that the part allows."""
        estimate, stretch = self._among_neighbours(peak, seen), seen.stretch
        most = np.array([greatest[name] for name in self._dimensions])
        halves = estimate.halves * stretch.excess * (REPAIRED if stretch.repaired else 1)
        low, high = estimate.sizes - halves, estimate.sizes + halves
        if estimate.beyond and self._settings.depth:
            # Depth is the last dimension. The regressor is not to be trusted past the deepest flaw it saw.
            low[-1], high[-1] = min(low[-1], self._settings.depth.trained[1] - halves[-1]), most[-1]
        if stretch.repaired and self._settings.depth and np.isfinite(most[-1]):
            high[-1] = most[-1]  # the readings that were lost may have been the strongest
        impossible = low > most  # such an estimate says nothing of how small the flaw may be
        spans = np.clip([np.where(impossible, 0, low), high], 0, most).T.round(3).tolist()
        doubts = (
            None if stretch.gain_known else "the scan's gain is uncertain, and so is this size",
            "the signal is cut by the array's edge" if at_edge(peak, seen) else None,
            estimate.doubt,
            "the size is more than the tube allows" if impossible.any() else None,
        )
        bounded = (
            "faulty readings near it were filled in" if stretch.repaired else None,
            "the signal is stronger or deeper than the training range" if estimate.beyond else None,
        )
        return Sized(
            dict(zip(self._dimensions, np.minimum(estimate.sizes, most).round(3).tolist(), strict=True)),
            {name: (span[0], span[1]) for name, span in zip(self._dimensions, spans, strict=True)},
            estimate.amplitude,
            next(filter(None, (*doubts, *bounded)), None),
            certain=not any(doubts),
        )
