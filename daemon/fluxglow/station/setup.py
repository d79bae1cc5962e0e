"""The model and recipes in service, and how they change without a restart.

Every change is a revision in the records, so it outlives a restart and can be undone.
"""

import hashlib
import logging
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import QualificationRef
from fluxglow.errors import ModelError, RefusedError, UnknownRecipeError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.model import read_model_bytes
from fluxglow.records.archive import archived_recipe, keep, keep_recipe
from fluxglow.records.changes import Recipes, SetupRevision, add_revision, last_revision_number, revision
from fluxglow.records.database import Database
from fluxglow.records.facts import ASSISTED, set_fact
from fluxglow.station import admission
from fluxglow.station.alarms import Alarms
from fluxglow.station.config import StationTables
from fluxglow.station.qualifications import HOW_TO_QUALIFY, Qualifications

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setup:
    pipeline: InspectionPipeline
    shadow: InspectionPipeline | None
    default_recipe: Recipe | None
    recipes: list[Recipe]
    qualifications: Mapping[str, QualificationRef] = field(default_factory=dict)  # by their recipes' hashes
    assisted: str | None = None  # for people: which parts wait for an inspector, and how to qualify

    def recipe(self, wanted: str | int | None) -> Recipe | None:
        """Text is a part number. An integer is a recipe's `number`, and never taken for a part number."""
        if not wanted:
            return self.default_recipe
        if recipe := self.find(wanted):
            return recipe
        raise UnknownRecipeError(
            f"there is no recipe {wanted}; put it in station.recipes_dir and send `reload`"
        )

    def find(self, wanted: str | int) -> Recipe | None:
        key = part_key(wanted) if isinstance(wanted, str) else wanted
        return next((each for each in self.recipes if key in (each.number, part_key(each.part_number))), None)

    def qualification(self, recipe: Recipe | None) -> QualificationRef | None:
        return self.qualifications.get(recipe.reference.sha256) if recipe else None


class Setups:
    """May be used from any thread."""

    def __init__(self, config: StationTables, db: Database, alarms: Alarms) -> None:
        self._config, self._db, self._alarms = config, db, alarms
        self._changing = threading.Lock()
        pipeline, refusal = admission.model_to_start_with(config, db)
        self._loaded = {pipeline.model.sha256: pipeline}
        self.current = Setup(pipeline, None, None, [])
        self._take_files(self._last.model_file if refusal else self._take_configured(force=True))
        alarms.report("model", refusal)

    def reload(self, *, force: bool = False) -> None:
        with self._changing:
            # A qualification that has been withdrawn is so at once, even if the reload is refused for it.
            self._serve(self.current, self._qualifications())
            self._take_files(self._take_configured(force=force))
            self._alarms.report("model", None)

    def use_model(self, name: str) -> None:
        with self._changing:
            model = self._take(self._named(name))
            if model != self.current.pipeline.model.sha256:
                self._change(model=model, undo=last_revision_number(self._db))

    def shadow(self, name: str | None) -> None:
        with self._changing:
            self._change(shadow=self._take(self._named(name)) if name else None)

    def rollback(self) -> None:
        with self._changing:
            if self._last.undo is None:
                raise RefusedError("there is no earlier model or recipe to return to")
            earlier = revision(self._db, self._last.undo)
            self._change(model=earlier.model, recipes=earlier.recipes, undo=earlier.undo)

    @property
    def _last(self) -> SetupRevision:
        return revision(self._db, last_revision_number(self._db) or 0)

    def _take_files(self, model: str) -> None:
        """Adopt whatever has changed in the configured files since they were last read."""
        own = self._config.station
        recipes = admission.read_recipes(own)
        for recipe in recipes:
            keep_recipe(own.state_dir, recipe)
        hashes = {recipe.part_number.casefold(): recipe.reference.sha256 for recipe in recipes}
        files = Recipes(default=next(iter(hashes)) if own.recipe else None, hashes=hashes)
        if (number := last_revision_number(self._db)) is None:
            self._adopt(SetupRevision(model=model, recipes=files, model_file=model, recipe_files=files), None)
            return
        last = self._last
        changes: dict[str, object] = {}
        if model != last.model_file:
            changes |= {"model": model, "model_file": model}
        if files != last.recipe_files:
            changes |= {"recipes": last.recipes.updated(last.recipe_files, files), "recipe_files": files}
        self._change(**changes, **({"undo": number} if changes else {}))

    def _named(self, name: str) -> Path:
        if self._config.station.models_dir is None:
            raise RefusedError("station.models_dir is not set, so no command may name a model")
        return self._config.station.models_dir / name

    def _take_configured(self, *, force: bool) -> str:
        known = self._last.model_file if last_revision_number(self._db) else None
        return self._take(self._config.station.model, known, force=force)

    def _take(self, path: Path, known: str | None = None, *, force: bool = False) -> str:
        """Verify a model file, unless its hash is the `known` one, and archive it."""
        data = read_model_bytes(path)
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 != known and sha256 not in self._loaded:
            candidate = admission.admit_file(data, path, self._config)
            if not force:
                admission.try_out(candidate, self.current.pipeline, self._db)
            self._loaded[sha256] = candidate
        keep(self._db.state_dir, "model", data)
        return sha256

    def _pipeline(self, sha256: str) -> InspectionPipeline:
        return self._loaded.get(sha256) or admission.admit_archived(sha256, self._config)

    def _qualifications(self) -> Qualifications:
        records = Qualifications(self._config.station, self._db)
        records.keep()
        return records

    def _serve(self, setup: Setup, records: Qualifications, added: SetupRevision | None = None) -> None:
        standings = [(recipe, records.standing(setup.pipeline, recipe)) for recipe in setup.recipes]
        in_force = {r.reference.sha256: each.reference for r, each in standings if not isinstance(each, str)}
        lacking: dict[str, list[str]] = defaultdict(list)
        for recipe, why in standings:
            if isinstance(why, str):
                lacking[why].append(recipe.part_number)
        told = [f"For {', '.join(numbers)}, {why}." for why, numbers in lacking.items()]
        if not setup.recipes:
            told.append(f"Set station.recipe, then {HOW_TO_QUALIFY}.")
        assisted = " ".join(told) if told and self._config.station.assists else None
        with self._db.transaction():
            set_fact(self._db, ASSISTED, assisted)
            if added:
                add_revision(self._db, added)
        self.current = replace(setup, qualifications=in_force, assisted=assisted)

    def _change(self, **changes: object) -> None:
        self._adopt(self._last.model_copy(update=changes), self._last)

    def _adopt(self, wanted: SetupRevision, last: SetupRevision | None) -> None:
        by_key = {
            key: archived_recipe(self._db.state_dir, each) for key, each in wanted.recipes.hashes.items()
        }
        recipes, records = admission.distinct(list(by_key.values())), self._qualifications()
        records.require(wanted.model, recipes)
        shadow = None
        try:
            if wanted.shadow and wanted.shadow != wanted.model:
                shadow = self._pipeline(wanted.shadow)
        except ModelError as error:  # it has no say, so it may not stop a start
            log.warning("the shadow model is left out: %s", error)
        default = by_key[wanted.recipes.default] if wanted.recipes.default else None
        setup = Setup(self._pipeline(wanted.model), shadow, default, recipes)
        self._serve(setup, records, wanted if wanted != last else None)
        self._loaded = {each.model.sha256: each for each in (setup.pipeline, setup.shadow) if each}
