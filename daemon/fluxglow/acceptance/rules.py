"""From indications to a verdict."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fluxglow.acceptance.causes import INDICATION, MORE_INDICATIONS, RECIPE_MISFIT
from fluxglow.acceptance.geometry import Layout, overlap
from fluxglow.acceptance.neighbours import offences
from fluxglow.acceptance.recipe import Limits, Recipe, Zone
from fluxglow.acceptance.sizes import Ruling, Size, by_size, sternest
from fluxglow.domain.cause import Cause
from fluxglow.domain.result import Indication, Verdict, worst

MAX_REASONS = 8


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    causes: list[Cause]
    indications: list[Indication]  # each with its `verdict` and `rule`

    @property
    def reasons(self) -> list[str]:
        return [cause.text for cause in self.causes]


@dataclass(frozen=True)
class _Area:
    """A zone, or the rest of the image, and the indications that its limits apply to."""

    place: str  # as it is worded in a rule
    limits: Limits
    members: set[int]

    def worded(self, what: str, ruling: Ruling) -> Ruling:
        return Ruling(ruling.verdict, f"{what}{self.place}{': ' if ruling.rule else ''}{ruling.rule}")


def _locate(
    indications: list[Indication], general: Limits, zones: list[Zone], period: int | None
) -> tuple[list[_Area], dict[int, str]]:
    """The areas, and the ignored indications with their zone's name."""
    areas, elsewhere = [], set(range(len(indications)))
    ignored: dict[int, str] = {}
    for zone in zones:
        polygon = np.array(zone.corners, np.int32)
        lies = [overlap(found, polygon, period) for found in indications]
        inside = {index for index, how in enumerate(lies) if how == "inside"}
        if zone.limits is None:
            # Flux spreads: a signal that no one flaw explains may hide another that lies outside the area.
            inside = {index for index in inside if period is None or not indications[index].doubt}
            ignored |= dict.fromkeys(inside, zone.name)
        else:
            touching = {index for index, how in enumerate(lies) if how != "outside"}
            areas.append(_Area(f" in {zone.name}", zone.limits.under(general), touching))
        elsewhere -= inside
    for area in areas:
        area.members.difference_update(ignored)
    return [*areas, _Area("", general, elsewhere)], ignored


def _singly(indications: list[Indication], sizes: list[Size], area: _Area) -> Iterator[tuple[int, Ruling]]:
    for index in area.members:
        # Whether the model doubts the crack or its size, that size can neither clear nor condemn it.
        doubt = indications[index].doubt
        ruling = Ruling("review", doubt) if doubt else by_size(sizes[index], area.limits)
        yield index, area.worded(sizes[index].wording(sure=not doubt), ruling)


def _together(
    indications: list[Indication], areas: list[_Area], period: int | None, mm_per_px: float
) -> Iterator[tuple[int, Ruling]]:
    """A neighbour counts wherever it lies, unless it is ignored. A doubtful one holds the part up anyway."""
    judged = set().union(*(area.members for area in areas))
    sure = [index for index in sorted(judged) if not indications[index].doubt]
    areas = [area for area in areas if area.members and area.limits.on_neighbours]
    if len(sure) < 2 or not areas:
        return
    layout = Layout([indications[index] for index in sure], period)
    sizes = [Size.of(indications[index]) for index in sure]
    for area in areas:
        for members, what, ruling in offences(layout, sizes, area.limits, mm_per_px):
            worded = area.worded(what, ruling)
            yield from ((sure[member], worded) for member in members if sure[member] in area.members)


def _misfits(
    recipe: Recipe, view: int, shape: tuple[int, int], mm_per_px: float | None, sized_in_mm: bool
) -> Iterator[str]:
    """Why this recipe cannot pass anything in this image."""
    zones = [(zone, zone.limits) for zone in recipe.zones_of(view) if zone.limits]
    if not 1 <= view <= recipe.views:
        yield f"the recipe has no view {view}"
    every = (recipe.limits, *(limits for _, limits in zones))
    if mm_per_px is None and any(each.on_neighbours if sized_in_mm else each.needs_scale for each in every):
        yield "the recipe's limits are in mm, but the model has no scale; train it with mm_per_px"
    for zone, _ in zones:
        if (np.min(zone.corners, axis=0) >= shape[::-1]).any():
            yield f"zone {zone.name} lies outside this {shape[1]}x{shape[0]} image"
            break


def _causes(judged: list[Indication]) -> list[Cause]:
    """The gravest first, each once."""
    held = [found for found in judged if found.verdict != "pass"]
    held.sort(key=lambda found: (found.verdict != "fail", -(found.depth_mm or 0), -found.length_px))
    reasons = list(dict.fromkeys(found.rule for found in held))[:MAX_REASONS]
    more = sum(found.rule not in reasons for found in held)
    return [INDICATION(rule=rule) for rule in reasons] + [MORE_INDICATIONS(count=more)] * bool(more)


def judge(
    indications: list[Indication],
    recipe: Recipe | None,
    *,
    view: int,
    shape: tuple[int, int],
    mm_per_px: float | None,
    sized_in_mm: bool = False,
) -> Judgement:
    """Apply `recipe` to one view of `shape` (height, width). Without a recipe, every crack fails the part.

    With `sized_in_mm`, the model gives mm even if it has no scale, as one trained on MFL dimensions does.
    """
    # Only a tube scan gives depths, and its last row lies beside its first.
    period = shape[0] if any(found.depth_mm is not None for found in indications) else None
    general, zones = (recipe.limits, recipe.zones_of(view)) if recipe else (Limits(), [])
    areas, ignored = _locate(indications, general, zones, period)
    sizes = [Size.of(found) for found in indications]
    rulings = {index: Ruling("pass", f"ignored in {name}") for index, name in ignored.items()}
    every = [each for area in areas for each in _singly(indications, sizes, area)]
    for index, ruling in [*every, *(_together(indications, areas, period, mm_per_px) if mm_per_px else ())]:
        rulings[index] = sternest(rulings.get(index, ruling), ruling)
    judged = [found.model_copy(update=rulings[index]._asdict()) for index, found in enumerate(indications)]
    misfits = list(_misfits(recipe, view, shape, mm_per_px, sized_in_mm)) if recipe else []
    verdict = worst(["review" if misfits else "pass", *(found.verdict for found in judged)])
    return Judgement(verdict, [*(RECIPE_MISFIT(problem=each) for each in misfits), *_causes(judged)], judged)
