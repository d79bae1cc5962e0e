"""What the sizers are told of a signal. Measured and solved signals pass through this same code."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from fluxglow.methods.mfl.tube.scan import Floats
from fluxglow.methods.mfl.tube.settings import Probe

LOCAL_SCALES = np.array([0.14, 0.21, 0.32, 0.48, 0.72, 1.1, 1.65, 2.5])  # of the filters, in walls
FINEST = 0.7  # columns: no filter is narrower
WINDOW = 8.0  # walls to either side of a local flaw
SINGLES = (0, 1, -1, 2, -2)  # the sensors nearest to it; those further round are pooled
POOL_GROWTH = 1.4
RING_SCALES = np.array([0.25, 0.4, 0.63, 1, 1.5, 2.2])  # against the scale that fits a ring best
RING_LADDER = 2 ** np.linspace(-1, 1, 17)  # the scales tried, against the one that found it
RING_POINTS = 24  # readings to a scale, to which a long ring is averaged
LOPSIDED = 0.12  # a single flaw's signal is less so than this
CONTEXT = 7  # the inputs that come before those of shape


@dataclass(frozen=True)
class Pull:
    """How the probe passed a signal, and how well that is known. Errors are shares."""

    step_mm: float
    step_error: float
    gain: float
    gain_error: float
    noise: float


@dataclass(frozen=True)
class Measured:
    column: float
    sensor: float
    scale_mm: float  # about half the way from one lobe to the other
    responses: Floats  # of the filters, in counts at the gain of training
    noise: float  # of one of them, against all together
    lopsided: float  # the share of the signal that no flaw with a centre could give
    pull: Pull

    @property
    def amplitude(self) -> float:
        return float(np.linalg.norm(self.responses)) + 1e-30

    @property
    def shape(self) -> Floats:
        return self.responses / self.amplitude

    @property
    def features(self) -> Floats:
        context = [self.amplitude, self.scale_mm, self.noise, self.pull.step_error, self.pull.gain_error]
        return np.concatenate([np.log(context), [abs(self.sensor - round(self.sensor))], self.shape])

    @property
    def inputs(self) -> Floats:
        """For the sizers that learnt from lopsided signals too. Earlier ones take the `features`."""
        return np.append(np.log1p(min(self.lopsided, 2) / LOPSIDED), self.features)


def odd_filters(offsets: Floats, scales: Floats) -> Floats:
    """A row for each scale. Each gives the height of a signal's lobes, whatever the step."""
    slopes = -offsets * np.exp(-((offsets / scales[:, None]) ** 2) / 2)
    return np.asarray(slopes / np.abs(slopes).sum(axis=1, keepdims=True))


def window_at(field: Floats, column: float, reach: int) -> tuple[Floats, int]:
    """The columns within `reach`, with zeros past the scan's edge, and the first one's number."""
    first = round(column) - reach
    window = np.zeros((len(field), 2 * reach + 1))
    part = field[:, max(first, 0) : first + 2 * reach + 1]
    window[:, max(-first, 0) :][:, : part.shape[1]] = part
    return window, first


def mirror_centre(line: Floats, within: float) -> float:
    """The place near its middle about which `line` is most nearly the negative of itself."""
    folded, middle, steps = np.convolve(line, line), len(line) - 1, max(2, round(2 * within))
    at = middle - steps + int(folded[middle - steps : middle + steps + 1].argmin())
    before, least, after = folded[at - 1 : at + 2]
    bend = before - 2 * least + after
    return float(at + (np.clip((before - after) / (2 * bend), -1, 1) if bend > 0 else 0)) / 2


def _lopsided(window: Floats, offsets: Floats, scales: Floats, noise: float) -> float:
    """The even part of the signal against the odd, on the sensors and at the scale where that is worst."""
    places = np.arange(-offsets.max() * 0.7, 0, scales[0])
    worst = 0.0
    for scale in scales:
        sides = [np.exp(-(((offsets - at[:, None]) / scale) ** 2) / 2) for at in (places, -places)]
        sides = [side / side.sum(axis=1, keepdims=True) for side in sides]
        even, odd = (np.abs(window @ (sides[0] + sign * sides[1]).T).max() for sign in (1, -1))
        chance = 4.5 * noise * np.linalg.norm(sides[0] + sides[1], axis=1).max()
        worst = max(worst, (even - chance) / (odd + 1e-30))
    return worst


@cache
def _pools(sensors: int) -> list[tuple[int, int]]:
    edges = [max(SINGLES) + 1]
    while edges[-1] < sensors / 3:
        edges.append(max(edges[-1] + 1, round(edges[-1] * POOL_GROWTH)))
    return list(pairwise(edges))


def offsets_round(sensor: float, probe: Probe) -> Floats:
    apart, half = np.arange(probe.sensors) - sensor, probe.sensors // 2
    return np.asarray((apart + half) % probe.sensors - half if probe.wraps else apart, np.float64)


def from_far_side(window: Floats, apart: Floats) -> Floats:
    """Less the mean of the furthest sensors. That takes away any landmark, which all sensors read alike."""
    return np.asarray(window - window[np.abs(apart) >= np.abs(apart).max() * 2 / 3].mean(axis=0))


def _middle_sensor(heights: Floats, sensor: int, probe: Probe) -> float:
    """The centroid of the hill of `heights` that `sensor` stands on."""
    apart = offsets_round(sensor, probe)
    above = heights - heights[sensor] / 4
    low = apart[(above < 0) & (apart < 0)].max(initial=-np.inf)
    high = apart[(above < 0) & (apart > 0)].min(initial=np.inf)
    weights = np.where((apart > low) & (apart < high), np.maximum(above, 0), 0)
    return float(sensor + weights @ apart / (weights.sum() + 1e-30))


def local_filters(probe: Probe, step_mm: float) -> tuple[Floats, int]:
    """Their scales and their reach, in columns."""
    unit = probe.unit_mm / step_mm
    return np.maximum(LOCAL_SCALES * unit, FINEST), max(8, round(WINDOW * unit))


def measure_local(
    field: Floats, column: float, sensor: int, probe: Probe, pull: Pull, inside: slice = slice(None)
) -> Measured:
    """Columns that are not `inside` the tube are filled from the other lobe, which mirrors theirs."""
    scales, reach = local_filters(probe, pull.step_mm)
    window, first = window_at(field, column, reach)
    window /= pull.gain
    rough = from_far_side(window, offsets_round(sensor, probe))
    centre = mirror_centre(rough[sensor], reach / WINDOW)
    offsets = np.arange(window.shape[1]) - centre
    start, stop, _ = inside.indices(field.shape[1])
    lost = np.flatnonzero((first + centre + offsets < start - 0.5) | (first + centre + offsets > stop - 0.5))
    window[:, lost] = -window[:, np.clip(round(2 * centre) - lost, 0, len(offsets) - 1)]
    filters = odd_filters(offsets, scales)
    middle = _middle_sensor(rough @ filters[len(filters) // 2], sensor, probe)
    # Mirrored so that the flaw always lies between the middle sensor and the next.
    apart = offsets_round(round(middle), probe) * (1 if middle >= round(middle) else -1)
    window = from_far_side(window, apart)
    groups = [apart == single for single in SINGLES]
    groups += [(np.abs(apart) >= near) & (np.abs(apart) < far) for near, far in _pools(probe.sensors)]
    means = np.array(groups) / np.maximum(np.sum(groups, axis=1, keepdims=True), 1)
    responses = means @ window @ filters.T
    noise = pull.noise / pull.gain
    return Measured(
        first + centre,
        middle,
        float(np.exp(np.average(np.log(scales), weights=responses[0] ** 4 + 1e-30))) * pull.step_mm,
        responses.ravel(),
        noise * float(np.linalg.norm(filters[0]) / (np.linalg.norm(responses) + 1e-30)),
        _lopsided(window, offsets, scales[[2]], noise),
        pull,
    )


def measure_ring(ring: Floats, column: float, scale: float, pull: Pull) -> Measured:
    """`scale` is that of the search, in columns."""
    step = max(1, int(scale / RING_POINTS))
    reach = round(3 * RING_SCALES[-1] * RING_LADDER[-1] * scale / step)
    window, first = window_at(ring[None] / pull.gain, column, reach * step + step // 2)
    line = window[0, : (2 * reach + 1) * step].reshape(-1, step).mean(axis=1)
    scale, noise = scale / step, pull.noise / pull.gain / np.sqrt(step)
    near = np.exp(-(((np.arange(len(line)) - reach) / (3 * scale)) ** 4))
    centre = mirror_centre(line * near, scale)
    offsets = np.arange(len(line)) - centre
    ladder = odd_filters(offsets, RING_LADDER * scale)
    scale *= RING_LADDER[np.argmax(np.abs(ladder @ line) / np.linalg.norm(ladder, axis=1))]
    filters = odd_filters(offsets, np.maximum(RING_SCALES * scale, FINEST))
    # A crack inside long thinning is lost in the means, and shows as a sharp bend.
    own = window[0, np.abs(np.arange(window.shape[1]) / step - centre) < 3 * scale]
    bend = (
        np.abs(np.convolve(own, [1, 1, -1, -1, -1, -1, 1, 1], "valid")).max() / 4 - 4 * pull.noise / pull.gain
    )
    responses = np.append(filters @ line, max(bend, 0))
    close = np.abs(offsets) < 4 * scale
    return Measured(
        first + (centre + 0.5) * step - 0.5,
        0.0,
        scale * step * pull.step_mm,
        responses,
        noise * float(np.linalg.norm(filters[0]) / (np.linalg.norm(responses) + 1e-30)),
        _lopsided(line[None, close], offsets[close], np.array([max(scale / 3, FINEST)]), noise),
        pull,
    )
