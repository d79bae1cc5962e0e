"""Inspecting a recorded part again."""

from pathlib import Path

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.finding import Finding, combine, undecided
from fluxglow.domain.result import Result
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.archive import archived_recipe, verified
from fluxglow.records.database import Database
from fluxglow.records.evidence import image_path, verified_bytes
from fluxglow.records.journal import doubts_on
from fluxglow.records.search import image_paths


def archived_pipeline(state_dir: Path, sha256: str) -> InspectionPipeline:
    return InspectionPipeline.load(verified(state_dir, "model", sha256))


def replay(db: Database, result: Result, pipeline: InspectionPipeline) -> Finding | None:
    """What `pipeline` makes of the part's images, under its recipe. None if no image is kept."""
    if not image_paths(db, result):
        return None
    recipe = archived_recipe(db.state_dir, result.recipe.sha256) if result.recipe else None
    doubts = doubts_on(db, result.id)
    findings = {}
    for image in result.images:
        try:
            path = image_path(db, result, image)
            finding = pipeline.inspect(verified_bytes(path, image), path.name, recipe, image.view)
        except UnusableImageError as error:
            finding = undecided(error.cause)
        doubt = doubts.get(image.view)
        findings[image.view] = finding.with_identity_doubt(doubt) if doubt else finding
    return combine(findings, recipe.views if recipe else 1)
