"""Taking the ripple of a tube's fins out of its scan, by complex demodulation.

Fins repeat and a flaw does not, so each sensor's ripple is the running median of many fins.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fluxglow.methods.mfl.flaw import Floats

Waves = NDArray[np.complexfloating]

SEGMENT, HOP = 512, 128  # columns, for the spectra that show the pitch
FEWEST_IN_SEGMENT = 8  # fins
STARTS = (0, 1, -1, 2, -2)  # of a helix; 0 is a row of rings
# A line in the spectrum is this many times the power at somewhat longer waves. A flaw's spectrum has none.
LINE, LONGER = 8.0, (0.45, 0.7)
LEAST_SHARE, FEWEST_SEGMENTS = 0.25, 4  # that must show the line, so that no row of pits passes for fins
SPEED_SPREAD = 1.5  # a factor: how far the pitch in columns may stray from its median
# In fins: the standard deviations of the smoothing for one fin and for the phase, and the median's length.
ONE_FIN, PHASE_FINS, MEDIAN_FINS = 0.8, 2.5, 15
HARMONICS = 6
_WINDOW = np.hanning(SEGMENT).astype(np.float32)


@dataclass(frozen=True)
class Fins:
    ripple: Floats  # sensors x columns
    height: Floats  # of the ripple that all sensors share or that winds round them, in each column
    error: Floats  # how far the shared ripple may be off, as where the fins stop


def _blurred(waves: Waves, columns: float) -> Waves:
    pairs = np.ascontiguousarray(np.atleast_2d(waves), np.complex64).view(np.float32)
    smooth = cv2.GaussianBlur(pairs.reshape(len(pairs), -1, 2), (2 * round(3.5 * columns) + 1, 1), columns)
    return np.asarray(smooth).view(np.complex64).reshape(waves.shape)


def _frequencies(lines: Waves) -> Floats:
    """For each segment of each row, the cycles a column of its strongest line and its power, or 0."""
    segments = sliding_window_view(lines, SEGMENT, axis=1)[:, ::HOP].reshape(-1, SEGMENT)
    spectra = np.fft.fft((segments - segments.mean(axis=1, keepdims=True)) * _WINDOW)
    power, bins = np.abs(spectra[:, : SEGMENT // 2]) ** 2, np.arange(FEWEST_IN_SEGMENT, SEGMENT // 2)
    edges = np.outer(bins, LONGER).astype(int) + np.array([0, 1])
    noise, found = 4 * np.sort(power, axis=1)[:, SEGMENT // 4, None], np.zeros((2, len(power)))
    # Most segments of a plain tube hold only noise, and need no closer look.
    loud = (power[:, FEWEST_IN_SEGMENT:] > LINE * noise).any(axis=1)
    floor = np.maximum(np.maximum.reduceat(power[loud], edges.ravel(), axis=1)[:, ::2], noise[loud])
    power = power[loud, FEWEST_IN_SEGMENT:]
    peaks = np.where(power > LINE * floor, power, 0)
    best = bins[peaks.argmax(axis=1), None]
    near = np.where(np.abs(bins - best) <= 1 + best // 8, power, 0)
    found[:, loud] = near @ bins / (near.sum(axis=1) + 1e-30) / SEGMENT, peaks.max(axis=1)
    return found.reshape(2, len(lines), -1)


def _carrier(field: Floats) -> tuple[Waves, Floats] | None:
    """The mix of sensors in which the fins show best, and their cycles a column at each column."""
    if field.shape[1] < SEGMENT + (FEWEST_SEGMENTS - 1) * HOP:
        return None
    turns = np.exp(2j * np.pi * np.outer(STARTS, np.arange(len(field)) / len(field))) / len(field)
    lines = turns.real.astype(np.float32) @ field + 1j * (turns.imag.astype(np.float32) @ field)
    frequencies, powers = _frequencies(lines)
    best = int(np.quantile(powers, 1 - LEAST_SHARE, axis=1).argmax())
    frequency, power = frequencies[best], powers[best]
    if not (shown := power > 0).any():
        return None
    shown &= np.abs(np.log((frequency + 1e-9) / np.median(frequency[shown]))) < np.log(SPEED_SPREAD)
    if shown.sum() < max(LEAST_SHARE * len(shown), FEWEST_SEGMENTS):
        return None
    centres = SEGMENT / 2 + HOP * np.flatnonzero(shown)
    return lines[best], np.interp(np.arange(field.shape[1]), centres, frequency[shown])


def _phase(line: Waves, frequency: Floats, pitch: float) -> Floats:
    phase = 2 * np.pi * np.cumsum(frequency)
    for fins in (ONE_FIN, PHASE_FINS):  # the first round takes out most of the error in the frequency
        own = _blurred(line * np.exp(-1j * phase), ONE_FIN * pitch)
        # A flaw, a landmark or an end is stronger than a fin, and should not turn the phase.
        weights = 1 / (1 + (np.abs(own) / (1.5 * np.median(np.abs(own)) + 1e-30)) ** 4)
        turn = np.unwrap(np.angle(_blurred(own * weights, fins * pitch)))
        phase += turn if fins == PHASE_FINS else _blurred(turn + 0j, 2 * PHASE_FINS * pitch).real
    return np.asarray(phase)


def _running_median(waves: Waves, step: int) -> Waves:
    """Of every `step`th column, and back at each column."""
    some = np.pad(waves[:, ::step], ((0, 0), (MEDIAN_FINS // 2,) * 2), "reflect")
    real, imaginary = (
        np.median(sliding_window_view(each, MEDIAN_FINS, axis=1), axis=2) for each in (some.real, some.imag)
    )
    nearest = np.minimum((np.arange(waves.shape[1]) + step // 2) // step, real.shape[1] - 1)
    return np.asarray((real + 1j * imaginary)[:, nearest], np.complex64)


def find_fins(field: Floats) -> Fins | None:
    """`field` has a row for each sensor."""
    if (carrier := _carrier(field)) is None:
        return None
    pitch = 1 / float(np.median(carrier[1]))
    phase, step = _phase(*carrier, pitch), round(pitch)
    ripple, height, error = np.zeros_like(field), np.zeros(len(phase)), np.zeros(len(phase))
    for harmonic in range(1, min(HARMONICS, max(int(pitch / 1.8), 1)) + 1):
        wave = np.exp(1j * harmonic * phase).astype(np.complex64)
        own = _blurred(field * wave.conj(), ONE_FIN * pitch)
        usual = _running_median(own, step)
        ripple += 2 * (usual * wave).real
        height += 2 * np.abs(usual).mean(axis=0) * (harmonic == 1)
        error += 2 * np.abs((own - usual).mean(axis=0))
    # Smoothing halves the error at a sudden edge. No fin explains more than twice the height of those near.
    nearby = cv2.dilate(height[None], np.ones((1, 2 * MEDIAN_FINS * step + 1)))[0]
    error = cv2.dilate(2 * error[None], np.ones((1, 2 * step + 1)))[0]
    edge = MEDIAN_FINS // 2 * step  # where the scan stops, too few fins show the phase
    error[:edge] = error[-edge:] = np.inf
    return Fins(ripple, nearby, np.minimum(error, 2 * nearby))
