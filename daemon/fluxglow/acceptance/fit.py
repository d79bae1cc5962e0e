"""Whether a recipe can be applied at all: with this model, and to this image."""

from collections.abc import Iterator

import numpy as np

from fluxglow.acceptance import causes
from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.cause import Cause
from fluxglow.domain.result import Method
from fluxglow.domain.scene import Scene

WHOLE_TUBE = 0.99  # the least share of its length that a scan must cover; an encoder is good to about 1%
SAME_WALL = 0.02  # a share: one gauge is written as 2.1 or 2.11 mm, and the next gauge is over 10% away


def wall_misfits(recipe: Recipe, model_wall_mm: float | None) -> Iterator[Cause]:
    """Signals and depths both go by the wall, so a model serves one."""
    if (
        recipe.tube
        and (wall := recipe.tube.wall_mm)
        and not abs((model_wall_mm or 0) - wall) <= SAME_WALL * wall
    ):
        trained = f"one of {model_wall_mm:g} mm" if model_wall_mm else "no stated wall"
        yield causes.WALL_MISMATCH(wall_mm=wall, trained=trained)


def model_misfits(
    recipe: Recipe, view: int, method: Method, mm_per_px: float | None, knows_landmarks: bool
) -> Iterator[Cause]:
    """Why this recipe could pass nothing in this view, whatever the image showed."""
    if not 1 <= view <= recipe.views:
        yield causes.NO_SUCH_VIEW(view=view)
    # An MFL model gives sizes in mm even if it has no scale, but not the distances between flaws.
    in_mm = any(
        each.on_neighbours if method == "mfl" else each.needs_scale for each in recipe.limits_of(view)
    )
    if mm_per_px is None and (in_mm or (recipe.tube and recipe.tube.length_mm)):
        yield causes.NO_SCALE()
    if recipe.tube and not knows_landmarks and (recipe.tube.landmarks_mm or method != "mfl"):
        yield causes.LANDMARKS_UNKNOWN()


def scale_doubts(recipe: Recipe, method: Method, only_scale: float | None) -> Iterator[Cause]:
    """`only_scale` is that of a model which has none for each view. A probe has no distance to vary."""
    limits = [recipe.limits, *(zone.limits for zone in recipe.zones if zone.limits)]
    unsaid = method == "fpi" and only_scale and recipe.views > 1 and not recipe.one_scale
    if unsaid and any(each.needs_scale for each in limits):
        yield causes.SCALE_UNCONFIRMED(views=recipe.views)


def image_misfits(recipe: Recipe, scene: Scene, knows_landmarks: bool) -> Iterator[Cause]:
    """What the recipe asks for, and this image does not show."""
    width, height = scene.size_px
    for zone in scene.zones:
        low, high = np.min(zone.polygon_px, axis=0), np.max(zone.polygon_px, axis=0)
        if not zone.ignore and ((low >= scene.size_px).any() or (high < 0).any()):
            yield causes.ZONE_OUTSIDE_IMAGE(zone=zone.name, width=width, height=height)
    # A model that knows landmarks measures the tube by them, at whatever speed it was scanned.
    if recipe.tube and recipe.tube.length_mm and scene.mm_per_px and not knows_landmarks:
        scanned = width * scene.mm_per_px
        if not scanned >= WHOLE_TUBE * recipe.tube.length_mm:
            yield causes.SHORTER_THAN_TUBE(scanned_mm=round(scanned), length_mm=recipe.tube.length_mm)
