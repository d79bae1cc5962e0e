"""Where a probe stood still in a leg, although its encoder or its clock ran on.

Past a leg's last landmark, only the wall's own texture shows that the probe moves. A probe that stands still
reads the noise of its electronics alone.
"""

import math
from dataclasses import replace

import numpy as np

from fluxglow.domain.examination import TubeLayout
from fluxglow.methods.mfl.tube.scan import TubeScan
from fluxglow.methods.mfl.tube.search import FINEST, responses, white_noise
from fluxglow.methods.mfl.tube.separation import smoothed
from fluxglow.methods.mfl.tube.settings import Probe
from fluxglow.methods.mfl.tube.track import Track

# Responses, over all sensors, whose power is judged together. That of so many scatters by about a tenth.
SAMPLES = 1024
TEXTURED = 2.0  # times the power of white noise: with less, the wall shows too little to go by
# The quantile that gives a moving probe's power, though it stood still for over half of the scan.
USUAL = 0.75
STILL = 0.4  # of that power. On a measured strip of pipeline, the least was 0.64 of it


def up_to_standstill(track: Track, scan: TubeScan, probe: Probe, layout: TubeLayout) -> Track:
    """With `seen_mm` cut short where the wall's texture vanishes. It is judged at the scale of a wall."""
    if scan.faults:  # their readings are blanked, and hold the leg anyway
        return track
    levels = responses(scan.local)
    level = min(max(round(math.log2(probe.unit_px / FINEST)), 0), len(levels) - 1)
    width = max(SAMPLES // probe.sensors, 1)
    power = smoothed(np.square(levels[level]).mean(axis=0), width)
    mm = track.mm[2**level // 2 :: 2**level][: len(power)]
    usual = float(np.quantile(power[mm > 0], USUAL)) if (mm > 0).any() else 0.0
    if usual < TEXTURED * white_noise(scan.noise, level + 1)[level] ** 2:
        return track
    begins = mm - width * 2**level * float(track.step.mean()) / 2
    still = (power < STILL * usual) & (mm > max(layout.landmarks_mm, default=0))
    first = float(begins[still].min(initial=np.inf))
    return replace(track, seen_mm=first) if first < track.seen_mm else track
