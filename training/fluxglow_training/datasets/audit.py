"""Reading a whole data set, to learn which specimens have flaws and which share an image."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from fluxglow.domain.frame import Pixels
from fluxglow.domain.text import printable
from fluxglow.runtime.progress import say, track
from fluxglow_training.datasets.copies import near_copies
from fluxglow_training.datasets.samples import Dataset, FpiDataset, Mask, MflDataset, Sample

_PAIRS_SHOWN = 10
_RING_PX = 5  # round a label, the surface that its crack is compared with
_MOSTLY = 0.7  # of the cracked images must have the other polarity, since glare in a loose box can mislead


def _find_copies(dataset: Dataset) -> tuple[dict[str, str], list[tuple[Path, Path]]]:
    """What `find_copies` gives, and the pairs of images that are copies."""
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
    copies = [
        (samples[first].image, samples[second].image) for (first, second), copy in found.items() if copy
    ]
    return {name: min(part) for part in parts.subsets() for name in part}, copies


def find_copies(dataset: Dataset) -> dict[str, str]:
    """For each specimen, a name that it shares with any that shows the same surface. Warns of those."""
    return _find_copies(dataset)[0]


def _contrast(pixels: Pixels, mask: Mask) -> float:
    """By how much the marked pixels reach further above the surface round them than below it."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    near = np.s_[max(y - _RING_PX, 0) : y + height + _RING_PX, max(x - _RING_PX, 0) : x + width + _RING_PX]
    pixels, mask = pixels[near], mask[near]
    ring = (cv2.dilate(mask.view(np.uint8), np.ones((2 * _RING_PX + 1,) * 2, np.uint8)) > 0) & ~mask
    if not ring.any():
        return 0
    return float(np.percentile(pixels[mask], [2, 98]).mean() - np.median(pixels[ring]))


def _cracked_images(dataset: FpiDataset) -> tuple[set[Path], str | None]:
    """With the polarity that most of their cracks have, if that is not the data set's."""
    against = {}
    for sample in track(dataset.samples, "Reading images"):
        frame, mask = sample.read()
        if mask.any():
            against[sample.image] = (_contrast(frame.pixels, mask) > 0) != (dataset.polarity == "bright")
    other = "dark" if dataset.polarity == "bright" else "bright"
    return set(against), other if sum(against.values()) > _MOSTLY * len(against) else None


def _flawed_scans(dataset: MflDataset) -> tuple[set[Path], None]:
    for sample in track(dataset.samples, "Reading scans"):
        sample.read()
    return {sample.image for sample in dataset.samples if not sample.sound}, None


@dataclass(frozen=True)
class Audit:
    parts: dict[str, str]  # by specimen; see `find_copies`
    copies: list[tuple[Path, Path]]
    flawed: set[str]  # specimens
    flawed_images: set[Path]
    other_polarity: str | None

    def warn_of_polarity(self) -> None:
        if other := self.other_polarity:
            say(f'warning: the cracks are {other} in most images; put polarity = "{other}" in dataset.toml')

    def report(self) -> None:
        flawed = len(self.flawed)
        say(f"Specimens with flaws: {flawed}. Sound specimens: {len(self.parts) - flawed}.")


def audit(dataset: Dataset) -> Audit:
    """Raises whatever training would raise on reading an image or its label."""
    images, polarity = _cracked_images(dataset) if isinstance(dataset, FpiDataset) else _flawed_scans(dataset)
    flawed = {sample.specimen for sample in dataset.samples if sample.image in images}
    return Audit(*_find_copies(dataset), flawed, images, polarity)
