"""What the default forest knows of a candidate. No feature is a position or an absolute angle."""

from functools import cache

import numpy as np

from fluxglow.methods.fpi.contrast import Marks
from fluxglow.methods.fpi.regions import Floats, full_scale
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.sections import SIDES, Sections
from fluxglow.methods.fpi.spines import ALONG, SAMPLES, Spines, smoother

Columns = dict[str, Floats]

# Distances are in the search's unit.
BEYOND = np.array([1, 3, 6, 10, 16, 24], np.float32)
PATCH = 7
SCALES = (1.0, 1.8, 3.0)
QUARTILES = [SAMPLES // 8, SAMPLES // 4, SAMPLES // 2, SAMPLES * 3 // 4, SAMPLES - 1]
_FINE, _COARSE = smoother(1.0), smoother(3.0)


def ratio(top: Floats, bottom: Floats) -> Floats:
    return np.clip(top / bottom, -2, 3)


def _strength(marks: Marks, spines: Spines) -> Columns:
    regions, strength = marks.regions, np.log(marks.strength)
    return {
        "log_strength": strength,
        "log_contrast_peak": np.log(regions.highest(marks.contrast)),
        "log_contrast_mean": np.log(regions.mean(marks.contrast)),
        "log_area": np.log(regions.sizes * regions.cell**2),
        "log_extent": np.log(spines.extent),
        "log_thickness": np.log(regions.sizes * regions.cell**2 / spines.extent),
        "log_elongation": np.log(spines.extent / (spines.spread + 0.5)),
        "log_scatter": np.log(spines.scatter + 0.5),
    }


def _course(spines: Spines, height: Floats) -> Columns:
    """A crack zigzags from grain to grain; a scratch is straight and a fibre curls smoothly."""
    sideways = ((spines.points - spines.points[:, :1]) * spines.normals.mean(axis=1)[:, None].conj()).real
    weights = height / height.sum(axis=1, keepdims=True)
    columns = {}
    for degree in (1, 2, 4, 8):
        stray = np.abs(sideways @ _beyond_polynomial(degree))
        columns[f"log_stray_from_degree_{degree}"] = np.log((weights * stray).sum(axis=1) + 0.02)
        if degree > 2:
            columns[f"log_median_stray_{degree}"] = np.log(np.sort(stray, axis=1)[:, SAMPLES // 2] + 0.02)
    steps = np.diff(spines.points[:, 2:-1:2], axis=1)
    turns = np.sort(np.abs(np.angle(steps[:, 1:] * steps[:, :-1].conj())), axis=1)
    columns["log_tortuosity"] = np.log(np.abs(steps).sum(axis=1) / (np.abs(steps.sum(axis=1)) + 0.01) + 0.01)
    columns["log_median_turn"] = np.log(turns[:, turns.shape[1] // 2] + 0.01)
    return columns


@cache
def _beyond_polynomial(degree: int) -> Floats:
    """A matrix that leaves what a polynomial of `degree` cannot fit."""
    basis = np.polynomial.legendre.legvander(2 * ALONG.astype(np.float64) - 1, degree)
    return np.asarray(np.eye(SAMPLES) - basis @ np.linalg.pinv(basis), np.float32)


def _profiles(sections: Sections) -> Columns:
    """Contrast across the line and along it."""
    grey, crest, (left, right) = sections.grey, sections.crest, sections.sides
    outer = np.sort(
        np.concatenate([left[-2:], right[-2:]], axis=2).transpose(1, 0, 2).reshape(len(crest), -1)
    )
    background = outer[:, outer.shape[1] // 2]
    along = crest - background[:, None]
    height = np.maximum(along.mean(axis=1), 0) + 0.5
    texture = outer[:, outer.shape[1] * 3 // 4] - outer[:, outer.shape[1] // 4] + 0.5
    ranked = np.sort(along, axis=1)[:, QUARTILES]
    columns = {
        "log_height": np.log(height / full_scale(grey)),
        "log_peak_height": np.log((np.maximum(ranked[:, -1], 0) + 0.5) / full_scale(grey)),
        "log_height_to_ground": np.log(height / (np.abs(background) + 1)),
        "log_height_to_texture": np.log(height / texture),
    }
    for name, values in zip(("eighth", "quarter", "median", "upper", "peak"), ranked.T, strict=True):
        columns[f"along_{name}"] = ratio(values, height)
    smooth = along @ _FINE
    columns["along_flicker"] = ratio(np.abs(along - smooth).mean(axis=1), height)
    columns["along_waver"] = ratio(np.abs(smooth - along @ _COARSE).mean(axis=1), height)
    ends = along[:, 1:5].mean(axis=1), along[:, -5:-1].mean(axis=1)
    columns["fainter_end"], columns["brighter_end"] = (
        ratio(pick(*ends), height) for pick in (np.minimum, np.maximum)
    )
    left_mean, right_mean = left.mean(axis=2) - background, right.mean(axis=2) - background
    for side, a, b in zip(SIDES[:-1], left_mean, right_mean, strict=False):
        columns[f"across_{side:.0f}"] = ratio((a + b) / 2, height)
    for index in (2, 4, 6):
        columns[f"lopsided_{SIDES[index]:.0f}"] = ratio(np.abs(left_mean - right_mean)[index], height)
    for index in (1, 3):
        # Against the brighter side, which an edge or a blot does not pass.
        ridge = np.sort(crest - np.maximum(left[index], right[index]), axis=1)
        name = f"ridge_{SIDES[index]:.0f}"
        columns[f"{name}_quarter"] = ratio(ridge[:, SAMPLES // 4], height)
        columns[f"{name}_upper"] = ratio(ridge[:, SAMPLES * 3 // 4], height)
        columns[f"log_{name}"] = np.log((np.maximum(ridge[:, SAMPLES // 2], 0) + 0.5) / full_scale(grey))
        columns[f"{name}_to_texture"] = np.arcsinh(ridge.mean(axis=1) / texture)
    return columns | _continuation(sections, background, height)


def _continuation(sections: Sections, background: Floats, height: Floats) -> Columns:
    """Does the line go on past the region's ends, as a faint scratch does past its brightest stretch?"""
    spines, grey, sign, unit = sections.spines, sections.grey, sections.sign, sections.unit
    tips, outward = spines.points[:, [0, -1]], spines.normals[:, [0, -1]] * np.array([1j, -1j], np.complex64)
    places = (tips[..., None] + outward[..., None] * BEYOND * unit).reshape(len(tips), -1)
    past = (sign * values_at(grey, places) - background[:, None]).reshape(len(tips), 2, 2, -1).mean(axis=3)
    return {
        f"beyond_{reach}_{name}": ratio(pick(past[..., index], axis=1), height)
        for index, reach in enumerate(("near", "far"))
        for name, pick in (("least", np.min), ("most", np.max))
    }


def _colour(sections: Sections) -> Columns:
    """The colour of the light that the mark adds. Penetrant is yellow-green and lint is blue."""
    red, green, blue = sections.added
    whole = red + green + blue
    blues = np.sort(blue / whole, axis=1)
    return {
        "red_share": red.sum(axis=1) / whole.sum(axis=1),
        "blue_share": blue.sum(axis=1) / whole.sum(axis=1),
        "blue_share_low": blues[:, 2],
        "blue_share_high": blues[:, -3],
    }


@cache
def _patch_filters() -> tuple[np.typing.NDArray[np.complex64], Floats]:
    """The points of a patch, and at each scale four filters: its mean, and the curvature's three parts."""
    y, x = (axis.ravel() for axis in np.mgrid[-PATCH : PATCH + 1, -PATCH : PATCH + 1])
    filters = []
    for scale in SCALES:
        bell = np.exp(-(x**2 + y**2) / (2 * scale**2))
        bell /= bell.sum()
        dome = -(x**2 + y**2) / scale**2
        filters += [
            bell * (dome - (bell * dome).sum()),
            bell * (x**2 - y**2) / scale**2,
            bell * 2 * x * y / scale**2,
        ]
    return (x + 1j * y).astype(np.complex64), np.array(filters, np.float32).T


def _summit(sections: Sections) -> Columns:
    """The curvature at the brightest point, which tells a crack of five pixels from a droplet of five."""
    spines, height, unit = sections.spines, sections.relief, sections.unit
    grid, filters = _patch_filters()
    weights = np.square(np.square(height / height.max(axis=1, keepdims=True)))
    top = (height @ _FINE).argmax(axis=1)
    points = spines.points[np.arange(len(top)), top][:, None]
    weights *= np.abs(spines.points - points) < 4 * unit
    centre = (spines.points * weights).sum(axis=1) / weights.sum(axis=1)
    patches = sections.sign * values_at(sections.grey, centre[:, None] + grid * unit)
    answers = (patches - patches.mean(axis=1, keepdims=True)) @ filters
    domes, ridges = answers[:, 0::3].T, np.hypot(answers[:, 1::3], answers[:, 2::3]).T
    sizes = np.abs(domes) + ridges + 0.05
    columns = {}
    for index, scale in enumerate(SCALES):
        columns[f"summit_ridge_{scale:g}"] = ridges[index] / sizes[index]
        if index:
            columns[f"log_summit_growth_{scale:g}"] = np.log(sizes[index] / sizes[index - 1])
    return columns


def describe(marks: Marks, sections: Sections) -> Columns:
    shape = _strength(marks, sections.spines) | _course(sections.spines, sections.relief)
    return shape | _profiles(sections) | _colour(sections) | _summit(sections)
