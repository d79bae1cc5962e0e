"""Reading a whole data set, to learn which specimens have flaws and which share a photograph."""

from collections.abc import Iterable
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from fluxglow.progress import say, track
from fluxglow.text import printable
from fluxglow_training.datasets.likeness import near_copies, thumbnail
from fluxglow_training.datasets.samples import Dataset, FpiDataset, FpiSample, MflSample

_PAIRS_SHOWN = 10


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


def _has_flaw(sample: FpiSample | MflSample) -> bool:
    if isinstance(sample, FpiSample):
        return bool(sample.read()[1].any())
    sample.read()
    return not sample.sound


@dataclass(frozen=True)
class Audit:
    specimens: set[str]
    flawed: set[str]
    copies: list[tuple[FpiSample, FpiSample]]

    def report(self) -> None:
        say(f"{len(self.flawed)} specimens have flaws, and {len(self.specimens - self.flawed)} are sound.")


def audit(dataset: Dataset) -> Audit:
    """Raises whatever training would raise on reading an image or its label."""
    samples: list[FpiSample | MflSample] = [*dataset.samples]
    flawed = {sample.specimen for sample in track(samples, "Reading images") if _has_flaw(sample)}
    return Audit({sample.specimen for sample in samples}, flawed, copied_photographs(dataset))
