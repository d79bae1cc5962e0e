from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.acceptance.rules import judge
from fluxglow.acceptance.zones import place
from fluxglow.domain.result import Indication, Intervals
from fluxglow.domain.scene import Scene

SCALE = 0.125

EXAMPLE = Path(__file__).parents[3] / "deploy/examples/recipe.toml"


def mark(x, y, across, down, **fields):
    length, width = max(across, down), min(across, down)
    sizes = {"length_px": length, "width_px": width, "length_mm": length * SCALE, "width_mm": width * SCALE}
    return Indication(
        x_px=x + across // 2, y_px=y + down // 2, box_px=(x, y, across, down), score=0.9, **sizes | fields
    )


def flaw(depth, y=100, length=(4, 4), width=(0.5, 0.5), **fields):
    """A tube flaw, 4 mm long, in a 2 mm wall."""
    intervals = Intervals(length=length, width=width, depth=(depth - 0.1, depth + 0.1))
    return mark(100, y, 4, 32, depth_mm=depth, depth_percent=50 * depth, intervals_mm=intervals, **fields)


def judged(indications, zones=(), scale=SCALE, view=1, views=1, pose=None, drawn=None, **limits):
    """As a tube's scan if any indication has a depth, and as a photograph otherwise."""
    recipe = Recipe.model_validate({"part_number": "P", "views": views, "limits": limits, "zones": zones})
    tube = any(found.depth_mm for found in indications)
    placed = [place(zone, pose, drawn) for zone in recipe.zones_of(view)]
    scene = Scene(view=view, size_px=(600, 400), mm_per_px=scale, wraps=tube, zones=placed)
    return judge(indications, recipe, scene, "mfl" if tube else "fpi")
