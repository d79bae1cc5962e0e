"""A part whose shape the model knows: where it lies in a frame, and what its geometry explains."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.examination import Pose, Variant
from fluxglow.domain.frame import Pixels
from fluxglow.domain.planes import unpacked
from fluxglow.domain.scene import Polygon
from fluxglow.methods.fpi.edges import edge_places, softest_edge
from fluxglow.methods.fpi.regions import Floats, Regions, full_scale, grey_of
from fluxglow.methods.fpi.registration import MOST_STRAIN, Fit, Motion, Registration, enlarging
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.segmenter import segmented
from fluxglow.methods.fpi.settings import PartShape
from fluxglow.methods.fpi.silhouette import Plane, Silhouette, border_of, silhouette_of, small_picture
from fluxglow.methods.fpi.strokes import Points

Mask = NDArray[np.uint8]

# Lengths are in points of the small picture.
CERTAIN = 0.9  # the share of the training images that must agree on a point for it to be checked
FULL_CHANGE = 0.9  # a difference in cover by which a point has turned from part to surround, or back
USUAL_GLOW = 0.25  # a point that glowed in this share of the training images explains a glow
LEAST_STEP = 2.2  # pixels that a point of depth counts for at least, so that a glow is as wide in any frame
EDGE_BAND = 2.5  # penetrant creeps back this far over an edge
SAME_SHAPE = 0.05  # with a smaller share of its area wrong, it is the same part
# It is also the same part, broken, if at most these shares of its area are missing and added.
MOST_MISSING, NOTHING_EXTRA = 0.45, 0.01
FILLED = 0.75  # a hole whose darkest point has more cover than this cannot be seen
RING = 0.75  # a point that glowed in this share of the training images is the part's own glow
FLOODED_HOLE = 10  # a ring of glow up to this wide is taken for a hole that its own light fills
DARK_AT_TIMES = 0.98  # but only if its middle looked like the part in a smaller share of the images
LEAST_FEATURE = 4  # points in the smallest hole or glow that is looked for
OUTLINE_SLACK = 0.6  # by which a drawn outline may stray from the true one
# In deviations of the surround. They lie well apart, so that no point flickers from one past the other.
PLAIN_RISE, LOST_RISE = 4.0, 1.5
USUALLY_LIT = 0.3  # a point that rose plainly in this share of the training images is on the part
DIM_WIDTH = 9  # a narrower dim area is an edge's halo
LEAST_DIM = 0.01  # the smallest dim area that counts, as a share of the part's
RIM_WIDTH = 8  # of the band about a hole's rim in which it is compared
FEATURE_SIDE = 7  # of the square in which a small feature of the outline is compared
GLOW_WIDTH = 11  # a glow's height is measured from the background within this
EDGE_REACH = 6  # pixels to each side of an edge in which its width is measured, beyond the pose's error
NEAR = 12  # beyond a masked outline, in which more of the part would be seen. Further off is the fixture
OVERHANG = 2  # beyond a masked outline, in which a mark may still be on the part


def _mask(flags: NDArray[np.bool_]) -> Mask:
    return flags.view(np.uint8)


def _dilate(mask: Mask) -> Mask:
    return np.asarray(cv2.dilate(mask, np.ones((3, 3), np.uint8)), np.uint8)


def _erode(mask: Mask) -> Mask:
    return np.asarray(cv2.erode(mask, np.ones((3, 3), np.uint8)), np.uint8)


def near_to(body: Mask, reach: int = NEAR) -> Mask:
    return np.asarray(cv2.dilate(body, np.ones((2 * reach + 1,) * 2, np.uint8)), np.uint8)


def look_at(pixels: Pixels, shape: PartShape) -> Silhouette:
    small = small_picture(pixels, shape.step)
    if shape.masked:
        return segmented(small, shape.masked.segmenter)
    seen = silhouette_of(small, shape.channel, part_is_lighter=shape.lighter)
    return seen.without_neighbours() if shape.without_neighbours else seen


def _thickness(mask: Mask) -> float:
    """Across the widest blob in `mask`."""
    x, y, width, height = cv2.boundingRect(mask)
    if not width:
        return 0.0
    padded = np.pad(mask[y : y + height, x : x + width], 1)
    return 2 * float(cv2.distanceTransform(padded, cv2.DIST_L2, 3).max()) - 1


def _patch_side(wrong: NDArray[np.bool_]) -> float:
    """The side of a square with the area of the densest patch of `wrong`, however thin that is."""
    areas = cv2.boxFilter(_mask(wrong), -1, (FEATURE_SIDE, FEATURE_SIDE), normalize=False)
    return float(np.sqrt(float(areas.max())))


def _features(mask: Mask) -> list[NDArray[np.intp]]:
    """The flat indexes of each blob in `mask`, with a rim."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    kept = [label for label in range(1, count) if stats[label, cv2.CC_STAT_AREA] >= LEAST_FEATURE]
    rimmed = cv2.dilate(labels.astype(np.float32), np.ones((3, 3), np.uint8)).ravel()
    places = np.flatnonzero(rimmed)
    return [places[rimmed[places] == label] for label in kept]


def _signed_distance(mask: Mask) -> Plane:
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (mask, 1 - mask))
    return np.asarray(np.where(mask, inside - 0.5, 0.5 - outside), np.float32)


def _contours(mask: Mask) -> list[Points]:
    return [
        cv2.approxPolyDP(ring, OUTLINE_SLACK, True)[:, 0] @ np.array([1, 1j])
        for ring in cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)[0]
        if cv2.contourArea(ring) >= LEAST_FEATURE
    ]


def _holes(mask: Mask) -> Mask:
    solid = np.zeros_like(mask)
    cv2.fillPoly(solid, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], (1,))
    return solid - mask


def _rims(holes: Mask) -> list[NDArray[np.intp]]:
    """For each of the `holes`, the flat indexes of a band about its rim."""
    rims = []
    for ring in cv2.findContours(holes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if cv2.contourArea(ring) >= LEAST_FEATURE:
            band = cv2.polylines(np.zeros_like(holes), [ring], True, (1,), RIM_WIDTH)
            rims.append(np.flatnonzero(band))
    return rims


def _hole_areas(body: Mask) -> list[NDArray[np.intp]]:
    """For each hole, the flat indexes of it and of the solid part about it."""
    holes, areas = _holes(body), []
    solid = _erode(_erode(body))
    for hole in _features(holes):
        own = np.zeros_like(holes)
        own.flat[hole] = 1
        near, far = (cv2.dilate(own, np.ones((3, 3), np.uint8), iterations=n) for n in (1, RIM_WIDTH // 2))
        areas.append(np.flatnonzero((near > 0) | ((far > 0) & (solid > 0))))
    return areas


def _dim_areas(cover: Plane, lit: Plane) -> Mask:
    """Where a part is often plainly lighter than its surround, but too dim to count in its silhouette.

    What does not adjoin the part, or runs out of the frame, is the fixture.
    """
    dim = _mask((cv2.blur(lit, (5, 5)) >= USUALLY_LIT) & (cover < CERTAIN))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (DIM_WIDTH, DIM_WIDTH))
    count, labels = cv2.connectedComponents(cv2.morphologyEx(dim, cv2.MORPH_OPEN, disc))
    kept = np.bincount(labels.ravel(), minlength=count) >= LEAST_DIM * cover.sum()
    kept &= np.isin(np.arange(count), labels[cv2.dilate(_mask(cover >= CERTAIN), disc) > 0])
    kept[np.append(border_of(labels), 0)] = False
    return _mask(kept[labels])


class PartTemplate:
    """A learnt shape in its usual place, made ready to be compared with frames."""

    def __init__(self, shape: PartShape, index: int = 0) -> None:
        self.shape, self.index = shape, index
        self.cover, self.glow, lit = shape.maps()
        strain = MOST_STRAIN if shape.stretches else 0
        if shape.masked:
            self.body = _mask(unpacked(shape.masked.body) > 0)
            self.registration = Registration(self.cover * near_to(self.body, OVERHANG), strain)
        else:
            self.body = _mask(self.cover >= 0.5) & (1 - self._flooded_holes())
            self.registration = Registration(self.cover, strain)
        self.near = near_to(self.body) if shape.masked else None
        self.area = int(self.body.sum())
        self.surely_part = _erode(_mask(self.cover >= CERTAIN) & self.body)
        self.surely_surround = _erode(_mask(self.cover <= 1 - CERTAIN))
        if shape.masked:
            self.surely_surround &= 1 - self.body
        dim = _dim_areas(self.cover, lit)
        self.surely_lit = _erode(_erode(dim | self.body)) & _mask(lit >= CERTAIN)
        # A dim area may be a holder that the part lies on, so the line between them stays an edge.
        depth = np.maximum(_signed_distance(self.body), _signed_distance(dim)) * min(
            1.0, shape.step / LEAST_STEP
        )
        self.depth = np.asarray(depth, np.float32)
        self.contours = _contours(self.body) + _contours(dim & (1 - self.body))
        self.edges = edge_places(self.cover)
        self.holes = _features(_holes(self.body))
        self.rims = _rims(_holes(self.body))
        self.hole_areas = _hole_areas(self.body)
        self.glows = _features(_mask(self.glow >= CERTAIN))
        # Part numbers that differ little are learnt as one shape, with areas that only some of them have.
        varying = _mask((np.abs(self.cover - 0.5) < CERTAIN - 0.5) & (lit < CERTAIN))
        self.varying = _erode(varying) & (1 - near_to(_mask(self.glow >= RING), FLOODED_HOLE // 2))

    def _flooded_holes(self) -> Mask:
        """A small hole is lit by its own ring of penetrant: it shows as a ring, at times dark inside."""
        holes = np.zeros(self.cover.shape, np.uint8)
        rings, tree = cv2.findContours(_mask(self.glow >= RING), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
        for ring, links in zip(rings, tree[0] if rings else [], strict=True):
            x, y, width, height = cv2.boundingRect(ring)
            dark = self.cover[y : y + height, x : x + width].min() < DARK_AT_TIMES
            if links[3] >= 0 and max(width, height) <= FLOODED_HOLE and dark:
                cv2.fillPoly(holes, [ring], (1,))
        return holes

    def look_at(self, pixels: Pixels) -> Silhouette:
        return look_at(pixels, self.shape)

    def place(self, seen: Silhouette, *, any_angle: bool = False) -> "PlacedPart":
        degrees = (-180, 180) if any_angle else self.shape.degrees
        return PlacedPart(self, seen, self.registration.fit(seen.cover, degrees))


@dataclass(frozen=True)
class PlacedPart:
    """A template, laid over one frame. Points are in that frame's pixels."""

    template: PartTemplate
    seen: Silhouette
    fit: Fit

    @cached_property
    def _to_frame(self) -> Motion:
        return enlarging(self.template.shape.step).after(self.fit.motion)

    @property
    def placing(self) -> Motion:
        """From the usual place to this frame, in pixels."""
        return self._to_frame.after(enlarging(self.template.shape.step).inverse)

    @cached_property
    def pose(self) -> Pose:
        shape = self.template.shape
        varying = self.template.varying > 0
        variant = Variant(self._cover.astype(np.float16), varying) if varying.any() else None
        error = (1.5 + self.fit.slack) * shape.step
        return Pose(self.placing.matrix, error, shape.wander_px, self.template.index, variant)

    @property
    def outline(self) -> list[Polygon]:
        rings = (self._to_frame(ring).round() for ring in self.template.contours)
        return [[(int(point.real), int(point.imag)) for point in ring.tolist()] for ring in rings]

    def _read(self, plane: Plane, points: NDArray[np.complexfloating], beyond: float) -> Floats:
        return values_at(plane, self._to_frame.inverse(points.astype(np.complex128, copy=False)), beyond)

    def depth_at(self, points: NDArray[np.complexfloating]) -> Floats:
        """How far inside the nearest edge or hole, in points of the small picture."""
        return self._read(self.template.depth, points, -NEAR if self.template.shape.masked else 2 * EDGE_BAND)

    @cached_property
    def _reach(self) -> Plane:
        """A tilt may take an edge a little past the mask, so what looks like the part there counts too."""
        body = self.template.body
        return near_to(body | _mask(self._cover >= 0.5) & near_to(body, NEAR // 2), OVERHANG).astype(
            np.float32
        )

    def on_fixture(self, points: NDArray[np.complexfloating]) -> NDArray[np.bool_]:
        """Only a mask can say so."""
        if not (self.template.shape.masked and len(points)):
            return np.zeros(len(points), bool)
        return self._read(self._reach, points, 0) < 0.5

    def glow_at(self, points: NDArray[np.complexfloating]) -> Floats:
        """The share of the training images in which something harmless stood out there."""
        return self._read(self.template.glow, points, 0)

    def explains(self, points: NDArray[np.complexfloating]) -> NDArray[np.bool_]:
        """Where an edge, a hole or a usual glow accounts for a mark, or there is no part under it."""
        return (self.glow_at(points) >= USUAL_GLOW) | (self.depth_at(points) < EDGE_BAND)

    def surface(self, step: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """Which of every `step`th pixel, in a grid of `shape`, lie well inside the part."""
        return self._to_frame.inverse.after(Motion(step)).pull(self.template.depth, shape) > EDGE_BAND

    def lit(self, marks: Regions) -> Mask:
        """`marks`, on the template's grid."""
        places = self._to_frame.inverse(marks.centres).round()
        lit = np.zeros_like(self.template.body)
        x, y = places.real.astype(int), places.imag.astype(int)
        inside = (x >= 0) & (x < lit.shape[1]) & (y >= 0) & (y < lit.shape[0])
        lit[y[inside], x[inside]] = 1
        side = int(marks.cell / self.template.shape.step) + 1
        return np.asarray(cv2.morphologyEx(lit, cv2.MORPH_CLOSE, np.ones((side, side), np.uint8)), np.uint8)

    @cached_property
    def _cover(self) -> Plane:
        """What the frame shows, on the template's grid. It is NaN beyond the frame."""
        cover = self.fit.motion.pull(self.seen.cover, self.template.cover.shape, np.nan)
        return cover if self.template.near is None else cover * self.template.near

    @cached_property
    def _missing(self) -> Mask:
        return _mask(self._cover < 0.5) & self.template.surely_part

    @cached_property
    def _extra(self) -> Mask:
        return _mask(self._cover >= 0.5) & self.template.surely_surround

    @cached_property
    def mismatch(self) -> float:
        """The area that differs from the template, as a share of the part's."""
        return (cv2.countNonZero(self._missing) + cv2.countNonZero(self._extra)) / self.template.area

    @property
    def recognised(self) -> bool:
        broken = (
            cv2.countNonZero(self._extra) < NOTHING_EXTRA * self.template.area
            and self.mismatch < MOST_MISSING
        )
        return (
            broken or self.mismatch < SAME_SHAPE
        ) and self.seen.contrast > self.template.shape.least_contrast

    @property
    def scale_error(self) -> float:
        """In the direction in which its tilt explains it least."""
        beyond = np.abs(self.fit.motion.stretches) - (self.template.shape.stretches or 0)
        return float(beyond.max(initial=0))

    def _beyond_frame(self) -> float:
        places: Points = self.fit.motion(np.concatenate(self.template.contours))
        height, width = self.seen.cover.shape
        past = (-places.real, -places.imag, places.real - width + 1, places.imag - height + 1)
        return max(0.0, float(np.max(past)))

    def _unlit(self) -> float:
        """The widest piece that is no lighter than the surround. It shows a loss where the part is dim."""
        if not self.template.surely_lit.any():
            return 0.0
        rise = self.fit.motion.pull(self.seen.rise, self.template.cover.shape, np.nan)
        return _thickness(_mask(rise < LOST_RISE) & self.template.surely_lit)

    def _hole_error(self) -> float:
        """How far, on average, the rim of the worst hole lies from the template's."""
        errors = [0.0]
        for ring in self.template.rims:
            wrong = np.abs(self._cover.ravel()[ring] - self.template.cover.ravel()[ring]) >= FULL_CHANGE
            errors.append(RIM_WIDTH * float(wrong.mean()))
        return max(errors)

    def _hole_shift(self) -> float:
        """How far the middle of the worst hole lies from the template's. A glowing ring narrows it evenly."""
        shifts, width = [0.0], self.template.cover.shape[1]
        for hole in self.template.hole_areas:
            usual, seen = (cover.ravel()[hole] < 0.5 for cover in (self.template.cover, self._cover))
            if min(usual.sum(), seen.sum()) >= LEAST_FEATURE:
                places = hole % width + 1j * (hole // width)
                shifts.append(abs(places[seen].mean() - places[usual].mean()))
        return float(max(shifts))

    def _glow_height(self, pixels: Pixels, sign: float) -> float:
        """The median height of the places that always glow, as a share of full scale. It is 0 with none."""
        if not self.template.glows:
            return 0.0
        small = self.seen.small  # to shrink a frame again takes longer than the rest of this
        if small.dtype != pixels.dtype:
            small = small_picture(pixels, self.template.shape.step)
        grey = grey_of(small).astype(np.float32)
        light = cv2.blur(grey * np.float32(sign / full_scale(pixels)), (3, 3))
        heights = cv2.morphologyEx(light, cv2.MORPH_TOPHAT, np.ones((GLOW_WIDTH, GLOW_WIDTH), np.uint8))
        always = self.template.glow >= CERTAIN
        return float(np.median(self.fit.motion.pull(heights, always.shape)[always]))

    def _edge_width(self, pixels: Pixels) -> float:
        (points, ways), shape, turn = self.template.edges, self.template.shape, self.fit.motion.turn
        reach = EDGE_REACH + shape.step
        return softest_edge(pixels, shape.channel, self._to_frame(points), ways * turn / abs(turn), reach)

    def measures(self, pixels: Pixels, marks: Regions, sign: float) -> dict[str, float]:
        """A value for each of the `PART_CHECKS`. Lengths are in pixels, and `sign` is the search's."""
        step, lit, cover = self.template.shape.step, _dilate(self.lit(marks)).ravel(), self._cover.ravel()
        # A hole that is full of penetrant is still a hole.
        filled = [(cover[hole] > FILLED).all() and not lit[hole].any() for hole in self.template.holes]
        # A small feature lies all in the margin that `_missing` and `_extra` leave along an edge.
        gain = self._cover - self.template.cover
        return {
            "beyond_frame": step * self._beyond_frame(),
            "missing": step * _thickness(self._missing),
            "unlit": step * self._unlit(),
            "extra": step * _thickness(self._extra),
            "scale_error": self.scale_error,
            "holes_missing": float(sum(filled)),
            "glows_missing": float(sum(not lit[glow].any() for glow in self.template.glows)),
            "hole_error": step * self._hole_error(),
            "hole_shift": step * self._hole_shift(),
            "edge_width": self._edge_width(pixels),
            "feature_cut": step * _patch_side((gain <= -FULL_CHANGE) & (self.template.body > 0)),
            "feature_filled": step * _patch_side(gain >= FULL_CHANGE),
            "glow_height": self._glow_height(pixels, sign),
        }
