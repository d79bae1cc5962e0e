"""How a crest wavers, to a small fraction of a pixel. Medians keep a crossing mark from spoiling it.

A scratch or a fibre is smooth in course, width and brightness. A crack is not, however short it is.
"""

import numpy as np

from fluxglow.methods.fpi.features import Columns
from fluxglow.methods.fpi.regions import Floats
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.sections import Sections
from fluxglow.methods.fpi.spines import SAMPLES, Points, quantile

# Distances are in the search's unit.
FLANK = 1.4  # from the crest to where its slopes are compared
ROUNDS = 2
LAGS = (2.5, 5.0, 10.0)  # over which wavering is measured
TIP = 1.5  # of a region's extent, at each end, is only blur
ONWARD = np.array([3, 6, 10, 14, 19, 25, 32], np.float32)  # past a tip
ASIDE = 4  # from the crest to its sides, out there


def _traced(sections: Sections, background: Floats) -> tuple[Points, Floats, Floats]:
    """The crest's points, the logarithm of its height, and that of its sharpness."""
    points, flank = sections.spines.points, sections.spines.normals * np.float32(FLANK * sections.unit)
    for _ in range(ROUNDS):
        levels = sections.sign * values_at(sections.grey, np.array([points - flank, points, points + flank]))
        levels -= background
        # The logarithm of a Gaussian profile is a parabola, whose top is known from three points.
        left, middle, right = np.log(np.maximum(levels, 0.05 * np.abs(levels).max(axis=0) + 0.5))
        sharpness = np.maximum(2 * middle - left - right, 0.1)
        points = points + flank * np.clip((right - left) / (2 * sharpness), -1, 1)
    return points, middle, np.log(sharpness)


def _onward(sections: Sections, points: Points, height: Floats) -> Columns:
    """Does a ridge run straight on past the tips? Then this is a stretch of something longer and straight."""
    outer, inner = points[:, [SAMPLES // 6, -1 - SAMPLES // 6]], points[:, [-SAMPLES // 3, SAMPLES // 3 - 1]]
    heading = ((outer - inner) / (np.abs(outer - inner) + 1e-3))[..., None] * np.float32(sections.unit)
    to_tip = (sections.spines.extent / sections.unit / 6).astype(np.float32)[:, None, None]
    ahead = outer[..., None] + heading * (to_tip + ONWARD)
    aside = 1j * ASIDE * heading
    left, middle, right = sections.sign * values_at(
        sections.grey, np.array([ahead - aside, ahead, ahead + aside])
    )
    ridge = ((middle - (left + right) / 2) / np.exp(height)[:, None, None]).clip(-1, 2)
    near, far = np.sort(quantile(ridge[..., :3], 0.5)).T, np.sort(quantile(ridge[..., 2:], 0.5)).T
    return {
        "onward_least": near[0],
        "onward_most": near[1],
        "far_onward_least": far[0],
        "far_onward_most": far[1],
    }


def waver(sections: Sections, background: Floats) -> Columns:
    """`background` is the level beside each sample."""
    points, height, sharpness = _traced(sections, background)
    spacing = sections.spines.extent / sections.unit / (SAMPLES - 1)
    first = np.minimum(np.ceil(TIP / spacing), SAMPLES // 4).astype(int)[:, None]
    rows = np.arange(len(points))[:, None] * SAMPLES
    columns = {}
    for reach in LAGS:
        lag = np.clip(np.round(reach / spacing)[:, None], 1, (SAMPLES - 2) // 2 - first).astype(int)
        middle = np.round(first + lag + np.linspace(0, 1, 16) * (SAMPLES - 1 - 2 * (first + lag))).astype(int)
        places = rows + middle + np.array([-lag, 0 * lag, lag])
        before, here, after = points.take(places)
        chord = after - before
        aside = ((here - before) * chord.conj()).imag / (np.abs(chord) + 1e-3) / sections.unit
        bow = quantile(aside, 0.5)
        bends = {
            "bow": aside,
            "kink": aside - bow[:, None],
            "flicker": np.diff(height.take(places), 2, axis=0)[0],
        }
        for name, values in bends.items():
            ranked = np.sort(np.abs(values), axis=1)
            columns[f"log_{name}_{reach:g}"] = np.log(ranked[:, 4:9].mean(axis=1) + 0.01)
            columns[f"log_most_{name}_{reach:g}"] = np.log(ranked[:, 10:14].mean(axis=1) + 0.01)
    inner = sharpness[:, SAMPLES // 6 : -SAMPLES // 6]
    columns["log_sharpness"], columns["log_most_sharpness"] = quantile(inner, 0.5), quantile(inner, 0.8)
    columns["sharpness_spread"] = np.log(quantile(inner, 0.75) - quantile(inner, 0.25) + 0.02)
    # A crack tapers to its tips, and a scratch or a fibre just stops.
    reached = np.arange(SAMPLES) * spacing[:, None]
    usual = quantile(height, 0.7)
    for inside in (2.0, 4.0):
        index = np.minimum(np.abs(reached - inside).argmin(axis=1), SAMPLES // 2)[:, None]
        tips = height.take(rows + np.hstack([index, SAMPLES - 1 - index])) - usual[:, None]
        columns[f"fainter_tip_{inside:g}"], columns[f"brighter_tip_{inside:g}"] = np.sort(tips.clip(-3, 1)).T
    return columns | _onward(sections, points, usual)
