"""Which models a station may take into service."""

import hashlib
from itertools import islice
from pathlib import Path

from fluxglow.artifacts.model import read_model_bytes
from fluxglow.domain.errors import FluxglowError, ModelError, RefusedError
from fluxglow.domain.identity import Identity
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.archive import archived_recipe
from fluxglow.records.changes import last_revision
from fluxglow.records.database import Database
from fluxglow.records.evidence import model_facts
from fluxglow.records.replay import archived_pipeline
from fluxglow.records.search import Query, find, image_paths
from fluxglow.station.config import StationTables

# A new model is tried on this many usable images, from among this many of the latest results.
TRIAL_IMAGES, TRIAL_RESULTS = 3, 200


class NoSystemCheckError(ModelError):
    """The model is sound, and the station's configuration is at fault."""


def require_system_check(config: StationTables) -> None:
    if not (config.system_check or config.station.without_system_check or config.station.accept_simulated):
        raise NoSystemCheckError(
            "with this model, a dead system gives an image like a sound part's; add a [system_check] table, "
            "or accept that risk with without_system_check = true under [station]"
        )


def admit(pipeline: InspectionPipeline, config: StationTables) -> InspectionPipeline:
    own = config.station
    if own.accept_simulated:
        return pipeline
    if pipeline.model.manifest.simulated:
        raise ModelError(
            "the model was trained on simulated data; train on real parts, "
            "or for a trial set accept_simulated = true under [station]"
        )
    if pipeline.examiner.needs_system_check:
        require_system_check(config)
    return pipeline


def admit_archived(sha256: str, config: StationTables) -> InspectionPipeline:
    try:
        return admit(archived_pipeline(config.station.state_dir, sha256), config)
    except NoSystemCheckError:
        raise
    except FluxglowError as error:
        raise ModelError(f"model {sha256[:12]}: {error}. A new model file replaces it") from None


def try_out(candidate: InspectionPipeline, live: str, db: Database, key: str | None = None) -> None:
    """A model that can use none of the `live` one's latest good images would stop the line.

    One that is to serve a single part number, `key`, is tried on the images of that part number alone.
    """
    remedy = "if the station itself has been changed, reload with force=true"
    method = model_facts(db.state_dir, live).method
    if candidate.model.manifest.method != method:
        raise RefusedError(f"the model is not for {method.upper()}, as this station is; {remedy}")
    latest = (
        each for each in find(db, Query(), TRIAL_RESULTS) if key in (None, Identity.of(each).part_number)
    )
    usable = [each for each in latest if each.measures and each.model.sha256 == live]
    images = ((each, *image) for each in usable for image in image_paths(db, each).items())
    reasons = []
    for result, view, path in islice(images, TRIAL_IMAGES):
        recipe = archived_recipe(db.state_dir, result.recipe.sha256) if result.recipe else None
        finding = candidate.inspect_file(path, recipe, view)
        if finding.measures:
            return
        reasons = finding.reasons
    if reasons:
        raise RefusedError(f"the model cannot use this station's latest images ({reasons[0]}); {remedy}")


def admit_file(data: bytes, path: Path, config: StationTables) -> InspectionPipeline:
    return admit(InspectionPipeline.parse(data, path), config)


def model_to_start_with(
    config: StationTables, db: Database | None
) -> tuple[InspectionPipeline | None, str | None]:
    """Also why the configured file is refused, if it is: a start takes no file that `reload` would not."""
    if (path := config.station.model) is None:
        return None, None
    data = read_model_bytes(path)
    sha256 = hashlib.sha256(data).hexdigest()
    last = last_revision(db) if db else None
    if not (db and last and last.model) or last.model == sha256:
        return admit_file(data, path, config), None
    if last.model_file == sha256:  # a command has put another in its place
        return admit_archived(last.model, config), None
    try:
        live = admit_archived(last.model, config)
    except ModelError:
        return admit_file(data, path, config), None
    try:
        candidate = admit_file(data, path, config)
        try_out(candidate, last.model, db)
    except (ModelError, RefusedError) as error:
        return live, f"{path.name} is refused, and model {last.model[:12]} stays in service: {error}"
    return candidate, None
