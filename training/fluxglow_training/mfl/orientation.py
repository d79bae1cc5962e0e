"""Scans whose files hold a column for each sensor, though dataset.toml does not say so."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from fluxglow.methods.mfl.health import lies_turned
from fluxglow.runtime.progress import say
from fluxglow_training.datasets.samples import MflDataset, MflSample
from fluxglow_training.mfl.signature import lobes_lie_across
from fluxglow_training.mfl.usable import spread_over

LOOKED_AT = 24  # scans
AGREEING = 0.75  # of them must show it


def _turned(sample: MflSample) -> MflSample:
    return replace(
        sample,
        flaws=tuple(label.transposed() for label in sample.flaws),
        landmarks=tuple(label.transposed() for label in sample.landmarks),
        layout=sample.layout.model_copy(update={"sensors_in": "columns"}),
    )


def _lie_turned(samples: list[MflSample]) -> bool:
    some = spread_over(samples, LOOKED_AT)
    grids = [sample.read().pixels for sample in some]
    heights, widths = ({grid.shape[axis] for grid in grids} for axis in (0, 1))
    if len(widths) > 1 or any(grid.ndim != 2 for grid in grids):  # a probe has one number of sensors
        return False
    if len(heights) > len(grids) / 2 > 1:
        return True
    sized = [any(flaw.length_mm or flaw.width_mm or flaw.depth_mm for flaw in s.flaws) for s in some]
    if not any(sized) and max(heights) <= max(widths):
        return False  # a weld can look like a sensor's offset, and finding flaws works either way round
    lobes = [lobes_lie_across(grid.astype(np.float32)) for grid in compress(grids, sized)]
    return any(sum(votes) > AGREEING * len(votes) for votes in ([*map(lies_turned, grids)], lobes))


def oriented(dataset: MflDataset) -> MflDataset:
    """The data set, with each of its folders turned if its scans show that it must be."""
    roots = {source.parent for source in dataset.sources}
    folders: dict[Path | None, list[MflSample]] = defaultdict(list)
    unstated = (s for s in dataset.samples if s.layout.sensors_in == "rows" and not s.layout.columns)
    for sample in unstated:
        folders[next((root for root in sample.image.parents if root in roots), None)].append(sample)
    turned = {sample for samples in folders.values() if _lie_turned(samples) for sample in samples}
    if not turned:
        return dataset
    say(f"note: in {len(turned)} scans each column is a sensor, and the model will read its scans so")
    return replace(
        dataset,
        samples=[_turned(sample) if sample in turned else sample for sample in dataset.samples],
        layout=dataset.layout.model_copy(update={"sensors_in": "columns"}),
    )
