"""Inspecting a recorded part again."""

from fluxglow.inspection import Finding, Inspector, combine, undecided
from fluxglow.records.archive import archived_recipe, intact
from fluxglow.records.database import Database
from fluxglow.records.search import image_paths
from fluxglow.result import Result


def replay(db: Database, result: Result, inspector: Inspector) -> Finding | None:
    """What `inspector` makes of the part's images, under its recipe. None if no image is kept."""
    paths = image_paths(db, result)
    if not paths:
        return None
    recipe = archived_recipe(db.state_dir, result.recipe.sha256) if result.recipe else None
    doubts = {
        row["view"]: row["doubt"] for row in db.rows("SELECT * FROM shots WHERE part_id = ?", result.id)
    }
    findings = {}
    for image in result.images:
        path = paths.get(image.view)
        if path is None or image.sha256 is None or not intact(path, image.sha256):
            findings[image.view] = undecided("the stored image is missing or altered")
            continue
        findings[image.view] = inspector.inspect_file(path, recipe, image.view).disowned(doubts[image.view])
    return combine(findings, recipe.views if recipe else 1)
