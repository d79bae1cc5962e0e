"""Splitting by specimen."""

import numpy as np

from fluxglow.errors import DataError
from fluxglow_training.fpi.table import RegionTable


def deal(cracked: dict[str, bool], count: int, seed: int) -> list[set[str]]:
    """`count` groups of specimens, among which those that are `cracked` are shared evenly."""
    names = [str(name) for name in np.random.default_rng(seed).permutation(sorted(cracked))]
    names.sort(key=lambda name: not cracked[name])
    return [set(names[start::count]) for start in range(count)]


def specimen_folds(table: RegionTable, count: int, seed: int) -> list[set[str]]:
    """`count` groups of the table's specimens, each with regions that lie on cracks."""
    cracked = set(table.specimen[table.label])
    if len(cracked) < count:
        raise DataError(
            f"cracks stand out in only {len(cracked)} specimens, and {count} are needed; add cracked "
            "specimens, and check the masks and the polarity in dataset.toml"
        )
    return deal(
        {frame.sample.specimen: frame.sample.specimen in cracked for frame in table.frames}, count, seed
    )
