"""Reading a whole data set, to learn which specimens have flaws and which share a photograph."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fluxglow.domain.frame import Pixels
from fluxglow.progress import say, track
from fluxglow.text import printable
from fluxglow_training.datasets.likeness import near_copies, thumbnail
from fluxglow_training.datasets.samples import Dataset, FpiDataset, FpiSample, Mask, MflDataset

_PAIRS_SHOWN = 10
_RING_PX = 5  # round a label, the surface that its crack is compared with
_MOSTLY = 0.7  # a loose box may hold more glare than crack, so a few images prove nothing


def copied_photographs(dataset: Dataset) -> list[tuple[FpiSample, FpiSample]]:
    """The pairs that seem to be one photograph under two specimen names. They are pointed out as well."""
    if not isinstance(dataset, FpiDataset):
        return []
    samples = dataset.samples
    thumbnails = [thumbnail(sample.image) for sample in track(samples, "Looking for copies")]
    found = near_copies(thumbnails, [sample.specimen for sample in samples])
    pairs = [(samples[first], samples[second]) for first, second in sorted({(min(p), max(p)) for p in found})]
    for first, second in pairs[:_PAIRS_SHOWN]:
        names = f"{first.image} ({first.specimen}) and {second.image} ({second.specimen})"
        say(printable(f"warning: {names} are near-copies of one photograph; give them one specimen name"))
    if len(pairs) > _PAIRS_SHOWN:
        say(f"warning: and so are {len(pairs) - _PAIRS_SHOWN} more pairs")
    return pairs


def one_name_a_part(
    specimens: Iterable[str], copies: Iterable[tuple[FpiSample, FpiSample]]
) -> dict[str, str]:
    """For each specimen, a name that it shares with those that have a copy of one of its photographs."""
    parts = DisjointSet(specimens)
    for first, second in copies:
        parts.merge(first.specimen, second.specimen)
    return {name: min(part) for part in parts.subsets() for name in part}


def _contrast(pixels: Pixels, mask: Mask) -> float:
    """By how much the marked pixels reach further above the surface round them than below it."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    near = np.s_[max(y - _RING_PX, 0) : y + height + _RING_PX, max(x - _RING_PX, 0) : x + width + _RING_PX]
    pixels, mask = pixels[near], mask[near]
    ring = (cv2.dilate(mask.view(np.uint8), np.ones((2 * _RING_PX + 1,) * 2, np.uint8)) > 0) & ~mask
    if not ring.any():
        return 0
    return float(np.percentile(pixels[mask], [2, 98]).mean() - np.median(pixels[ring]))


def _cracked_specimens(dataset: FpiDataset) -> set[str]:
    cracked, against = [], 0
    for sample in track(dataset.samples, "Reading images"):
        frame, mask = sample.read()
        if mask.any():
            cracked.append(sample.specimen)
            against += (_contrast(frame.pixels, mask) > 0) != (dataset.polarity == "bright")
    if against > _MOSTLY * len(cracked):
        other = "dark" if dataset.polarity == "bright" else "bright"
        say(
            f"warning: the cracks are {other} in {against} of {len(cracked)} images, "
            f'but the polarity is {dataset.polarity}; put polarity = "{other}" in dataset.toml'
        )
    return set(cracked)


def _flawed_specimens(dataset: MflDataset) -> set[str]:
    for sample in track(dataset.samples, "Reading scans"):
        sample.read()
    return {sample.specimen for sample in dataset.samples if not sample.sound}


@dataclass(frozen=True)
class Audit:
    specimens: set[str]
    flawed: set[str]
    copies: list[tuple[FpiSample, FpiSample]]

    def report(self) -> None:
        say(
            f"Specimens with flaws: {len(self.flawed)}. Sound specimens: {len(self.specimens - self.flawed)}."
        )


def audit(dataset: Dataset) -> Audit:
    """Raises whatever training would raise on reading an image or its label."""
    flawed = _cracked_specimens(dataset) if isinstance(dataset, FpiDataset) else _flawed_specimens(dataset)
    return Audit({sample.specimen for sample in dataset.samples}, flawed, copied_photographs(dataset))
