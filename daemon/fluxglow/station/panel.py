"""Comparing a run of the known-defect panel with its baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from fluxglow.domain.result import Indication, Method
from fluxglow.domain.system_check import Readings, SystemCheck
from fluxglow.methods.fpi.panel import PanelPicture, changes
from fluxglow.station.config import SystemCheckConfig

# A new baseline may lose this share of a tolerance unexplained, which is about the scatter of one run.
BASELINE_SHARE = 1 / 3
# Ratios to the baseline: what is fainter has gone, and what is brighter shows another exposure or process.
LOST, BRIGHTEST = 0.1, 2
STRONG = 0.25  # of the strongest line's height; on simulated panels, dirt is seldom as bright
CONFIRMED = 0.75  # of its baseline brightness and length
NO_READINGS = "no UV-A and ambient readings were entered in the 30 minutes before the panel"
NO_BASELINE = "there is no baseline; enter the readings as a baseline, and run the panel again"


@dataclass
class PanelComparison:
    faults: list[str] = field(default_factory=list)
    ratios: dict[str, list[float]] = field(default_factory=dict)  # as in a `SystemCheck`

    def note(self, measure: str, ratio: float) -> None:
        self.ratios.setdefault(measure, []).append(round(ratio, 3))


def omission_remedy(check: SystemCheck) -> str | None:
    """What to do about a check that failed only because a step was left out. Nothing then needs mending."""
    if not check.faults or set(check.faults) - {NO_READINGS, NO_BASELINE}:
        return None
    steps = ["enter the meter's readings below" if NO_READINGS in check.faults else "fill in the form below"]
    steps += ["make it the baseline"] * (NO_BASELINE in check.faults)
    return f"{', '.join(steps)}, and then run the panel again"


def reading_faults(readings: Readings | None, method: Method, limits: SystemCheckConfig) -> list[str]:
    if method == "mfl":
        return []
    if readings is None or readings.uv_uw_cm2 is None or readings.ambient_lux is None:
        return [NO_READINGS]
    faults = []
    if readings.uv_uw_cm2 < limits.min_uv_uw_cm2:
        faults.append(f"UV-A is {readings.uv_uw_cm2:g} µW/cm², under {limits.min_uv_uw_cm2:g}")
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


def compare_defects(
    found: list[Indication], baseline: list[Indication], limits: SystemCheckConfig, loss_share: float = 1
) -> PanelComparison:
    """Each defect that the baseline was sure of must show again, in its place and at its size."""
    compared, unmatched = PanelComparison(), list(found)
    for known in known_defects(baseline):
        where = f"the panel's defect at ({known.x_px}, {known.y_px})"
        match = min(unmatched, key=lambda indication: _distance(indication, known), default=None)
        if match is None or _distance(match, known) > limits.position_px:
            compared.faults.append(f"{where} was not found")
            for name, *_ in _changes(known, known, limits):
                compared.note(name, 0)
            continue
        unmatched.remove(match)
        for name, ratio, tolerance in _changes(match, known, limits):
            compared.note(name, ratio)
            if not 1 - loss_share * tolerance <= ratio <= 1 + tolerance:
                compared.faults.append(f"{where} shows {ratio:.0%} of its baseline {name}")
    return compared


def compare_pictures(
    baseline: PanelPicture,
    now: PanelPicture,
    again: PanelPicture | None,
    limits: SystemCheckConfig,
    loss_share: float = 1,
) -> PanelComparison:
    """Each of a penetrant panel's defects must be as bright and as long as in the baseline picture.

    A faint line may be that day's dirt, so it counts only if a second good run, `again`, has shown it too.
    """
    if baseline.size_px != now.size_px:
        return PanelComparison(["the panel's picture is of another size than the baseline's"])
    if not (found := changes(baseline, now, limits.position_px)):
        return PanelComparison(
            ["the baseline's picture shows no line; make a new one, and give that as its reason"]
        )
    compared = PanelComparison()
    faults, strong = compared.faults, STRONG * found[0].defect.height
    confirmed = changes(baseline, again, limits.position_px) if again else [None] * len(found)
    for each, second in zip(found, confirmed, strict=True):
        if each.defect.height < strong and not (
            second and min(second.brightness, second.length) >= CONFIRMED
        ):
            continue
        compared.note("brightness", each.brightness)
        compared.note("length", each.length if each.brightness >= LOST else 0)
        where = "the panel's defect at ({}, {})".format(*each.defect.centre_px)
        if each.brightness < LOST:
            faults.append(f"{where} was not found")
        elif not each.brightness >= 1 - loss_share * limits.brightness_tolerance:
            faults.append(f"{where} shows {each.brightness:.0%} of its baseline brightness")
        elif not each.length >= 1 - loss_share * limits.size_tolerance:
            faults.append(f"{where} shows {each.length:.0%} of its baseline length")
    if median(each.brightness for each in found) > BRIGHTEST:
        faults.append("the panel's defects are over twice as bright as the baseline's; check the exposure")
    if not now.level <= BRIGHTEST * baseline.level + now.grain:
        faults.append("the panel's background is over twice as bright as the baseline's; check the wash")
    compared.note("background", (now.level + baseline.grain) / (baseline.level + baseline.grain))
    return compared


def known_defects(baseline: list[Indication]) -> list[Indication]:
    return [indication for indication in baseline if indication.certain]
