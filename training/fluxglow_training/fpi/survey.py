"""How well each piece of a view's surface is lit and focused, measured on the training images.

The film that washing leaves glows in proportion to the lamp, and small marks show the blur of the lens.
"""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.part import EDGE_BAND, USUAL_GLOW, PartTemplate, PlacedPart
from fluxglow.methods.fpi.regions import CLIPPED, Flags, Floats, full_scale, grey_of
from fluxglow.methods.fpi.registration import Motion, enlarging
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.silhouette import Plane, plane_of, small_picture, step_for, surround_level
from fluxglow.methods.fpi.usual_light import tile_light
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import FrameFacts, RegionTable

MOST_IMAGES = 40
CELLS = 130  # at most, along the frame's longer side
DIMMER_IMAGES = 0.3  # a cell's light is what this share of the images stay under, so that glows do not count
WELL_LIT = 0.75  # the quantile of the surface that stands for good light
GAMMA = 1.8  # an 8-bit picture's light is its level to about this power, in the shadows where a film lies
RIM = 0.04  # of a frame with no outline, in which a holder may show
# With no outline: a border this many times darker than the part is a surround, and so is all that is like it.
DARK_SURROUND, LIKE_SURROUND = 4.0, 1.8
RING = 9  # cells beyond an outline that show its surround
UNLIKE_SURROUND = 1.3  # an area this many times lighter or darker is not the surround
SCALES = np.array([1.0, 2.0, 4.0])  # deviations of the Gaussians whose differences size a mark, in units
PLAIN_MARK = 4.0  # times the grain, by which a mark must stand out to be measured
MOST_MARKS = 300  # in an image
ROUND = 0.19  # the Hessian's determinant over its trace squared, where one curvature is 3 times the other
NEIGHBOURS = 24  # marks that judge the focus of a cell
SURE = 3.0  # standard errors before blur is believed
SHARP = 0.3  # the quantile of the surface that stands for good focus


@dataclass(frozen=True)
class SurfaceMaps:
    """Maps of square cells, with the part in its usual place."""

    frames: list[FrameFacts]
    cell_px: int
    surface: Flags
    gain: Plane  # the level, as a share of the well lit surface's
    blur_px: Plane  # beyond that of the sharp surface, as a deviation
    gamma: float  # the power of a level that is light
    unoutlined: float  # the share of the surface that lies beside a surround, and in no outline
    tiles: Plane  # for each image, as `tile_light` gives them


@dataclass(frozen=True)
class _Seen:
    level: Plane  # a logarithm, for each cell; NaN beyond the frame
    outlining: Plane  # the same in the colour that shows the outline, which an edge's halo lacks
    marks: Floats  # x and y in the usual place, and the logarithm of the variance of its width
    tiles: Plane


def placing(part: PlacedPart | None) -> Motion:
    """From the usual place to the frame, in pixels."""
    return part.placing if part else Motion()


def _in_cells(plane: Plane, side: int) -> Plane:
    rows, columns = np.array(plane.shape) // side
    return np.asarray(plane[: rows * side, : columns * side].reshape(rows, side, columns, side).mean((1, 3)))


def _mark_widths(grey: Pixels, part: PlacedPart | None, unit: int) -> Floats:
    """By scale selection: a narrow mark answers more to a fine difference of Gaussians than a coarse one."""
    light = np.asarray(
        cv2.resize(grey, None, fx=1 / unit, fy=1 / unit, interpolation=cv2.INTER_AREA), np.float32
    )
    fine, middle, wide = (cv2.GaussianBlur(light, (0, 0), scale) for scale in SCALES)
    band = middle - wide
    y, x = np.nonzero((band == cv2.dilate(band, np.ones((7, 7), np.uint8))) & (band > 0))
    places = enlarging(unit)(x + 1j * y)
    free = np.ones(len(x), bool)
    if part:
        free = (np.abs(part.depth_at(places)) > EDGE_BAND) & (part.glow_at(places) < USUAL_GLOW)
    # Most summits on the part are the grain's, and so tell its size.
    on_part = free & (part.depth_at(places) > 0) if part else free
    grain = float(np.median(band[y, x][on_part])) if on_part.any() else np.inf
    xx, yy, xy = (cv2.Sobel(middle, -1, *orders)[y, x] for orders in ((2, 0), (0, 2), (1, 1)))
    free &= xx * yy - xy**2 > ROUND * (xx + yy) ** 2
    plain = (band[y, x] > PLAIN_MARK * grain) & (light[y, x] < CLIPPED * full_scale(grey))
    kept = np.flatnonzero(free & plain)
    kept = kept[np.argsort(-band[y, x][kept])[:MOST_MARKS]]
    variances = np.geomspace(0.2, 60, 80)
    peaks = 1 / (variances + SCALES[:, None] ** 2)  # of a round mark
    ratios = (peaks[0] - peaks[1]) / (peaks[1] - peaks[2])
    seen = ((fine[y, x] - middle[y, x]) / band[y, x])[kept]
    usual = placing(part).inverse(places[kept])
    return np.column_stack([usual.real, usual.imag, np.log(unit**2 * np.interp(-seen, -ratios, variances))])


def _level(plane: Pixels, part: PlacedPart | None, side: int) -> Plane:
    small = small_picture(plane, step_for(plane.shape)).astype(np.float32)
    levels = np.asarray(cv2.medianBlur(cv2.blur(small, (3, 3)), 5), np.float32)
    if part:
        levels = part.fit.motion.pull(levels, levels.shape, np.nan)
    return np.asarray(np.log(_in_cells(levels, side) + 0.25))


def _seen(table: RegionTable, side: int, unit: int, facts: FrameFacts) -> _Seen:
    pixels = facts.sample.read()[0].pixels
    grey, part = grey_of(pixels), table.part_in(facts, pixels)
    level, channel = _level(grey, part, side), part.template.shape.channel if part else None
    outlining = level if channel is None else _level(plane_of(pixels, channel), part, side)
    return _Seen(level, outlining, _mark_widths(grey, part, unit), tile_light(pixels, part))


def _filled(plane: Plane, known: Flags) -> Plane:
    """Each unknown cell takes the nearest known one's value."""
    nearest = distance_transform_edt(~known, return_distances=False, return_indices=True)
    return np.asarray(cv2.medianBlur(plane[tuple(nearest)].astype(np.float32), 3), np.float32)


def _usual_level(levels: Plane, known: Flags) -> Plane:
    """Of several images, each levelled by its `known` cells."""
    levelled = levels - np.nanmedian(levels[:, known], axis=1)[:, None, None]
    return _filled(np.quantile(np.nan_to_num(levelled), DIMMER_IMAGES, axis=0), known)


def _eroded(cells: Flags, reach: int) -> Flags:
    return cv2.erode(cells.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0


def _open_surface(level: Plane, gamma: float) -> tuple[Flags, bool]:
    """Of frames with no outline; and whether they show a dark surround."""
    inner, (down, across) = np.zeros(level.shape, bool), np.ceil(RIM * np.array(level.shape)).astype(int)
    inner[down:-down, across:-across] = True
    darkest, lit = np.quantile(level[inner], [0.05, 0.95])
    if gamma * (lit - darkest) < np.log(DARK_SURROUND):
        return inner, False
    return inner & _eroded(gamma * (level - darkest) > np.log(LIKE_SURROUND), 2), True


def _blur(marks: Floats, surface: Flags, cell_px: int) -> Plane:
    blur = np.zeros(surface.shape, np.float32)
    if len(marks) < 3 * NEIGHBOURS:
        return blur
    _, nearest = KDTree(marks[:, :2]).query((np.argwhere(surface)[:, ::-1] + 0.5) * cell_px, NEIGHBOURS)
    # The narrower marks tell of the lens, and the wider of themselves.
    near = np.quantile(marks[nearest, 2], 0.25, axis=1)
    spread = 1.4826 * np.median(np.abs(marks[nearest, 2] - np.median(marks[nearest, 2], axis=1)[:, None]))
    usual = float(np.quantile(near, SHARP))
    believed = near - usual > SURE * np.sqrt(2 / NEIGHBOURS) * 1.36 * spread  # 1.36 is a quartile's error
    blur[surface] = np.sqrt(np.maximum(np.exp(near) - np.exp(usual), 0)) * believed
    return np.asarray(cv2.medianBlur(blur, 5), np.float32)


def _dim_ends(light: Plane, body: Flags) -> Flags:
    """What adjoins an outline and is unlike its surround: a part may curve so far that its end is left out.

    What runs out of the frame is the fixture.
    """
    distance = distance_transform_edt(~body)
    if not (ring := (distance > 1.5) & (distance <= RING)).any():
        return np.zeros_like(body)
    unlike = np.log(UNLIKE_SURROUND)
    # A lamp is brightest about the part, which must not make the surround there look like a piece of it.
    other_things = light > np.median(light[ring]) + np.log(LIKE_SURROUND)
    light = light - surround_level(light, (body | other_things).astype(np.float32), unlike / 4)[0]
    darker, lighter = np.quantile(light[ring], [0.5, 0.3])
    apart = ~body & ((light > lighter + unlike) | (light < darker - unlike))
    solid = cv2.morphologyEx(apart.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    labels = cv2.connectedComponents(solid)[1]
    inner = np.pad(np.ones(np.subtract(body.shape, 4), bool), 2)
    return np.isin(labels, np.setdiff1d(labels[distance <= 2], np.append(labels[~inner], 0))) & ~body


def _outlined(template: PartTemplate, light: Plane, side: int) -> tuple[Flags, Flags, float]:
    """The surface; the cells of it that are clear of its edges; and the share that the outline leaves out."""
    body = _in_cells(template.body.astype(np.float32), side) >= 0.5
    clear = _in_cells(_eroded(template.body > 0, round(EDGE_BAND)).astype(np.float32), side) == 1
    if template.shape.masked or not (ends := _dim_ends(light, body)).any():
        return body, clear, 0.0
    surface = cv2.morphologyEx((body | ends).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)) > 0
    return surface, clear | _eroded(surface, 2), float(ends.sum() / surface.sum())


def survey(table: RegionTable, viewpoint: int, unit: int) -> SurfaceMaps | None:
    """None if its frames differ in size, or show no surface to measure. `unit` is the search's."""
    frames = [facts for facts in table.frames if facts.viewpoint == viewpoint]
    if len({facts.size for facts in frames}) != 1:
        return None
    frames = sorted(frames, key=lambda facts: facts.cracks > 0)[:MOST_IMAGES]
    step, template = step_for(frames[0].size), table.viewpoints[viewpoint].template
    side, gamma = -(-max(frames[0].size) // step // CELLS), GAMMA if table.format.sample == "uint8" else 1.0
    seen = list(each(partial(_seen, table, side, unit), frames, "Surveying the light"))
    levels = np.array([own.level for own in seen])
    if not (known := np.asarray(np.isfinite(levels).all(axis=0))).any():
        return None
    level = _usual_level(np.array([own.outlining for own in seen]), known)
    if template:
        surface, clear, unoutlined = _outlined(template, gamma * level, side)
    elif table.viewpoints[viewpoint].masked:
        surface, clear, unoutlined = known, known, 0.0
    else:
        surface, has_surround = _open_surface(level, gamma)
        clear, unoutlined = surface, float(has_surround)
    if not clear.any():
        return None
    # Each image is levelled by its surface, since a film varies from part to part and a surround does not.
    level = _usual_level(levels, clear)
    gain = np.exp(level - np.quantile(level[surface], WELL_LIT)).astype(np.float32)
    marks = np.concatenate([own.marks for own in seen])
    on_surface = (
        values_at(clear.astype(np.float32), marks[:, :2] @ np.array([1, 1j]) / (side * step), 0) > 0.5
    )
    blur = _blur(marks[on_surface], surface, side * step)
    tiles = np.array([own.tiles for own in seen])
    return SurfaceMaps(frames, side * step, surface, gain, blur, gamma, unoutlined, tiles)
