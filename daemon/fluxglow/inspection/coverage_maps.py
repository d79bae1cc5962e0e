"""A model's coverage under a recipe, in words and as a picture for each view."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fluxglow.acceptance.causes import COVER_TOO_SMALL, SURFACE_NOT_COVERED
from fluxglow.acceptance.coverage import Coverage, patches, resolution_warning
from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.cause import Cause
from fluxglow.domain.frame import Pixels
from fluxglow.domain.planes import unpacked
from fluxglow.imaging.picture import png
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.examiner import FpiExaminer
from fluxglow.runtime.files import write_atomic

LONGEST_SIDE = 1400  # of a picture; a larger frame is reduced by a whole factor
# Three of Okabe and Ito's colours, which stay apart for the colour-blind.
INSPECTABLE, NAMED, GAP, UNMAPPED = (0, 158, 115), (86, 180, 233), (213, 94, 0), (110, 110, 110)
LEGEND = (
    "Green is inspectable, and darker where the light is poorer. Blue is excluded or left to another view. "
    "Orange is neither, and holds the part. Grey is not mapped."
)


@dataclass(frozen=True)
class ViewCoverage:
    view: int
    lines: list[str]
    png: bytes
    covered: bool | None  # None if it was not mapped


def _picture(coverage: Coverage) -> Pixels:
    """With the part as it lies in the picture that the zones were drawn on, or else in its usual place."""
    cells = np.zeros((*coverage.surface.shape, 3))
    cells[coverage.surface] = INSPECTABLE
    cells *= 0.45 + 0.55 * np.minimum(unpacked(coverage.map.light) / 100, 1)[..., None]
    for _, named in coverage.named:
        cells[named & coverage.surface] = NAMED
    for gap in coverage.gaps:
        cells[gap] = GAP
    size, side = coverage.map.size_px, coverage.map.cell_px
    factor = -(-max(size) // LONGEST_SIDE)
    to_frame = np.array([[side, 0, (side - 1) / 2], [0, side, (side - 1) / 2], [0, 0, 1]])
    matrix = (coverage.drawn.matrix if coverage.drawn else np.eye(2, 3)) @ to_frame / factor
    reduced = (size[0] // factor, size[1] // factor)
    return cv2.warpAffine(cells.astype(np.uint8), matrix, reduced, flags=cv2.INTER_NEAREST)


def _lines(coverage: Coverage, name: str, gaps: list[Cause]) -> Iterator[str]:
    weak = np.any([np.zeros_like(coverage.weak), *patches(coverage.weak, coverage.surface)], axis=0)
    yield f"{name}: {coverage.percent(~weak):g}% of the surface is inspectable."
    for zone, cells in coverage.named:
        how = f"left to view {zone.covered_by}" if zone.covered_by else "excluded"
        yield f"  Zone {zone.name}, {coverage.percent(cells):g}% of the surface, is {how}."
    yield from (f"  Every part will be held: {cause.text}." for cause in gaps)


def coverage_of(pipeline: InspectionPipeline, recipe: Recipe | None) -> Iterator[ViewCoverage]:
    """For each view of the recipe, or with none of the model. An MFL model has none."""
    if not isinstance(pipeline.examiner, FpiExaminer):
        return
    known = pipeline.examiner.settings.views
    for view in sorted(
        {each.number or 1 for each in known}.union(range(1, recipe.views + 1) if recipe else ())
    ):
        name, maps = f"Coverage of view {view}", pipeline.coverage(recipe, view)
        if maps:
            gaps = [pipeline.gaps(each, recipe) for each in maps]
            lines = [line for each, own in zip(maps, gaps, strict=True) for line in _lines(each, name, own)]
            scale = pipeline.model.manifest.scale_of(view)
            if recipe and (warning := resolution_warning(recipe, view, scale)):
                lines.append(f"  Warning: {warning}")
            worst = max(maps, key=lambda each: len(each.gaps))
            yield ViewCoverage(view, lines, png(_picture(worst)), not any(gaps))
        else:
            usable = next((each for each in known if each.number == view), known[0]).usable
            factor = -(-max(usable.width[1], usable.height[1]) // LONGEST_SIDE)
            blank = np.full((usable.height[1] // factor, usable.width[1] // factor, 3), UNMAPPED, np.uint8)
            why = "A map needs the default method, bright indications, and frames of one size in that view."
            yield ViewCoverage(view, [f"{name}: this model has no map of it. {why}"], png(blank), None)


def write_coverage(model: Path, recipe: Recipe | None, folder: Path) -> Iterator[str]:
    """Puts each view's map in `folder`, and yields what is to be told of them and of the recipe."""
    pipeline = InspectionPipeline.load(model)
    for each in coverage_of(pipeline, recipe):
        picture = folder / f"{model.name.removesuffix('.model')}.coverage-{each.view}.png"
        write_atomic(picture, each.png)  # even a blank one, so that no earlier model's map is left
        yield from each.lines
        if each.covered is not None:
            yield f"  Its map is {picture}"
    misfits = [*pipeline.misfits(recipe), *pipeline.scale_doubts(recipe)] if recipe else []
    told = {SURFACE_NOT_COVERED.code, COVER_TOO_SMALL.code}
    for text in dict.fromkeys(cause.text for cause in misfits if cause.code not in told):
        yield f"Warning: the recipe does not suit the model: {text}."
