"""Learning what a usable frame is like."""

from collections import Counter

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.methods.fpi.causes import PART_OUTLINE
from fluxglow.methods.fpi.identity import PART_CHECKS, PartCheck
from fluxglow.methods.fpi.regions import MAX_REGIONS, Flags, Floats
from fluxglow.methods.fpi.settings import Usable, View
from fluxglow.methods.fpi.usability import CHECKS, MAX_SIDE, MIN_SIDE, Check, fault_in, out_of_range
from fluxglow_training.fpi.folds import limit_folds
from fluxglow_training.fpi.spoiling import narrowed
from fluxglow_training.fpi.table import FrameFacts, RegionTable

Widening = dict[str, float]  # by check: the factor on its margin, if that is not 1

WIDENINGS = (1.5, 2.0)  # in turn; with more, a spoiled frame could pass
SIZE_SLACK = 0.02
CROPS = 1.25  # images whose sides vary by this factor are crops
CROP_SLACK = 3  # and a crop may be this many times smaller or larger than any in training
ONE_CAMERA = 0.75  # with this share of one size, another frame of its proportions was resized
# A frame that is this far from the median in one of these would teach the model to accept spoiled frames.
SPOILED = {"brightness": 5.0, "dimmest_half": 3.0, "least_grain": 5.0, "clipped": 25.0, "blank_lines": 25.0}
SPOILED_DEVIATIONS = 8
# A margin is MARGIN + MARGIN_FOR_FEW / specimens deviations, and at most WIDEST_MARGIN times a check's slack.
MARGIN, MARGIN_FOR_FEW, WIDEST_MARGIN = 1.2, 12, 5
MARGIN_BY_VIEWS = 0.3  # an extreme grows with the logarithm of the number of tries; tuned on six views
BESIDE_FIXTURE = 2  # multiplies the floor of the checks outside a masked outline, for stains on a fixture
ODD_PART = 3  # a training part this many times over the 90th percentile is damaged, and is left out
FAINT_PART = 2  # one this many times under the 10th percentile was over-washed, and is left out
MANY_GLOWS = 6  # with so many lit, one that is dark does not show that the part missed the penetrant
# A frame is flooded with more than FLOOD times the most candidates in training, plus FLOOD_FLOOR.
FLOOD, FLOOD_FLOOR = 12, 200


def _refuse_resized(frames: list[FrameFacts]) -> None:
    ((width, height), count), *_ = Counter(frame.size for frame in frames).most_common()
    for frame in frames if count >= ONE_CAMERA * len(frames) else ():
        across, down = frame.size[0] / width, frame.size[1] / height
        if abs(across / down - 1) < SIZE_SLACK and not 1 / CROPS < across < CROPS:
            raise DataError(
                f"the images differ in size: {frame.sample.image} is {frame.size[0]} x {frame.size[1]}, "
                f"and seems to be a resized {width} x {height}; all must have one scale"
            )


def _sizes(frames: list[FrameFacts]) -> list[tuple[int, int]]:
    """Frames of one size allow no other, and the more that crops vary, the more is allowed."""
    sizes = np.array([frame.size for frame in frames])
    low, high = sizes.min(axis=0), sizes.max(axis=0)
    if (high > CROPS * low).any():
        return [
            (max(MIN_SIDE, int(low.min()) // CROP_SLACK), min(MAX_SIDE, int(high.max()) * CROP_SLACK))
        ] * 2
    slack = np.maximum((high - low) / 2, SIZE_SLACK * high).round() * (high > low).any()
    return [(max(MIN_SIDE, int(a)), int(b)) for a, b in zip(low - slack, high + slack, strict=True)]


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
            raise DataError(
                f"{frame.sample.image}: beside the others, {fault.text}; take it out of the data set"
            )


def _range(frames: list[FrameFacts], name: str, widening: float) -> tuple[float, float]:
    """The range seen, with a margin that is wider the more the frames vary and the fewer they are."""
    logs, least = _logs(frames, name), np.log(CHECKS[name].slack)
    specimens = len({frame.sample.specimen for frame in frames})
    spread = max(logs.std() * (MARGIN + MARGIN_FOR_FEW / specimens), least)
    margin = min(widening * spread, WIDEST_MARGIN * least)
    return _unlogged(logs.min() - margin, logs.max() + margin, CHECKS[name])


def _part_range(values: Floats, check: PartCheck, step: int, widening: float) -> tuple[float, float]:
    if check.lower:
        usual = values[values >= np.quantile(values, 0.1, method="higher") / FAINT_PART]
        return float(usual.min()) / check.slack**widening, 1
    floor = check.floor * (step if check.in_points else 1)
    usual = values[values <= ODD_PART * (np.quantile(values, 0.9, method="lower") + (floor or 1))]
    return 0, check.slack**widening * float(usual.max()) + widening * floor


def _ranges(table: RegionTable, viewpoint: int, widening: Widening) -> dict[str, tuple[float, float]]:
    frames = [frame for frame in table.frames if frame.viewpoint == viewpoint]
    # Each view has its own ranges, from few images, and any one of them can hold the part.
    least = 1 + MARGIN_BY_VIEWS * np.log(table.view_count)
    ranges = {name: _range(frames, name, max(widening.get(name, 1), least)) for name in CHECKS}
    if table.flaws:
        # However clean the parts were, a patch must be as bright as a faint flaw to count.
        ranges["blot"] = (0, max(ranges["blot"][1], table.flaws.faint))
    if template := table.viewpoints[viewpoint].template:
        # Its outline shows that the part is there, so a very clean surface is no sign of a missing one.
        ranges["contrast"] = (0, ranges["contrast"][1])
        for name, check in PART_CHECKS.items():
            values = np.array([frame.measures[name] for frame in frames])
            beside = BESIDE_FIXTURE if template.shape.masked and check.cause is PART_OUTLINE else 1
            ranges[name] = _part_range(values, check, beside * template.shape.step, widening.get(name, 1))
        # The template was learnt from these very images, so they cannot show that a glow was lit in
        # all of them by chance. Over several views, that would hold up more parts than the checks may.
        if len(table.viewpoints) > 1 and len(template.glows) >= MANY_GLOWS:
            ranges["glows_missing"] = (0, max(1, ranges["glows_missing"][1]))
    return narrowed(ranges, frames)


def learn_views(table: RegionTable, widening: Widening | None = None) -> list[View]:
    """Raises `DataError` if one of the frames is spoiled, or is at another scale than the rest."""
    views = []
    for index, viewpoint in enumerate(table.viewpoints):
        if not (frames := [frame for frame in table.frames if frame.viewpoint == index]):
            continue
        _refuse_resized(frames)
        _refuse_spoiled(frames)
        width, height = _sizes(frames)
        regions = min(MAX_REGIONS, FLOOD * max(frame.candidates for frame in frames) + FLOOD_FLOOR)
        usable = Usable(
            format=table.format,
            width=width,
            height=height,
            regions=regions,
            ranges=_ranges(table, index, widening or {}),
        )
        views.append(
            View(number=viewpoint.number, part=viewpoint.template and viewpoint.template.shape, usable=usable)
        )
    return views


def _failed_checks(
    folds: list[tuple[RegionTable, Flags]], frames: list[FrameFacts], widening: Widening
) -> list[list[str]]:
    """For each frame, the checks that it fails by the ranges of other specimens."""
    failed = [["shape"] for _ in frames]
    for rest, own in folds:
        known = {frame.viewpoint for frame in rest.frames}
        ranges = {index: _ranges(rest, index, widening) for index in known if index is not None}
        for image in np.flatnonzero(own):
            if (viewpoint := frames[image].viewpoint) in ranges:
                failed[image] = [
                    name
                    for name, (low, high) in ranges[viewpoint].items()
                    if out_of_range(name, frames[image].measures[name], low, high)
                ]
    return failed


def widened_for(table: RegionTable, good: Flags, rate: float) -> tuple[Widening, Flags]:
    """Margins under which `rate` of the `good` images are refused, if any will do; and the images refused.

    Only the checks that refuse good images are widened.
    """
    folds, widening = list(limit_folds(table)), Widening()
    failed = _failed_checks(folds, table.frames, widening)
    for factor in WIDENINGS:
        refusals = [names for names, counted in zip(failed, good, strict=True) if names and counted]
        if len(refusals) <= rate * good.sum():
            break
        widening |= {name: factor for names in refusals for name in names}
        failed = _failed_checks(folds, table.frames, widening)
    return widening, np.array([bool(names) for names in failed])
