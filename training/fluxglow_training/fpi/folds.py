"""Splitting by specimen."""

from collections.abc import Iterator

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.methods.fpi.regions import Flags, Ints
from fluxglow_training.fpi.table import RegionTable

FOLDS = 4
LIMIT_FOLDS = 10  # limits are quick to learn, and depend much on how many specimens they saw


def deal(cracked: dict[str, bool], count: int, seed: int) -> list[set[str]]:
    """`count` groups of specimens, among which those that are `cracked` are shared evenly."""
    names = [str(name) for name in np.random.default_rng(seed).permutation(sorted(cracked))]
    names.sort(key=lambda name: not cracked[name])
    return [set(names[start::count]) for start in range(count)]


def fold_of_images(table: RegionTable, seed: int) -> Ints:
    """For each image, the one of `FOLDS` that its specimen is dealt to."""
    cracked = {frame.sample.specimen for frame in table.frames if frame.cracks}
    names = [frame.sample.specimen for frame in table.frames]
    folds = deal({name: name in cracked for name in names}, FOLDS, seed)
    return np.array([next(n for n, fold in enumerate(folds) if name in fold) for name in names])


def specimen_folds(table: RegionTable, count: int, seed: int) -> list[set[str]]:
    """`count` groups of the table's specimens, each with regions that lie on cracks."""
    cracked = set(table.specimen[table.label])
    if not any(frame.cracks for frame in table.frames):
        raise DataError(
            "no mask marks a crack; the paper's method needs images whose masks are non-zero on cracks"
        )
    if len(cracked) < count:
        raise DataError(
            f"cracks stand out in only {len(cracked)} specimens, and {count} are needed; add cracked "
            "specimens, and check the masks and the polarity in dataset.toml"
        )
    return deal(
        {frame.sample.specimen: frame.sample.specimen in cracked for frame in table.frames}, count, seed
    )


def limit_folds(table: RegionTable) -> Iterator[tuple[RegionTable, Flags]]:
    """For each of many folds: the table without it, and which images are in it."""
    names = [frame.sample.specimen for frame in table.frames]
    for fold in deal(dict.fromkeys(names, False), min(LIMIT_FOLDS, len(set(names))), 0):
        yield table.of(set(names) - fold), np.isin(names, list(fold))
