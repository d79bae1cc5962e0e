"""Which call in a scan is which labelled flaw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fluxglow.methods.mfl.locate import rows_apart
from fluxglow_training.datasets.samples import MflLabel

SLACK_PX = 1  # a call this far outside a flaw's box still finds it


@dataclass(frozen=True)
class Call:
    x: float
    y: float
    score: float
    reach: tuple[float, float] = (0, 0)  # how far its signal extends, in columns and rows


@dataclass(frozen=True)
class Pairing:
    found: list[int | None]  # for each flaw, the index of its call
    false: list[int]  # the calls that are on no flaw


def _distance(flaw: MflLabel, call: Call, period: int | None, mm_per_px: float | None) -> float:
    """As a share of the most at which the call finds the flaw."""
    if flaw.x_px is None:
        return 1 / (1 + call.score)  # the flaw is the scan's strongest signal
    own = flaw.width_mm / mm_per_px / 2 if flaw.width_mm and mm_per_px else 0
    along = flaw.box_width_px / 2 if flaw.box_width_px else max(call.reach[0], own)
    distance = abs(call.x - flaw.x_px) / (along + SLACK_PX)
    if flaw.y_px is None or flaw.kind == "thinning":
        return distance
    across = flaw.box_height_px / 2 if flaw.box_height_px else call.reach[1]
    rows = rows_apart(flaw.y_px, call.y, period) if period else call.y - flaw.y_px
    return max(distance, abs(rows) / (across + SLACK_PX))


def pair(
    flaws: Sequence[MflLabel], calls: Sequence[Call], period: int | None, mm_per_px: float | None = None
) -> Pairing:
    """`period` is the number of sensors, if the last lies beside the first.

    A flaw with a box is found by any call in it. Otherwise one call finds one flaw, the nearest pairs first.
    """
    distances = np.array([[_distance(f, call, period, mm_per_px) for call in calls] for f in flaws])
    found: list[int | None] = [None] * len(flaws)
    true: set[int] = set()
    for at in np.argsort(distances, axis=None, kind="stable")[: np.count_nonzero(distances <= 1)]:
        flaw, call = divmod(int(at), len(calls))
        if flaws[flaw].box_width_px or (found[flaw] is None and call not in true):
            true.add(call)
            found[flaw] = call if found[flaw] is None else found[flaw]
    return Pairing(found, [call for call in range(len(calls)) if call not in true])
