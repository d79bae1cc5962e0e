"""Learning the shapes that one flaw's response can have, and how closely they fit a new flaw."""

from dataclasses import dataclass, replace

import numpy as np

from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field, Peak
from fluxglow.methods.mfl.masked import leftover, stretch_of, waves
from fluxglow.methods.mfl.settings import Detection, Signature
from fluxglow_training.mfl.calibrate import FOLDS

SHAPES = 10  # more begin to fit a second flaw as well
MARGIN = 2.5  # a factor, on what 90% of held-out flaws leave over
LEAST = 0.01  # sensors' gains differ by about this share
WELL_SEEN = 1e-2  # waves that a cut stretch shows less than this are left out of its spectrum


@dataclass(frozen=True)
class Lone:
    """The response round the one flaw of a scan."""

    response: Field
    peak: Peak

    @classmethod
    def cut_from(cls, response: Field, peak: Peak, signature: Signature) -> "Lone":
        start = max(0, round(peak.x) - 2 * signature.half_columns)
        near = response[:, start : round(peak.x) + 2 * signature.half_columns].copy()
        return cls(near, replace(peak, x=peak.x - start))


def _spectrum(flaw: Lone, signature: Signature) -> Floats:
    stretch = stretch_of(flaw.peak, flaw.response.shape[1], signature)
    around, along = waves(flaw.peak, len(flaw.response), stretch, signature)
    spectrum = np.linalg.pinv(around) @ flaw.response[:, stretch] @ np.linalg.pinv(along, WELL_SEEN).T
    return np.asarray(spectrum / flaw.peak.strength)


def _principal(spectra: Floats) -> Floats:
    directions = np.linalg.svd(spectra.reshape(len(spectra), -1), full_matrices=False)[2]
    return np.asarray(directions[:SHAPES].reshape(-1, *spectra.shape[1:]))


def _share_left(flaw: Lone, shapes: Floats, signature: Signature, threshold: float) -> float:
    stretch = stretch_of(flaw.peak, flaw.response.shape[1], signature)
    left, scale = leftover(flaw.response, stretch, [flaw.peak], shapes, signature)
    return float(((left - threshold / 2) / scale).max())


def learn_shapes(flaws: list[Lone], signature: Signature, detection: Detection) -> Detection:
    spectra = np.array([_spectrum(flaw, signature) for flaw in flaws])
    shares = []
    for fold in range(FOLDS):
        shapes = _principal(spectra[np.arange(len(flaws)) % FOLDS != fold])
        shares += [_share_left(flaw, shapes, signature, detection.threshold) for flaw in flaws[fold::FOLDS]]
    share = max(LEAST, MARGIN * float(np.quantile(shares, 0.9)))
    return detection.model_copy(update={"shapes": _principal(spectra).round(6).tolist(), "leftover": share})
