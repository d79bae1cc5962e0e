"""A fixed picture whose features a model carries, so that any change in how they are computed shows."""

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.errors import ModelError
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, Probe, Search
from fluxglow.methods.fpi.usability import measure_frame

# Wide enough for another processor or OpenCV build, which round differently.
TOLERANCE = 0.03


def _picture(search: Search) -> Pixels:
    """One wavy line, brighter at one end, on a ground that ripples."""
    zoom = max(1, search.cell // 2) if isinstance(search, ContrastSearch) else 1
    y, x = np.mgrid[: 160 * zoom, : 192 * zoom] / zoom
    apart = np.hypot(y - 80 - 0.3 * (x - 96) - 2 * np.sin(x / 7), np.maximum(np.abs(x - 96) - 40, 0))
    line = np.exp(-(apart**2) / 8) * (0.6 + x / 400)
    ripple = np.sin(0.37 * x + 0.9 * np.sin(0.21 * y)) * np.sin(0.43 * y + 1)
    ground = 700 + 350 * ripple + 100 * np.sin(1.9 * x * zoom + 2.3 * y * zoom)
    light = ground + 30_000 * line if search.polarity == "bright" else 40_000 + 4 * ground - 30_000 * line
    return np.asarray(light[..., None] * [0.5, 1.0, 0.2], np.uint16)


def take_probe(search: Search) -> Probe:
    # The probe's own line must not depend on how much the training set allowed to be left out.
    search = search.model_copy(update={"least": 1.0}) if isinstance(search, ContrastSearch) else search
    pixels = _picture(search)
    grey = grey_of(pixels)
    found = find_candidates(pixels, grey, search)
    row = found.features[found.regions.sizes.argmax()].tolist()
    return Probe(
        features=dict(zip(found.names, row, strict=True)), measures=measure_frame(pixels, grey, search)
    )


def _compare(ours: dict[str, float], theirs: dict[str, float], least: float) -> None:
    advice = "train it again with this version of fluxglow"
    if list(ours) != list(theirs):
        raise ModelError(f"the model does not use the same features as this version; {advice}")
    for name, value in ours.items():
        # A difference of logarithms is relative already.
        allowed = least if name.startswith("log_") else max(least, TOLERANCE * abs(value))
        if abs(value - theirs[name]) > allowed:
            raise ModelError(f"this version computes the feature {name} differently; {advice}")


def check_probe(search: Search, trained: Probe) -> None:
    """Raise `ModelError` unless this version computes everything as the model's training did."""
    here = take_probe(search)
    _compare(here.features, trained.features, TOLERANCE)
    _compare(here.measures, trained.measures, 1e-4)
