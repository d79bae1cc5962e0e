"""A second search, for signals under the first one's thresholds. They are too faint to size.

A deep flaw can give one: thinning whose loss is spread far along the tube, or a tight crack whose signal a
lifted probe spreads over several sensors.
"""

import math

import cv2
import numpy as np

from fluxglow.methods.mfl.tube.features import WINDOW
from fluxglow.methods.mfl.tube.scan import Floats
from fluxglow.methods.mfl.tube.search import FINEST, OWN, Signal, find_signals, thresholds_for
from fluxglow.methods.mfl.tube.separation import MOST_SCALES, SeparatedScan, faintest_rings, without_leak
from fluxglow.methods.mfl.tube.settings import Background, Probe

# In walls. A shorter scale shows what a landmark leaves, and a longer one the sensors' drift.
RING_SCALES = (4.0, 30.0)
# A factor on sound wall's threshold. At those scales, simulated sound tubes reached 0.9 times that threshold.
RING_MARGIN = 1.75
# Of the first search's threshold. A sheet's tail left up to 0.35 of it in 799 of 800 simulated pulls, and
# thinning of 42% over 600 mm gave 0.47 or more.
LEFT_IN_TAIL = 0.4
POOL_WALLS = 3.0  # round the tube: about the width of a short crack's signal under the most lift-off allowed
SCALES = FINEST * 2.0 ** np.arange(MOST_SCALES)  # of the search, in columns


def _thresholds(noise: float, learnt: list[float], gain: float) -> Floats:
    return thresholds_for(noise, gain * np.array(learnt or [0]), MOST_SCALES)


def sensor_thresholds(seen: SeparatedScan, probe: Probe, background: Background) -> Floats:
    return _thresholds(seen.scan.noise, background.local, seen.scan.noise / probe.noise)


def _new(signals: list[Signal], known: list[Signal], least_reach: float = 0.0) -> list[Signal]:
    return [
        signal
        for signal in signals
        if all(abs(signal.column - each.column) > max(OWN * each.scale, least_reach) for each in known)
    ]


def ring_thresholds(
    seen: SeparatedScan, probe: Probe, background: Background, tallest: float
) -> tuple[Floats, Floats]:
    """The first search's, which allow everywhere for what the `tallest` plate may leave, and sound wall's."""
    least = RING_MARGIN * _thresholds(seen.scan.noise / math.sqrt(probe.sensors), background.ring, seen.gain)
    usual = seen.gain * faintest_rings(background, tallest, probe)
    return usual, np.minimum(np.maximum(least, LEFT_IN_TAIL * usual), usual)


def faint_rings(seen: SeparatedScan, probe: Probe, background: Background, tallest: float) -> list[Signal]:
    usual, lowered = ring_thresholds(seen, probe, background, tallest)
    noise, walls = seen.scan.noise / math.sqrt(probe.sensors), SCALES / probe.unit_px
    least = np.where((RING_SCALES[0] < walls) & (walls < RING_SCALES[1]), lowered, usual)
    return _new(find_signals(seen.residue[None], noise, least, wraps=False), seen.rings)


def faint_local(seen: SeparatedScan, probe: Probe, background: Background) -> list[Signal]:
    """In the mean of neighbouring sensors. That lessens their noise, but not the wall's own texture."""
    scan, side = seen.scan, int(POOL_WALLS * probe.unit_mm / probe.mm_per_sensor / 2)
    if not 0 < side < probe.sensors / 4:
        return []
    count = 2 * side + 1
    padded = np.pad(scan.local, ((side, side), (0, 0)), "wrap" if probe.wraps else "constant")
    pooled = np.asarray(cv2.blur(padded, (1, count)), np.float32)[side:-side]
    pooled = without_leak(pooled, scan.ring, probe, background.leak)
    white = _thresholds(scan.noise, [], 1.0)
    least = np.sqrt(sensor_thresholds(seen, probe, background) ** 2 - white**2 * (1 - 1 / count))
    least[RING_SCALES[0] * probe.unit_px < SCALES] = np.inf
    found = find_signals(pooled, scan.noise / math.sqrt(count), least, probe.wraps)
    return _new([each for each in found if each.response > 0], seen.local, WINDOW * probe.unit_px)


def may_be_local(ring: Signal, seen: SeparatedScan, probe: Probe, background: Background) -> bool:
    """No one sensor could show it, so it may be the mean of a flaw that lies under only a few of them."""
    level = round(math.log2(ring.scale / FINEST))
    return bool(ring.response < sensor_thresholds(seen, probe, background)[level])
