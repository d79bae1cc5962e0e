"""From what was seen in each image to physical flaws. Photographing a crack again does not make it two."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import numpy as np
from scipy.optimize import linear_sum_assignment

from fluxglow_training.datasets.samples import Dataset, FpiDataset, MflSample
from fluxglow_training.evaluation import Crack


@dataclass(frozen=True)
class TrialFlaw:
    size: float | None
    found: float  # the share of its inspections that found it
    response: float | None  # in the first of them, since a mean would hide the scatter of one inspection

    @classmethod
    def of(cls, inspections: Sequence[tuple[float | None, bool, float | None]]) -> "TrialFlaw":
        sizes = [size for size, _, _ in inspections if size is not None]
        return cls(
            median(sizes) if sizes else None, fmean(hit for _, hit, _ in inspections), inspections[0][2]
        )


def _matched_by_size(images: Iterable[list[Crack]]) -> list[list[Crack]]:
    """The fewest flaws that could give these images: those of the image that shows most."""
    fullest, *others = sorted(images, key=len, reverse=True)
    flaws = [[crack] for crack in fullest]
    for cracks in others:
        own, known = (np.log([crack.size or 1 for crack in each]) for each in (cracks, fullest))
        for at, match in zip(*linear_sum_assignment(np.abs(own[:, None] - known)), strict=True):
            flaws[match].append(cracks[at])
    return flaws


def _matched_by_label(
    scans: Iterable[tuple[MflSample, list[Crack]]], part: Mapping[str, str]
) -> list[list[Crack]]:
    """Scans of one specimen show the same flaw where their labels give the same kind and sizes.

    Scans that name no specimen may all be pulls of one tube.
    """
    flaws: dict[Hashable, list[Crack]] = {}
    for sample, cracks in scans:
        alike: Counter[Hashable] = Counter()
        for label, crack in zip(sample.flaws, cracks, strict=False):
            sizes = label.length_mm, label.width_mm, label.depth_mm
            tube = None if sample.unnamed and any(sizes) else part[sample.specimen]
            key = tube, label.kind, label.side, sizes
            alike[key] += 1
            flaws.setdefault((key, alike[key]), []).append(crack)
    return list(flaws.values())


def physical_flaws(dataset: Dataset, cracks: Iterable[Crack], part: Mapping[str, str]) -> list[TrialFlaw]:
    """`part` gives one name to the specimens that are one part."""
    seen: dict[Path, list[Crack]] = {}
    for crack in cracks:
        seen.setdefault(crack.image, []).append(crack)
    if isinstance(dataset, FpiDataset):
        sites: dict[tuple[str, str], list[list[Crack]]] = {}
        for sample in dataset.samples:
            sites.setdefault((part[sample.specimen], sample.site), []).append(seen.get(sample.image, []))
        flaws = [flaw for images in sites.values() for flaw in _matched_by_size(images)]
    else:
        flaws = _matched_by_label(((s, seen.get(s.image, [])) for s in dataset.samples), part)
    return [TrialFlaw.of([(crack.size, crack.found, crack.response) for crack in flaw]) for flaw in flaws]
