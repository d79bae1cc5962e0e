"""The user's tube and probe, as the solver sees them."""

import math
from dataclasses import dataclass

import numpy as np

from fluxglow.methods.mfl.tube.settings import Probe
from fluxglow_training.mfl.tube.leakage import Leakage
from fluxglow_training.mfl.tube.shapes import Shape, Wall
from fluxglow_training.mfl.tube.solver import Floats, Steel

FLAT_SPAN = 34  # walls: a flat wall is solved at least this wide, so that a flaw does not feel its edges


@dataclass(frozen=True)
class Rig:
    probe: Probe
    steel: Steel
    curved: bool  # flaws are solved in the tube, and not in its wall unrolled
    lift_off: float  # mm
    counts_per_mt: float

    @property
    def span(self) -> float:
        """Of the sensors: round the tube, or across a flat array."""
        return self.probe.sensors * self.probe.mm_per_sensor

    def wall(self, shape: Shape) -> Wall:
        """A ring's flux has nowhere to go but round the tube's own curve, so that is never unrolled."""
        thickness = self.probe.unit_mm
        if self.probe.wraps and (self.curved or shape.is_ring):
            # Rounded, so that much the same lift-off finds the same fields in the cache.
            bore = self.span + 2 * math.pi * math.ceil(4 * self.lift_off - 0.5) / 4
            return Wall(thickness, round(bore, 2), curved=True)
        return Wall(thickness, round(max(FLAT_SPAN * thickness, 1.2 * self.span), 2), curved=False)

    def read(self, field: Leakage, along: Floats, sensor: float, lift_off: float) -> Floats:
        """Sensors x columns in counts, for a flaw that lies under `sensor`."""
        count = self.probe.sensors
        apart = np.arange(count) - sensor
        apart = (apart + count / 2) % count - count / 2 if self.probe.wraps else apart
        turns = (
            apart / count
            if field.wall.curved
            else apart * self.probe.mm_per_sensor / field.wall.circumference
        )
        return self.counts_per_mt * field.radial(along, np.clip(turns, -0.5, 0.5), lift_off)
