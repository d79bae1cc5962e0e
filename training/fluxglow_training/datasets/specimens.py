"""Which images must stay on one side of a split."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from scipy.cluster.hierarchy import DisjointSet

from fluxglow.domain.text import printable
from fluxglow.runtime.progress import say
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import FpiSample, MflSample

S = TypeVar("S", FpiSample, MflSample)


def _contents(images: Sequence[Path]) -> list[object]:
    """Equal for copies of one file. Only files of equal length need reading."""
    sizes = [image.stat().st_size for image in images]
    count = Counter(sizes)
    return [
        hashlib.sha256(image.read_bytes()).digest() if count[size] > 1 else size
        for image, size in zip(images, sizes, strict=True)
    ]


def unite_specimens(samples: list[S]) -> list[S]:
    """One name for specimens that differ only in letter case, or that share an image."""
    groups = DisjointSet(sample.specimen for sample in samples)
    first: dict[object, str] = {}
    for sample, content in zip(samples, _contents([sample.image for sample in samples]), strict=True):
        for key in (folded(sample.specimen), content):
            groups.merge(sample.specimen, first.setdefault(key, sample.specimen))
    joined = [sorted(group) for group in groups.subsets() if len(group) > 1]
    if joined:
        examples = "; ".join(" = ".join(group[:4]) for group in joined[:3])
        say(printable(f"note: specimens that share an image or a name count as one: {examples}"))
    names = {name: group[0] for group in joined for name in group}
    return [replace(sample, specimen=names.get(sample.specimen, sample.specimen)) for sample in samples]
