"""Drawing cracks into real images: like the labelled ones, and of the kinds that a few labelled ones lack.

Their length, width, brightness and colour start from the labelled cracks. Points are complex numbers, x + iy.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Floats, full_scale, grey_of
from fluxglow.methods.fpi.settings import Crack, Flaws
from fluxglow.methods.fpi.strokes import Points

STEP = 0.5  # pixels between the points of a path
GREY = np.array([0.299, 0.587, 0.114])
LEAST_BLUR = 0.6  # the deviation of the sharpest lens
SAMPLING = 0.4  # the variance that drawing between pixels, and measuring between them, add to a width
DARKEST = 0.92  # of the light that falls on it, which a dark crack takes
TRIES = 12  # places for one crack
MOSTLY_ON = 0.85  # the share of a crack that must lie on the part

Range = tuple[float, float]


@dataclass(frozen=True)
class Kind:
    """Each range is drawn from evenly. Lengths are in the search's unit."""

    length: Range | None = (30, 170)  # None leaves the labelled crack's length and brightness
    widening: Range = (0.85, 1.2)
    blur: Range = (0, 0)  # a deviation, which also dims it
    jag: Range = (0.2, 0.6)  # radians by which it turns at a grain boundary
    bend: Range = (0, 0.5)  # radians from end to end
    branches: tuple[int, int] = (0, 0)
    dots: Range | None = None  # from one to the next
    place: str = "open"  # or "from edge", or "along edge"

    @property
    def unusual(self) -> bool:
        """It does not look as the labelled cracks do."""
        return bool(self.length) and self.place == "open"


KINDS = {
    "plain": Kind(length=None),
    "bled out": Kind(widening=(1.6, 4.5), jag=(0.05, 0.6)),
    "straight": Kind(length=(45, 200), jag=(0, 0.1), bend=(0, 0.1), widening=(0.9, 1.6)),
    "curved": Kind(length=(45, 200), jag=(0.05, 0.45), bend=(1, 4), widening=(0.9, 1.6)),
    "branched": Kind(branches=(1, 4), widening=(0.9, 1.6)),
    "dotted": Kind(length=(50, 170), dots=(8, 18), jag=(0.05, 0.45), widening=(0.9, 1.5)),
    "defocused": Kind(blur=(0.8, 1.6)),
    "from an edge": Kind(length=(22, 90), place="from edge"),
    "along an edge": Kind(length=(22, 90), place="along edge", bend=(0, 0.2)),
}


@dataclass(frozen=True)
class DrawnCrack:
    kind: str
    paths: list[Points]  # the first is its main course

    @property
    def length(self) -> float:
        return (len(self.paths[0]) - 1) * STEP

    @property
    def box(self) -> Box:
        x, y, width, height = cv2.boundingRect(_whole(np.concatenate(self.paths)))
        return x, y, width, height


def glaring(flaws: Flaws) -> Flaws:
    """With only the brighter half of the labelled cracks, and none of those shorter than the usual one."""
    height, length = np.median([(crack.height, crack.length_px) for crack in flaws.examples], axis=0).tolist()
    bright = [crack for crack in flaws.examples if crack.height >= height]
    longer = [crack.model_copy(update={"length_px": max(crack.length_px, length)}) for crack in bright]
    return flaws.model_copy(update={"examples": longer})


def _whole(points: Points) -> NDArray[np.int32]:
    return np.column_stack([points.real, points.imag]).round().astype(np.int32)


def _wander(rng: np.random.Generator, points: int, reach: float) -> Floats:
    """Noise that changes over about `reach` pixels."""
    places = np.arange(points) * STEP / reach + rng.random()
    return np.interp(places, np.arange(int(places[-1]) + 2), rng.standard_normal(int(places[-1]) + 2))


def _course(rng: np.random.Generator, kind: Kind, length: float, unit: float) -> Points:
    """From 0, ending on the positive real axis."""
    points = max(3, round(length / STEP) + 1)
    grain = unit * np.exp(rng.uniform(np.log(3), np.log(12)))
    grains = np.cumsum(rng.random(points) < STEP / grain)
    jag = rng.uniform(*kind.jag)
    turns = jag * (rng.standard_normal(grains[-1] + 1)[grains] + 0.5 * _wander(rng, points, 8 * grain))
    turns += np.linspace(0, rng.choice([-1, 1]) * rng.uniform(*kind.bend), points)
    path = np.cumsum(STEP * np.exp(1j * turns))
    return np.asarray((path - path[0]) * np.exp(-1j * np.angle(path[-1] - path[0])))


def _opening(rng: np.random.Generator, kind: Kind, points: int, unit: float) -> Floats:
    """How much penetrant each point of a path holds."""
    taper = (1 - np.linspace(-0.95, 0.95, points) ** 2) ** rng.uniform(0.1 if kind.length else 0.3, 0.6)
    opening = taper * np.exp(rng.uniform(0.1, 0.5) * _wander(rng, points, unit * rng.uniform(4, 12)))
    if kind.dots:
        phase = np.arange(points) * STEP / (unit * rng.uniform(*kind.dots)) + 0.15 * _wander(rng, points, 15)
        return np.asarray(opening * (phase % 1 < rng.uniform(0.25, 0.6)))
    return np.asarray(opening * np.where(_wander(rng, points, 8 * unit) > rng.uniform(1.1, 2.5), 0.15, 1))


class Canvas:
    """A copy of an image, into which cracks are drawn clear of each other and of its `taken` pixels."""

    def __init__(
        self,
        pixels: Pixels,
        taken: NDArray[np.bool_],
        part: PlacedPart | None,
        flaws: Flaws,
        *,
        sign: float,
        unit: float,
    ) -> None:
        self.pixels, self.mask = pixels.copy(), np.zeros(taken.shape, np.uint8)
        self._part, self._flaws, self._sign, self._unit = part, flaws, sign, unit
        self._glaring = glaring(flaws)
        self._clearance = round(14 * unit)
        self._taken = np.zeros(np.array(taken.shape) // self._clearance + 1, np.uint8)
        y, x = np.divmod(np.flatnonzero(taken), taken.shape[1])
        self._take(x + 1j * y)
        self._rings = [np.array(ring) @ np.array([1, 1j]) for ring in part.outline] if part else []

    def _take(self, points: Points) -> None:
        x, y = (_whole(points) // self._clearance).T
        for across, down in np.ndindex(3, 3):
            rows, columns = self._taken.shape
            self._taken[np.clip(y + down - 1, 0, rows - 1), np.clip(x + across - 1, 0, columns - 1)] = 1

    def _edge(self, rng: np.random.Generator) -> tuple[complex, complex]:
        """A point on an edge or a hole, and the way into the part. With no part, the frame is the edge."""
        height, width = self.mask.shape
        inset = rng.uniform(2, 0.04 * min(height, width) + 2)
        right, bottom = width - 1 - inset, height - 1 - inset
        frame = np.array([inset + 1j * inset, inset + 1j * bottom, right + 1j * bottom, right + 1j * inset])
        rings = self._rings or [frame]
        # Holes are short, and yet as likely to crack as long edges are.
        weights = np.sqrt([np.abs(ring - np.roll(ring, 1)).sum() + 1e-6 for ring in rings])
        weights[weights.argmax()] = max(weights.max(), weights.sum() - weights.max())
        ring = rings[rng.choice(len(rings), p=weights / weights.sum())]
        sides = np.roll(ring, -1) - ring
        side = rng.choice(len(ring), p=(np.abs(sides) + 1e-6) / (np.abs(sides) + 1e-6).sum())
        # OpenCV's outlines run with the part on their left.
        return ring[side] + rng.random() * sides[side], -1j * np.exp(1j * np.angle(sides[side]))

    def _anywhere(self, rng: np.random.Generator) -> complex:
        corners = (
            np.concatenate(self._rings) if self._rings else np.array([0, complex(*self.mask.shape[::-1])])
        )
        return complex(*(rng.uniform(axis.min(), axis.max()) for axis in (corners.real, corners.imag)))

    def _placed(self, rng: np.random.Generator, kind: Kind, paths: list[Points]) -> list[Points] | None:
        for _ in range(TRIES):
            if kind.place == "open":
                start, heading = self._anywhere(rng), np.exp(2j * np.pi * rng.random())
            else:
                start, inward = self._edge(rng)
                start += inward * self._unit * rng.uniform(0, 7 if kind.place == "along edge" else 3)
                turn = rng.normal(0, 0.45) if kind.place == "from edge" else rng.choice([-1, 1]) * np.pi / 2
                heading = inward * np.exp(1j * turn)
            moved = [start + heading * path for path in paths]
            points = np.concatenate(moved)
            x, y = _whole(points).T
            if min(x.min(), y.min()) < 0 or x.max() >= self.mask.shape[1] or y.max() >= self.mask.shape[0]:
                continue
            on_part = not self._part or np.mean(self._part.depth_at(points) > -0.5) >= MOSTLY_ON
            if on_part and not self._taken[y // self._clearance, x // self._clearance].any():
                return moved
        return None

    def _example(self, rng: np.random.Generator, kind: Kind) -> Crack:
        """An unusual kind is drawn long and bright: faint and short, it would be any harmless mark."""
        examples = (self._glaring if kind.unusual else self._flaws).examples
        like = examples[rng.integers(len(examples))]
        length, height = like.length_px * rng.lognormal(0, 0.3), like.height * rng.lognormal(0, 0.25)
        if kind.length:
            drawn = self._unit * np.exp(rng.uniform(*np.log(kind.length)))
            length = max(drawn, length) if kind.unusual else drawn
        width = like.width_px * rng.uniform(*kind.widening)
        return Crack(length_px=min(length, 0.7 * max(self.mask.shape)), width_px=width, height=height)

    def _light(
        self, rng: np.random.Generator, kind: Kind, paths: list[Points], width: float
    ) -> tuple[tuple[slice, slice], Floats]:
        """A window of the image, and the crack's light in it: 1 where its crest is high."""
        halo, blur = rng.uniform(0, 0.3), self._unit * rng.uniform(*kind.blur)
        core = np.sqrt(max(LEAST_BLUR**2, (width * (1 - 0.55 * halo)) ** 2 / (2 * np.pi) - SAMPLING))
        points = np.concatenate(paths)
        held = np.concatenate([_opening(rng, kind, len(path), self._unit) for path in paths])
        margin = int(6 * core + 3 * blur) + 2
        (left, top), (right, bottom) = (end(_whole(points), axis=0) for end in (np.min, np.max))
        corner = complex(left - margin, top - margin)
        line = np.zeros((bottom - top + 2 * margin + 1, right - left + 2 * margin + 1), np.float32)
        (x, across), (y, down) = (
            np.divmod(axis, 1) for axis in ((points - corner).real, (points - corner).imag)
        )
        x, y = x.astype(int), y.astype(int)
        for dx, dy in np.ndindex(2, 2):
            np.add.at(line, (y + dy, x + dx), held * np.abs(1 - dx - across) * np.abs(1 - dy - down))
        light = cv2.GaussianBlur(line, (0, 0), core)
        light = (1 - halo) * light + halo * cv2.GaussianBlur(line, (0, 0), 2 * core)
        light /= np.quantile(light[y, x], 0.85) + 1e-9
        if blur:
            light = cv2.GaussianBlur(light, (0, 0), blur)
        window = np.s_[max(0, top - margin) : bottom + margin + 1, max(0, left - margin) : right + margin + 1]
        rows, columns = self.mask[window].shape
        return window, light[max(0, margin - top) :, max(0, margin - left) :][:rows, :columns]

    def _paint(
        self, rng: np.random.Generator, window: tuple[slice, slice], light: Floats, height: float
    ) -> bool:
        """False, with nothing painted, if what is there already would hide the crack."""
        before, scale = self.pixels[window].astype(np.float32), full_scale(self.pixels)
        grey = grey_of(before)
        usual, under = float(np.median(grey[::2, ::2])), float(np.median(grey[light >= 0.5 * light.max()]))
        if (under - usual > 1.5 * height * scale) if self._sign > 0 else (under < usual / 2):
            return False
        if before.ndim == 3:
            colour = np.array(self._flaws.colour) * rng.lognormal(0, 0.05, 3)
            light = light[..., None] * (colour / (colour @ GREY)).astype(np.float32)
        if self._sign < 0:
            after = before * (1 - np.minimum(height * light, DARKEST))
        else:
            after = before + height * scale * light
            if self.pixels.dtype == np.uint16:
                # Linear light brings its own shot noise, in about the proportion that the background has.
                noise = float(np.median(np.abs(np.diff(grey[::2], axis=1))))
                after += (
                    noise * np.sqrt(height * scale * light / (usual + 1)) * rng.standard_normal(after.shape)
                )
        self.pixels[window] = np.clip(after.round(), 0, scale)
        return True

    def draw(self, rng: np.random.Generator, name: str) -> DrawnCrack | None:
        """None if there was no room for it."""
        kind = KINDS[name]
        crack = self._example(rng, kind)
        paths = [_course(rng, kind, crack.length_px, self._unit)]
        for _ in range(rng.integers(kind.branches[0], kind.branches[1] + 1)):
            branch = _course(rng, kind, crack.length_px * rng.uniform(0.2, 0.6), self._unit)
            turn = np.exp(1j * rng.choice([-1, 1]) * rng.uniform(0.4, 1.5))
            paths.append(paths[0][int(len(paths[0]) * rng.uniform(0.2, 0.8))] + turn * branch)
        placed = self._placed(rng, kind, paths)
        if not placed or not self._paint(rng, *self._light(rng, kind, placed, crack.width_px), crack.height):
            return None
        thickness = max(2, round(crack.width_px / 2))
        cv2.polylines(self.mask, [_whole(path) for path in placed], False, (1,), thickness)
        self._take(np.concatenate(placed))
        return DrawnCrack(name, placed)
