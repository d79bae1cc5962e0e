"""Which models and recipes a station may take into service."""

import hashlib
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.domain.identity import part_key
from fluxglow.errors import FluxglowError, ModelError, RefusedError, SettingsError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.model import read_model_bytes
from fluxglow.records.changes import last_revision_number, revision
from fluxglow.records.database import Database
from fluxglow.records.replay import archived_pipeline
from fluxglow.records.search import Query, find, image_paths
from fluxglow.station.config import StationConfig, StationTables

# A new model is tried on this many usable images, from among this many of the latest results.
TRIAL_IMAGES, TRIAL_RESULTS = 3, 20


def read_recipes(config: StationConfig) -> list[Recipe]:
    """The configured recipes, the default one first."""
    paths = [config.recipe] if config.recipe else []
    if config.recipes_dir:
        if not config.recipes_dir.is_dir():
            raise SettingsError(f"station.recipes_dir: {config.recipes_dir} is not a folder")
        paths += sorted(
            p for p in config.recipes_dir.iterdir() if p.suffix.lower() == ".toml" and p.name[0] != "."
        )
    return distinct(list({recipe.source: recipe for recipe in map(load_recipe, paths)}.values()))


def distinct(recipes: list[Recipe]) -> list[Recipe]:
    keys = [key for recipe in recipes for key in (part_key(recipe.part_number), recipe.number) if key]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise SettingsError(f"two recipes are for {twice}; keep one, so that a part's limits are certain")
    return recipes


def admit(pipeline: InspectionPipeline, config: StationTables) -> InspectionPipeline:
    own = config.station
    if own.accept_simulated:
        return pipeline
    if pipeline.model.manifest.simulated:
        raise ModelError(
            "the model was trained on simulated data; train on real parts, "
            "or for a trial set accept_simulated = true under [station]"
        )
    if pipeline.examiner.needs_system_check and not (config.system_check or own.without_system_check):
        raise ModelError(
            "with this model, a dead system gives an image like a sound part's; add a [system_check] table, "
            "or accept that risk with without_system_check = true under [station]"
        )
    return pipeline


def admit_archived(sha256: str, config: StationTables) -> InspectionPipeline:
    try:
        return admit(archived_pipeline(config.station.state_dir, sha256), config)
    except FluxglowError as error:
        raise ModelError(f"model {sha256[:12]}: {error}. A new file at station.model replaces it") from None


def try_out(candidate: InspectionPipeline, live: InspectionPipeline, db: Database) -> None:
    """A model that can use none of the latest good images would stop the line."""
    remedy = "if the station itself has been changed, reload with force=true"
    method = live.model.manifest.method
    if candidate.model.manifest.method != method:
        raise RefusedError(f"the model is not for {method.upper()}, as this station is; {remedy}")
    usable = [result for result in find(db, Query(), TRIAL_RESULTS) if result.measures]
    paths = [path for result in usable for path in image_paths(db, result).values()]
    reasons = []
    for path in paths[:TRIAL_IMAGES]:
        finding = candidate.inspect_file(path)
        if finding.measures:
            return
        reasons = finding.reasons
    if reasons:
        raise RefusedError(f"the model cannot use this station's latest images ({reasons[0]}); {remedy}")


def admit_file(data: bytes, path: Path, config: StationTables) -> InspectionPipeline:
    return admit(InspectionPipeline.parse(data, path), config)


def model_to_start_with(config: StationTables, db: Database | None) -> tuple[InspectionPipeline, str | None]:
    """Also why the configured file is refused, if it is: a start takes no file that `reload` would not."""
    path = config.station.model
    data = read_model_bytes(path)
    sha256 = hashlib.sha256(data).hexdigest()
    last = revision(db, number) if db and (number := last_revision_number(db)) else None
    if not (db and last) or last.model == sha256:
        return admit_file(data, path, config), None
    if last.model_file == sha256:  # a command has put another in its place
        return admit_archived(last.model, config), None
    try:
        live = admit_archived(last.model, config)
    except ModelError:
        return admit_file(data, path, config), None
    try:
        candidate = admit_file(data, path, config)
        try_out(candidate, live, db)
    except (ModelError, RefusedError) as error:
        return live, f"{path.name} is refused, and model {last.model[:12]} stays in service: {error}"
    return candidate, None
