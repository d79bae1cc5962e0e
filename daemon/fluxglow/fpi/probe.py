"""A fixed picture whose features a model carries, so that any change in how they are computed shows."""

import numpy as np

from fluxglow.errors import ModelError
from fluxglow.fpi.candidates import feature_names, find_candidates
from fluxglow.fpi.settings import FpiSettings, Search
from fluxglow.imaging.frame import Pixels


def _picture(search: Search) -> Pixels:
    y, x = np.mgrid[:160, :192]
    bent = np.hypot(y - 50 - 0.3 * (x - 90) - 4 * np.sin(x / 9), np.maximum(np.abs(x - 90) - 45, 0))
    light = 500 + 30_000 * np.exp(-(bent**2) / 8)
    return np.asarray(light[..., None] * [0.5, 1.0, 0.2], np.uint16)


def probe_features(search: Search) -> list[list[float]]:
    rows: list[list[float]] = find_candidates(_picture(search), search).features.tolist()
    return rows


def check_features(settings: FpiSettings) -> None:
    """Raise `ModelError` unless this version computes the features as the model's training did."""
    advice = "train it again with this version of fluxglow"
    if settings.features != feature_names(settings.search):
        raise ModelError(f"the model uses features that this version does not have; {advice}")
    here, there = np.array(probe_features(settings.search)), np.array(settings.probe)
    if here.shape != there.shape or not np.allclose(here, there, rtol=0.02, atol=0.02):
        raise ModelError(f"this version computes the model's features differently; {advice}")
