"""Telling whole tubes from other scans, and learning how the probe reads them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median, mode
from typing import TypeVar

import numpy as np

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.methods.mfl.tube.fins import find_fins
from fluxglow.methods.mfl.tube.scan import (
    FEWEST_COLUMNS,
    TubeScan,
    centred,
    find_ends,
    noise_by_stretch,
    prepare,
    readings,
)
from fluxglow.methods.mfl.tube.search import find_signals
from fluxglow.methods.mfl.tube.settings import Probe
from fluxglow_training.datasets.samples import MflDataset, MflLabel, MflSample

T = TypeVar("T")

GLANCES = 15  # scans that are enough to tell
FEWEST_SENSORS = 8
CLEAR_END = 30  # times the noise
LONG_ENOUGH = 40  # half-widths of an end's lobe, from one end to the other: a sheet's two lobes lie closer


@dataclass(frozen=True)
class _Glance:
    sensors: int
    start_sign: int
    end_height: float
    noise: float


def some(items: Sequence[T], most: int) -> list[T]:
    """Evenly spread."""
    return [
        items[at]
        for at in np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))
    ]


def _glance(sample: MflSample) -> _Glance | None:
    """None unless the scan shows both ends of a tube."""
    try:
        grid = readings(sample.read())
    except UnusableImageError:
        return None
    if max(grid.shape) < FEWEST_COLUMNS:
        return None
    field = centred(np.ascontiguousarray(grid.T if grid.shape[0] > grid.shape[1] else grid))
    if fins := find_fins(field):
        field -= fins.ripple
    ring, noise = field.mean(axis=0), float(np.median(noise_by_stretch(field)))
    height = float(np.abs(ring).max())
    start, finish = find_ends(ring, height)
    if not (start and finish and height > CLEAR_END * noise):
        return None
    if finish.column - start.column < max(LONG_ENOUGH * (start.inside - start.column), len(ring) / 2):
        return None
    return _Glance(len(field), int(np.sign(ring[round(start.column)])), height, noise)


def is_whole_tubes(dataset: MflDataset) -> bool:
    """Most of its scans run from one end of a tube to the other."""
    glances = [_glance(sample) for sample in some(dataset.samples, GLANCES)]
    return sum(glance is not None for glance in glances) > len(glances) / 2


def in_scan(label: MflLabel, scan: TubeScan) -> MflLabel:
    """The label with its place counted as the prepared `scan` runs."""
    if scan.transposed and label.y_px is not None and (label.x_px is None or label.x_px < len(scan.local)):
        label = label.transposed()
    return label if label.x_px is None else replace(label, x_px=scan.stored_column(label.x_px))


def scans(samples: Sequence[MflSample], probe: Probe) -> Iterator[tuple[MflSample, TubeScan]]:
    for sample in samples:
        try:
            yield sample, prepare(sample.read(), probe)
        except UnusableImageError as error:
            raise DataError(f"{sample.image}: {error}") from None


def _polarity(dataset: MflDataset, probe: Probe) -> int:
    """Flaws take metal away. Where none is labelled, most rings add it."""
    flawed = [sample for sample in dataset.samples if any(flaw.kind != "thinning" for flaw in sample.flaws)]
    votes = 0.0
    for _, scan in scans(some(flawed or dataset.samples, GLANCES), probe):
        field = (
            scan.local
            if flawed
            else -scan.ring[None, 2 * scan.inside.start : 2 * scan.inside.stop - len(scan.ring)]
        )
        votes += sum(
            np.sign(each.response) * each.strength
            for each in find_signals(field, scan.noise, np.zeros(1), probe.wraps)
        )
    return -1 if votes < 0 else 1


def learn_probe(dataset: MflDataset) -> Probe:
    if dataset.mm_per_px is None or dataset.mm_per_sensor is None:
        raise DataError(
            "these scans show whole tubes, whose landmarks are measured in mm; "
            "give mm_per_px, mm_per_sensor and wall_mm in dataset.toml"
        )
    glances = [glance for sample in some(dataset.samples, GLANCES) if (glance := _glance(sample))]
    sensors = mode(glance.sensors for glance in glances)
    if sensors < FEWEST_SENSORS:
        raise DataError(
            f"the scans have {sensors} sensors; telling flaws from landmarks needs {FEWEST_SENSORS}"
        )
    probe = Probe.model_validate(
        {
            "sensors": sensors,
            "wraps": dataset.wraps,
            "mm_per_column": dataset.mm_per_px,
            "mm_per_sensor": dataset.mm_per_sensor,
            "wall_mm": dataset.wall_mm,
            "polarity": 1,
            "removes_fins": True,
            "start_sign": mode(glance.start_sign for glance in glances),
            "end_height": median(glance.end_height for glance in glances),
            "noise": median(glance.noise for glance in glances),
        }
    )
    seen = [scan for _, scan in scans(some(dataset.samples, GLANCES), probe)]
    learnt = {
        "polarity": _polarity(dataset, probe),
        "noise": median(scan.noise / scan.sparseness for scan in seen),
        "finned": sum(scan.fins is not None for scan in seen) > len(seen) / 2,
    }
    return probe.model_copy(update=learnt)
