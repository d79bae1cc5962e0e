"""A crack that touches lint, a smear or a scratch is in one region with it. Its part is judged apart too."""

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.contrast import Marks
from fluxglow.methods.fpi.regions import Ints, Regions, group

# In cells.
LEAST_TANGLE, LEAST_PART = 16, 4
MOST_OF_WHOLE = 0.7  # a larger part would only repeat its region
TWO_COLOURS = 0.12  # how much bluer than its least blue cell a region must be, on average
SHARP = 0.3  # of the region's sharpest crest


def _less_blue(marks: Marks, pixels: Pixels) -> NDArray[np.bool_]:
    regions = marks.regions
    _, green, blue = pixels[regions.y * regions.cell, regions.x * regions.cell].T.astype(np.float32) + 1
    share = blue / (green + blue)
    least = -regions.highest(-share)
    mixed = regions.total(share * marks.contrast) / regions.total(marks.contrast) > least + TWO_COLOURS
    return np.asarray(mixed[regions.owner] & (share < ((least + regions.highest(share)) / 2)[regions.owner]))


def _sharp(regions: Regions, cells: Pixels, sign: float) -> NDArray[np.bool_]:
    """Cells that stand well above both their neighbours in some direction."""
    width = cells.shape[1]
    places, flat = regions.y * width + regions.x, cells.ravel()

    def light(step: int) -> NDArray[np.float32]:
        return np.asarray(flat.take(places + step, mode="clip") * np.float32(sign))

    sides = [np.maximum(light(step), light(-step)) for step in (2, 2 * width, 2 * width + 2, 2 * width - 2)]
    crest = light(0) - np.min(sides, axis=0)
    return np.asarray(crest > SHARP * regions.highest(crest)[regions.owner])


def _parts(marks: Marks, chosen: NDArray[np.bool_], least: float) -> tuple[Marks, Ints]:
    whole = marks.regions
    index = np.flatnonzero(chosen & (whole.sizes >= LEAST_TANGLE)[whole.owner])
    index = index[np.argsort(whole.y[index] << 32 | whole.x[index])]
    order, sizes = group(whole.x[index], whole.y[index])
    index = index[order]
    parts = Marks(Regions(whole.x[index], whole.y[index], sizes, whole.cell), marks.contrast[index])
    parent = whole.owner[index[parts.regions.starts]]
    kept = (sizes >= LEAST_PART) & (sizes < MOST_OF_WHOLE * whole.sizes[parent]) & (parts.strength >= least)
    return parts.only(kept), parent[kept]


def with_parts(marks: Marks, pixels: Pixels, cells: Pixels, sign: float, least: float) -> tuple[Marks, Ints]:
    """The marks and then their parts, and for each of these the index of the whole mark."""
    layers = [_sharp(marks.regions, cells, sign), *([_less_blue(marks, pixels)] if pixels.ndim == 3 else [])]
    found = [(marks, np.arange(len(marks.regions))), *(_parts(marks, layer, least) for layer in layers)]
    x, y, sizes, contrast, family = (
        np.concatenate(arrays)
        for arrays in zip(
            *((m.regions.x, m.regions.y, m.regions.sizes, m.contrast, whole) for m, whole in found),
            strict=True,
        )
    )
    return Marks(Regions(x, y, sizes, marks.regions.cell), contrast), family
