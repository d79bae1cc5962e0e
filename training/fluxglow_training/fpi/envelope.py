"""Learning what a usable frame is like."""

import numpy as np

from fluxglow.errors import DataError
from fluxglow.methods.fpi.regions import MAX_REGIONS, Floats
from fluxglow.methods.fpi.settings import Usable
from fluxglow.methods.fpi.usability import CHECKS, Check, fault_in
from fluxglow_training.fpi.table import FrameFacts, RegionTable

SIZE_SLACK = 0.02
MOST_SIZE_SPREAD = 1.25
# A frame that is this far from the median in one of these would teach the model to accept spoiled frames.
SPOILED = {"brightness": 5.0, "dimmest_half": 3.0, "least_grain": 5.0, "clipped": 25.0, "blank_lines": 25.0}
SPOILED_DEVIATIONS = 8


def _sizes(frames: list[FrameFacts]) -> list[tuple[int, int]]:
    """Frames of one size allow no other. Crops that vary a little allow a little more."""
    sizes = np.array([frame.size for frame in frames])
    low, high = sizes.min(axis=0), sizes.max(axis=0)
    if (high > MOST_SIZE_SPREAD * low).any():
        side = (high / low).argmax()
        small, large = frames[sizes[:, side].argmin()], frames[sizes[:, side].argmax()]
        told = (f"{frame.sample.image} is {frame.size[0]} x {frame.size[1]}" for frame in (small, large))
        raise DataError(
            f"the images differ in size: {' and '.join(told)} pixels; train a model for each view"
        )
    slack = np.maximum((high - low) / 2, SIZE_SLACK * high).round() * (high > low).any()
    return [(int(a), int(b)) for a, b in zip(low - slack, high + slack, strict=True)]


def _logs(frames: list[FrameFacts], name: str) -> Floats:
    return np.array([np.log(frame.measures[name] + CHECKS[name].floor) for frame in frames])


def _unlogged(low: float, high: float, check: Check) -> tuple[float, float]:
    return float(np.exp(low) - check.floor), float(np.exp(high) - check.floor)


def _refuse_spoiled(frames: list[FrameFacts]) -> None:
    ranges = dict.fromkeys(CHECKS, (-np.inf, np.inf))
    for name, times in SPOILED.items():
        logs = _logs(frames, name)
        middle = np.median(logs)
        reach = max(np.log(times), SPOILED_DEVIATIONS * 1.4826 * np.median(np.abs(logs - middle)))
        ranges[name] = _unlogged(middle - reach, middle + reach, CHECKS[name])
    for frame in frames:
        if fault := fault_in(frame.measures, ranges):
            raise DataError(f"{frame.sample.image}: beside the others, {fault}; take it out of the data set")


def _range(frames: list[FrameFacts], name: str) -> tuple[float, float]:
    """The range seen, with a margin that is wider the more the frames vary and the fewer they are."""
    logs, least = _logs(frames, name), np.log(CHECKS[name].slack)
    specimens = len({frame.sample.specimen for frame in frames})
    margin = np.clip(logs.std() * (1.2 + 12 / specimens), least, 5 * least)
    return _unlogged(logs.min() - margin, logs.max() + margin, CHECKS[name])


def learn_usable(table: RegionTable) -> Usable:
    """Raises `DataError` if the frames are of mixed sizes, or one of them is spoiled."""
    width, height = _sizes(table.frames)
    _refuse_spoiled(table.frames)
    return Usable(
        format=table.format,
        width=width,
        height=height,
        regions=min(MAX_REGIONS, 12 * max(frame.candidates for frame in table.frames) + 200),
        ranges={name: _range(table.frames, name) for name in CHECKS},
    )
