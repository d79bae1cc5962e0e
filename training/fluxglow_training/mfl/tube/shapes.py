"""Flaws and landmarks as shapes in a wall, and the grids on which they are solved."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fluxglow.domain.result import Side
from fluxglow_training.mfl.tube.solver import Floats, Grid

Floor = Callable[[Floats, Floats], Floats]


def _dome(radius: Floats) -> Floats:
    return np.sqrt(np.clip(1 - radius**2, 0, 1))


def _ramp(radius: Floats, share: float = 1.0) -> Floats:
    return np.asarray(np.clip((1 - radius) / share, 0, 1))


# The depth as a share of the greatest, from the centre (0) to the edge (1) along the tube and round it.
FLOORS: dict[str, Floor] = {
    "slot": lambda along, round_: np.ones_like(along * round_),
    "thumbnail": lambda along, round_: _dome(round_) + 0 * along,
    "pointed crack": lambda along, round_: _ramp(round_) + 0 * along,
    "v-notch": lambda along, round_: _ramp(along) + 0 * round_,
    "flat pit": lambda along, round_: 1.0 * (np.hypot(along, round_) < 1),
    "round pit": lambda along, round_: _dome(np.hypot(along, round_)),
    "dish": lambda along, round_: _dome(np.hypot(along, round_)) ** 2,
    "cone": lambda along, round_: _ramp(np.hypot(along, round_)),
    "pit in a pit": lambda along, round_: np.maximum(
        0.4 * _dome(np.hypot(along, round_)), np.hypot(along, round_) < 0.35
    ),
    "lens crack": lambda along, round_: _dome(round_) ** 2 + 0 * along,
    "cusped crack": lambda along, round_: _ramp(round_) ** 1.7 + 0 * along,
    "crack in a crack": lambda along, round_: (
        np.maximum(0.5 * _dome(round_), _dome(round_ / 0.35)) + 0 * along
    ),
    "twin crack": lambda along, round_: _dome(2.1 * (round_ - 0.52)) + 0 * along,
    "cusped pit": lambda along, round_: _ramp(np.hypot(along, round_)) ** 1.3,
    "gradual": lambda along, round_: np.cos(np.pi / 2 * along) ** 2 + 0 * round_,
    "tapered": lambda along, round_: _ramp(along, 0.5) + 0 * round_,
    "bead": lambda along, round_: _dome(along) ** 2 + 0 * round_,
}

GROWTH = 1.35  # of each cell over the last, away from the flaw
FINEST = 0.025  # in walls: the cells beside a flaw's faces
NARROW = 0.16  # in walls: a crack that needs few cells across it
FAR = 30  # in walls, or in widths of a ring: where the field is taken to have died away
CELLS = 8  # across a flaw's half-width, its half-length and its depth
RING_CELLS = 32  # a ring is solved in two dimensions, so cells are cheap
SUBDIVISION = 4  # points across a cell, at which the floor is sampled


@dataclass(frozen=True)
class Wall:
    thickness: float
    circumference: float  # of the bore; a flat wall repeats itself after this
    curved: bool  # or unrolled, and flat

    @property
    def radius(self) -> float:
        return self.circumference / (2 * math.pi)


@dataclass(frozen=True)
class Shape:
    """Metal that is missing from the wall or, with a negative depth, added to its outside."""

    floor: str
    length: float  # round the tube; infinite for a ring
    width: float  # along it
    depth: float
    side: Side = "outer"
    gap: float = 0.0  # between the wall and added metal

    @property
    def is_ring(self) -> bool:
        return math.isinf(self.length)


def _outwards(first: float, reach: float, growth: float) -> Floats:
    """Distances up to `reach`, in steps that grow from about `first`."""
    count = max(2, math.ceil(math.log1p(reach * (growth - 1) / first) / math.log(growth)))
    steps = np.cumsum(growth ** np.arange(count))
    return np.asarray(reach * steps / steps[-1])


def _across(half: float, cells: int, first: float, reach: float, growth: float) -> Floats:
    """Nodes from a flaw's centre to `reach`. They crowd towards its edge, where the field bends most."""
    even = np.linspace(0, 1, cells + 1)
    inside = half * (0.4 * even + 0.6 * np.sin(np.pi / 2 * even))
    first = max(min(first, 2 * half), (inside[-1] - inside[-2]))
    return np.concatenate([inside, half + _outwards(first, reach - half, growth)])


def _layers(shape: Shape, wall: Wall, cells: int, far: float, growth: float) -> Floats:
    thickness, first = wall.thickness, FINEST * wall.thickness
    cut = min(max(shape.depth, 0), thickness)
    through = np.linspace(0, cut, cells + 1) if cut else np.zeros(1)
    if cut < thickness:
        through = np.append(
            through, cut + _outwards(min(first, cut / cells or first), thickness - cut, growth)
        )
    through = through if shape.side == "inner" else thickness - through[::-1]
    if shape.depth < 0:
        added = shape.gap + np.linspace(0, -shape.depth, cells + 1)
        through = np.append(through, thickness + added[added > 0])
    in_air = growth if shape.is_ring else growth**2  # the potential is smooth there
    bore = -_outwards(first, wall.radius if wall.curved else far, in_air)[::-1]
    return np.concatenate([bore, through, through[-1] + _outwards(first, far, in_air)])


def mesh(shape: Shape, wall: Wall, refinement: float = 1.0) -> tuple[Grid, Floats]:
    """A grid that follows the shape's faces, and the share of each of its cells that is steel."""
    growth, first = GROWTH ** (1 / refinement), FINEST * wall.thickness / refinement
    cells, half = round(CELLS * refinement), wall.circumference / 2
    far = FAR * max(wall.thickness, shape.width if shape.is_ring else shape.width / 10)
    if shape.is_ring:
        x = _across(shape.width / 2, round(RING_CELLS * refinement), first, far, math.sqrt(growth))
        y = np.array([0, half])
    else:
        narrow = shape.width < NARROW * wall.thickness and shape.floor != "v-notch"
        x = _across(shape.width / 2, max(1, cells // 4) if narrow else cells, first, far, growth)
        y = _across(shape.length / 2, cells, first, half, growth)
    z = _layers(shape, wall, cells * (2 if shape.is_ring else 1), far, growth)
    return Grid(x, y, z, 1 / wall.radius if wall.curved else 0.0), _fill(shape, wall, x, y, z)


def _points(nodes: Floats) -> Floats:
    return (nodes[:-1, None] + np.diff(nodes)[:, None] * (np.arange(SUBDIVISION) + 0.5) / SUBDIVISION).ravel()


def _fill(shape: Shape, wall: Wall, x: Floats, y: Floats, z: Floats) -> Floats:
    along, round_ = _points(x)[:, None] / (shape.width / 2), _points(y) / (shape.length / 2)
    depth = (shape.depth * FLOORS[shape.floor](along, round_) * ((along < 1) & (round_ < 1)))[..., None]

    def between(low: Floats | float, high: Floats | float) -> Floats:
        return np.asarray(np.clip(np.minimum(high, z[1:]) - np.maximum(low, z[:-1]), 0, None) / np.diff(z))

    if shape.depth < 0:
        outside = wall.thickness + shape.gap
        fill: Floats = between(0, wall.thickness) + between(outside, outside - depth)
    else:
        fill = between(depth, wall.thickness) if shape.side == "inner" else between(0, wall.thickness - depth)
    shares = fill.reshape(len(x) - 1, SUBDIVISION, len(y) - 1, SUBDIVISION, -1).mean(axis=(1, 3)).round(9)
    # Flux that crosses a cut cell meets its air in series, so the steel counts for less than its share.
    # Squaring it comes closest to the result on a much finer grid.
    return np.asarray(shares if shape.is_ring else shares**2)
