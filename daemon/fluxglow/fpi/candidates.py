"""From pixels to candidate regions and their features. Training and the station both come through here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.fpi import paper
from fluxglow.fpi.regions import MAX_REGIONS, Regions, refuse_flood
from fluxglow.fpi.settings import Search
from fluxglow.imaging.frame import Pixels


@dataclass(frozen=True)
class Candidates:
    regions: Regions
    features: NDArray[np.float32]  # a row for each region


def feature_names(search: Search) -> list[str]:
    return list(paper.FEATURES)


def find_candidates(pixels: Pixels, search: Search, limit: int = MAX_REGIONS) -> Candidates:
    """Raises `UnusableImageError` on more than `limit` regions, before any time is spent on them."""
    regions = paper.find_regions(pixels, search)
    refuse_flood(len(regions), limit)
    if not len(regions):
        return Candidates(regions, np.empty((0, len(feature_names(search))), np.float32))
    return Candidates(regions, paper.describe(pixels, regions).astype(np.float32))
