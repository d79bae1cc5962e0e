"""Where indications lie: in zones, and beside each other. Lengths are in pixels, unless named in mm."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.result import Indication, Method, corners_of
from fluxglow.domain.scene import PlacedZone, Scene

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Hull = NDArray[np.float32]

_PIXEL = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_HEADINGS = np.radians(np.arange(0, 180, 15))
_IN_LINE = np.cos(np.radians(22.5))  # so steps within 15 degrees of any heading are always in line


def _hull(points: NDArray[np.generic]) -> Hull:
    return np.asarray(cv2.convexHull(points.reshape(-1, 2).astype(np.float32)), np.float32).reshape(-1, 2)


@dataclass(frozen=True)
class Surface:
    """How an image maps the part."""

    mm_per_px: float | None
    scanned: bool = False  # an MFL scan, where a flaw's box holds its signal and is much wider than the flaw
    period: int | None = None  # round a tube, rows repeat after this many
    row_px: float = 1  # the distance from one row to the next, in columns

    @classmethod
    def of(cls, scene: Scene, method: Method) -> "Surface":
        row_px = scene.mm_per_row / scene.mm_per_px if scene.mm_per_row and scene.mm_per_px else 1
        return cls(scene.mm_per_px, method == "mfl", scene.size_px[1] if scene.wraps else None, row_px)


def _corners(found: Indication, surface: Surface) -> NDArray[np.int32]:
    """Its outermost pixels."""
    x, y, width, height = found.box_px
    if surface.period:  # a tube flaw's box stops at the seam, though the flaw goes on
        reach = max(found.y_px - y, y + height - 1 - found.y_px)
        y, height = found.y_px - reach, 2 * reach + 1
    return np.array(found.outline_px or corners_of((x, y, max(width, 1), max(height, 1))), np.int32)


def _footprint(found: Indication, surface: Surface) -> Hull:
    if not surface.scanned:
        return _hull(_corners(found, surface)[:, None] + _PIXEL)
    corners = (_PIXEL - 0.5) * (found.width_px, found.length_px) + (found.x_px, found.y_px)
    return _hull(corners * (1, surface.row_px))


def overlap(found: Indication, zone: PlacedZone, surface: Surface) -> Literal["outside", "partly", "inside"]:
    """How it lies to the zone. Within the zone's margin of its edge, on either side, is `partly`."""
    corners, period = _corners(found, surface), surface.period
    low, high = corners.min(axis=0) - zone.margin_px, corners.max(axis=0) + zone.margin_px
    shifts = (-period, 0, period) if period else (0,)
    copies = [np.array(zone.polygon_px, np.int32) + np.array((0, shift), np.int32) for shift in shifts]
    near = [copy for copy in copies if (copy.min(axis=0) <= high).all() and (copy.max(axis=0) >= low).all()]
    if not near:
        return "outside"
    own, covered = np.zeros((2, *(high - low + 1)[::-1]), np.uint8)
    cv2.fillPoly(own, [corners - low], 1)
    if zone.margin_px:
        cv2.polylines(own, [corners - low], True, 1, 2 * zone.margin_px + 1)
    for copy in near:
        cv2.fillPoly(covered, [copy - low], 1)
    shared = np.count_nonzero(own & covered)
    return "outside" if not shared else "inside" if shared == np.count_nonzero(own) else "partly"


@dataclass(frozen=True)
class Group:
    """Indications that are joined by steps from one neighbour to the next."""

    members: list[int]
    neighbours: Callable[[int, int], bool]

    def chains(self) -> Iterator[list[int]]:
        """Each part of the group that would be a group by itself, the largest first."""
        links = [{a, b} for a, b in combinations(self.members, 2) if self.neighbours(a, b)]
        found = newest = {frozenset(link) for link in links}
        while newest:
            newest = {chain | link for chain in newest for link in links if len(chain & link) == 1}
            found = found | newest
        yield from sorted(map(sorted, found), key=lambda chain: (-len(chain), chain))


class Hulls:
    """Indications' convex outlines, for questions about neighbours. The surface must have a scale."""

    def __init__(self, indications: Sequence[Indication], surface: Surface) -> None:
        assert surface.mm_per_px
        self._mm_per_px = surface.mm_per_px
        self._period = surface.period and surface.period * surface.row_px
        self._hulls = [_footprint(found, surface) for found in indications]
        self._low = np.array([hull.min(axis=0) for hull in self._hulls], float).reshape(-1, 2)
        self._high = np.array([hull.max(axis=0) for hull in self._hulls], float).reshape(-1, 2)
        self._centres = np.array([hull.mean(axis=0) for hull in self._hulls], float).reshape(-1, 2)
        sides = [(found.length_px * surface.row_px, found.width_px) for found in indications]
        self._widths, self._lengths = np.sort(np.array(sides, float).reshape(-1, 2), axis=1).T

    def _shifts(self, one: int | Indices, others: Indices) -> Floats:
        """What to add to `others` to bring them to the nearer side of `one`."""
        shifts = np.zeros((len(others), 2))
        if self._period:
            apart = self._centres[one, 1] - self._centres[others, 1]
            shifts[:, 1] = np.rint(apart / self._period) * self._period
        return shifts

    def _steps(self, one: int | Indices, others: Indices) -> Floats:
        return np.asarray(self._centres[others] + self._shifts(one, others) - self._centres[one])

    def _within(self, one: int, other: int, reach: float) -> bool:
        """Edge to edge. Two convex shapes are as far apart as the hull of their differences is from zero."""
        moved = self._hulls[other] + self._shifts(one, np.array([other]))
        return -cv2.pointPolygonTest(_hull(self._hulls[one][:, None] - moved), (0, 0), True) <= reach + 1e-6

    def _nearby(self, among: Indices, reach: Floats) -> Iterator[tuple[int, Indices]]:
        """Each indication, with those to its right whose boxes come within its `reach`."""
        order = among[np.argsort(self._low[among, 0], kind="stable")]
        ends = np.searchsorted(self._low[order, 0], self._high[order, 0] + reach[order] + 1e-6, side="right")
        for at in np.flatnonzero(ends > np.arange(1, len(order) + 1)):
            one, others = int(order[at]), order[at + 1 : ends[at]]
            shift = self._shifts(one, others)[:, 1]
            above = self._low[one, 1] - self._high[others, 1] - shift
            below = self._low[others, 1] + shift - self._high[one, 1]
            yield one, others[np.maximum(above, below) <= reach[one] + 1e-6]

    def groups(self, among: Sequence[int], gap_mm: float, by_size: bool) -> list[Group]:
        """Neighbours lie within `gap_mm`, or, `by_size`, within the length of the smaller."""
        reach = np.maximum(self._lengths * by_size, gap_mm / self._mm_per_px)

        def neighbours(one: int, other: int) -> bool:
            return self._within(one, other, min(reach[one], reach[other]))

        group = np.arange(len(reach))
        members = [[index] for index in range(len(reach))]
        for one, others in self._nearby(np.array(among, np.intp), reach):
            for other in others[group[others] != group[one]]:
                if group[other] != group[one] and neighbours(one, other):
                    small, large = sorted((group[one], group[other]), key=lambda g: len(members[g]))
                    group[members[small]] = large
                    members[large] += members[small]
                    members[small] = []
        return [Group(sorted(each), neighbours) for each in members if len(each) > 1]

    def extent_mm(self, members: Sequence[int]) -> tuple[float, float]:
        """The length and width of a group as a whole.

        The width is that of the band through their centres, so that no member can make the group rounder by
        growing longer across it.
        """
        chosen = np.array(members, np.intp)
        shifts = self._shifts(members[0], chosen)
        hull = _hull(np.concatenate([self._hulls[m] + s for m, s in zip(members, shifts, strict=True)]))
        band = min(cv2.minAreaRect(_hull(self._centres[chosen] + shifts))[1])
        width = max(band + self._widths[chosen].min(), self._widths[chosen].max())
        length = np.linalg.norm(hull[:, None] - hull, axis=2).max()
        return float(length * self._mm_per_px), float(width * self._mm_per_px)

    def _pairs(self, among: Indices, gap: float) -> Indices:
        pairs = [np.empty((0, 2), np.intp)]
        for one, others in self._nearby(among, np.full(len(self._hulls), gap)):
            close = np.linalg.norm(self._steps(one, others), axis=1) <= gap
            close[~close] = [self._within(one, other, gap) for other in others[~close]]
            pairs.append(np.column_stack([np.full(close.sum(), one), others[close]]))
        return np.concatenate(pairs)

    def aligned(self, among: Indices, count: int, gap_mm: float) -> Indices:
        """Those in a run of `count` or more, each within `gap_mm` of the next, that keeps one heading."""
        pairs = self._pairs(among, gap_mm / self._mm_per_px)
        steps = self._steps(pairs[:, 0], pairs[:, 1])
        least = np.maximum(np.linalg.norm(steps, axis=1) * _IN_LINE, 1e-6)
        in_run = np.zeros(len(self._hulls), bool)
        for heading in _HEADINGS:
            along = steps @ (np.cos(heading), np.sin(heading))
            back, front = np.concatenate([pairs[along >= least], pairs[-along >= least, ::-1]]).T
            before, after = np.zeros((2, len(in_run)), int)
            for _ in range(count - 1):
                np.maximum.at(before, front, before[back] + 1)
                np.maximum.at(after, back, after[front] + 1)
            in_run |= before + 1 + after >= count
        return np.flatnonzero(in_run)

    def crowded(self, among: Indices, count: int, side_mm: float) -> Indices:
        """Those in an upright square of `side_mm` that holds `count` centres or more."""
        side = side_mm / self._mm_per_px
        order = among[np.argsort(self._centres[among, 0], kind="stable")]
        xs = self._centres[order, 0]
        ends = np.searchsorted(xs, xs + side, side="right")
        in_crowd = np.zeros(len(self._hulls), bool)
        for start in np.flatnonzero((ends - np.arange(len(xs)) >= count) & (np.diff(ends, prepend=0) > 0)):
            strip = order[start : ends[start]]
            strip = strip[np.argsort(self._centres[strip, 1])]
            ys = self._centres[strip, 1]
            if self._period:
                ys, strip = (
                    np.concatenate([ys, ys[: count - 1] + self._period]),
                    np.resize(strip, len(ys) + count - 1),
                )
            full = ys[count - 1 :] - ys[: len(ys) - count + 1] <= side
            in_crowd[strip[np.convolve(full, np.ones(count)) > 0]] = True
        return np.flatnonzero(in_crowd)
