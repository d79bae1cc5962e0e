"""Probability of detection, after MIL-HDBK-1823A: what both kinds of fit have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

FEWEST = 10  # flaws, for any fit at all
RUN_OF_HITS = 29  # in so many trials with no miss, POD is over 90% at 95% confidence
_NONE = "No a90/95: "
_LEVELS = (0.01, 0.03, 0.06, *np.arange(1, 10) / 10, 0.94, 0.97, 0.99)


@dataclass(frozen=True)
class Pod:
    """A figure that the data cannot support is None, and `notes` says why."""

    model: str
    flaws: int
    notes: list[str]
    a50: float | None = None
    a90: float | None = None
    a90_95: float | None = None
    # A probability, the size that is found with it, and that size's upper bound, which may be infinite.
    curve: list[tuple[float, float, float]] = field(default_factory=list)
    demonstrated: float | None = None  # the size at which a run of hits shows 90/95, with no curve

    def figures(self) -> dict[str, Any]:
        keys = ("a50", "a90", "a90_95", "demonstrated", "flaws", "model", "notes")
        return {key: getattr(self, key) for key in keys}

    @property
    def why_none(self) -> str:
        """Why there is no a90/95."""
        told = (note.removeprefix(_NONE) for note in self.notes if note.startswith(_NONE))
        why = next(told, self.notes[-1] if self.notes else "")
        return why[:1].upper() + why[1:]

    def withheld(self, why: str) -> "Pod":
        """A curve that does not fit says nothing of where 90% is reached."""
        return replace(self, a90=None, a90_95=None, notes=[f"{_NONE}{why}.", *self.notes])

    def line(self, unit: str = "") -> str:
        if not self.curve:
            return "the data cannot support a POD figure"
        sizes = {"a50": self.a50, "a90": self.a90, "a90/95": self.a90_95}
        return ", ".join(
            f"{name} = {size:.4g} {unit}".strip() if size else f"no {name}" for name, size in sizes.items()
        )


class SizeAxis:
    """Sizes, or their logarithms, scaled to unit spread so that a fit does not depend on the unit."""

    def __init__(self, sizes: Floats, log: bool) -> None:
        self._log = log
        self.smallest, self.largest = float(sizes.min()), float(sizes.max())
        values = np.log(sizes) if log else sizes
        self._centre, self._spread = values.mean(), values.std()
        self.x: Floats = (values - self._centre) / self._spread

    def size(self, x: float) -> float:
        value = x * self._spread + self._centre
        with np.errstate(over="ignore"):
            return float(np.exp(value) if self._log else value)


def too_little(sizes: ArrayLike) -> str | None:
    if (count := np.size(sizes)) < FEWEST:
        return f"{count} flaws are too few for a curve; at least {FEWEST} are needed."
    if len(np.unique(np.asarray(sizes))) < 3:
        return "The flaws have fewer than three different sizes."
    return None


def conclude(
    model: str, axis: SizeAxis, bounded: Callable[[float], tuple[float, float]], advised: int
) -> Pod:
    """`bounded` gives, on the axis, the size found with a probability, and its upper confidence bound."""
    sizes = {float(level): tuple(map(axis.size, bounded(float(level)))) for level in _LEVELS}
    curve = [(level, size, bound) for level, (size, bound) in sizes.items()]
    a50, (a90, bound) = sizes[0.5][0], sizes[0.9]
    tested, notes = f"the sizes tested, {axis.smallest:.4g} to {axis.largest:.4g}", []
    if len(axis.x) < advised:
        notes.append(f"MIL-HDBK-1823A asks for at least {advised} flaws; there are {len(axis.x)}.")
    if not (supported := axis.smallest <= bound <= axis.largest):
        side = "larger" if bound > axis.largest else "smaller"
        notes.append(f"{_NONE}the confidence bound does not reach 90% within {tested}. Add {side} flaws.")
    if a50 < axis.smallest or a90 > axis.largest:
        notes.append(f"a50 or a90 lies outside {tested}, and is extrapolated.")
    if sizes[0.1][0] < 0:
        notes.append("The curve finds over 10% of flaws of size zero, so it overrates the smallest.")
    a50_shown, a90_shown = (size if 0 < size < np.inf else None for size in (a50, a90))
    return Pod(model, len(axis.x), notes, a50_shown, a90_shown, bound if supported else None, curve)


def checked_against_large_flaws(pod: Pod, sizes: Floats, hits: Floats) -> Pod:
    """Whatever the curve says, nine in ten of the flaws over its a90/95 must have been found."""
    if pod.a90_95 is None:
        return pod
    larger = hits[sizes >= pod.a90_95]
    missed = float((1 - larger).sum())
    if missed <= max(1, len(larger) / 10):  # a single miss proves little
        return pod
    return pod.withheld(
        f"the curve does not fit. It gives {pod.a90_95:.4g}, yet {missed:.3g} of the {len(larger)} "
        "flaws of that size or more were missed. Find out why large flaws are missed"
    )
