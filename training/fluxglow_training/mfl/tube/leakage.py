"""The field that a probe reads over a solved shape, at any lift-off."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline
from scipy.special import ive

from fluxglow_training.mfl.tube.shapes import Shape, Wall, mesh
from fluxglow_training.mfl.tube.solver import Floats, Steel, solve

MILLITESLA = 0.4 * np.pi  # in air, for each kA/m
TOLERANCE, RING_TOLERANCE = 1e-2, 1e-5  # long thinning leaks very little of the flux that it turns aside
WAVES, RING_WAVES = 255, 2047  # along the tube
SHORTEST_WAVE = 0.4  # round it, in walls
REACH = 20  # in walls, to either side of a flaw
RING_REACH = 40, 2  # in walls, and in widths
OVERSAMPLING = 4  # a tight crack's potential has a step, which would fold back into the waves that are kept


@dataclass(frozen=True)
class Bore:
    """The solved potential on the probe's side of the wall."""

    x: Floats
    y: Floats
    potential: Floats


def solve_bore(shape: Shape, wall: Wall, steel: Steel, refinement: float = 1.0) -> Bore:
    grid, fill = mesh(shape, wall, refinement)
    potential = solve(grid, fill, steel, RING_TOLERANCE if shape.is_ring else TOLERANCE)
    return Bore(grid.x, grid.y, potential[:, :, np.abs(grid.z).argmin()])


@lru_cache(maxsize=128)
def _decay(wall: Wall, reach: float, harmonics: int, waves: int, lift_off: float) -> Floats:
    """The radial field at `lift_off`, for a unit potential on the bore."""
    order, wave = np.arange(harmonics)[:, None], np.arange(1, waves + 1) * np.pi / reach
    if not wall.curved:
        rate = np.hypot(order / wall.radius, wave)
        return np.asarray(rate * np.exp(-rate * lift_off))
    inside = ive(np.arange(-1, harmonics + 1)[:, None], wave * (wall.radius - lift_off))
    slope = wave * (inside[:-2] + inside[2:]) / 2
    return np.asarray(slope / np.maximum(ive(order, wave * wall.radius), 1e-300) * np.exp(-wave * lift_off))


class Leakage:
    """The potential on the bore, as sines along the tube by cosines round it.

    The bore holds only air, so each wave dies away towards the probe by a known law.
    """

    def __init__(self, shape: Shape, wall: Wall, bore: Bore) -> None:
        self.wall, self.reach, waves = wall, REACH * wall.thickness, WAVES
        if shape.is_ring:
            self.reach, waves = min(np.dot(RING_REACH, (wall.thickness, shape.width)), bore.x[-1]), RING_WAVES
        points = OVERSAMPLING * (waves + 1)
        along, line = np.arange(1, points) / points, CubicSpline(bore.x, bore.potential)
        # Taking off a straight line brings the potential to 0 at the last point, and changes no radial field.
        level = line(along * self.reach) - np.outer(along, line(self.reach))
        self._spectrum = fft.dst(level, 1, axis=0)[:waves].T / points
        if shape.is_ring:
            self._spectrum = self._spectrum[:1]
            return
        harmonics = round(wall.circumference / (SHORTEST_WAVE * wall.thickness))
        points = OVERSAMPLING * harmonics
        round_ = CubicSpline(bore.y, self._spectrum, bc_type="clamped")(
            (np.arange(points) + 0.5) * bore.y[-1] / points
        )
        self._spectrum = fft.dct(round_, axis=0)[:harmonics] / points
        self._spectrum[0] /= 2

    def radial(self, along: Floats, turns: Floats, lift_off: float) -> Floats:
        """The field towards the wall in mT, with a row for each of `turns` round the tube.

        Metal loss reads high and then low.
        """
        harmonics, waves = self._spectrum.shape
        turning = np.cos(2 * np.pi * np.outer(turns, np.arange(harmonics)))
        rows = turning @ (self._spectrum * _decay(self.wall, self.reach, harmonics, waves, lift_off))
        points = OVERSAMPLING * (waves + 1)
        table = np.pad(fft.dst(rows, 1, n=points - 1), ((0, 0), (1, 2))) * (MILLITESLA / 2)
        share, at = np.modf(np.minimum(np.abs(along) / self.reach, 1) * points)
        before, after = table[:, at.astype(int)], table[:, at.astype(int) + 1]
        return np.asarray(np.sign(along) * (before + share * (after - before)))
