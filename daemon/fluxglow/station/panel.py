"""Comparing a run of the known-defect panel with its baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

from fluxglow.domain.result import Indication, Method
from fluxglow.domain.system_check import Readings, SystemCheck
from fluxglow.methods.fpi.panel import Change, Defect, PanelPicture, changes
from fluxglow.station.config import SystemCheckConfig

# A new baseline may lose this share of a tolerance unexplained, which is about the scatter of one run.
BASELINE_SHARE = 1 / 3
# Ratios to the baseline: what is fainter has gone, and what is brighter shows another exposure or process.
LOST, BRIGHTEST = 0.1, 2
# What tells dirt from a crack. These were set on simulated panels.
STRONG = 0.25  # of the strongest line's height; a smear is seldom as bright
FAINT = 0.1  # of the same; under this lie mostly scratches and the edges of smears
SMEAR_WIDTH = 1.2  # times the width of the widest strong line
LINT_BLUE = 0.04  # by which the blue share of a fibre that has soaked up penetrant exceeds the cracks'
CONFIRMED = 0.75  # of its baseline brightness and length
THERE = 0.4  # of its baseline brightness
DIM_LAMP = 0.85  # of the baseline's light; under this, a failed check names the lamp
SHARP = 0.87  # of the baseline's sharpness; simulated runs had over 0.95 in focus, and under 0.85 out of it
BRIGHTER_LAMP = 1.25  # the most that is put down to the lamp, since developer and wash also light the ground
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


def _may_be_dirt(line: Defect, lines: list[Defect]) -> bool:
    """It is bluer than the others, as lint is, or faint and wide, as a smear is, or hardly there."""
    top = max(each.height for each in lines)
    strong = [each for each in lines if each.height >= STRONG * top]
    shares = [each.blue_share for each in lines if each.blue_share is not None]
    if line.blue_share is not None and line.blue_share > median(shares) + LINT_BLUE:
        return True
    return line.height < FAINT * top or line.width_px > SMEAR_WIDTH * max(each.width_px for each in strong)


def _loss(change: Change, lamp: float, limits: SystemCheckConfig, loss_share: float) -> str | None:
    if (brightness := change.brightness / lamp) < LOST:
        return "was not found"
    if not brightness >= 1 - loss_share * limits.brightness_tolerance:
        return f"shows {brightness:.0%} of its baseline brightness"
    if not change.length >= 1 - loss_share * limits.size_tolerance:
        return f"shows {change.length:.0%} of its baseline length"
    return None


def compare_pictures(
    baseline: PanelPicture,
    now: PanelPicture,
    again: PanelPicture | None,
    limits: SystemCheckConfig,
    loss_share: float = 1,
) -> PanelComparison:
    """Each of a penetrant panel's defects must be as bright and as long as in the baseline picture.

    A line that may be that day's dirt counts only if a second good run, `again`, has shown it too.
    """
    if baseline.size_px != now.size_px:
        return PanelComparison(["the panel's picture is of another size than the baseline's"])
    if not (found := changes(baseline, now, limits.position_px)):
        return PanelComparison(
            ["the baseline's picture shows no line; make a new one, and give that as its reason"]
        )
    compared = PanelComparison()
    faults, lines = compared.faults, [each.defect for each in found]
    confirmed = changes(baseline, again, limits.position_px) if again else [None] * len(found)
    # A brighter lamp must not make up for weak penetrant, whereas a dimmer one excuses nothing.
    lamp = min(max(now.lamp / (baseline.lamp + baseline.grain), 1), BRIGHTER_LAMP)
    for each, second in zip(found, confirmed, strict=True):
        seen_twice = second and min(second.brightness, second.length) >= CONFIRMED
        # Dirt that touches a faint line upsets its measures, so until it is confirmed it need only be there.
        there = each.defect.height < STRONG * lines[0].height and each.brightness >= THERE
        if not seen_twice and (there or _may_be_dirt(each.defect, lines)):
            continue
        compared.note("brightness", each.brightness)
        compared.note("length", each.length if each.brightness >= LOST else 0)
        if loss := _loss(each, lamp, limits, loss_share):
            faults.append("the panel's defect at ({}, {}) {}".format(*each.defect.centre_px, loss))
    if faults and now.lamp < DIM_LAMP * baseline.lamp:
        faults.insert(
            0, f"the panel has {now.lamp / baseline.lamp:.0%} of its baseline light; check the lamp"
        )
    shown = [each.sharpness for each in found if each.brightness >= LOST]
    if not shown:
        faults.append("none of the panel's defects was found")
    elif median(shown) < SHARP:
        faults.append("the panel's defects are softer than the baseline's; check the focus")
    if median(each.brightness for each in found) > BRIGHTEST:
        faults.append("the panel's defects are over twice as bright as the baseline's; check the exposure")
    if not now.level <= BRIGHTEST * baseline.level + now.grain:
        faults.append("the panel's background is over twice as bright as the baseline's; check the wash")
    compared.note("background", (now.level + baseline.grain) / (baseline.level + baseline.grain))
    return compared


def known_defects(baseline: list[Indication]) -> list[Indication]:
    return [indication for indication in baseline if indication.certain]
