"""What glows on a plate under UV: cracks, and the things that are taken for them.

Sizes are in pixels of 0.02 mm, light in counts of a 16-bit sensor's green channel.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

MM_PER_PX = 0.02  # a 100 mm plate across the 5472 pixels of an EOS 6D
PENETRANT = np.array([0.45, 1.0, 0.12])  # yellow-green
BRIGHTENER = np.array([0.55, 1.0, 1.9])  # the blue-white of washed cotton
STEP = 0.5  # between the points of a path


@dataclass(frozen=True)
class Stroke:
    path: Array  # x and y
    light: Array  # the peak brightness at each point, before the lens blurs it
    spread: float  # how far it has bled sideways, as a Gaussian's deviation
    colour: Array
    halo: float = 0.0  # the share of its light that the developer carries three times as far


@dataclass(frozen=True)
class Drop:
    centre: Array
    radii: tuple[float, float]
    angle: float
    light: float
    colour: Array


def _wander(rng: np.random.Generator, points: int, reach: float) -> Array:
    """Noise of unit deviation that changes over about `reach` pixels."""
    knots = rng.standard_normal(int(points * STEP / reach) + 3)
    return np.interp(np.arange(points) * STEP / reach + rng.random(), np.arange(len(knots)), knots)


def _path(rng: np.random.Generator, centre: Array, turns: Array) -> Array:
    heading = rng.uniform(0, 2 * np.pi) + turns
    path = np.cumsum(STEP * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    return np.asarray(path - path.mean(axis=0) + centre)


def _dye(rng: np.random.Generator) -> Array:
    return np.asarray(PENETRANT * rng.lognormal(0, 0.06, 3))


def crack(
    rng: np.random.Generator, centre: Array, shortest_mm: float = 0.1, longest_mm: float = 3.4
) -> Stroke:
    """A fatigue crack. A longer one is deeper, so it holds more penetrant."""
    length = np.exp(rng.uniform(np.log(shortest_mm), np.log(longest_mm))) / MM_PER_PX
    points = round(length / STEP) + 1
    # It turns at each grain boundary, about 0.1 mm apart.
    grains = np.cumsum(rng.random(points) < STEP / 5)
    turns = rng.normal(0, 0.45, grains[-1] + 1)[grains] + 0.25 * _wander(rng, points, 40)
    depth = np.sqrt(1 - np.linspace(-0.95, 0.95, points) ** 2)  # a half ellipse
    opening = np.exp(0.35 * _wander(rng, points, 6))
    opening[_wander(rng, points, 8) > 1.4] *= 0.1  # where its faces are pressed shut
    light = 5000 * (length / 25) ** 0.5 * rng.lognormal(0, 0.55)
    spread = rng.uniform(0.5, 0.9) + length / 250
    return Stroke(
        _path(rng, centre, turns), light * depth * opening, spread, _dye(rng), rng.uniform(0.1, 0.3)
    )


def bled_out(rng: np.random.Generator, crack: Stroke) -> Stroke:
    """As a deep crack is after a long development: 0.1 to 0.2 mm wide, and no fainter."""
    return replace(crack, spread=rng.uniform(2.2, 4.2), light=crack.light * rng.uniform(1, 1.6))


def scratch(rng: np.random.Generator, centre: Array) -> Stroke:
    """Nearly straight, and shallow, so that washing leaves little in it and leaves that unevenly."""
    points = round(np.exp(rng.uniform(np.log(15), np.log(300))) / STEP)
    turns = np.linspace(0, rng.normal(0, 0.15), points) + 0.03 * _wander(rng, points, 10)
    light = 1500 * rng.lognormal(0, 0.6) * np.exp(0.3 * _wander(rng, points, 12))
    return Stroke(_path(rng, centre, turns), light, rng.uniform(0.4, 1.0), _dye(rng), rng.uniform(0, 0.1))


def lint(rng: np.random.Generator, centre: Array) -> Stroke:
    """A curled fibre. One in five has soaked up penetrant, and is nearly its colour."""
    points = round(rng.uniform(15, 140) / STEP)
    turns = np.cumsum(0.04 * STEP * _wander(rng, points, 25))
    soaked = rng.uniform(0.7, 0.97) if rng.random() < 0.2 else rng.uniform(0, 0.2)
    light = 3500 * rng.lognormal(0, 0.6) * np.exp(0.15 * _wander(rng, points, 15))
    colour = soaked * _dye(rng) + (1 - soaked) * BRIGHTENER
    return Stroke(_path(rng, centre, turns), light, rng.uniform(0.5, 1.1), colour)


def smear(rng: np.random.Generator, centre: Array) -> Stroke:
    """A thin film that was wiped and not washed off."""
    points = round(rng.uniform(20, 160) / STEP)
    light = 1100 * rng.lognormal(0, 0.5) * np.exp(0.4 * _wander(rng, points, 20))
    return Stroke(_path(rng, centre, 0.3 * _wander(rng, points, 50)), light, rng.uniform(3, 12), _dye(rng))


def edge_bleed(rng: np.random.Generator, start: Array, end: Array) -> Stroke:
    """Penetrant that creeps back over a stretch of the plate's edge, from `start` to `end`."""
    points = max(2, round(float(np.hypot(*(end - start))) / STEP))
    path = np.linspace(start, end, points) + 0.6 * np.column_stack([_wander(rng, points, 9) for _ in "xy"])
    light = 3000 * rng.lognormal(0, 0.6) * np.exp(0.5 * _wander(rng, points, 15)) * np.hanning(points) ** 0.5
    return Stroke(path, light, rng.uniform(1.2, 3.5), _dye(rng), 0.3)


def ring(rng: np.random.Generator, centre: Array, radius: float) -> Stroke:
    """Penetrant that comes back out of a hole."""
    angles = np.arange(0, 2 * np.pi, STEP / radius)
    light = 3500 * rng.lognormal(0, 0.5) * np.exp(0.4 * _wander(rng, len(angles), 10))
    path = centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return Stroke(path, light, rng.uniform(0.9, 1.8), _dye(rng), 0.2)


def droplet(rng: np.random.Generator, centre: Array) -> Drop:
    """From a filled pit of one pixel to a splash of 0.3 mm, drawn out a little by the air knife."""
    radius = float(np.clip(rng.lognormal(0.6, 0.55), 0.7, 8))
    radii = (radius * (1 + rng.exponential(0.2)), radius)
    return Drop(centre, radii, rng.uniform(0, np.pi), 5000 * rng.lognormal(0, 0.8), _dye(rng))


def _blur(patch: Array, deviation: float) -> Array:
    return np.asarray(cv2.GaussianBlur(patch, (0, 0), deviation, borderType=cv2.BORDER_CONSTANT))


def _stroke_light(stroke: Stroke, lens: float) -> tuple[NDArray[np.int64], Array]:
    margin = int(3 * np.hypot(stroke.spread * (3 if stroke.halo else 1), lens)) + 2
    corner = np.floor(stroke.path.min(axis=0)).astype(np.int64) - margin
    cell, part = np.divmod(stroke.path - corner, 1)
    x, y = cell.astype(np.int64).T
    patch = np.zeros((y.max() + margin + 1, x.max() + margin + 1))
    flux = stroke.light * STEP * np.sqrt(2 * np.pi) * stroke.spread
    for dx, dy in np.ndindex(2, 2):
        np.add.at(patch, (y + dy, x + dx), flux * np.abs(1 - dx - part[:, 0]) * np.abs(1 - dy - part[:, 1]))
    light = (1 - stroke.halo) * _blur(patch, np.hypot(stroke.spread, lens))
    if stroke.halo:
        light += stroke.halo * _blur(patch, np.hypot(3 * stroke.spread, lens))
    return corner, light


def _drop_light(drop: Drop, lens: float) -> tuple[NDArray[np.int64], Array]:
    margin = int(drop.radii[0] + 3 * lens) + 2
    corner = np.floor(drop.centre).astype(np.int64) - margin
    x, y = np.arange(2 * margin + 1) - (drop.centre - corner)[:, None]
    turned = (x + 1j * y[:, None]) * np.exp(-1j * drop.angle)
    reach = np.hypot(turned.real / drop.radii[0], turned.imag / drop.radii[1])
    return corner, _blur(drop.light * np.clip((1 - reach) * drop.radii[1] + 0.5, 0, 1), lens)


def paint(scene: NDArray[np.float32], mark: Stroke | Drop, lens: float) -> None:
    """Add the light of `mark` to `scene`, as a lens that blurs by `lens` pixels sees it."""
    (x, y), light = _stroke_light(mark, lens) if isinstance(mark, Stroke) else _drop_light(mark, lens)
    light = light[max(0, -y) :, max(0, -x) :]
    window = scene[max(0, y) :, max(0, x) :][: light.shape[0], : light.shape[1]]
    window += light[: window.shape[0], : window.shape[1], None] * mark.colour
