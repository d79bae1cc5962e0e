"""From indications to a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fluxglow.acceptance import causes
from fluxglow.acceptance.geometry import Hulls, Surface, overlap
from fluxglow.acceptance.neighbours import groups, lines_and_crowds
from fluxglow.acceptance.recipe import Limits, Recipe
from fluxglow.acceptance.sizes import Size, SizeRuling, as_pore, by_size, sternest
from fluxglow.domain.cause import Cause
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Indication, Method, worst
from fluxglow.domain.scene import Scene

MAX_REASONS = 8
MAX_MARKS = 100  # that a result lists; a spattered part may have thousands, and any one holds it


@dataclass(frozen=True)
class _Area:
    """A zone, or the rest of the image, and the indications that its limits apply to."""

    place: str  # as it is worded in a rule
    limits: Limits
    members: set[int]

    def worded(self, what: str, ruling: SizeRuling) -> SizeRuling:
        return SizeRuling(ruling.verdict, f"{what}{self.place}{': ' if ruling.rule else ''}{ruling.rule}")


def _in_doubt(found: Indication) -> bool:
    return bool(found.doubt) or not found.certain


def _locate(
    indications: Sequence[Indication], recipe: Recipe | None, scene: Scene, surface: Surface
) -> tuple[list[_Area], dict[int, str]]:
    """The areas, and the ignored indications with their zone's name."""
    general, zones = (recipe.limits, recipe.zones_of(scene.view)) if recipe else (Limits(), [])
    areas, elsewhere = [], set(range(len(indications)))
    ignored: dict[int, str] = {}
    for zone, placed in zip(zones, scene.zones, strict=True):
        lies = [overlap(found, placed, surface) for found in indications]
        inside = {index for index, how in enumerate(lies) if how == "inside"}
        if zone.ignore:
            # Flux spreads: a signal that no one flaw explains may hide another that lies outside the area.
            inside = {index for index in inside if not (surface.scanned and _in_doubt(indications[index]))}
            ignored |= dict.fromkeys(inside, zone.name)
        else:
            touching = {index for index, how in enumerate(lies) if how != "outside"}
            areas.append(_Area(f" in {zone.name}", (zone.limits or Limits()).under(general), touching))
        elsewhere -= inside
    for area in areas:
        area.members.difference_update(ignored)
    return [*areas, _Area("", general, elsewhere)], ignored


def _singly(found: Indication, size: Size, area: _Area) -> SizeRuling:
    """A doubt never lets an indication pass, and only a certain flaw can fail."""
    doubted = [SizeRuling("review", found.doubt or "it may be no flaw")] if _in_doubt(found) else []
    if found.kind == "mark":
        sized = [as_pore(size, area.limits)]
    else:
        sized = [by_size(size, area.limits)] if found.certain else []
    return area.worded(size.wording(sure=found.certain), sternest(*doubted, *sized))


def _together(
    indications: Sequence[Indication], sizes: list[Size], areas: list[_Area], surface: Surface
) -> Iterator[tuple[int, SizeRuling]]:
    """A neighbour counts wherever it lies, unless it is ignored."""
    judged = sorted(set().union(*(area.members for area in areas)))
    areas = [area for area in areas if area.members and area.limits.on_neighbours]
    if len(judged) < 2 or not areas or not surface.mm_per_px:
        return
    layout = Hulls(indications, surface)
    sure = [index for index in judged if indications[index].kind != "mark" and indications[index].certain]
    for area in areas:
        for members, what, ruling in (
            *groups(layout, sizes, sure, area.limits),
            *lines_and_crowds(layout, sizes, sure, judged, area.limits),
        ):
            worded = area.worded(what, ruling)
            yield from ((member, worded) for member in members if member in area.members)


def _cause(found: Indication) -> Cause:
    kind = causes.POSSIBLE_PORE if found.kind == "mark" else causes.DOUBTFUL_INDICATION
    kind = causes.REJECTABLE_INDICATION if found.verdict == "fail" else kind
    return kind(rule=found.rule, x_px=found.x_px, y_px=found.y_px)


def _gravity(found: Indication) -> tuple[bool, bool, float, float]:
    return found.verdict == "fail", found.kind != "mark", found.depth_mm or 0, found.length_px


def _causes(judged: list[Indication]) -> list[Cause]:
    """The gravest first, and each rule once."""
    held = sorted((found for found in judged if found.verdict != "pass"), key=_gravity, reverse=True)
    named: dict[str, Indication] = {}
    for found in held:
        if len(named) < MAX_REASONS:
            named.setdefault(found.rule, found)
    more = sum(found.rule not in named for found in held)
    return [_cause(found) for found in named.values()] + [causes.MORE_INDICATIONS(count=more)] * bool(more)


def judge(indications: Sequence[Indication], recipe: Recipe | None, scene: Scene, method: Method) -> Finding:
    """Apply `recipe` to one view, whose `scene` has its zones in place. Without one, every crack fails.

    An indication of the kind `mark` is listed in the finding only if it holds the part up.
    """
    surface = Surface.of(scene, method)
    areas, ignored = _locate(indications, recipe, scene, surface)
    sizes = [Size.of(found, method) for found in indications]
    rulings = {index: SizeRuling("pass", f"ignored in {name}") for index, name in ignored.items()}
    singly = [(i, _singly(indications[i], sizes[i], area)) for area in areas for i in area.members]
    for index, ruling in [*singly, *_together(indications, sizes, areas, surface)]:
        rulings[index] = sternest(rulings.get(index, ruling), ruling)
    judged = [found.model_copy(update=rulings[index]._asdict()) for index, found in enumerate(indications)]
    marks = [found for found in judged if found.kind == "mark" and found.verdict != "pass"]
    listed = [found for found in judged if found.kind != "mark"]
    listed += sorted(marks, key=_gravity, reverse=True)[:MAX_MARKS]
    verdict = worst(["pass", *(found.verdict for found in judged)])
    return Finding(verdict, _causes(judged), listed, scenes=[scene])
