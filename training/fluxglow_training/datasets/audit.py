"""Reading a whole data set, to learn which specimens have flaws and which share an image."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fluxglow.domain.frame import Pixels
from fluxglow.progress import say, track
from fluxglow.text import printable
from fluxglow_training.datasets.copies import near_copies
from fluxglow_training.datasets.samples import Dataset, FpiDataset, Mask, MflDataset, Sample

_PAIRS_SHOWN = 10
_RING_PX = 5  # round a label, the surface that its crack is compared with
_MOSTLY = 0.7  # a loose box may hold more glare than crack, so a few images prove nothing


def find_copies(dataset: Dataset) -> dict[str, str]:
    """For each specimen, a name that it shares with any that shows the same surface. Warns of those."""
    samples: list[Sample] = [*dataset.samples]
    thumbnails = [sample.thumbnail() for sample in track(samples, "Making thumbnails")]
    found = near_copies(thumbnails, [sample.specimen for sample in samples], dataset.copy_agreement)
    parts = DisjointSet(sample.specimen for sample in samples)
    for number, (pair, is_copy) in enumerate(found.items()):
        first, second = (samples[at] for at in pair)
        parts.merge(first.specimen, second.specimen)
        if number < _PAIRS_SHOWN:
            names = f"{first.image} ({first.specimen}) and {second.image} ({second.specimen})"
            what = "are near-copies of one image" if is_copy else "seem to show the same part"
            say(printable(f"warning: {names} {what}; give them one specimen name"))
    if len(found) > _PAIRS_SHOWN:
        say(f"warning: and {len(found) - _PAIRS_SHOWN} more such pairs")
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
    parts: dict[str, str]  # by specimen; see `find_copies`
    flawed: set[str]

    def report(self) -> None:
        flawed = len(self.flawed)
        say(f"Specimens with flaws: {flawed}. Sound specimens: {len(self.parts) - flawed}.")


def audit(dataset: Dataset) -> Audit:
    """Raises whatever training would raise on reading an image or its label."""
    flawed = _cracked_specimens(dataset) if isinstance(dataset, FpiDataset) else _flawed_specimens(dataset)
    return Audit(find_copies(dataset), flawed)
