"""Comparing a run of the known-defect panel with its baseline."""

import math
from collections.abc import Iterator

from fluxglow.domain.result import Indication, Method
from fluxglow.domain.system_check import Readings
from fluxglow.station.config import SystemCheckConfig

# A new baseline may lose this share of a tolerance unexplained, which is about the scatter of one run.
BASELINE_SHARE = 1 / 3


def reading_faults(readings: Readings | None, method: Method, limits: SystemCheckConfig) -> list[str]:
    if method == "mfl":
        return []
    if readings is None or readings.uv_uw_cm2 is None or readings.ambient_lux is None:
        return ["no UV-A and ambient readings were entered in the 30 minutes before the panel"]
    faults = []
    if readings.uv_uw_cm2 < limits.min_uv_uw_cm2:
        faults.append(f"UV-A is {readings.uv_uw_cm2:g} uW/cm2, under {limits.min_uv_uw_cm2:g}")
    if readings.ambient_lux > limits.max_ambient_lux:
        faults.append(f"ambient light is {readings.ambient_lux:g} lx, over {limits.max_ambient_lux:g}")
    return faults


def _distance(one: Indication, other: Indication) -> float:
    return math.hypot(one.x_px - other.x_px, one.y_px - other.y_px) if one.view == other.view else math.inf


def _changes(
    match: Indication, known: Indication, limits: SystemCheckConfig
) -> Iterator[tuple[str, float, float]]:
    """Each size's name, its ratio to the baseline's, and its tolerance."""
    sizes = {
        "length": (match.length_px, known.length_px, limits.size_tolerance),
        "depth": (match.depth_mm, known.depth_mm, limits.size_tolerance),
        "amplitude": (match.amplitude, known.amplitude, limits.amplitude_tolerance),
    }
    for name, (now, before, tolerance) in sizes.items():
        if before:
            yield name, (now or 0) / before, tolerance


def panel_faults(
    found: list[Indication], baseline: list[Indication], limits: SystemCheckConfig, loss_share: float = 1
) -> list[str]:
    """Each defect that the baseline was sure of must show again, in its place and at its size."""
    faults, unmatched = [], list(found)
    for known in known_defects(baseline):
        where = f"the panel's defect at ({known.x_px}, {known.y_px})"
        match = min(unmatched, key=lambda indication: _distance(indication, known), default=None)
        if match is None or _distance(match, known) > limits.position_px:
            faults.append(f"{where} was not found")
            continue
        unmatched.remove(match)
        faults += [
            f"{where} shows {ratio:.0%} of its baseline {name}"
            for name, ratio, tolerance in _changes(match, known, limits)
            if not 1 - loss_share * tolerance <= ratio <= 1 + tolerance
        ]
    return faults


def known_defects(baseline: list[Indication]) -> list[Indication]:
    return [indication for indication in baseline if indication.certain]
