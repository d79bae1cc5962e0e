"""What a decision proves about one image. The machine's own verdict proves nothing."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.acceptance.causes import COVER_TOO_SMALL, SCALE_UNCONFIRMED, SURFACE_NOT_COVERED
from fluxglow.domain.decision import Dimensions, Proposal
from fluxglow.domain.result import Indication, Result, corners_of
from fluxglow.methods.mfl.causes import FIELD_SWELL, SIGNAL_CONTRARY, SIGNAL_UNEXPLAINED
from fluxglow.records.causes import other_causes

DRAWN_WIDTH_PX = 3
# As a crack, a pore would teach a wrong shape. Unlabelled, it would teach that such marks are harmless.
SHOWS_A_PORE = "it shows a pore, which is neither a crack nor harmless"
# These say only that the model could not name a signal, which an inspector who searched the scan has done.
UNNAMED_SIGNALS = {SIGNAL_CONTRARY.code, SIGNAL_UNEXPLAINED.code}
UNCOVERED = {SURFACE_NOT_COVERED.code, COVER_TOO_SMALL.code}


class NoTruthError(Exception):
    """Says why an image must not be trained on."""


@dataclass(frozen=True)
class LabelledSpot:
    """An indication that was marked, or a crack that was drawn."""

    points: NDArray[np.int32]
    found: Indication | None  # None if it was drawn: `points` are then a line along it, and not an outline
    crack: bool
    measured: Dimensions | None


def spots_in(result: Result, decision: Proposal, view: int, *, for_trial: bool = False) -> list[LabelledSpot]:
    """All that is in the image, or `NoTruthError`."""
    # A support plate swells the field round its indications. With none, a swell may be gradual thinning.
    unnamed = UNNAMED_SIGNALS | {FIELD_SWELL.code} if result.indications else UNNAMED_SIGNALS
    causes = other_causes(result, view)
    # A trial without the parts that the model held up would flatter it.
    held_up = {cause.code for cause in causes if for_trial and (cause.view or cause.blames != "station")}
    settled = unnamed | held_up | UNCOVERED if decision.no_other_cracks else set()
    settled.add(SCALE_UNCONFIRMED.code)  # labels are in pixels
    if any(cause.code not in settled for cause in causes):
        raise NoTruthError("the image, its part or the system check was in doubt")
    spots = []
    for found, mark in zip(result.indications, decision.marks, strict=True):
        if found.view == view:
            if mark.crack is None:
                raise NoTruthError("not every indication was marked")
            if mark.pore:
                raise NoTruthError(SHOWS_A_PORE)
            outline = np.array(found.outline_px or corners_of(found.box_px), np.int32)
            spots.append(LabelledSpot(outline, found, mark.crack, mark.measured))
    drawn = [crack for crack in decision.missed if crack.view == view]
    if any(crack.pore for crack in drawn):
        raise NoTruthError(SHOWS_A_PORE)
    spots += [
        LabelledSpot(np.array(crack.points_px, np.int32), None, True, crack.measured) for crack in drawn
    ]
    # A part may be accepted unseen, or rejected for a crack that nobody drew.
    cleared = spots and decision.disposition == "accept"
    if not (any(spot.crack for spot in spots) or cleared or decision.no_other_cracks):
        raise NoTruthError("nobody said that the image shows no crack")
    return spots


def crack_mask(spots: list[LabelledSpot], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    mask = np.zeros(shape[:2], np.uint8)
    for spot in (spot for spot in spots if spot.crack):
        if spot.found is None:
            cv2.polylines(mask, [spot.points], False, 255, DRAWN_WIDTH_PX - 1)  # OpenCV adds a pixel
        else:
            cv2.fillPoly(mask, [spot.points], 255)
    return mask
