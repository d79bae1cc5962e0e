"""Counting by the part. A station holds a part if it holds any of its views."""

from collections import Counter
from collections.abc import Mapping, Sequence

from fluxglow_training.datasets.samples import FpiSample, Sample


def inspections(samples: Sequence[Sample], part: Mapping[str, str] | None = None) -> list[list[int]]:
    """The indexes of the images that make each run of a part: its first of each view, its second, and so on.

    `part` gives one name to the specimens that are one part.
    """
    taken: Counter[tuple[str, int]] = Counter()
    runs: dict[tuple[str, int], list[int]] = {}
    for index, sample in enumerate(samples):
        name = part[sample.specimen] if part else sample.specimen
        view = name, sample.view if isinstance(sample, FpiSample) else 1
        taken[view] += 1
        runs.setdefault((name, taken[view]), []).append(index)
    return list(runs.values())
