"""Reading a sizer's answer, and knowing when a signal is not one that it was trained on."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from fluxglow.methods.mfl.flaw import Interval
from fluxglow.methods.mfl.tube.features import Measured
from fluxglow.methods.mfl.tube.scan import Floats
from fluxglow.methods.mfl.tube.settings import TubeDomain

GraphName = Literal["local", "ring"]
# A sizer's answer, in order. Depths are shares of the wall, and other sizes are logarithms of mm.
ANSWERS = (
    *(f"{size}{part}" for size in ("depth", "length", "width") for part in ("", "_low", "_high")),
    *("worst_depth", "inner", "pit"),
)
SURELY_DEEP = 0.5  # of the wall
IN_DOUBT = 2.0  # a factor on the intervals of a signal that is not one that they were learnt from
TIGHT_POWER = 4
SURE = 0.8  # of the side


class Bound(NamedTuple):
    """What widens a sizer's worst depth, for flaws that are rare or absent among those it learnt from."""

    tail: float  # of the interval's upper half: the least that the worst depth lies beyond it
    # In walls. A crack leaks less the tighter it is, without limit, and the tightest that are solved are
    # about half this wide. A signal that may be from one of those may be from a tighter and far deeper one.
    tight: float


# By the kind of sizer. Each was set on solved cracks 0.01 to 0.045 mm wide in a wall of 2.3 mm.
BOUNDS = {1: Bound(tail=0.5, tight=0.033), 2: Bound(tail=0.3, tight=0.036)}


@dataclass(frozen=True)
class TubeEstimate:
    depth: Interval  # as a share of the wall
    length: Interval  # mm
    width: Interval
    worst_depth: float
    inner: float  # the chance that it is on the probe's side
    pit: float  # and that it is no crack

    @classmethod
    def of(cls, answer: Floats, wall_mm: float, bound: Bound) -> "TubeEstimate":
        def span(value: float, low: float, high: float) -> Interval:
            return Interval(value, min(low, value), max(high, value))

        depth = span(*np.clip(answer[:3], 0.01, 1).tolist())
        length, width = (span(*np.exp(np.clip(answer[at : at + 3], -9, 9)).tolist()) for at in (3, 6))
        worst, inner, pit = np.clip(answer[9:], 0, 1).tolist()
        worst = max(worst, depth.high + bound.tail * (depth.high - depth.value))
        worst *= 1 + (bound.tight * wall_mm / width.low) ** TIGHT_POWER
        return cls(depth, length, width, min(worst, 1), inner, pit)

    def at_least(self, depth: float) -> "TubeEstimate":
        """For a signal whose strength alone is to be trusted."""
        return replace(self.doubted(), depth=Interval(max(self.depth.value, depth), depth, 1))

    def doubted(self) -> "TubeEstimate":
        length, width = (each.widened(IN_DOUBT, each.low / 2, np.inf) for each in (self.length, self.width))
        return replace(
            self,
            depth=self.depth.widened(IN_DOUBT, 0, 1),
            length=length,
            width=width,
            worst_depth=1,
            inner=0.5,
        )

    @property
    def side(self) -> Literal["inner", "outer"] | None:
        return "inner" if self.inner > SURE else "outer" if self.inner < 1 - SURE else None


def distance(domain: TubeDomain, measured: Measured) -> float:
    """From the shapes of the signals trained on, in their spreads. Noise spreads a faint signal further."""
    along = np.array(domain.axes) @ (measured.shape - domain.centre)
    return float(np.sqrt(np.mean(along**2 / (np.square(domain.spread) + measured.noise**2))))
