"""Made-up cracks: like the labelled ones, and of the kinds that a few labelled ones lack.

Their length, width and brightness start from the labelled cracks. The ranges of all else are wide on purpose,
since they stand for cracks that nobody has seen yet. Points are complex numbers, x + iy.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.regions import Floats
from fluxglow.methods.fpi.settings import CrackLook, Flaws
from fluxglow.methods.fpi.strokes import Points

Range = tuple[float, float]

STEP = 0.5  # pixels between the points of a path
LEAST_BLUR = 0.6  # the deviation of the sharpest lens
SAMPLING = 0.4  # the variance that drawing between pixels, and measuring between them, add to a width
GRAIN = (3, 12)  # from one turn to the next, in the search's unit
HALO = (0, 0.3)  # the share of its light that the developer carries twice as far
HALO_WIDENS = 0.55  # the share of its measured width that a whole halo would make
AS_LONG = 0.5  # the share of unusual cracks that are no shorter than the labelled one
EVEN_TAPER = (0, 0.25)  # the power of a parabola along the crack
RAGGED_SPECKLE = 0.4  # the deviation of the logarithm of the most ragged crack's light
CREST = 0.85  # a crack's height is what all but the rest of its crest stays under


@dataclass(frozen=True)
class Kind:
    """Each range is drawn from evenly. Lengths are in the search's unit."""

    length: Range | None = (30, 170)  # None leaves the labelled crack's length and brightness
    widening: Range = (0.85, 1.2)
    blur: Range = (0, 0)  # a deviation, which also dims it
    jag: Range = (0.2, 0.6)  # radians by which it turns at a grain boundary
    bend: Range = (0, 0.5)  # radians from end to end
    branches: tuple[int, int] = (0, 0)
    rows: tuple[int, int] = (1, 1)  # side by side, as grinding leaves them
    even: bool = False  # its brightness hardly wavers
    ragged: Range = (0, 0)  # how much its width and its light waver from pixel to pixel
    dots: Range | None = None  # from one to the next
    place: str = "open"  # or "from edge", or "along edge"
    unusual: bool = True  # it does not look as the labelled cracks do


KINDS = {
    "plain": Kind(length=None, unusual=False),
    "bled out": Kind(length=(30, 150), widening=(1.5, 5), jag=(0.05, 0.6)),
    "straight": Kind(length=(35, 200), jag=(0, 0.15), bend=(0, 0.1), widening=(0.9, 1.5)),
    "curved": Kind(length=(45, 200), jag=(0.02, 0.4), bend=(1, 4), widening=(0.9, 1.6)),
    "a smooth arc": Kind(length=(45, 200), jag=(0, 0.03), bend=(0.2, 1.5), widening=(0.8, 1.6), even=True),
    "parallel rows": Kind(length=(35, 120), jag=(0, 0.2), rows=(2, 5), widening=(0.8, 1.4), even=True),
    "a network": Kind(length=(50, 120), branches=(5, 9), widening=(0.8, 1.6)),
    "ragged": Kind(length=(40, 200), jag=(0.1, 0.7), widening=(0.8, 1.5), ragged=(0.4, 1)),
    "branched": Kind(branches=(1, 4), widening=(0.9, 1.6)),
    "dotted": Kind(length=(50, 170), dots=(8, 18), jag=(0.05, 0.45), widening=(0.9, 1.5)),
    "defocused": Kind(blur=(0.8, 1.6)),
    "from an edge": Kind(length=(22, 90), place="from edge", unusual=False),
    "bled out from an edge": Kind(length=(28, 100), place="from edge", widening=(1.5, 3.5)),
    "along an edge": Kind(length=(22, 90), place="along edge", bend=(0, 0.2), unusual=False),
}


def glaring(flaws: Flaws) -> Flaws:
    """With only the brighter half of the labelled cracks, and none of those shorter than the usual one."""
    height, length = np.median([(crack.height, crack.length_px) for crack in flaws.examples], axis=0).tolist()
    bright = [crack for crack in flaws.examples if crack.height >= height]
    longer = [crack.model_copy(update={"length_px": max(crack.length_px, length)}) for crack in bright]
    return flaws.model_copy(update={"examples": longer})


def whole(points: Points) -> NDArray[np.int32]:
    return np.column_stack([points.real, points.imag]).round().astype(np.int32)


def _wander(rng: np.random.Generator, points: int, reach: float) -> Floats:
    """Noise that changes over about `reach` pixels."""
    places = np.arange(points) * STEP / reach + rng.random()
    return np.interp(places, np.arange(int(places[-1]) + 2), rng.standard_normal(int(places[-1]) + 2))


def _course(rng: np.random.Generator, kind: Kind, length: float, unit: float) -> Points:
    """From 0, ending on the positive real axis."""
    points = max(3, round(length / STEP) + 1)
    grain = unit * np.exp(rng.uniform(*np.log(GRAIN)))
    grains = np.cumsum(rng.random(points) < STEP / grain)
    jag = rng.uniform(*kind.jag)
    turns = jag * (rng.standard_normal(grains[-1] + 1)[grains] + 0.5 * _wander(rng, points, 8 * grain))
    turns += np.linspace(0, rng.choice([-1, 1]) * rng.uniform(*kind.bend), points)
    path = np.cumsum(STEP * np.exp(1j * turns))
    return np.asarray((path - path[0]) * np.exp(-1j * np.angle(path[-1] - path[0])))


def _opening(rng: np.random.Generator, kind: Kind, points: int, unit: float) -> Floats:
    """How much penetrant each point of a path holds."""
    taper = (1 - np.linspace(-0.95, 0.95, points) ** 2) ** rng.uniform(
        *(EVEN_TAPER if kind.even else (0.1 if kind.unusual else 0.3, 0.6))
    )
    waver = rng.uniform(0, 0.2) if kind.even else rng.uniform(0.1, 0.5)
    opening = taper * np.exp(waver * _wander(rng, points, unit * rng.uniform(4, 12)))
    if kind.even:
        return np.asarray(opening)
    if kind.dots:
        phase = np.arange(points) * STEP / (unit * rng.uniform(*kind.dots)) + 0.15 * _wander(rng, points, 15)
        return np.asarray(opening * (phase % 1 < rng.uniform(0.25, 0.6)))
    return np.asarray(opening * np.where(_wander(rng, points, 8 * unit) > rng.uniform(1.1, 2.5), 0.15, 1))


def invent(
    rng: np.random.Generator, kind: Kind, flaws: Flaws, unit: float, longest: float
) -> tuple[CrackLook, list[Points]]:
    """A crack's looks, and its course and branches from 0 along the real axis."""
    like = flaws.examples[rng.integers(len(flaws.examples))]
    length, height = (
        like.length_px * rng.lognormal(0, 0.3),
        like.height * rng.lognormal(0, 0.25 if kind.unusual else 0.4),
    )
    if kind.length:
        drawn = unit * np.exp(rng.uniform(*np.log(kind.length)))
        length = max(drawn, length) if kind.place == "open" and rng.random() < AS_LONG else drawn
    crack = CrackLook(
        length_px=min(length, longest), width_px=like.width_px * rng.uniform(*kind.widening), height=height
    )
    paths = [_course(rng, kind, crack.length_px, unit)]
    for _ in range(rng.integers(kind.branches[0], kind.branches[1] + 1)):
        branch = _course(rng, kind, crack.length_px * rng.uniform(0.2, 0.6), unit)
        turn = np.exp(1j * rng.choice([-1, 1]) * rng.uniform(0.4, 1.5))
        stem = paths[rng.integers(len(paths) // 3 + 1)]
        paths.append(stem[int(len(stem) * rng.uniform(0.2, 0.8))] + turn * branch)
    for _ in range(1, rng.integers(kind.rows[0], kind.rows[1] + 1)):
        aside = rng.normal(0, 0.1) * crack.length_px + 1j * crack.width_px * rng.uniform(1.8, 4)
        paths.append(paths[-1] + aside)
    return crack, paths


def light_of(
    rng: np.random.Generator, kind: Kind, paths: list[Points], width: float, unit: float
) -> tuple[complex, Floats]:
    """The corner of a patch, and the crack's light in it: 1 where its crest is high."""
    halo, blur = rng.uniform(*HALO), unit * rng.uniform(*kind.blur)
    core = np.sqrt(max(LEAST_BLUR**2, (width * (1 - HALO_WIDENS * halo)) ** 2 / (2 * np.pi) - SAMPLING))
    points = np.concatenate(paths)
    held = np.concatenate([_opening(rng, kind, len(path), unit) for path in paths])
    margin = int(6 * core + 3 * blur) + 2
    corner = complex(*whole(points).min(axis=0) - margin)
    (x, y), (across, down) = np.divmod([(points - corner).real, (points - corner).imag], 1)
    x, y = x.astype(int), y.astype(int)
    # A ragged crack gapes in places, and there its light is spread twice as far.
    ragged = rng.uniform(*kind.ragged)
    spread = np.clip(halo + ragged * _wander(rng, len(points), 12 * unit), 0, 1)
    light = np.zeros((y.max() + margin + 1, x.max() + margin + 1), np.float32)
    for share, deviation in ((1 - spread, core), (spread * (1 + 2 * ragged), 2 * core)):
        line = np.zeros_like(light)
        for dx, dy in np.ndindex(2, 2):
            np.add.at(line, (y + dy, x + dx), share * held * np.abs(1 - dx - across) * np.abs(1 - dy - down))
        light += cv2.GaussianBlur(line, (0, 0), deviation)
    if ragged:
        speckle = cv2.GaussianBlur(np.asarray(rng.standard_normal(light.shape), np.float32), (0, 0), core)
        light *= np.exp(RAGGED_SPECKLE * ragged * speckle / speckle.std())
    light /= np.quantile(light[y, x], CREST) + 1e-9
    return corner, np.asarray(cv2.GaussianBlur(light, (0, 0), blur) if blur else light)
