"""Laying one silhouette over another. Points are complex numbers, x + iy, in the small picture."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.regions import Floats
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.silhouette import Plane
from fluxglow.methods.fpi.strokes import Points

COARSE_SIDE = 96  # points along the picture in which every shift is tried
COARSE_TURN, FINE_TURN = 6.0, 1.0  # degrees between the angles that are tried
BLURS = (4.0, 1.2)  # the wider one draws a rough fit in, and the narrower one settles it
EDGE_POINTS = 1500
ROUNDS = 8
SETTLED = 0.02  # points; a smaller move ends the rounds
OUTLIER = 0.25  # a difference in cover beyond this counts less and less, as at a chip or a glowing edge
NEAR_EDGE = 0.46  # from half cover
MOST_ZOOM = 1.25
MOST_STRAIN = 0.04  # what a tilt of 5 degrees does to a face that is seen from 45
RIVAL = 1.15  # an angle whose misfit is within this factor of the best may be the true one
# So may one that leaves up to RIVAL_AREA times as many points wrong, and FEW_POINTS more.
RIVAL_AREA, FEW_POINTS = 2, 4
OTHER_ANGLE = np.radians(2 * FINE_TURN)  # angles that lie closer are one
MOST_DIPS = 48  # angles that are settled and compared: one for each tooth of a gear


@dataclass(frozen=True)
class Motion:
    """Takes the point `z` to `turn * z + shift + strain * conj(z)`, which can be any affine map.

    A strain of 0.01 lengthens one direction by 1% and shortens the one across it by as much, as a tilt does.
    """

    turn: complex = 1
    shift: complex = 0
    strain: complex = 0

    @classmethod
    def about(cls, centre: complex, degrees: float) -> "Motion":
        return cls(complex(np.exp(1j * np.radians(degrees)))).around(centre)

    def around(self, centre: complex) -> "Motion":
        """The same, with `centre` for its origin."""
        return Motion(1, centre).after(self).after(Motion(1, -centre))

    def __call__(self, points: Points) -> Points:
        return self.turn * points + self.shift + self.strain * points.conj()

    def after(self, first: "Motion") -> "Motion":
        return Motion(
            self.turn * first.turn + self.strain * first.strain.conjugate(),
            self.turn * first.shift + self.strain * first.shift.conjugate() + self.shift,
            self.turn * first.strain + self.strain * first.turn.conjugate(),
        )

    @property
    def inverse(self) -> "Motion":
        area = abs(self.turn) ** 2 - abs(self.strain) ** 2
        return Motion(self.turn.conjugate() / area, 0, -self.strain / area).after(Motion(1, -self.shift))

    @property
    def squeeze(self) -> complex:
        """Its strain before it is turned and scaled."""
        return self.strain / self.turn

    @property
    def stretches(self) -> Floats:
        """The logarithm of what it does to a length across, aslant, down, and aslant the other way."""
        return np.asarray(np.log(np.abs(self.turn + self.strain * np.array([1, -1j, -1, 1j]))))

    @property
    def degrees(self) -> float:
        return float(np.degrees(np.angle(self.turn)))

    @property
    def matrix(self) -> NDArray[np.float64]:
        columns = np.array([self.turn + self.strain, 1j * (self.turn - self.strain), self.shift])
        return np.array([columns.real, columns.imag])

    def pull(self, plane: NDArray[np.generic], shape: tuple[int, ...], beyond: float = 0) -> Plane:
        """A picture of `shape` whose point `z` is `plane` at `self(z)`."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(
            cv2.warpAffine(np.asarray(plane), self.matrix, shape[1::-1], flags=flags, borderValue=(beyond,))
        )


def enlarging(step: float) -> Motion:
    """From a picture that is `step` times smaller to the whole one."""
    return Motion(step, (step - 1) / 2 * (1 + 1j))


def differing_area(template: Plane, cover: Plane, motion: Motion) -> int:
    """The points in which they differ by more than a sliver along an edge."""
    wrong = np.abs(motion.pull(cover, template.shape, np.nan) - template) > 0.6
    return cv2.countNonZero(cv2.erode(wrong.view(np.uint8), np.ones((3, 3), np.uint8)))


def _blurred(cover: Plane, blur: float) -> Plane:
    side = 2 * round(1.5 * blur) + 1
    return np.asarray(cv2.blur(cover, (side, side)), np.float32)


def _coarse_edges(cover: Plane) -> tuple[Plane, float]:
    shrink = max(cover.shape) / COARSE_SIDE
    coarse = cv2.resize(cover, None, fx=1 / shrink, fy=1 / shrink)
    return np.asarray(coarse - cv2.blur(coarse, (9, 9)), np.float32), shrink


def _dips(misfits: Floats) -> NDArray[np.intp]:
    """The indexes of the deepest local minima, if they are nearer the least misfit than the usual one."""
    around = np.pad(misfits, 1, constant_values=np.inf)
    deep = misfits <= (misfits.min() + np.median(misfits)) / 2
    dips = np.flatnonzero(deep & (misfits <= around[:-2]) & (misfits <= around[2:]))
    return dips[np.argsort(misfits[dips])[:MOST_DIPS]]


class _Edges:
    """Points on the edges of a blurred template, and how its cover there answers to a small motion."""

    def __init__(self, cover: Plane, centre: complex, blur: float) -> None:
        soft = _blurred(cover, blur)
        down, across = np.array(np.gradient(soft))
        steepness = np.hypot(across, down)
        y, x = np.nonzero(steepness >= 0.3 * steepness.max())
        chosen = np.random.default_rng(0).permutation(len(x))[:EDGE_POINTS]
        y, x = y[chosen], x[chosen]
        self.points: Points = x + 1j * y
        self.cover, self._centre = soft[y, x], centre
        self.radius = float(np.abs(self.points - centre).max()) + 1
        slope = across[y, x] + 1j * down[y, x]
        arm = (self.points - centre) / self.radius
        self._slopes = np.column_stack([slope, slope * arm.conj(), slope * arm]).astype(complex).view(float)

    def misfits(self, seen: Plane, places: Points) -> Floats:
        """For each row of `places`. A point beyond the frame counts as half wrong."""
        return np.asarray(
            np.nan_to_num((values_at(seen, places, np.nan) - self.cover) ** 2, nan=0.1).mean(axis=1)
        )

    def settle(self, seen: Plane, motion: Motion, most_strain: float = 0) -> Motion:
        """Gauss-Newton steps on the shift, the angle, the scale and, if any is allowed, the strain."""
        slopes = self._slopes if most_strain else self._slopes[:, :4]
        for _ in range(ROUNDS):
            found = values_at(seen, motion(self.points), np.nan)
            errors, near_edge = found - self.cover, np.abs(found - 0.5) < NEAR_EDGE
            # Where a piece is missing there is no edge to be drawn to.
            weighted = slopes.T * np.where(near_edge, 1 / (1 + (errors / OUTLIER) ** 2), 0)
            normal = weighted @ slopes
            # The damping keeps a round part from spinning, and a straight edge from sliding.
            normal += np.eye(len(normal)) * (2e-3 * np.trace(normal) + 1e-9)
            move = np.zeros(6)
            move[: len(normal)] = np.linalg.solve(normal, weighted @ np.nan_to_num(errors))
            shift, grow, strain = (move.view(complex) / (1, self.radius, self.radius)).tolist()
            moved = motion.after(Motion(1 + grow, shift, strain).around(self._centre).inverse)
            if (excess := abs(moved.squeeze) - most_strain) > 0:
                eased = Motion(strain=-excess * moved.squeeze / abs(moved.squeeze))
                moved = moved.after(eased.around(self._centre))
            if not 1 / MOST_ZOOM < abs(moved.turn) < MOST_ZOOM:
                break
            motion = moved
            if np.abs(move).max() < SETTLED:
                break
        return motion


@dataclass(frozen=True)
class Fit:
    motion: Motion  # from the template to the picture
    misfit: float
    slack: float  # how far another angle that fits as well would move the part's farthest point


class Registration:
    """Finds a template's `cover` in other pictures of its size."""

    def __init__(self, cover: Plane, most_strain: float) -> None:
        self._cover, self._most_strain = cover, most_strain
        y, x = np.nonzero(cover >= cover.max() / 2)
        self.centre = complex(x.mean(), y.mean())

    @cached_property
    def _edges(self) -> list[_Edges]:
        return [_Edges(self._cover, self.centre, blur) for blur in BLURS]

    @cached_property
    def _coarse(self) -> tuple[Plane, float]:
        return _coarse_edges(_blurred(self._cover, BLURS[0]))

    def _roughly(self, seen: Plane, low: float, high: float) -> Motion:
        """The best of every shift, at a few angles."""
        (template, shrink), picture = self._coarse, _coarse_edges(seen)[0]
        down, across = (length // 2 for length in picture.shape)
        padded = cv2.copyMakeBorder(picture, down, down, across, across, cv2.BORDER_CONSTANT, value=(0,))
        up, found = enlarging(shrink), []
        count = int(np.ceil((high - low) / COARSE_TURN)) or 1
        for degrees in low + (np.arange(count) + 0.5) * (high - low) / count:
            turned = up.inverse.after(Motion.about(self.centre, degrees)).after(up)
            match = cv2.matchTemplate(padded, turned.inverse.pull(template, template.shape), cv2.TM_CCORR)
            _, best, _, (x, y) = cv2.minMaxLoc(match)
            found.append((best, Motion(1, complex(x - across, y - down)).after(turned)))
        return up.after(max(found, key=lambda each: each[0])[1]).after(up.inverse)

    def _spun(self, cover: Plane, seen: Plane, motion: Motion, low: float, high: float) -> Fit:
        """The best angle for a round or nearly symmetrical part, whose small features alone show it."""
        edges = self._edges[-1]
        more = np.append(0, np.arange(low, high, FINE_TURN) - motion.degrees)
        turns = np.exp(1j * np.radians(more))
        rough = edges.misfits(seen, motion(self.centre + np.outer(turns, edges.points - self.centre)))
        first = int(rough.argmin())
        # Half a degree's error at the teeth of a gear outweighs its keyway, so each other dip is settled too.
        others = [dip for dip in 1 + _dips(rough[1:]) if abs(turns[dip] - turns[first]) > OTHER_ANGLE]
        settled = [
            edges.settle(seen, motion.after(Motion.about(self.centre, more[start]))) if start else motion
            for start in (first, *others)
        ]
        best, rivals = 0, turns[rough <= RIVAL * rough[first] + 1e-4]
        if others:
            # By area, since glows that spill over the edges would drown a small feature in the misfit.
            areas = np.array([differing_area(self._cover, cover, each) for each in settled])
            best = int(areas.argmin())
            rivals = turns[[first, *others]][areas <= RIVAL_AREA * (areas[best] + FEW_POINTS)]
        apart = np.abs(rivals - turns[[first, *others][best]])
        misfit = float(edges.misfits(seen, settled[best](edges.points)[None])[0])
        return Fit(settled[best], misfit, edges.radius * float(apart[apart > OTHER_ANGLE].max(initial=0)))

    def fit(self, cover: Plane, degrees: tuple[float, float] = (-180, 180)) -> Fit:
        """Where the template lies in `cover`, if it is turned by an angle within `degrees`."""
        (rough, fine), (soft, sharp) = self._edges, (_blurred(cover, blur) for blur in BLURS)
        motion = fine.settle(sharp, rough.settle(soft, self._roughly(soft, *degrees)))
        rigid = self._spun(cover, sharp, motion, *degrees)
        if not (most := self._most_strain):
            return rigid
        motion = fine.settle(sharp, rough.settle(soft, rigid.motion, most), most)
        return Fit(motion, float(fine.misfits(sharp, motion(fine.points)[None])[0]), rigid.slack)
