"""What a decision proves about one image. The machine's own verdict proves nothing."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.decision import Dimensions, Proposal
from fluxglow.domain.result import Result, corners_of
from fluxglow.records.causes import other_causes

DRAWN_WIDTH_PX = 3


class NoTruthError(Exception):
    """Says why an image must not be trained on."""


@dataclass(frozen=True)
class Spot:
    """An indication that was marked, or a crack that was drawn."""

    points: NDArray[np.int32]
    drawn: bool  # a line along it, and not an outline round it
    crack: bool
    measured: Dimensions | None


def spots_in(result: Result, decision: Proposal, view: int) -> list[Spot]:
    """All that is in the image, or `NoTruthError`."""
    if other_causes(result, view):
        raise NoTruthError("the image, its part or the system check was in doubt")
    spots = []
    for found, mark in zip(result.indications, decision.marks, strict=True):
        if found.view == view:
            if mark.crack is None:
                raise NoTruthError("not every indication was marked")
            outline = np.array(found.outline_px or corners_of(found.box_px), np.int32)
            spots.append(Spot(outline, False, mark.crack, mark.measured))
    drawn = [crack for crack in decision.missed if crack.view == view]
    spots += [Spot(np.array(crack.points_px, np.int32), True, True, crack.measured) for crack in drawn]
    # A part may be accepted unseen, or rejected for a crack that nobody drew.
    cleared = result.method == "fpi" and spots and decision.disposition == "accept"
    if not (any(spot.crack for spot in spots) or cleared or decision.no_other_cracks):
        raise NoTruthError("nobody said that the image shows no crack")
    return spots


def crack_mask(spots: list[Spot], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    mask = np.zeros(shape[:2], np.uint8)
    for spot in (spot for spot in spots if spot.crack):
        if spot.drawn:
            cv2.polylines(mask, [spot.points], False, 255, DRAWN_WIDTH_PX - 1)  # OpenCV adds a pixel
        else:
            cv2.fillPoly(mask, [spot.points], 255)
    return mask


def measured_stretches(spots: list[Spot], columns: int, fewest: int) -> list[tuple[slice, Dimensions]]:
    """A data set has one flaw to a scan, so a scan with several spots is cut midway between them."""
    spots = sorted(spots, key=lambda spot: spot.points[:, 0].mean())
    middles = [float(spot.points[:, 0].mean()) for spot in spots]
    cuts = [0, *(round((left + right) / 2) for left, right in pairwise(middles)), columns]
    stretches = [
        (slice(start, stop), spot.measured)
        for spot, middle, (start, stop) in zip(spots, middles, pairwise(cuts), strict=True)
        if spot.measured and all(abs(middle - cut) >= fewest / 2 for cut in {start, stop} - {0, columns})
        if stop - start >= min(fewest, columns)
    ]
    if not stretches:
        measured = any(spot.measured for spot in spots)
        raise NoTruthError("its flaws are too close to part" if measured else "no flaw in it was measured")
    return stretches
