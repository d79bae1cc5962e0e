"""Keeping the usable ranges short of spoiled frames.

A range's margin grows with the spread of the training frames, and on a real surface that can take in a shadow
or a shake. So some of the frames are spoiled on purpose, to measure where the margins must stop.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.usability import CHECKS, fault_in, measure_frame, out_of_range
from fluxglow.methods.fpi.views import judged_area
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import FrameFacts, RegionTable
from fluxglow_training.simulate.fpi_faults import FAULTS, blurred_by_lens, like

Ranges = dict[str, tuple[float, float]]

FEWEST_SOUND = 10  # frames. With so many, cracked ones are left out, since a gross crack reads as a shadow
MOST_FRAMES, MOST_PIXELS = 16, 20e6  # that are spoiled for one view; the second keeps it to a few seconds
SHAKE = 13  # pixels; on the real sets, a shorter shake reads like the softer good frames
VIOLET = (1.4, 1, 2)  # gains of red, green and blue that make a crack look like lint

# On the scoreboard's sets, these faults lie nearest to the good frames.
NEAREST_FAULTS: tuple[Callable[[Pixels], Pixels], ...] = (
    FAULTS["small shadow"],
    FAULTS["smoothed"],
    *(partial(blurred_by_lens, blur=partial(cv2.blur, ksize=size)) for size in ((SHAKE, 1), (1, SHAKE))),
    lambda pixels: like(pixels, pixels * np.array(VIOLET, np.float32)) if pixels.ndim == 3 else pixels,
)


def _good(frames: list[FrameFacts]) -> list[FrameFacts]:
    sound = [frame for frame in frames if not frame.cracks]
    return sound if len(sound) >= FEWEST_SOUND else frames


def _spoiled(table: RegionTable, facts: FrameFacts) -> FrameFacts:
    pixels, _, part = table.read(facts)
    judged = judged_area(pixels.shape[:2], part)
    copies = (fault(pixels) for fault in NEAREST_FAULTS)
    return replace(
        facts, spoiled=tuple(measure_frame(copy, grey_of(copy), table.search, judged) for copy in copies)
    )


def with_spoiled(table: RegionTable) -> RegionTable:
    """Some good frames of each view come back with their `spoiled` measures."""
    chosen: list[FrameFacts] = []
    for viewpoint in range(len(table.viewpoints)):
        if good := _good([frame for frame in table.frames if frame.viewpoint == viewpoint]):
            count = int(np.clip(MOST_PIXELS / np.prod(good[0].size), 1, MOST_FRAMES))
            chosen += good[:: -(-len(good) // count)]
    spoiled = each(partial(_spoiled, table), chosen, "Trying spoiled copies")
    done = {id(before): after for before, after in zip(chosen, spoiled, strict=True)}
    return replace(table, frames=[done.get(id(frame), frame) for frame in table.frames])


def _moved(before: dict[str, float], after: dict[str, float]) -> list[str]:
    """The checks whose measures differ by more than their slack, and so by more than chance."""
    return [
        name
        for name, check in CHECKS.items()
        if not 1 / check.slack <= (after[name] + check.floor) / (before[name] + check.floor) <= check.slack
    ]


def narrowed(ranges: Ranges, frames: list[FrameFacts]) -> Ranges:
    """For each spoiled copy that the `ranges` take in, one limit moves halfway from it to the good frames.

    Of the checks that the fault moved, it is the one whose margin is most used up. No good frame is shut out.
    """
    good, result = _good(frames), dict(ranges)
    seen = {name: np.quantile([frame.measures[name] for frame in good], [0, 1]) for name in CHECKS}
    for before, copy in ((frame.measures, copy) for frame in good for copy in frame.spoiled):
        beyond = []
        for name in () if fault_in(copy, ranges) else _moved(before, copy):
            if out_of_range(name, copy[name], *seen[name]):
                above, floor = int(copy[name] > seen[name][1]), CHECKS[name].floor
                edge, value, limit = np.array([seen[name][above], copy[name], ranges[name][above]]) + floor
                halfway = float(np.sqrt(edge * value) - floor)
                beyond.append((np.log(value / edge) / np.log(limit / edge), name, above, halfway))
        if beyond:
            _, name, above, halfway = max(beyond)
            low, high = result[name]
            result[name] = (low, min(high, halfway)) if above else (max(low, halfway), high)
    return result
