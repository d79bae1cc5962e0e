"""What a recipe makes of flaws as they are labelled, which is the truth that a verdict is held against."""

from collections.abc import Sequence

from fluxglow.acceptance.recipe import Recipe
from fluxglow.acceptance.rules import judge
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Box, Indication, Method
from fluxglow_training.datasets.samples import MflLabel


def in_box(box: Box) -> Indication:
    """Something of which only the place is known."""
    x, y, width, height = box
    centre = {"x_px": x + width // 2, "y_px": y + height // 2}
    return Indication.model_validate(
        centre | {"box_px": box, "score": 1, "length_px": height, "width_px": width}
    )


def labelled_crack(box: Box, length: float, in_mm: bool) -> Indication:
    """A label's width is the brush's and not the crack's, so the crack is taken to be linear."""
    sizes = {"length_mm": length, "width_mm": 0.0} if in_mm else {"length_px": length, "width_px": 0.0}
    return in_box(box).model_copy(update=sizes)


def labelled_flaw(box: Box, flaw: MflLabel, wall_mm: float | None) -> Indication:
    sizes = {name: getattr(flaw, name) for name in ("kind", "length_mm", "width_mm", "depth_mm")}
    percent = 100 * flaw.depth_mm / wall_mm if flaw.depth_mm and wall_mm else None
    return in_box(box).model_copy(update=sizes | {"depth_percent": percent})


def recipe_allows(
    recipe: Recipe | None, flaws: Sequence[Indication], finding: Finding, method: Method
) -> bool:
    """Whether there are `flaws`, and all are within limits or ignored. `finding` has the zones in place."""
    if not (recipe and flaws and finding.scenes):
        return False
    return judge(flaws, recipe, finding.scenes[0], method).verdict == "pass"
