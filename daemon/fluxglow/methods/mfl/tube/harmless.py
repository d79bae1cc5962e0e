"""Signals that training showed in sound tubes. One is cleared only if taking it away leaves no other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from fluxglow.methods.mfl.harmless import best_match, fitted, shifted
from fluxglow.methods.mfl.locate import Field
from fluxglow.methods.mfl.tube.calibration import ScanCalibration
from fluxglow.methods.mfl.tube.features import WINDOW, window_at
from fluxglow.methods.mfl.tube.scan import Floats
from fluxglow.methods.mfl.tube.search import OWN, Signal, find_signals, responses, thresholds_for
from fluxglow.methods.mfl.tube.separation import without_leak
from fluxglow.methods.mfl.tube.settings import Background

# What an example may leave unexplained: a share of the signal, and no more than so many thresholds. A pinhole
# through 40% of the wall gives several times that.
LEFT_SHARE, LEFT_THRESHOLDS = 0.12, 3.0
STRETCHES = (1, 0.93, 1.07, 0.86, 1.15)  # along the tube, since no two dents are of one size


@dataclass(frozen=True)
class Excerpt:
    """The readings round a signal, at the usual speed and gain."""

    field: Field
    noise: float
    least: Floats  # the background's thresholds


def excerpt(signal: Signal, pull: ScanCalibration, background: Background) -> Excerpt:
    seen, probe = pull.seen, pull.probe
    ring, step = signal in seen.rings, pull.track.step_over(signal.column, OWN * signal.scale)[0]
    reach = round(max(WINDOW * probe.unit_mm / step, OWN * signal.scale))
    if ring:
        window, _ = window_at(seen.residue[None], signal.column, reach)
    else:
        local, shared = (
            window_at(each, signal.column, reach)[0] for each in (seen.scan.local, seen.scan.ring[None])
        )
        window = without_leak(local, shared[0], probe, background.leak)
    field = cv2.resize((window / seen.gain).astype(np.float32), None, fx=step / probe.mm_per_column, fy=1)
    noise = seen.scan.noise / seen.gain / np.sqrt(probe.sensors if ring else 1)
    return Excerpt(np.asarray(field), noise, np.array((background.ring if ring else background.local) or [0]))


def is_harmless(seen: Excerpt, examples: Sequence[Field]) -> bool:
    sizes = np.array([np.abs(level).max() for level in responses(seen.field)])
    thresholds = thresholds_for(seen.noise, seen.least, len(sizes))
    allowed = np.clip(LEFT_SHARE * sizes, thresholds, LEFT_THRESHOLDS * thresholds)
    strongest = int(np.argmax(sizes / thresholds))
    for stretch, usual in product(STRETCHES, examples):
        example = np.asarray(cv2.resize(usual, None, fx=stretch, fy=1), np.float32)
        placed = shifted(example, *best_match(seen.field, example)[1:], seen.field.shape[1])
        left = fitted(seen.field, placed, lambda field: field).left
        # A faint signal is within the allowance whatever it is, so most of it must be explained too.
        explained = np.abs(responses(left)[strongest]).max() < sizes[strongest] / 2
        if explained and not find_signals(left, seen.noise, allowed, wraps=False):
            return True
    return False
