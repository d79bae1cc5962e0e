"""A fixed picture whose features a model carries, so that any change in how they are computed shows."""

import numpy as np

from fluxglow.domain.errors import ModelError
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.candidates import FrameSearch, find_candidates
from fluxglow.methods.fpi.joining import joined
from fluxglow.methods.fpi.network import STRIDE, choose_windows
from fluxglow.methods.fpi.regions import connected, grey_of
from fluxglow.methods.fpi.settings import (
    ContrastSearch,
    NetworkSettings,
    PaperSearch,
    ReferenceValues,
    Search,
    sign_of,
)
from fluxglow.methods.fpi.sizing import measure
from fluxglow.methods.fpi.usability import measure_frame

# Wide enough for another processor or OpenCV build, which round differently.
TOLERANCE = 0.03
# Features with these in their names follow single samples of the crest, which all move if one cell at a tip
# rounds the other way.
TOUCHY = ("_bow_", "_kink_", "_flicker_", "_tip_", "_form_", "onward", "sharpness_spread")
TOUCHY_TOLERANCE = 0.25
SIZE_TOLERANCE = 0.005
FRAGMENTS = ((28, 38), (42, 52), (58, 61), (64, 69))  # the columns of cells that each one spans


def _picture(search: Search) -> Pixels:
    """One wavy line, brighter at one end, on a background that ripples."""
    zoom = max(1, search.cell // 2) if isinstance(search, ContrastSearch) else 1
    y, x = np.mgrid[: 160 * zoom, : 192 * zoom] / zoom
    # Revision 2 measures how a line wavers. On a smooth one it would measure only rounding.
    waver = isinstance(search, ContrastSearch) and search.revision > 1
    course = 80 + 0.3 * (x - 96) + 2 * np.sin(x / 7) + waver * 0.7 * np.sin(x / 1.7)
    apart = np.hypot(y - course, np.maximum(np.abs(x - 96) - 40, 0))
    line = np.exp(-(apart**2) / 8) * (0.6 + x / 400 + waver * 0.15 * np.sin(x / 2.3))
    ripple = np.sin(0.37 * x + 0.9 * np.sin(0.21 * y)) * np.sin(0.43 * y + 1)
    background = 700 + 350 * ripple + 100 * np.sin(1.9 * x * zoom + 2.3 * y * zoom)
    light = (
        background + 30_000 * line if search.polarity == "bright" else 40_000 + 4 * background - 30_000 * line
    )
    return np.asarray(light[..., None] * [0.5, 1.0, 0.2], np.uint16)


def _sizes(search: Search) -> dict[str, float]:
    """The picture's line, given as called fragments with gaps between them and an uncalled tail."""
    grey = grey_of(_picture(PaperSearch(polarity=search.polarity, level=0.5, local=False)))
    x = np.concatenate([np.arange(*stretch) for stretch in FRAGMENTS])
    y = np.round((80 + 0.3 * (2 * x - 96) + 2 * np.sin(2 * x / 7)) / 2).astype(np.int64)
    order = np.lexsort((x, y))
    regions = connected(x[order], y[order], 2)
    called = regions.boxes[:, 0] < 2 * FRAGMENTS[-1][0]
    whole = [cells for cells, _ in joined(regions, called, np.flatnonzero(called).tolist())]
    size = measure(grey, max(whole, key=len), regions.cell, sign_of(search))
    return {"pieces": len(whole), "length": size.length, "width": size.width}


def take_probe(search: Search, network: NetworkSettings | None = None) -> ReferenceValues:
    # The probe's own line must not depend on how much the training set allowed to be left out.
    search = search.model_copy(update={"least": 1.0}) if isinstance(search, ContrastSearch) else search
    pixels = _picture(search)
    grey = grey_of(pixels)
    if network and isinstance(search, ContrastSearch):
        marks = FrameSearch(pixels, grey, search, None)
        windows = choose_windows(pixels.shape, lambda: marks.marks, None, network)
        # The graph has check vectors of its own, so its input stands in for its answer.
        found = marks.candidates(windows.paste(windows.cut(pixels)[:, 1, ::STRIDE, ::STRIDE]))
    else:
        found = find_candidates(pixels, grey, search)
    row = found.features[(found.regions.sizes * (found.source == 0)).argmax()].tolist()
    features = dict(zip(found.names, row, strict=True))
    return ReferenceValues(
        features=features, measures=measure_frame(pixels, grey, search), sizes=_sizes(search)
    )


def _compare(
    ours: dict[str, float], theirs: dict[str, float], least: float, share: float = TOLERANCE
) -> None:
    advice = "train it again with this version of fluxglow"
    if list(ours) != list(theirs):
        raise ModelError(f"the model does not use the same features as this version; {advice}")
    for name, value in ours.items():
        # A difference of logarithms is relative already.
        allowed = least if name.startswith("log_") else max(least, share * abs(value))
        allowed = TOUCHY_TOLERANCE if any(word in name for word in TOUCHY) else allowed
        if abs(value - theirs[name]) > allowed:
            raise ModelError(f"this version computes {name} differently; {advice}")


def check_probe(search: Search, trained: ReferenceValues, network: NetworkSettings | None = None) -> None:
    """Raise `ModelError` unless this version computes everything as the model's training did."""
    here = take_probe(search, network)
    _compare(here.features, trained.features, TOLERANCE)
    # An earlier model lacks some measures, and has others that are no longer taken.
    used = [name for name in here.measures if name in trained.measures]
    ours, theirs = ({name: each.measures[name] for name in used} for each in (here, trained))
    _compare(ours, theirs, 1e-4)
    if trained.sizes:
        _compare(here.sizes, trained.sizes, 0, SIZE_TOLERANCE)
