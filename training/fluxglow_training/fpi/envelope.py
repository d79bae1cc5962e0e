"""Learning what a usable frame is like."""

import numpy as np

from fluxglow.fpi.regions import MAX_REGIONS
from fluxglow.fpi.settings import Usable
from fluxglow.fpi.usability import CHECKS
from fluxglow_training.fpi.table import RegionTable


def learn_usable(table: RegionTable) -> Usable:
    sizes = np.array([frame.size for frame in table.frames])
    ranges = {}
    for name, check in CHECKS.items():
        values = [frame.measures[name] for frame in table.frames]
        ranges[name] = (min(values) / check.slack, max(values) * check.slack)
    low, high = sizes.min(axis=0), sizes.max(axis=0)
    width, height = np.column_stack([low - (high - low), high + (high - low)]).tolist()
    regions = min(MAX_REGIONS, 5 * max(frame.candidates for frame in table.frames) + 200)
    return Usable(format=table.format, width=width, height=height, regions=regions, ranges=ranges)
