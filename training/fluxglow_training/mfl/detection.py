"""Learning what stands out from sound wall.

Only plain wall may raise a limit. A support plate labelled as sound is a signal, to be learnt as harmless:
a threshold above it would hide every flaw that is weaker.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fluxglow.methods.mfl.locate import Peak, find_peaks, flaw_response, kernels, most_peaks, unexplained
from fluxglow.methods.mfl.search import RING_SWELL
from fluxglow.methods.mfl.settings import Detection, Signature, UsableScan
from fluxglow_training.datasets.samples import MflSample
from fluxglow_training.mfl.usable import healthy

SIGMAS = 7.0  # noise gives a false call at this threshold less than once in ten million short scans
QUARTILE = 0.319  # of the size of normal noise, in standard deviations
ROUNDING = 0.3  # counts: the least noise that whole numbers can have
RING = 0.7  # a signal that all sensors share to this degree comes from a plate or a sheet, not from the wall
ROUGH_WALL = 1.75  # times the strongest response in a usual scan of plain wall
NEAREST = 0.5  # of the weakest flaw's response: the most that the threshold may be
FAINTEST = 1e-3  # of the usual flaw's response: the least, for scans with no noise
SWELL_NOISES = 3  # the least limit on a swell
SWELL_MARGIN = 3  # a factor, on the swell of a usual scan
ECHO = 0.1  # a lesser peak under this share of a scan's strongest, and near it, is its side lobe
ECHO_MARGIN = 1.3  # a factor, on the strongest and the farthest of those
LEAST_ECHO = (0.04, 6)  # its share, and its distance in filter scales
NOTABLE = 1.25  # `train` says so if the wall raises a limit by this factor


@dataclass(frozen=True)
class _Levels:
    """Of a scan's response."""

    sound: bool
    noise: float
    peak: float
    background: float  # its standard deviation, from its quietest part
    ring: float  # the peak of its mean over the sensors


def _levels(samples: list[MflSample], usable: UsableScan, signature: Signature) -> Iterator[_Levels]:
    for sound in (True, False):
        for _, stretch in healthy([s for s in samples if s.sound == sound], usable):
            response = flaw_response(stretch.field, signature)[: stretch.sensors]
            quiet, peak = np.quantile(np.abs(response), [0.25, 1])
            yield _Levels(sound, stretch.noise, peak, quiet / QUARTILE, np.abs(response.mean(axis=0)).max())


def _threshold(levels: list[_Levels], white: float) -> float:
    flawed = [scan for scan in levels if not scan.sound]
    # Scans of flaws show the wall too, and are not chosen for what else they show.
    plain = max(white, SIGMAS * float(np.quantile([scan.background for scan in flawed], 0.25)))
    walls = [scan.peak for scan in levels if scan.sound and scan.ring / RING < scan.peak < plain]
    peaks = [scan.peak for scan in flawed]
    wall = min(ROUGH_WALL * float(np.median(walls)), NEAREST * min(peaks)) if walls else 0.0
    return max(white, wall, FAINTEST * float(np.median(peaks)))


def _echoes(peaks: list[Peak], signature: Signature) -> Iterator[tuple[float, float]]:
    reach = signature.half_columns * signature.order  # a hump rings further along the tube than two lobes do
    main = max(peaks, key=lambda peak: peak.strength, default=None)
    for peak in peaks:
        if main and peak.strength < ECHO * main.strength and abs(peak.x - main.x) < reach:
            yield peak.strength / main.strength, abs(peak.x - main.x)


def learn_detection(
    samples: list[MflSample], usable: UsableScan, signature: Signature
) -> tuple[Detection, list[str]]:
    """The limits, and a warning for each that the wall has raised above what the sensors' noise needs."""
    levels = list(_levels(samples, usable, signature))
    noise = max(float(np.median([scan.noise for scan in levels])), ROUNDING * (usable.sample != "float32"))
    white = SIGMAS * noise * float(np.prod([np.linalg.norm(kernel) for kernel in kernels(signature)]))
    threshold = _threshold(levels, white)
    bare = Detection(threshold=threshold, echo=0, echo_columns=0, swell=1, shapes=[], leftover=0)
    echoes, swells = [(0.0, 0.0)], defaultdict(list)
    for sample, stretch in healthy([sample for sample in samples if not sample.landmarks], usable):
        response = flaw_response(stretch.field, signature)
        peaks = find_peaks(response, signature, bare)
        if len(peaks) > most_peaks(response.shape[1]):
            continue
        left = unexplained(stretch.field[: stretch.sensors], response, peaks, signature)
        thinned = any(flaw.kind == "thinning" for flaw in sample.flaws)
        if left.contrary.max() <= threshold and not thinned and not (sample.sound and peaks):
            swells[sample.sound].append((left.swell.max(), left.ring.max()))
            echoes += _echoes(peaks, signature) if len(sample.flaws) == 1 else []
    share, columns = ECHO_MARGIN * np.max(echoes, axis=0)
    # Round a flaw much of a swell is allowed for, so scans of flaws and of sound wall are taken apart.
    usual = np.max([np.zeros(2), *(np.median(each, axis=0) for each in swells.values())], axis=0)
    swell, ring = (SWELL_MARGIN * usual).tolist()
    least_swell = max(SWELL_NOISES * noise, threshold)
    detection = Detection(
        threshold=threshold,
        echo=max(LEAST_ECHO[0], share),
        echo_columns=max(LEAST_ECHO[1] * signature.scale_px, columns),
        swell=max(swell, least_swell),
        ring_swell=ring,
        shapes=[],
        leftover=0,
    )
    limits = (
        ("the detection threshold", white, threshold, "Flaws with a weaker signal pass"),
        ("the limit on a local swell", least_swell, swell, "Gradual thinning may pass"),
        ("the limit on a swell of the whole ring", RING_SWELL * noise, ring, "Gradual thinning may pass"),
    )
    return detection, [
        f"WARNING: the wall in these scans is uneven, which raises {name} from {least:.3g} to {value:.3g}. "
        f"{risk}; check that the scans labelled sound show plain wall."
        for name, least, value, risk in limits
        if value > NOTABLE * least > 0
    ]
