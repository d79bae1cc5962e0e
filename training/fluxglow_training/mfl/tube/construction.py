"""Learning what a sound tube's scan holds: the places of its landmarks, and the background between them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.stats import norm

from fluxglow.methods.mfl.tube import search
from fluxglow.methods.mfl.tube.calibration import calibrate_scan
from fluxglow.methods.mfl.tube.scan import Floats, Mask, TubeScan
from fluxglow.methods.mfl.tube.separation import SeparatedScan, envelope, smoothed, without_leak
from fluxglow.methods.mfl.tube.settings import Background, Layout, Probe
from fluxglow_training.datasets.samples import MflSample
from fluxglow_training.mfl.tube.probe import in_scan

FLAW_REACH = 8  # walls to either side of a labelled flaw that are not sound wall, beyond its own width
CLEAR_LOBE = 15  # times the noise of a sensor: a landmark's signal that is plain to see
LEAST_LEAK, MOST_LEAK = 0.003, 0.2
TEXTURE = 0.8  # the quantile that measures the texture of sound wall
FEWEST_READINGS = 16  # at a scale, to measure it by
MARGIN = 1.5  # on what sound wall showed in training
USUAL = 0.8  # the share of scans that set it, so that a flaw which nobody labelled does not


def sound_columns(
    sample: MflSample, scan: TubeScan, probe: Probe, kinds: Sequence[str] | None = None
) -> Mask:
    """Inside the tube, and clear of the labelled flaws. A flaw with no place may be anywhere."""
    sound = np.zeros(len(scan.ring), bool)
    sound[scan.inside] = True
    for flaw in (in_scan(flaw, scan) for flaw in sample.flaws if kinds is None or flaw.kind in kinds):
        if flaw.x_px is None or (flaw.kind == "thinning" and flaw.width_mm is None):
            return np.zeros_like(sound)
        reach = FLAW_REACH * probe.unit_px + (flaw.width_mm or 0) / probe.mm_per_column
        sound[max(0, round(flaw.x_px - reach)) : round(flaw.x_px + reach)] = False
    return sound


def _leak(scans: list[tuple[MflSample, TubeScan]], probe: Probe) -> float:
    shares = []
    for sample, scan in scans:
        size = envelope(scan.ring, probe.unit_px)
        if (under := sound_columns(sample, scan, probe) & (size > CLEAR_LOBE * scan.noise)).any():
            apart = np.abs(smoothed(scan.local, probe.unit_px)).max(axis=0)
            usual = np.quantile(apart[scan.inside], TEXTURE)
            shares.append(((apart - MARGIN * usual) / size)[under].max())
    return float(np.clip(MARGIN * np.quantile(shares or [0], USUAL), LEAST_LEAK, MOST_LEAK))


def _thresholds(fields: Iterable[tuple[Floats, Mask]]) -> list[float]:
    """For each scale, from the spread of its response where the wall is sound.

    The spread is a quantile's, and the median scan's, so that a flaw which nobody labelled raises nothing.
    """
    by_scale = defaultdict(list)
    for field, sound in fields:
        for level, response in enumerate(search.responses(field)):
            over = sound[2**level // 2 :: 2**level][: response.shape[1]]
            if over.sum() >= FEWEST_READINGS:
                by_scale[level].append(np.quantile(np.abs(response[:, over]), TEXTURE))
    return [
        search.DEVIATIONS * float(np.median(each) / norm.ppf((1 + TEXTURE) / 2)) for each in by_scale.values()
    ]


def learn_local_background(scans: list[tuple[MflSample, TubeScan]], probe: Probe) -> Background:
    leak = _leak(scans, probe)
    fields = (
        (
            without_leak(scan.local, scan.ring, probe, leak) * probe.noise / scan.noise,
            sound_columns(sample, scan, probe),
        )
        for sample, scan in scans
    )
    return Background(local=_thresholds(fields), leak=leak)


def learn_ring_background(separated: list[tuple[MflSample, SeparatedScan]], probe: Probe) -> list[float]:
    return _thresholds(
        (
            seen.residue[None] / seen.gain,
            sound_columns(sample, seen.scan, probe) & (seen.allowance < seen.scan.noise),
        )
        for sample, seen in separated
        if all(flaw.kind != "thinning" for flaw in sample.flaws)
    )


def learn_layouts(separated: list[SeparatedScan], probe: Probe) -> list[Layout]:
    """Each kind of tube once. Where most scans agree, an odd one is a bad pull and not another kind."""
    kinds: list[list[Layout]] = []
    whole = [seen for seen in separated if seen.scan.start and seen.scan.finish]
    for seen in sorted(whole, key=lambda seen: -len(seen.landmarks)):
        assert seen.scan.finish
        track = calibrate_scan(seen, probe, []).track
        plates = [track.position(each.column) for each in seen.landmarks if each.pattern.kind != "weld"]
        layout = Layout(length_mm=track.position(seen.scan.finish.column), landmarks_mm=plates)
        kind = next((kind for kind in kinds if calibrate_scan(seen, probe, kind[:1]).follows_layout), None)
        if kind is None:
            kinds.append([layout])
        elif len(plates) == len(kind[0].landmarks_mm):
            mirrored = Layout(
                length_mm=layout.length_mm, landmarks_mm=[layout.length_mm - mm for mm in plates[::-1]]
            )
            apart = [
                np.abs(np.subtract(each.landmarks_mm, kind[0].landmarks_mm)).sum()
                for each in (layout, mirrored)
            ]
            kind.append(layout if apart[0] <= apart[1] else mirrored)
    commonest = max(map(len, kinds), default=0)
    return [
        Layout(
            length_mm=round(float(np.median([each.length_mm for each in kind])), 1),
            landmarks_mm=np.median([each.landmarks_mm for each in kind], axis=0).round(1).tolist(),
        )
        for kind in kinds
        if len(kind) >= min(2, commonest)
    ]
