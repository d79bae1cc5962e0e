"""Which of many models' outlines a frame shows, without their graphs."""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.identity import locate
from fluxglow.methods.fpi.part import SAME_SHAPE, PartTemplate, look_at
from fluxglow.methods.fpi.settings import PartShape, View
from fluxglow.methods.fpi.silhouette import Silhouette
from fluxglow.methods.fpi.usability import takes_size

K = TypeVar("K", bound=Hashable)

LIKE_AREA = np.log(1.25)  # an outline whose area differs more from the silhouette's is not tried
MOST_TRIED = 12  # each takes about a tenth of a second
# Another outline fits clearly better if its misfit is under CLEARLY times ours, less LEAST_MISFIT.
CLEARLY, LEAST_MISFIT = 0.5, 0.0005


@lru_cache(1024)
def _area(picture: str) -> float:
    return float(PartShape.maps_in(picture)[0].sum())


def _unlike_area(shape: PartShape, seen: Silhouette) -> float:
    """A masked silhouette may have some of the fixture in it, so there only too little counts."""
    ratio = float(np.log((seen.cover.sum() + 1) / _area(shape.picture)))
    return min(abs(ratio), LIKE_AREA / 2) if shape.masked and ratio > 0 else abs(ratio)


def misfits(pixels: Pixels, view: int, views: Mapping[K, View], own: Sequence[K] = ()) -> dict[K, float]:
    """For the `own` outlines and those of a likely area, the share of each that differs from the frame."""
    shapes = {
        key: each.part
        for key, each in views.items()
        if each.part and each.number in (None, view) and takes_size(each.usable, pixels.shape)
    }
    seen: dict[object, Silhouette] = {}
    unlike = {}
    for key, shape in shapes.items():
        way = key if shape.masked else (shape.step, shape.channel, shape.lighter, shape.without_neighbours)
        silhouette = seen.get(way) or look_at(pixels, shape)
        seen |= {} if shape.masked else {way: silhouette}
        unlike[key] = _unlike_area(shape, silhouette)
    likely = sorted((key for key in shapes if unlike[key] < LIKE_AREA), key=unlike.__getitem__)[:MOST_TRIED]
    found = {}
    for key in dict.fromkeys([*likely, *(key for key in own if key in shapes)]):
        part = locate(pixels, [PartTemplate(shapes[key])])
        # An area grows by twice the error of the scale, which the fit has taken out.
        found[key] = part.mismatch + 2 * max(0, part.scale_error - views[key].usable.ranges["scale_error"][1])
    return found


def lookalikes(found: Mapping[K, float], own: Sequence[K]) -> list[K]:
    """Those of `misfits` that fit, and clearly better than the `own` ones. Twins are all named."""
    ours, best = min((found[key] for key in own if key in found), default=1), min(found.values(), default=1)
    most = min(SAME_SHAPE, CLEARLY * ours - LEAST_MISFIT, best / CLEARLY + LEAST_MISFIT)
    return sorted((key for key in found if found[key] < most), key=found.__getitem__)
