"""Learning what a usable scan is like."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fluxglow.errors import DataError, UnusableImageError
from fluxglow.methods.mfl import quality
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.settings import Range, Sample, Usable
from fluxglow.progress import track
from fluxglow_training.datasets.samples import MflSample

UNBOUNDED = 1e30
COARSE = 40  # readings that repeat this often when healthy are too coarse to show a stuck sensor


@dataclass(frozen=True)
class _Scan:
    sample: Sample
    shape: tuple[int, ...]
    reach: float  # of the field from its zero level
    extremes: dict[str, Range]


def _read(samples: list[MflSample]) -> Iterator[_Scan]:
    for sample in track(samples, "Checking scans"):
        frame = sample.read()
        try:
            grid = quality.readings(frame)
        except UnusableImageError as error:
            raise DataError(f"{sample.image}: {error}") from None
        seen = health(grid)
        extremes = {name: (float(v.min()), float(v.max())) for name, v in seen.statistics.items()}
        reach = max(float(grid.max()) - seen.level, seen.level - float(grid.min()))
        yield _Scan(frame.format.sample, grid.shape, reach, extremes)


def _usual(extremes: Floats) -> Range:
    """The range of most scans, so that a faulty one in the training set does not excuse its fault."""
    return float(np.quantile(extremes[:, 0], 0.1)), float(np.quantile(extremes[:, 1], 0.9))


def _ranges(scans: list[_Scan]) -> dict[str, Range]:
    usual = {name: _usual(np.array([scan.extremes[name] for scan in scans])) for name in quality.CAUSES}
    noise, reach = usual["noise"][1], float(np.quantile([scan.reach for scan in scans], 0.95))
    frozen = usual["frozen"][1]

    def widened(name: str, margin: float) -> Range:
        low, high = usual[name]
        return low - max(margin, high - low), high + max(margin, high - low)

    def count(name: str, factor: int) -> Range:
        limit = factor * usual[name][1] + 4
        return 0, limit if limit < COARSE else UNBOUNDED

    return {
        "railed": (0, round(usual["railed"][1])),
        "repeats": count("repeats", 2),
        "level": widened("level", 6 * noise + 0.03 * reach),
        "grain_along": widened("grain_along", 0.1),
        "grain_across": widened("grain_across", 0.06),
        "noise": widened("noise", 0.08 * noise),
        "plateau": count("plateau", 5),
        "dropout": (0.4 * usual["dropout"][0], UNBOUNDED),
        "frozen": (0, frozen + 3 * frozen**0.5 + 4),
        "sensor_pattern": (0.5 * usual["sensor_pattern"][0], UNBOUNDED),
        "sensor_noise": (0.55 * usual["sensor_noise"][0], 1.5 * usual["sensor_noise"][1]),
        "sensor_twin": (0.4 * usual["sensor_twin"][0], UNBOUNDED),
        "sensor_offset": (0, 2 * usual["sensor_offset"][1] + 2 * noise + 0.002 * reach),
    }


def learn_usable(samples: list[MflSample]) -> Usable:
    scans = list(_read(samples))
    sensors = Counter(scan.shape[0] for scan in scans).most_common(1)[0][0]
    coarse = Counter(scan.sample == "uint8" for scan in scans).most_common(1)[0][0]
    for sample, scan in zip(samples, scans, strict=True):
        if scan.shape[0] != sensors:
            raise DataError(
                f"{sample.image} has {scan.shape[0]} rows and most scans have {sensors}; "
                "a model serves one probe, with one row a sensor"
            )
        if (scan.sample == "uint8") != coarse:
            raise DataError(f"{sample.image}: 8-bit scans are mixed with deeper ones; use one fixed scale")
    lengths = np.array([scan.shape[1] for scan in scans])
    kinds = {scan.sample for scan in scans}
    return Usable(
        sample=kinds.pop() if len(kinds) == 1 else "float32",
        sensors=sensors,
        min_columns=int(
            np.quantile(lengths, 0.1, method="lower") - lengths.std().clip(max=0.2 * lengths.min())
        ),
        ranges=_ranges(scans),
    )
