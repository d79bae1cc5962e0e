"""Learning what a usable scan is like."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.methods.mfl import quality
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.settings import Range, Sample, UsableScan
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset, MflSample

T = TypeVar("T")

UNBOUNDED = 1e30
COARSE = 40  # readings that repeat this often when healthy are too coarse to show a stuck sensor
LEARN_FROM = 200  # scans of each kind are enough to learn a signal's outline or a threshold
# The share of scans at each end that a range need not cover, so that a faulty one does not excuse its fault.
TAIL = 0.1

# The margins round that usual range. With them, about one healthy simulated scan in a thousand is refused.
LEAST_SHARES = {"dropout": 0.4, "sensor_twin": 0.4, "sensor_pattern": 0.5, "texture": 0.6}
GRAIN_MARGINS = {"grain_along": 0.1, "grain_across": 0.06}
NOISES = {"level": 6, "noise": 0.08, "sensor_offset": 2}  # in units of the noise
REACHES = {"level": 0.03, "sensor_offset": 0.002}  # of a strong flaw's field, which moves these a little
COUNT_FACTORS = {"repeats": 2, "plateau": 5}
SPARE_COUNTS = 4
SENSOR_NOISE = (0.55, 1.5)  # factors
OFFSET_FACTOR = 2
LEAST_NOISE = 0.6  # of the usual least, however much it varies between scans

DRIFT = 1 / 3  # of the way from the usual range to the usable one
SPARE_REVIEWS = 0.1  # a share of the scans, over twice that which training held up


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
        seen = health(frame.as_taken().pixels if frame.resampling else grid)
        extremes = {name: (float(v.min()), float(v.max())) for name, v in seen.statistics.items()}
        reach = max(float(grid.max()) - seen.level, seen.level - float(grid.min()))
        yield _Scan(frame.format.sample, grid.shape, reach, extremes)


def _ranges(scans: list[_Scan], tail: float) -> dict[str, Range]:
    usual = {}
    for name in quality.FAULTS:
        lows, highs = np.array([scan.extremes[name] for scan in scans]).T
        usual[name] = float(np.quantile(lows, tail)), float(np.quantile(highs, 1 - tail))
    noise, reach = usual["noise"][1], float(np.quantile([scan.reach for scan in scans], 0.95))
    frozen = usual["frozen"][1]

    def widened(name: str, margin: float) -> Range:
        low, high = usual[name]
        return low - max(margin, high - low), high + max(margin, high - low)

    def count(name: str) -> Range:
        limit = COUNT_FACTORS[name] * usual[name][1] + SPARE_COUNTS
        return 0, limit if limit < COARSE else UNBOUNDED

    def margin(name: str) -> float:
        return NOISES[name] * noise + REACHES.get(name, 0) * reach

    ranges = {name: (share * usual[name][0], UNBOUNDED) for name, share in LEAST_SHARES.items()}
    ranges |= {name: widened(name, least) for name, least in GRAIN_MARGINS.items()}
    ranges |= {name: widened(name, margin(name)) for name in ("level", "noise")}
    ranges |= {name: count(name) for name in COUNT_FACTORS}
    return ranges | {
        "noise": (max(ranges["noise"][0], LEAST_NOISE * usual["noise"][0]), ranges["noise"][1]),
        "railed": (0, round(usual["railed"][1])),
        "frozen": (0, frozen + 3 * frozen**0.5 + SPARE_COUNTS),  # three deviations of a count
        "sensor_noise": (
            SENSOR_NOISE[0] * usual["sensor_noise"][0],
            SENSOR_NOISE[1] * usual["sensor_noise"][1],
        ),
        "sensor_offset": (0, OFFSET_FACTOR * usual["sensor_offset"][1] + margin("sensor_offset")),
    }


def learn_usable(dataset: MflDataset, tail: float = TAIL) -> UsableScan:
    samples = dataset.samples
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
    return UsableScan(
        sample=kinds.pop() if len(kinds) == 1 else "float32",
        sensors=sensors,
        min_columns=int(
            np.quantile(lengths, 0.1, method="lower") - lengths.std().clip(max=0.2 * lengths.min())
        ),
        ranges=_ranges(scans, tail),
        wraps=dataset.wraps,
    )


def spread_over(items: Sequence[T], most: int) -> Sequence[T]:
    return items[:: len(items) // (most + 1) + 1]


def healthy(samples: list[MflSample], usable: UsableScan) -> Iterator[tuple[MflSample, quality.Stretch]]:
    """Some of the scans that are wholly usable, each as one stretch."""
    for sample in spread_over(samples, LEARN_FROM):
        try:
            scan = quality.check(sample.read(), usable)
        except UnusableImageError:
            continue
        if not scan.doubts:
            yield sample, scan.stretches[0]


def baseline(measures: dict[str, list[float]], usable: UsableScan, reviewed: float) -> dict[str, Range]:
    """Narrower than what is usable, so that the drift alarm comes before the refusals."""
    ranges = {}
    for name in ("noise", "level"):
        low, high = np.quantile(measures[name], [0.05, 0.95])
        least, most = usable.ranges[name]
        ranges[name] = (float(low + DRIFT * min(least - low, 0)), float(high + DRIFT * max(most - high, 0)))
    return ranges | {
        "candidates": (0.0, max(measures["candidates"]) + 1.0),
        "review_rate": (0.0, min(1.0, 2 * reviewed + SPARE_REVIEWS)),
    }
