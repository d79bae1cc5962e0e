"""Drawing cracks into real images, and moving their harmless marks about. Points are x + iy."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box
from fluxglow.methods.fpi.contrast import SPOT_WIDTH
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Floats, full_scale, grey_of
from fluxglow.methods.fpi.settings import Flaws
from fluxglow.methods.fpi.strokes import Points
from fluxglow_training.fpi.crack_kinds import KINDS, STEP, Kind, glaring, invent, light_of, whole

GREY = np.array([0.299, 0.587, 0.114])
LONGEST = 0.7  # of the image's longer side
CLEARANCE = 14  # between cracks, in the search's unit
HIDDEN = 1.5  # a glow this many times as bright as a crack hides it
DARKEST = 0.92  # of the light that falls on it, which a dark crack takes
TRIES = 12  # places for one crack
MOSTLY_ON = 0.7  # the share of a crack that must lie on the part
MARK_ON = 0.7  # and of a scattered mark
AT_EDGES = 0.25  # the share of scattered marks that are put on an edge or a hole
MARK_GAIN = 0.3  # the deviation of the logarithm of a scattered mark's brightness
RIM = 0.04  # of the frame's shorter side: how far inside it an unknown edge may lie
_ROUND_ABOUT = np.add.outer([-1, 0, 1], [-1j, 0, 1j]).ravel()
TINT, UNUSUAL_TINT = 0.05, 0.1  # the deviation of the logarithm of each colour; a thick film is yellower
FEATHER = 4  # round a mark that is cut out, in cells


@dataclass(frozen=True)
class DrawnCrack:
    kind: str
    paths: list[Points]  # the first is its main course

    @property
    def length(self) -> float:
        return (len(self.paths[0]) - 1) * STEP

    @property
    def box(self) -> Box:
        x, y, width, height = cv2.boundingRect(whole(np.concatenate(self.paths)))
        return x, y, width, height


def cut_out(pixels: Pixels, cells: Points, cell: int, sign: float) -> Floats:
    """The light that the mark on `cells` adds, or the share of it that a dark one takes."""
    points, margin = whole(cells * cell + (cell - 1) / 2 * (1 + 1j)), 2 * FEATHER * cell
    corner = np.maximum(points.min(axis=0) - margin, 0)
    window = pixels[corner[1] : points[:, 1].max() + margin, corner[0] : points[:, 0].max() + margin]
    kernel = np.ones((SPOT_WIDTH * cell,) * 2, np.uint8)
    light = cv2.morphologyEx(window, cv2.MORPH_TOPHAT if sign > 0 else cv2.MORPH_BLACKHAT, kernel)
    marked = np.zeros(window.shape[:2], np.float32)
    marked[tuple((points - corner).T[::-1])] = 1
    own = cv2.GaussianBlur(cv2.dilate(marked, np.ones((FEATHER * cell + 1,) * 2, np.uint8)), (0, 0), cell / 2)
    added = light - np.median(light[::2, ::2], axis=(0, 1))
    share = added / (window + added + 1).clip(1) if sign < 0 else added
    return np.asarray(share * (own[..., None] if pixels.ndim == 3 else own), np.float32)


def _sides_of(rings: list[Points]) -> tuple[Points, Points, Floats]:
    """The start and the run of each side of the `rings`, and their chances of a crack, added up."""
    sides = [np.roll(ring, -1) - ring for ring in rings]
    lengths = [np.abs(own) + 1e-6 for own in sides]
    # Holes are short, and yet as likely to crack as long edges are.
    weights = np.sqrt([own.sum() for own in lengths])
    weights[weights.argmax()] = max(weights.max(), weights.sum() - weights.max())
    chances = [weight * own / own.sum() for weight, own in zip(weights, lengths, strict=True)]
    return np.concatenate(rings), np.concatenate(sides), np.concatenate(chances).cumsum()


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
        self.pixels = pixels.copy()
        self.mask: Pixels = np.zeros(taken.shape, np.uint8)
        self._part, self.flaws, self._sign, self._unit = part, flaws, sign, unit
        self.scattered: list[Points] = []
        self._glaring = glaring(flaws)
        self._clearance = round(CLEARANCE * unit)
        self._taken: Pixels = np.zeros(np.array(taken.shape) // self._clearance + 1, np.uint8)
        y, x = np.divmod(np.flatnonzero(taken), taken.shape[1])
        self._take(x + 1j * y)
        bottom, right = np.array(taken.shape) - 1
        rings = part.outline if part else [[(0, 0), (0, bottom), (right, bottom), (right, 0)]]
        self._sides = _sides_of([np.array(ring) @ np.array([1, 1j]) for ring in rings])
        self._bounds = np.vstack(rings).min(axis=0), np.vstack(rings).max(axis=0)

    def _take(self, points: Points) -> None:
        cells = np.unique(whole(points) // self._clearance @ np.array([1, 1j]))
        x, y = whole(np.add.outer(cells, _ROUND_ABOUT).ravel()).T
        self._taken[y.clip(0, len(self._taken) - 1), x.clip(0, self._taken.shape[1] - 1)] = 1

    def _edge(self, rng: np.random.Generator) -> tuple[complex, complex]:
        """A point on an edge or a hole, and the way into the part."""
        starts, sides, reached = self._sides
        side = int(np.searchsorted(reached, rng.random() * reached[-1]))
        # OpenCV's outlines run with the part on their left.
        inward = -1j * np.exp(1j * np.angle(sides[side]))
        # With no outline the frame stands for one, and the surface may end some way inside it.
        inset = 0 if self._part else rng.uniform(2, RIM * min(self.mask.shape) + 2)
        return starts[side] + rng.random() * sides[side] + inset * inward, inward

    def _anywhere(self, rng: np.random.Generator) -> complex:
        return complex(*rng.uniform(*self._bounds))

    def _placed(self, rng: np.random.Generator, kind: Kind, paths: list[Points]) -> list[Points] | None:
        for _ in range(TRIES):
            if kind.place == "open":
                start, heading = self._anywhere(rng), np.exp(2j * np.pi * rng.random())
            else:
                start, inward = self._edge(rng)
                start += inward * self._unit * rng.uniform(0, 6 if kind.place == "along edge" else 3)
                turn = rng.normal(0, 0.45) if kind.place == "from edge" else rng.choice([-1, 1]) * np.pi / 2
                heading = inward * np.exp(1j * turn)
            moved = [start + heading * path for path in paths]
            if self._fits(np.concatenate(moved), MOSTLY_ON):
                return moved
        return None

    def _fits(self, points: Points, share_on_part: float) -> bool:
        x, y = whole(points).T
        if min(x.min(), y.min()) < 0 or x.max() >= self.mask.shape[1] or y.max() >= self.mask.shape[0]:
            return False
        if self._taken[y // self._clearance, x // self._clearance].any():
            return False
        return not self._part or bool(np.mean(self._part.depth_at(points) > -0.5) >= share_on_part)

    def _window(self, corner: complex, light: Floats) -> tuple[Pixels, Floats]:
        """The image's pixels under a patch of `light`, and as much of the patch as lies on them."""
        left, top = int(corner.real), int(corner.imag)
        window = self.pixels[max(0, top) : top + light.shape[0], max(0, left) : left + light.shape[1]]
        return window, light[max(0, -top) :, max(0, -left) :][: window.shape[0], : window.shape[1]]

    def _paint(
        self, rng: np.random.Generator, window: Pixels, light: Floats, height: float, tint: float
    ) -> bool:
        """False, with nothing painted, if what is there already would hide the crack."""
        before, scale = window.astype(np.float32), full_scale(self.pixels)
        grey = grey_of(before)
        usual, under = float(np.median(grey[::2, ::2])), float(np.median(grey[light >= 0.5 * light.max()]))
        if (under - usual > HIDDEN * height * scale) if self._sign > 0 else (under < usual / 2):
            return False
        if before.ndim == 3:
            colour = np.array(self.flaws.colour) * rng.lognormal(0, tint, 3)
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
        window[:] = np.clip(after.round(), 0, scale)
        return True

    def scatter(self, rng: np.random.Generator, cutting: Floats, *, crack: bool = False) -> None:
        """Put a mark from `cut_out` somewhere, turned, and brighter or fainter."""
        side = int(np.hypot(*cutting.shape[:2])) + 1
        turn = cv2.getRotationMatrix2D((cutting.shape[1] / 2, cutting.shape[0] / 2), rng.uniform(0, 360), 1)
        turn[:, 2] += (side - np.array(cutting.shape[1::-1])) / 2
        light: Pixels = cv2.warpAffine(
            cutting[:: rng.choice([-1, 1])], turn, (side, side), flags=cv2.INTER_CUBIC
        )
        strength = np.abs(grey_of(light))
        y, x = np.nonzero(strength > 0.3 * strength.max())
        for _ in range(TRIES if len(x) else 0):
            # One of its points goes to the place, so that it often ends at a hole or crosses an edge.
            place = self._edge(rng)[0] if self._part and rng.random() < AT_EDGES else self._anywhere(rng)
            corner = np.round(place - (x + 1j * y)[rng.integers(len(x))])
            points = corner + (x + 1j * y)[::4]
            if self._fits(points, MARK_ON):
                break
        else:
            return
        window, light = self._window(corner, light)
        light *= rng.lognormal(0, MARK_GAIN)
        after = window + light if self._sign > 0 else window * (1 - np.minimum(light, DARKEST))
        window[:] = np.clip(after.round(), 0, full_scale(window))
        if crack:
            x, y = whole(corner + x + 1j * y).T
            self.mask[y.clip(0, len(self.mask) - 1), x.clip(0, self.mask.shape[1] - 1)] = 1
            self._take(points)
        else:
            self.scattered.append(points)

    def draw(self, rng: np.random.Generator, name: str) -> DrawnCrack | None:
        """None if there was no room for it."""
        kind = KINDS[name]
        # An unusual kind is drawn long and bright: faint and short, it would be any harmless mark.
        flaws = self._glaring if kind.unusual else self.flaws
        crack, paths = invent(rng, kind, flaws, self._unit, LONGEST * max(self.mask.shape))
        if not (placed := self._placed(rng, kind, paths)):
            return None
        window, light = self._window(*light_of(rng, kind, placed, crack.width_px, self._unit))
        if not self._paint(rng, window, light, crack.height, UNUSUAL_TINT if kind.unusual else TINT):
            return None
        thickness = max(2, round(crack.width_px / 2))
        cv2.polylines(self.mask, [whole(path) for path in placed], False, (1,), thickness)
        self._take(np.concatenate(placed))
        return DrawnCrack(name, placed)
