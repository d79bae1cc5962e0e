"""Repeated pulls of one tube, which must stay on one side of every split."""

from dataclasses import replace

from fluxglow.runtime.progress import say
from fluxglow_training.datasets.samples import MflDataset, MflSample


def _flaws_of(sample: MflSample) -> object:
    """Equal for scans whose flaws have the same sizes. Places are left out, as they differ between pulls."""
    sizes = sorted((flaw.length_mm or 0, flaw.width_mm or 0, flaw.depth_mm or 0) for flaw in sample.flaws)
    unnamed = sample.image.as_posix().casefold().endswith(sample.specimen.casefold().removeprefix("./"))
    return tuple(sizes) if unnamed and any(map(any, sizes)) else sample


def join_repeated_pulls(dataset: MflDataset) -> MflDataset:
    """Scans with no specimen of their own count as one specimen if their labels give the same sizes."""
    first: dict[object, str] = {}
    samples = [replace(s, specimen=first.setdefault(_flaws_of(s), s.specimen)) for s in dataset.samples]
    if joined := sum(old.specimen != new.specimen for old, new in zip(dataset.samples, samples, strict=True)):
        say(
            f"note: scans with the same sizes as an earlier one, {joined} here, count as repeated pulls "
            "of it. If they show other flaws, add a `specimen` column"
        )
    return replace(dataset, samples=samples)
