"""An evaluation broken down by the recipe's zones, as they were placed in each image."""

from collections.abc import Iterator
from dataclasses import dataclass

from fluxglow.acceptance.geometry import Surface, overlap
from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.result import Box, Method
from fluxglow_training.evaluation import Evaluation, ImageOutcome
from fluxglow_training.labelled import in_box

ELSEWHERE, UNPLACED = "elsewhere", "images that could not be examined"


@dataclass
class ZoneFigures:
    """Something that crosses a zone's edge counts on both sides of it."""

    zone: str
    flaws: int = 0
    found: int = 0
    wrongly_passed: int = 0  # flaws in images that were wrong passes
    largest_miss: float | None = None
    false_calls: int = 0


def _title(name: str, ignore: bool, view: int, recipe: Recipe) -> str:
    return f"{name}{f', view {view}' * (recipe.views > 1)}{' (ignored)' * ignore}"


def _zones_of(box: Box, image: ImageOutcome, recipe: Recipe, method: Method) -> Iterator[str]:
    if not (image.finding and image.finding.scenes):
        yield UNPLACED
        return
    scene = image.finding.scenes[0]
    lies = [(zone, overlap(in_box(box), zone, Surface.of(scene, method))) for zone in scene.zones]
    yield from {_title(zone.name, zone.ignore, scene.view, recipe) for zone, how in lies if how != "outside"}
    if all(how != "inside" for _, how in lies):
        yield ELSEWHERE


def by_zone(evaluation: Evaluation, recipe: Recipe | None, method: Method) -> list[ZoneFigures]:
    """Nothing, if the recipe has no zones."""
    if not (recipe and recipe.zones):
        return []
    titles = [_title(zone.name, zone.ignore, zone.view or 1, recipe) for zone in recipe.zones]
    rows = {title: ZoneFigures(title) for title in (*titles, ELSEWHERE, UNPLACED)}
    images = {image.image: image for image in evaluation.images}
    for crack in evaluation.cracks:
        for row in map(rows.__getitem__, _zones_of(crack.box_px, images[crack.image], recipe, method)):
            row.flaws += 1
            row.found += crack.found
            row.wrongly_passed += images[crack.image].wrong_pass
            if not crack.found and crack.size:
                row.largest_miss = max(row.largest_miss or 0, crack.size)
    for call in evaluation.false_calls:
        for title in _zones_of(call.box_px, images[call.image], recipe, method):
            rows[title].false_calls += 1
    return [row for row in rows.values() if row.zone != UNPLACED or row.flaws]
