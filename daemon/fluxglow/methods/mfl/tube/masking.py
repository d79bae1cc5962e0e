"""Whether a flaw's signal hides another's.

The search puts down to a signal whatever could be its echo. A deep flaw with a weak signal can lie there: a
tight crack, a pinhole, or long thinning. These checks take the echo more exactly from the signal itself.
"""

import math

import cv2
import numpy as np

from fluxglow.methods.mfl.tube.faint import SCALES, ring_thresholds, sensor_thresholds
from fluxglow.methods.mfl.tube.features import WINDOW, Measured, odd_filters, offsets_round, window_at
from fluxglow.methods.mfl.tube.scan import Floats
from fluxglow.methods.mfl.tube.search import OWN
from fluxglow.methods.mfl.tube.separation import SeparatedScan
from fluxglow.methods.mfl.tube.settings import Background, Probe

SHARP_SCALES = SCALES[:2]  # columns: those of the search at which a tight crack or a pinhole shows best
# The share by which one flaw's response may exceed its mirror image. Under 1 in 100 simulated flaws do more.
UNEVEN = 0.3
RING_WINDOW = 2 * WINDOW  # walls: a ring's flux cannot spread round the tube, so its echo reaches further
FAR_SCALES = 2.0 ** np.arange(2, 7)  # times a ring's own
FADING = 4.0  # a factor: the response of nine in ten solved rings falls more from one of those to the next
LONGEST = 100  # walls: the scale of thinning that is too long to show at all

_OFFSETS = np.arange(-OWN * SHARP_SCALES[-1], OWN * SHARP_SCALES[-1] + 1)
_FILTERS = odd_filters(_OFFSETS, SHARP_SCALES)
_BESIDE = np.ones((1, 3))  # columns, since the centre of a mirror is rounded


def _near(flaw: Measured, reach: float) -> slice:
    return slice(max(0, round(flaw.column - reach)), round(flaw.column + reach) + 1)


def _exceeds_image(field: Floats, column: float, reach: float, apart: Floats, thresholds: Floats) -> bool:
    """One flaw's response is its own mirror image, along the tube and round it. A second has no image.

    `apart` is how far round the tube each row of `field` lies from the flaw, or NaN for one to leave out.
    """
    window, first = window_at(field, column, round(reach + _OFFSETS[-1]))
    columns = np.arange(len(_OFFSETS) // 2, window.shape[1] - len(_OFFSETS) // 2)
    mirrored = round(2 * (column - first)) - columns
    # A sensor's image lies between two others. If neither is there, as past a flat array, it is its own.
    opposite = np.abs(apart[:, None] + apart) < 1
    opposite |= np.diag(~opposite.any(axis=1))
    sides = opposite.argmax(axis=1), -1 - opposite[:, ::-1].argmax(axis=1)
    for kernel, threshold in zip(_FILTERS, thresholds, strict=False):
        response = np.asarray(cv2.filter2D(window, -1, kernel[None]))
        along = cv2.dilate(response, _BESIDE)[:, mirrored]
        image = np.minimum(along, np.maximum(response[sides[0]], response[sides[1]])[:, columns])
        # A response and its image both have noise.
        allowed = image + UNEVEN * cv2.dilate(np.abs(image), _BESIDE) + math.sqrt(2) * threshold
        if not (response[:, columns] <= allowed)[~np.isnan(apart)].all():
            return True
    return False


def _lingers(ring: Floats, flaw: Measured, probe: Probe, thresholds: Floats) -> bool:
    """At scales well over its own, a loss acts as a dipole and fades. Longer thinning round it does not."""
    scales = FAR_SCALES * max(flaw.scale_mm / flaw.pull.step_mm, probe.unit_px)
    scales = scales[scales < LONGEST * probe.unit_px]
    window, first = window_at(ring[None], flaw.column, round(4 * LONGEST * probe.unit_px))
    heights = odd_filters(first + np.arange(window.shape[1]) - flaw.column, scales) @ window[0]
    return not (
        heights[1:] <= np.abs(heights[:-1]) / FADING + np.interp(scales[1:], SCALES, thresholds)
    ).all()


def local_masks(flaw: Measured, seen: SeparatedScan, probe: Probe, background: Background) -> bool:
    scan, reach, sound = seen.scan, WINDOW * probe.unit_px, np.ones(probe.sensors, bool)
    near = _near(flaw, reach)
    for fault in scan.faults:  # their readings are blanked
        sound &= ~fault.where[:, near].any(axis=1)
    thresholds = sensor_thresholds(seen, probe, background) + background.leak * np.abs(scan.ring[near]).max()
    apart = np.where(sound, offsets_round(flaw.sensor, probe), np.nan)
    return _exceeds_image(scan.local, flaw.column, reach, apart, thresholds)


def ring_masks(
    flaw: Measured, seen: SeparatedScan, probe: Probe, background: Background, tallest: float
) -> bool:
    usual, lowered = ring_thresholds(seen, probe, background, tallest)
    reach = RING_WINDOW * probe.unit_px
    # What was put down to landmarks was taken more from one side of the signal than from the other.
    taken = seen.allowance[_near(flaw, reach)].max()
    return _lingers(seen.residue, flaw, probe, lowered) or _exceeds_image(
        seen.residue[None], flaw.column, reach, np.zeros(1), usual + taken
    )
