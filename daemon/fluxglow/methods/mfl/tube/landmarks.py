"""Recognising a tube's ends, sheets, supports and welds in the signal that all sensors share."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fluxglow.domain.scene import LandmarkKind
from fluxglow.methods.mfl.tube.scan import End, Floats

CORE = 0.08  # of its peak: a landmark is fitted as far out as it is stronger than this
FIRST_LOOK = 0.6  # the correlation at which a place is worth a fit
LIKENESS = 0.9  # the correlation that a fit must reach
SPEED_STEP = 1.13  # between the speeds that are tried
ITERATIONS, SETTLED = 5, 1e-3
POINTS = 12  # across half a landmark, in the first look
END_FLANK = (0.04, 0.9)  # the part of an end that is fitted, as shares of its height: not railed, not faint
RECOGNISED = 0.5  # of a landmark's bends, which must show through a flaw's signal


@dataclass(frozen=True)
class Pattern:
    """A kind of landmark's signal at the usual speed and gain."""

    kind: LandmarkKind
    values: Floats  # a column at a time, from its centre
    scatter: float

    @cached_property
    def height(self) -> float:
        return float(np.abs(self.values).max())

    @cached_property
    def half_width(self) -> int:
        return int(np.flatnonzero(np.abs(self.values) > CORE * self.height)[-1]) + 1

    @cached_property
    def top(self) -> int:
        """The columns that an end's pattern leaves flat, since they were railed in training."""
        return int(np.argmax(np.abs(self.values) < END_FLANK[1] * self.height))

    @cached_property
    def _columns(self) -> Floats:
        return np.arange(float(len(self.values)))

    def at(self, offsets: Floats) -> Floats:
        return np.sign(offsets) * np.interp(np.abs(offsets), self._columns, self.values, right=0)


@dataclass(frozen=True, eq=False)
class LandmarkMatch:
    pattern: Pattern
    column: float
    speed: float  # of the probe there, against training
    gain: float
    likeness: float

    def span(self, columns: int) -> slice:
        """All the columns that its signal reaches."""
        reach = len(self.pattern.values) / self.speed
        return slice(max(0, int(self.column - reach)), min(columns, int(self.column + reach) + 1))

    def signal(self, span: slice) -> Floats:
        return self.gain * self.pattern.at((np.arange(span.start, span.stop) - self.column) * self.speed)


def any_weld(unit_px: float, height: float) -> Pattern:
    """A narrow ring of added metal, for models that were shown no weld: a pole at each edge."""
    edge, columns = 1.4 * unit_px, np.arange(round(12 * unit_px) + 4)
    poles = [1 / (1 + ((columns - at) / (0.55 * edge)) ** 2) for at in (edge, -edge)]
    return Pattern("weld", height * (poles[0] - poles[1]), 0.3)


def refined(ring: Floats, pattern: Pattern, column: float, speed: float) -> LandmarkMatch | None:
    """By Gauss-Newton, over a sloping background such as thinning gives."""
    reach = pattern.half_width / speed
    places = np.arange(max(0, round(column - reach)), min(len(ring), round(column + reach) + 1))
    ground, _ = np.linalg.qr(np.vander(places - column, 2))
    seen = ring[places] - ground @ (ground.T @ ring[places])
    for _ in range(ITERATIONS):
        offsets = (places - column) * speed
        slope = pattern.at(offsets + 0.5) - pattern.at(offsets - 0.5)
        basis = np.stack([pattern.at(offsets), -slope * speed, slope * offsets], axis=1)
        basis -= ground @ (ground.T @ basis)
        gain, shift, stretch = np.linalg.lstsq(basis, seen)[0]
        if gain <= 0:
            return None
        column += min(max(shift / gain, -reach / 8), reach / 8)
        speed *= np.exp(min(max(stretch / gain, -0.1), 0.1))
        if max(abs(shift) / reach, abs(stretch)) < SETTLED * gain:
            break
    likeness = basis[:, 0] @ seen / (np.linalg.norm(basis[:, 0]) * np.linalg.norm(seen))
    return LandmarkMatch(pattern, float(column), float(speed), float(gain), float(likeness))


def _likely(
    ring: Floats, pattern: Pattern, speeds: tuple[float, float], least: float
) -> list[tuple[int, float]]:
    """The columns and speeds at which the signal is somewhat like `pattern`, with a gain over `least`."""
    step = max(1, pattern.half_width // POINTS)
    coarse = ring[: len(ring) // step * step].reshape(1, -1, step).mean(axis=2).astype(np.float32)
    tried = np.exp(np.arange(np.log(speeds[0]), np.log(speeds[1]), np.log(SPEED_STEP))) * np.sqrt(SPEED_STEP)
    likeness = []
    for speed in tried:
        reach = round(pattern.half_width / speed / step)
        kernel = pattern.at(np.arange(-reach, reach + 1) * step * speed).astype(np.float32)[None]
        padded = cv2.copyMakeBorder(coarse, 0, 0, reach, reach, cv2.BORDER_CONSTANT)
        gain = np.correlate(padded[0], kernel[0]) / np.square(kernel).sum()
        likeness.append(cv2.matchTemplate(padded, kernel, cv2.TM_CCOEFF_NORMED) * (gain > least))
    best = np.max(likeness, axis=0)
    tops = (best > FIRST_LOOK) & (best == cv2.dilate(best, np.ones((1, pattern.half_width // step | 1))))
    which = np.argmax(likeness, axis=0)[0]
    return [(int(at * step + step // 2), tried[which[at]]) for at in np.flatnonzero(tops)]


def find_landmarks(
    ring: Floats, patterns: list[Pattern], speeds: tuple[float, float], least: float
) -> list[LandmarkMatch]:
    """In order along the tube. Where two kinds fit one signal, the better fit has it."""
    fits = [
        fit
        for pattern in patterns
        for column, speed in _likely(ring, pattern, speeds, least)
        if (fit := refined(ring, pattern, column, speed))
        and fit.likeness >= LIKENESS
        and fit.gain > least
        and 0 <= fit.column <= len(ring) - 1
        and speeds[0] <= fit.speed <= speeds[1]
    ]
    taken, kept = np.zeros(len(ring), bool), []
    for fit in sorted(fits, key=lambda fit: -fit.likeness):
        reach = fit.pattern.half_width / fit.speed / 2
        if not taken[core := slice(max(0, round(fit.column - reach)), round(fit.column + reach) + 1)].any():
            taken[core] = True
            kept.append(fit)
    return sorted(kept, key=lambda fit: fit.column)


def _bends(line: Floats, lag: int) -> Floats:
    return np.convolve(line, np.repeat([1, -2, 1], lag), "same")


def find_under_flaw(
    ring: Floats, patterns: list[Pattern], within: tuple[float, float], speed: float, gain: float, lag: int
) -> LandmarkMatch | None:
    """A landmark that a flaw's signal swamps, by the bends that it gives the ring over `lag` columns.

    Thinning is too smooth to hide those, and a crack too narrow to hide them all.
    """
    fits = []
    for pattern, tried in product(patterns, speed * SPEED_STEP ** np.linspace(-1, 1, 9)):
        reach = round(pattern.half_width / tried)
        own = _bends(gain * pattern.at(np.arange(-2 * reach, 2 * reach + 1) * tried), lag)[reach:-reach]
        first, last = round(within[0]), round(within[1])
        near = _bends(ring.take(np.arange(first - 2 * reach, last + 2 * reach + 1), mode="clip"), lag)
        misses = np.abs(sliding_window_view(near[reach:-reach], len(own)) - own)
        shown = np.maximum(np.abs(own) - misses, 0).sum(axis=1) / np.abs(own).sum()
        fits.append(LandmarkMatch(pattern, first + int(shown.argmax()), tried, gain, float(shown.max())))
    return max((fit for fit in fits if fit.likeness > RECOGNISED), key=lambda fit: fit.likeness, default=None)


def fit_end(ring: Floats, pattern: Pattern, end: End, speeds: tuple[float, float]) -> LandmarkMatch:
    """From its flank inside the tube. The pattern is the first end's, and the last end's is its negative."""
    inwards = 1 if end.inside > end.column else -1
    first = max(pattern.top, round(abs(end.inside - end.column)))
    last = int(np.argmax(np.abs(pattern.values) < END_FLANK[0] * pattern.height))
    places = np.clip(round(end.column) + inwards * np.arange(first, max(last, first + 4)), 0, len(ring) - 1)
    tried = np.geomspace(*speeds, 160)
    shapes = pattern.at(np.outer(tried, places - end.column))
    sizes = np.linalg.norm(shapes, axis=1) + 1e-30
    best = int(np.argmax(matches := shapes @ ring[places] / sizes))
    likeness = matches[best] / (np.linalg.norm(ring[places]) + 1e-30)
    return LandmarkMatch(
        pattern, end.column, float(tried[best]), float(matches[best] / sizes[best]), float(likeness)
    )
