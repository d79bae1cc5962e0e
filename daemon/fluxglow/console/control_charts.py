"""Shewhart charts for individuals, of the system check's readings. They warn, and never stop a pass."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from fluxglow.domain.system_check import SystemCheck
from fluxglow.station.config import SystemCheckConfig

# The limits come from the first good checks after a baseline. Later ones would let them follow a drift.
FEWEST_CHECKS, SETTLED_CHECKS = 8, 20
D2 = 1.128  # the mean range of two normal readings, in standard deviations
RUN = 8  # so many in a row on one side of the centre are a shift (Western Electric's fourth rule)
RESOLUTION = 0.01  # of the mean. A reading that has never varied must not signal at its first flicker
TICKS = 4
RATIO_NAMES = {
    "brightness": "Brightness",
    "amplitude": "Amplitude",
    "length": "Length",
    "depth": "Depth",
    "background": "Background",
}


class ChartPoint(NamedTuple):
    check: SystemCheck
    value: float  # of the panel's defects together
    low: float
    high: float


class ControlLimits(NamedTuple):
    low: float
    centre: float
    high: float
    checks: int  # that they come from


@dataclass(frozen=True)
class ControlChart:
    name: str
    unit: str
    points: list[ChartPoint]  # oldest first
    tolerances: list[float]  # past which the check fails

    @cached_property
    def limits(self) -> ControlLimits | None:
        values = [point.value for point in self.points if point.check.passed][:SETTLED_CHECKS]
        if len(values) < FEWEST_CHECKS:
            return None
        centre = fmean(values)
        sigma = max(fmean(abs(one - other) for one, other in pairwise(values)) / D2, RESOLUTION * centre)
        return ControlLimits(max(centre - 3 * sigma, 0), centre, centre + 3 * sigma, len(values))

    @cached_property
    def signals(self) -> dict[int, str]:
        """By the check's sequence number."""
        if (limits := self.limits) is None:
            return {}
        signals, run, side = {}, 0, 0
        for check, value, *_ in self.points:
            off = value - limits.centre
            now = 0 if abs(off) <= RESOLUTION * limits.centre else 1 if off > 0 else -1
            run, side = run + 1 if now == side else 1, now
            words = "above" if off > 0 else "below"
            if not limits.low <= value <= limits.high:
                signals[check.sequence] = f"{words} its control limit"
            elif side and run >= RUN:
                signals[check.sequence] = f"{words} its mean {run} times in a row"
        return signals

    def ticks(self, shown: list[ChartPoint]) -> list[float]:
        """Round numbers that span all that is drawn."""
        values = [*self.tolerances, *(self.limits or ())[:3], *(v for point in shown for v in point[2:])]
        rough = (max(values) - min(values)) / TICKS or max(values) / 10 or 1
        decade = 10.0 ** math.floor(math.log10(rough))
        step = next(each * decade for each in (1, 2, 5, 10) if each * decade >= rough)
        first, last = math.floor(min(values) / step), math.ceil(max(values) / step)
        return [number * step for number in range(first, max(last, first + 1) + 1)]


def _tolerances(measure: str, limits: SystemCheckConfig, *, penetrant: bool) -> list[float]:
    """A penetrant panel fails only by a loss."""
    allowed = {
        "brightness": limits.brightness_tolerance,
        "amplitude": limits.amplitude_tolerance,
        "length": limits.size_tolerance,
        "depth": limits.size_tolerance,
    }.get(measure)
    return [100 * (1 + way * allowed) for way in ([-1] if penetrant else [-1, 1])] if allowed else []


def control_charts(checks: list[SystemCheck], limits: SystemCheckConfig) -> Iterator[ControlChart]:
    """`checks` begin with their baseline, whose own ratios are to the baseline before it."""
    penetrant = any("brightness" in check.ratios for check in checks[1:])
    for measure, name in RATIO_NAMES.items():
        read = [(check, ratios) for check in checks[1:] if (ratios := check.ratios.get(measure))]
        # Most defects keep their whole length, so its median would never move.
        middle = fmean if measure == "length" else median
        # A droplet can make a line several times as bright, which is no fault, and would flatten the chart.
        most = middle if penetrant else max
        points = [
            ChartPoint(check, 100 * middle(ratios), 100 * min(ratios), 100 * most(ratios))
            for check, ratios in read
        ]
        if points:
            yield ControlChart(
                name, "% of the baseline", points, _tolerances(measure, limits, penetrant=penetrant)
            )
    meters = (
        ("UV-A", "µW/cm²", "uv_uw_cm2", limits.min_uv_uw_cm2),
        ("Ambient light", "lx", "ambient_lux", limits.max_ambient_lux),
    )
    for name, unit, key, tolerance in meters:
        entered = [(check, getattr(check.readings, key, None)) for check in checks]
        if points := [
            ChartPoint(check, value, value, value) for check, value in entered if value is not None
        ]:
            yield ControlChart(name, unit, points, [tolerance])
