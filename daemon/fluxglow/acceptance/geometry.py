"""Where indications lie: in zones, and beside each other. All lengths are in pixels."""

from collections.abc import Iterator, Sequence
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.result import Indication, corners_of

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Hull = NDArray[np.float32]

_PIXEL = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
_HEADINGS = np.radians(np.arange(0, 180, 15))
_IN_LINE = np.cos(np.radians(22.5))  # so steps within 15 degrees of any heading are always in line


def _hull(points: NDArray[np.generic]) -> Hull:
    return np.asarray(cv2.convexHull(points.reshape(-1, 2).astype(np.float32)), np.float32).reshape(-1, 2)


def _corners(found: Indication) -> NDArray[np.int32]:
    """Its outermost pixels."""
    x, y, width, height = found.box_px
    if found.depth_mm is not None:  # a tube flaw's box stops at the seam, though the flaw goes on
        reach = max(found.y_px - y, y + height - 1 - found.y_px)
        y, height = found.y_px - reach, 2 * reach + 1
    return np.array(found.outline_px or corners_of((x, y, max(width, 1), max(height, 1))), np.int32)


def _footprint(found: Indication) -> Hull:
    if found.depth_mm is None:
        return _hull(_corners(found)[:, None] + _PIXEL)
    # A tube flaw's box holds its signal, which is much wider than the flaw.
    return _hull((_PIXEL - 0.5) * (found.width_px, found.length_px) + (found.x_px, found.y_px))


def overlap(
    found: Indication, zone: NDArray[np.int32], period: int | None
) -> Literal["outside", "partly", "inside"]:
    """How it lies to the polygon `zone`. In a tube scan, rows repeat after `period`."""
    corners = _corners(found)
    low, high = corners.min(axis=0), corners.max(axis=0)
    copies = [zone + np.array((0, shift), np.int32) for shift in ((-period, 0, period) if period else (0,))]
    near = [copy for copy in copies if (copy.min(axis=0) <= high).all() and (copy.max(axis=0) >= low).all()]
    if not near:
        return "outside"
    own, covered = np.zeros((2, *(high - low + 1)[::-1]), np.uint8)
    cv2.fillPoly(own, [corners - low], 1)
    for copy in near:
        cv2.fillPoly(covered, [copy - low], 1)
    shared = np.count_nonzero(own & covered)
    return "outside" if not shared else "inside" if shared == np.count_nonzero(own) else "partly"


class Layout:
    """Indications' convex outlines, for questions about neighbours. Rows repeat after `period`, if given."""

    def __init__(self, indications: Sequence[Indication], period: int | None) -> None:
        self._period = period
        self._hulls = [_footprint(found) for found in indications]
        self._low = np.array([hull.min(axis=0) for hull in self._hulls], float).reshape(-1, 2)
        self._high = np.array([hull.max(axis=0) for hull in self._hulls], float).reshape(-1, 2)
        self._centres = np.array([hull.mean(axis=0) for hull in self._hulls], float).reshape(-1, 2)
        self.lengths = np.array([max(found.length_px, found.width_px) for found in indications], float)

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

    def groups(self, gap: float, by_size: bool) -> list[list[int]]:
        """Chains of neighbours: within `gap`, or, `by_size`, within the length of the smaller."""
        reach = np.maximum(self.lengths * by_size, gap)
        group = np.arange(len(reach))
        members = [[index] for index in range(len(reach))]
        for one, others in self._nearby(group.copy(), reach):
            for other in others[group[others] != group[one]]:
                if group[other] != group[one] and self._within(one, other, min(reach[one], reach[other])):
                    small, large = sorted((group[one], group[other]), key=lambda g: len(members[g]))
                    group[members[small]] = large
                    members[large] += members[small]
                    members[small] = []
        return [sorted(each) for each in members if len(each) > 1]

    def extent(self, members: list[int]) -> tuple[float, float]:
        """The length and width of a group as a whole."""
        shifts = self._shifts(members[0], np.array(members))
        hull = _hull(np.concatenate([self._hulls[m] + s for m, s in zip(members, shifts, strict=True)]))
        return float(np.linalg.norm(hull[:, None] - hull, axis=2).max()), min(cv2.minAreaRect(hull)[1])

    def _pairs(self, among: Indices, gap: float) -> Indices:
        pairs = [np.empty((0, 2), np.intp)]
        for one, others in self._nearby(among, np.full(len(self._hulls), gap)):
            close = np.linalg.norm(self._steps(one, others), axis=1) <= gap
            close[~close] = [self._within(one, other, gap) for other in others[~close]]
            pairs.append(np.column_stack([np.full(close.sum(), one), others[close]]))
        return np.concatenate(pairs)

    def aligned(self, among: Indices, count: int, gap: float) -> Indices:
        """Those in a run of `count` or more, each within `gap` of the next, that keeps one heading."""
        pairs = self._pairs(among, gap)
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

    def crowded(self, among: Indices, count: int, side: float) -> Indices:
        """Those in an upright square of `side` that holds `count` centres or more."""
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
