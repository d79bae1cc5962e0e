"""Finding two-lobed signals of any length, from a tight crack's to that of a metre of thinning."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.methods.mfl.tube.scan import Floats, runs

FINEST = 2.0  # columns: the first filter's standard deviation. Each scale is twice the last
DEVIATIONS = 6.5  # of white noise: about one false call in a thousand kilometres of tube
MOST_SIGNALS = 200
OWN = 3  # scales to either side of a signal, within which a lesser peak is part of it
ECHO = 1.3  # margin on what a signal explains round itself
FAR_SIDE = 1.5  # its echo on the far side of the tube, against its mean size round it
HILL = 0.4  # of its height: neighbouring sensors that read this much see the flaw itself
FALL = 1.5  # scales, over which that falls to half further off

_PLACES = np.arange(-3 * FINEST, 3 * FINEST + 1)
_SLOPE = -_PLACES * np.exp(-((_PLACES / FINEST) ** 2) / 2)
KERNEL = (_SLOPE / np.abs(_SLOPE).sum()).astype(np.float32)[None]  # so that a response is in counts


@dataclass(frozen=True)
class Signal:
    sensor: int
    column: float
    scale: float  # in columns: about half the way from one lobe to the other
    response: float  # above 0 for metal loss
    strength: float  # in thresholds


def responses(field: Floats) -> list[Floats]:
    """The filter's answer at each scale. Each has half the columns of the last."""
    levels: list[Floats] = []
    field = field.astype(np.float32, copy=False)
    while field.shape[1] >= 2 * FINEST:
        levels.append(np.asarray(cv2.filter2D(field, -1, KERNEL, borderType=cv2.BORDER_CONSTANT)))
        even = field.shape[1] // 2 * 2
        field = np.asarray(cv2.resize(field[:, :even], (even // 2, len(field)), interpolation=cv2.INTER_AREA))
    return levels


def white_noise(noise: float, scales: int) -> Floats:
    """The standard deviation of each scale's response to that much noise."""
    return np.asarray(noise * np.linalg.norm(KERNEL) / np.sqrt(2) ** np.arange(scales))


def thresholds_for(noise: float, least: Floats, scales: int) -> Floats:
    """Each scale must reach its `least`, however low the noise. The last of those serves all coarser."""
    floor = least.take(np.arange(scales), mode="clip")
    return np.asarray(np.maximum(DEVIATIONS * white_noise(noise, scales), floor))


def _columns(level: Floats | int, index: Floats | int) -> Floats:
    return np.asarray((index + 0.5) * 2.0**level - 0.5)


def _peaks(levels: list[Floats], thresholds: Floats) -> Floats:
    """Rows of level, sensor, column and response, for each peak along a sensor that is over its threshold."""
    found = []
    for level, response in enumerate(levels):
        flat, threshold = response.ravel(), float(thresholds[level])
        at = np.flatnonzero((flat > threshold) | (flat < -threshold))
        size = np.abs(flat[at])
        at = at[(size >= np.abs(flat[at - 1])) & (size >= np.abs(flat[(at + 1) % len(flat)]))]
        sensors, index = np.divmod(at, response.shape[1])
        found.append([np.full(len(at), level), sensors, _columns(level, index), flat[at]])
    return np.hstack(found).astype(np.float64)


def _own(levels: list[Floats], signal: Signal, wraps: bool) -> Floats:
    """Scales x sensors: the most that `signal` can have caused. It only falls away round the tube."""
    own = np.empty((len(levels), len(levels[0])))
    for level, response in enumerate(levels):
        centre, reach = signal.column / 2**level, OWN * signal.scale / 2**level + FINEST
        own[level] = np.abs(response[:, max(0, int(centre - reach)) : int(centre + reach) + 1]).max(axis=1)
    shift = own.shape[1] // 2 - signal.sensor if wraps else 0
    own, at = np.roll(own, shift, axis=1), signal.sensor + shift
    # Taking off the mean round the tube shows a flaw on every sensor.
    shared = FAR_SIDE * own.mean(axis=1, keepdims=True)
    profile = own[round(np.log2(signal.scale / FINEST))]
    low, high = next(run for run in runs(profile >= HILL * profile[at]) if run[1] > at)
    own[:, high - 1 :] = np.minimum.accumulate(own[:, high - 1 :], axis=1)
    own[:, low::-1] = np.minimum.accumulate(own[:, low::-1], axis=1)
    return np.asarray(np.roll(np.maximum(own, shared), -shift, axis=1))


def find_signals(field: Floats, noise: float, least: Floats, wraps: bool) -> list[Signal]:
    """The strongest first, and one more than `MOST_SIGNALS` at most."""
    levels = responses(field)
    white, thresholds = white_noise(noise, len(levels)), thresholds_for(noise, least, len(levels))
    peaks = _peaks(levels, thresholds)
    level, sensor = peaks[:2].astype(int)
    column, response = peaks[2:]
    scale, spare = FINEST * 2.0**level, np.abs(response) - thresholds[level]
    order = np.abs(response) / white[level]
    signals: list[Signal] = []
    while len(left := np.flatnonzero(spare > 0)) and len(signals) <= MOST_SIGNALS:
        best = left[order[left].argmax()]
        strength = abs(response[best]) / thresholds[level[best]]
        signal = Signal(int(sensor[best]), *map(float, (column[best], scale[best], response[best], strength)))
        signals.append(signal)
        beyond = np.maximum(np.abs(column[left] - signal.column) - OWN * signal.scale, 0)
        falls = 1 + (beyond / (FALL * np.maximum(scale[left], signal.scale))) ** 2
        spare[left] -= ECHO * _own(levels, signal, wraps)[level[left], sensor[left]] / falls
    return signals
