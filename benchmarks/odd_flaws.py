"""Flaws of shapes that no model learns from, solved whole, so that they need no symmetry."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.interpolate import RegularGridInterpolator

from fluxglow.domain.result import Side
from fluxglow_training.mfl.tube.leakage import MILLITESLA
from fluxglow_training.mfl.tube.solver import Floats, Grid, Steel, solve

# With these, and this much more lift-off, the solver gives the signals of the slots and pits in `mfl-tubes`.
WALL, STEEL, COUNTS_PER_MT, MORE_LIFT_OFF = 2.3, Steel(applied=12.5, knee=1.2), 325.0, 0.05
FAR, FIRST, GROWTH = 45.0, 0.06, 1.4  # mm of wall round the flaw, the first cell there, and their growth
FADE = 20.0  # mm
STEP = 0.125  # mm between the points at which the field is carried up to the sensors

Floor = Callable[[Floats, Floats], Floats]  # a share of the depth, from -1 to 1 along the tube and round it


@dataclass(frozen=True)
class Outline:
    kind: str
    length: float
    width: float
    floor: Floor
    cells: tuple[int, int] = (18, 18)


def _pit(along: Floats, round_: Floats) -> Floats:
    return np.sqrt(np.clip(1 - along**2 - round_**2, 0, 1))


def _crack(
    rng: np.random.Generator, front: Callable[[Floats], Floats], widths: tuple[float, float] = (0.05, 1.0)
) -> Outline:
    width = np.exp(rng.uniform(*np.log(widths)))
    return Outline("crack", rng.uniform(3, 12), width, lambda x, y: front(y) + 0 * x, (3, 24))


def _round(size: float, floor: Callable[[Floats], Floats]) -> Outline:
    return Outline("pit", size, size, lambda x, y: floor(np.minimum(np.hypot(x, y), 1)))


def _oblique(rng: np.random.Generator) -> Outline:
    angle, length, width = np.radians(rng.uniform(15, 60)), rng.uniform(4, 8), rng.uniform(0.3, 0.5)
    cos, sin = np.cos(angle), np.sin(angle)
    half = (length * sin + width) / 2, (length * cos + width) / 2

    def floor(x: Floats, y: Floats) -> Floats:
        x, y = x * half[0], y * half[1]
        return _pit((x * sin + y * cos) / (length / 2), 0 * x) * (np.abs(x * cos - y * sin) < width / 2)

    return Outline("crack", 2 * half[1], 2 * half[0], floor, (round(half[0] / 0.09), round(half[1] / 0.09)))


def _cluster(rng: np.random.Generator) -> Outline:
    count = rng.integers(3, 7)
    pits = [*zip(*rng.uniform(-0.7, 0.7, (2, count)), rng.uniform(0.17, 0.3, count), strict=True)]
    depths = [1, *rng.uniform(0.3, 0.9, count - 1)]

    def floor(x: Floats, y: Floats) -> Floats:
        each = [d * _pit((x - a) / r, (y - b) / r) for (a, b, r), d in zip(pits, depths, strict=True)]
        return np.asarray(np.max(each, axis=0))

    return Outline("pit", size := rng.uniform(7, 12), size, floor, (30, 30))


def _wear(rng: np.random.Generator, along: Callable[[Floats], Floats]) -> Outline:
    return Outline("thinning", rng.uniform(6, 14), rng.uniform(6, 16), lambda x, y: along(x) * (1 - y**2))


def _cracked_pit(rng: np.random.Generator) -> Outline:
    def floor(x: Floats, y: Floats) -> Floats:
        return np.maximum(0.35 * _pit(x, y), (np.abs(x) < 1 / 25) * _pit(0 * x, y / 0.8))

    return Outline("crack", size := rng.uniform(3, 6), size, floor, (25, 18))


FAMILIES: dict[str, Callable[[np.random.Generator], Outline]] = {
    "pointed crack": lambda rng: _crack(rng, lambda y: 1 - np.abs(y)),
    "crack deep at one end": lambda rng: _crack(rng, lambda y: np.interp(y, (-1, 0.7, 1), (0.1, 1, 0.6))),
    "crack with a tooth": lambda rng: _crack(rng, lambda y: np.maximum(0.4, 1 - (y / 0.3) ** 2)),
    "two joined cracks": lambda rng: _crack(rng, lambda y: _pit(0 * y, (np.abs(y) - 0.45) / 0.55)),
    "oblique crack": _oblique,
    "crack in a pit": _cracked_pit,
    "pinhole": lambda rng: _round(rng.uniform(0.7, 1.5), lambda radius: 1.0 * (radius < 1)),
    "drilled pit": lambda rng: _round(rng.uniform(1.5, 6), lambda r: (1 - 0.35 * r) * (r < 1)),
    "funnel": lambda rng: _round(rng.uniform(2.5, 8), lambda r: np.minimum(1.25 * (1 - r) ** 1.5, 1)),
    "square pit": lambda rng: Outline("pit", *rng.uniform(2, 6, 2), lambda x, y: 1 + 0 * x * y),
    "pit along the tube": lambda rng: Outline("pit", rng.uniform(1.5, 3), rng.uniform(5, 10), _pit),
    "cluster of pits": _cluster,
    "flat wear": lambda rng: _wear(rng, np.ones_like),
    "tapered wear": lambda rng: _wear(rng, lambda x: (1 + x) / 2),
}
# Shapes that training does solve, though on other grids: the commonest in service.
ORDINARY: dict[str, Callable[[np.random.Generator], Outline]] = {
    "slot": lambda rng: _crack(rng, np.ones_like),
    "thumbnail": lambda rng: _crack(rng, lambda y: _pit(0 * y, y)),
    "hole": lambda rng: _round(rng.uniform(1.2, 8), lambda radius: 1.0 * (radius < 1)),
    "dish": lambda rng: _round(rng.uniform(2, 8), lambda radius: 1 - radius**2),
}
TIGHT_MM = (0.015, 0.06)
TIGHT: dict[str, Callable[[np.random.Generator], Outline]] = {
    "tight slot": lambda rng: _crack(rng, np.ones_like, TIGHT_MM),
    "tight thumbnail": lambda rng: _crack(rng, lambda y: _pit(0 * y, y), TIGHT_MM),
    "tight pointed crack": lambda rng: _crack(rng, lambda y: 1 - np.abs(y), TIGHT_MM),
}


def _outwards(reach: float, growth: float = GROWTH) -> Floats:
    steps = np.cumsum(growth ** np.arange(np.ceil(np.log1p(reach * (growth - 1) / FIRST) / np.log(growth))))
    return np.asarray(reach * steps / steps[-1])


def _axis(size: float, cells: int) -> Floats:
    beyond = size / 2 + _outwards(FAR)
    return np.concatenate([-beyond[::-1], np.linspace(-size / 2, size / 2, cells + 1), beyond])


def _samples(nodes: Floats) -> Floats:
    return np.linspace(nodes[:-1], nodes[1:], 7)[1::2].T.ravel()


@dataclass(frozen=True)
class OddFlaw:
    family: str
    kind: str
    length: float
    width: float
    depth: float
    side: Side
    axes: tuple[Floats, Floats]
    potential: Floats  # on the probe's side of the wall

    def counts(self, along: Floats, round_: Floats, lift_off: float) -> Floats:
        """The radial field, with a row for each of `round_`. Both are mm from the flaw's centre."""
        x, y = (np.arange(-points, points) * STEP for points in (320, 256))
        even = self.potential
        for axis, (nodes, points) in enumerate(zip(self.axes, (x, y), strict=True)):
            weights = np.array([np.interp(points, nodes, unit) for unit in np.eye(len(nodes))])
            even = np.moveaxis(np.tensordot(weights, even, (0, axis)), 0, axis)
        rate = 2 * np.pi * np.hypot(fft.fftfreq(2 * len(x), STEP)[:, None], fft.rfftfreq(len(y), STEP))
        spectrum = fft.rfft2(np.vstack([even, even[::-1]]))  # mirrored, so that its ends meet
        field = fft.irfft2(spectrum * rate * np.exp(-rate * (lift_off + MORE_LIFT_OFF)))[: len(x)]
        field *= np.clip((x[-1] - np.abs(x)) / FADE, 0, 1)[:, None]  # a sudden cut would read as a flaw
        read = RegularGridInterpolator((x, y), field, bounds_error=False, fill_value=0)
        return np.asarray(COUNTS_PER_MT * MILLITESLA * read((along[None], round_[:, None])))


def solved(family: str, outline: Outline, depth: float, side: Side) -> OddFlaw:
    x, y = _axis(outline.width, outline.cells[0]), _axis(outline.length, outline.cells[1])
    wall, air = np.append(np.linspace(0, depth, 9), depth + _outwards(WALL - depth)), _outwards(FAR, 2)
    z = np.concatenate([-air[::-1], wall if side == "inner" else WALL - wall[::-1], WALL + air])
    along, round_ = _samples(x)[:, None] / (outline.width / 2), _samples(y) / (outline.length / 2)
    lost = (depth * outline.floor(along, round_) * (np.abs(along) < 1) * (np.abs(round_) < 1))[..., None]
    low, high = (lost, WALL) if side == "inner" else (0, WALL - lost)
    steel = np.clip(np.minimum(high, z[1:]) - np.maximum(low, z[:-1]), 0, None) / np.diff(z)
    fill = steel.reshape(len(x) - 1, 3, len(y) - 1, 3, -1).mean(axis=(1, 3)).round(9) ** 2
    potential = solve(Grid(x - x[0], y - y[0], z, 0.0), fill, STEEL, 1e-2)[:, :, len(air)]
    return OddFlaw(family, outline.kind, outline.length, outline.width, depth, side, (x, y), potential)


def draw(family: str, share: float, rng: np.random.Generator) -> OddFlaw:
    """One whose depth is that `share` of the wall."""
    outline = (FAMILIES | ORDINARY | TIGHT)[family](rng)
    return solved(family, outline, share * WALL, "inner" if rng.random() < 0.3 else "outer")
