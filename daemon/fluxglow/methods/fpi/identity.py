"""Is this the right part, whole, and in the frame?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi import causes
from fluxglow.methods.fpi.part import PartTemplate, PlacedPart

CLOSE_FIT = 0.0003  # with less of its area wrong, no other shape or angle is tried
BETTER_FIT = 0.7  # an unusual angle is believed if it cuts the misfit to this share


@dataclass(frozen=True)
class PartCheck:
    """The limit is `slack` times the most in training, plus `floor`, unless it is a lower one."""

    cause: CauseKind
    slack: float
    floor: float
    in_points: bool = False  # `floor` is in points of the small picture, and the measure in pixels
    by_crack: bool = False  # a crack could cause it or show through it, so the frame is still searched
    lower: bool = False  # the measure is a share, and its limit is the least in training over `slack`


PART_CHECKS = {
    "beyond_frame": PartCheck(causes.PART_OUT_OF_FRAME, slack=1.3, floor=1, in_points=True),
    "missing": PartCheck(causes.PART_INCOMPLETE, slack=1.3, floor=2.5, in_points=True, by_crack=True),
    "unlit": PartCheck(causes.PART_INCOMPLETE, slack=1.3, floor=2.5, in_points=True, by_crack=True),
    "scale_error": PartCheck(causes.PART_SCALE, slack=1.5, floor=0.015),
    "holes_missing": PartCheck(causes.HOLES_MISSING, slack=1.5, floor=0),
    "extra": PartCheck(causes.PART_OUTLINE, slack=1.5, floor=4, in_points=True, by_crack=True),
    "glows_missing": PartCheck(causes.GLOW_MISSING, slack=1.5, floor=0),
    "hole_error": PartCheck(causes.HOLE_DIFFERS, slack=1.5, floor=1, in_points=True, by_crack=True),
    "hole_shift": PartCheck(causes.HOLE_DIFFERS, slack=1.5, floor=1.5, in_points=True, by_crack=True),
    "edge_width": PartCheck(causes.PART_SOFT, slack=1.3, floor=0.5, by_crack=True),
    "feature_cut": PartCheck(causes.PART_INCOMPLETE, slack=1.3, floor=2.5, in_points=True, by_crack=True),
    "feature_filled": PartCheck(causes.PART_OUTLINE, slack=1.3, floor=2.5, in_points=True, by_crack=True),
    "glow_height": PartCheck(causes.GLOW_FAINT, slack=1.5, floor=0, by_crack=True, lower=True),
}


def locate(pixels: Pixels, templates: list[PartTemplate]) -> PlacedPart:
    """The template that fits best, at a usual angle unless another is clearly better."""
    tried = []
    for template in templates:
        tried.append(template.place(template.look_at(pixels)))
        if tried[-1].mismatch < CLOSE_FIT:
            return tried[-1]
    usual = min(tried, key=lambda part: part.mismatch)
    turned = min((part.template.place(part.seen, any_angle=True) for part in tried), key=lambda p: p.mismatch)
    better = turned.fit.misfit < BETTER_FIT * usual.fit.misfit and turned.mismatch < usual.mismatch
    return turned if better else usual


def identity_fault(part: PlacedPart) -> Cause | None:
    """Why the frame does not show this part as training did, if it does not."""
    shape, degrees = part.template.shape, part.fit.motion.degrees
    if part.seen.contrast <= shape.least_contrast:
        return causes.NO_PART()
    if not part.recognised:
        return causes.WRONG_PART(percent=min(100, round(100 * part.mismatch)))
    if not shape.degrees[0] <= degrees <= shape.degrees[1]:
        return causes.PART_TURNED(degrees=round(abs(degrees)))
    return None


def part_faults(measures: dict[str, float], ranges: dict[str, tuple[float, float]]) -> Iterator[Cause]:
    for name, check in PART_CHECKS.items():
        value, (low, high) = measures[name], ranges[name]
        # A width of 0 means that no edge could be measured. That is no fault only where training had none.
        if not math.isfinite(value) or (name == "edge_width" and not value and high > 2 * check.floor):
            yield causes.NOT_MEASURED(measure=name)
        elif not low <= value <= high:
            yield check.cause(value=round(value, 4))


def could_be_a_crack(fault: Cause) -> bool:
    return any(check.by_crack and check.cause.code == fault.code for check in PART_CHECKS.values())
