"""How the models and recipes in service change without a restart.

Every change is a revision in the records, so it outlives a restart and can be undone.
"""

import hashlib
import logging
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fluxglow.acceptance.fit import wall_misfits
from fluxglow.acceptance.recipe import Recipe
from fluxglow.artifacts.model import read_model_bytes
from fluxglow.domain.errors import FluxglowError, ModelError, RefusedError, SettingsError
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import NO_MODEL
from fluxglow.records.archive import archived_recipe, keep, keep_recipe
from fluxglow.records.changes import (
    Recipes,
    SetupRevision,
    add_revision,
    last_revision,
    last_revision_number,
    revision,
)
from fluxglow.records.database import Database
from fluxglow.records.evidence import model_facts
from fluxglow.records.facts import ASSISTED, set_fact
from fluxglow.runtime.workers import still_working
from fluxglow.station import admission
from fluxglow.station.alarms import Alarms
from fluxglow.station.config import StationTables
from fluxglow.station.in_service import Service, Setup
from fluxglow.station.models import Models
from fluxglow.station.qualifications import HOW_TO_QUALIFY, Qualifications
from fluxglow.station.recipe_files import RecipeFile, number_clashes, own_models, read_recipes

log = logging.getLogger(__name__)

_NO_RECIPES = Recipes(default=None, hashes={})
_NOTHING = SetupRevision(model=NO_MODEL, recipes=_NO_RECIPES, model_file=NO_MODEL, recipe_files=_NO_RECIPES)


class WrongWallError(ModelError):
    """The model's depths would be wrong for a recipe's tube."""


def _require_wall(state_dir: Path, model: str, recipe: Recipe) -> None:
    for cause in wall_misfits(recipe, model_facts(state_dir, model).wall_mm):
        raise WrongWallError(f"{cause.text}; train on a reference tube of {recipe.part_number}'s size")


class Setups:
    """May be used from any thread."""

    def __init__(self, config: StationTables, db: Database, alarms: Alarms) -> None:
        self._config, self._db, self._alarms = config, db, alarms
        self._changing = threading.Lock()
        self._faults: Mapping[str, str] = {}  # by part number, as the files were last read
        self._own_models: list[Path] = []  # likewise
        self.models = Models(config)
        self.current: Setup
        pipeline, refusal = admission.model_to_start_with(config, db)
        if pipeline:
            self.models.add(pipeline)
        self._take_files(self._last.model_file if refusal else self._take_configured(force=True), force=False)
        alarms.report("model", refusal)

    def reload(self, *, force: bool = False) -> None:
        with self._changing:
            # A qualification that has been withdrawn is so at once, even if the reload is refused for it.
            records = self._qualifications()
            self._serve(self._setup_of(self._last, records))
            records.require_known()
            before = self._faults
            self._take_files(self._take_configured(force=force), force=force)
            self._alarms.report("model", None)
            if new := [fault for key, fault in self._faults.items() if fault != before.get(key)]:
                raise RefusedError(f"{new[0]}. Its parts are held, and all else has been taken up")

    def use_model(self, name: str, part_number: str | None = None) -> None:
        with self._changing:
            last, key = self._last, self._key_of(part_number)
            live = self.current.services[key].model if key else last.model
            if (model := self._take(self._named(name), live, key=key)) == live:
                return
            records = self._qualifications()
            for own, service in self.current.services.items():
                if (
                    service.recipe
                    and service.qualification
                    and (own == key if key else service.model == live)
                ):
                    records.require(model, service.recipe)
            if key:
                if recipe := self.current.services[key].recipe:
                    _require_wall(self._db.state_dir, model, recipe)
                self._change(recipes=last.recipes.with_one(key, last.recipes.hashes[key], model))
            else:
                self._change(model=model)

    def shadow(self, name: str | None, part_number: str | None = None) -> None:
        with self._changing:
            last, key = self._last, self._key_of(part_number)
            live = self.current.services[key].model if key else last.model
            model = self._take(self._named(name), live, key=key) if name else None
            shadows = {own: each for own, each in (last.shadows | {key: model}).items() if own and each}
            self._adopt(last.model_copy(update={"shadows": shadows} if key else {"shadow": model}))

    def rollback(self, part_number: str | None = None) -> None:
        with self._changing:
            last, key = self._last, part_key(part_number or "")
            if (number := last.undos.get(key) if key else last.undo) is None:
                raise RefusedError("there is no earlier model or recipe to return to")
            earlier = revision(self._db, number)
            changes = {name: getattr(earlier, name) for name in ("model", "recipes", "undo", "undos")}
            if key:
                undos = {own: n for own, n in (last.undos | {key: earlier.undos.get(key)}).items() if n}
                recipes = last.recipes.with_one(key, *earlier.recipes.of(key))
                changes = {"recipes": recipes, "undo": last_revision_number(self._db), "undos": undos}
            self._adopt(last.model_copy(update=changes))

    @property
    def _last(self) -> SetupRevision:
        return last_revision(self._db) or _NOTHING

    def _key_of(self, part_number: str | None) -> str | None:
        """None for the station's own model."""
        if part_number is None and not self._last.model:
            raise RefusedError("each recipe here has its own model, so say which with recipe=PART_NUMBER")
        return part_key(part_number) if part_number and self.current.recipe(part_number) else None

    def _named(self, name: str) -> Path:
        if self._config.station.models_dir is None:
            raise RefusedError("station.models_dir is not set, so no command may name a model")
        return self._config.station.models_dir / name

    def _take_configured(self, *, force: bool) -> str:
        path, last = self._config.station.model, self._last
        return self._take(path, NO_MODEL if force else last.model, last.model_file) if path else NO_MODEL

    def _take(self, path: Path, live: str, known: str | None = None, key: str | None = None) -> str:
        """Archive a model file. Unless its hash is the `known` one, first try it in place of `live`."""
        still_working()
        data = read_model_bytes(path)
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 != known:
            # One that is loaded for another part number has yet to show that it suits this one.
            candidate = self.models.in_memory(sha256) or admission.admit_file(data, path, self._config)
            if live and live != sha256:
                admission.try_out(candidate, live, self._db, key)
            self.models.add(candidate)
        keep(self._db.state_dir, "model", data)
        return sha256

    def _own_model(self, file: RecipeFile, *, force: bool) -> str | None:
        last, path = self._last, file.recipe.model_beside(file.path)
        live = NO_MODEL if force else last.recipes.models.get(file.key, NO_MODEL)
        return self._take(path, live, last.recipe_files.models.get(file.key), file.key) if path else None

    def _take_files(self, model: str, *, force: bool) -> None:
        """Adopt whatever has changed in the configured files since they were last read."""
        own, last = self._config.station, self._last
        found, faults = read_recipes(own, last.file_keys), {}
        files, self._own_models = _NO_RECIPES, own_models(found)
        for file in found:
            try:
                if file.fault:
                    raise SettingsError(file.fault)
                taken = file.recipe.reference.sha256, self._own_model(file, force=force)
            except admission.NoSystemCheckError:
                raise
            except FluxglowError as error:
                # What was there stays on record, so that mending the file is no change.
                faults[file.key], (recipe, own_model) = str(error), last.recipe_files.of(file.key)
                taken = recipe or file.recipe.reference.sha256, own_model
            keep_recipe(own.state_dir, file.recipe)
            files = files.with_one(file.key, *taken)
        files = files.model_copy(update={"default": found[0].key if own.recipe else None})
        self._change(
            faults,
            model=model if model != last.model_file else last.model,
            recipes=last.recipes.updated(last.recipe_files, files),
            model_file=model,
            recipe_files=files,
            file_keys={file.path.name: file.recipe.part_number for file in found},
        )

    def _change(self, faults: Mapping[str, str] | None = None, **changes: object) -> None:
        """A change of what is in service can be undone, as a whole and for each part number."""
        last, number = self._last, last_revision_number(self._db)
        wanted = last.model_copy(update=changes)
        if (wanted.model, wanted.recipes) != (last.model, last.recipes):
            undos = last.undos | dict.fromkeys(wanted.recipes.differing(last.recipes), number)
            wanted = wanted.model_copy(update={"undo": number, "undos": undos if number else {}})
        self._adopt(wanted, faults)

    def _qualifications(self) -> Qualifications:
        records = Qualifications(self._config.station, self._db, self._own_models)
        records.keep()
        return records

    def _adopt(self, wanted: SetupRevision, faults: Mapping[str, str] | None = None) -> None:
        records, faults = self._qualifications(), self._faults if faults is None else faults
        records.require_known()
        setup = self._setup_of(wanted, records, faults)
        if self._config.station.require_qualification and not (
            setup.recipes or self._config.station.recipes_dir
        ):
            raise SettingsError("station.require_qualification needs a recipe: a model is qualified with one")
        if setup.default and (usual := setup.services[setup.default]).recipe and usual.model:
            records.require(usual.model, usual.recipe)
        if wanted.model:
            self.models.get(wanted.model)  # any other is loaded when its part comes
        self._serve(setup, wanted if wanted != last_revision(self._db) else None)
        self._faults = faults
        services = (setup.plain, *setup.services.values())
        self.models.keep_only(
            {each for service in services for each in (service.model, service.shadow) if each}
        )

    def _serve(self, setup: Setup, added: SetupRevision | None = None) -> None:
        with self._db.transaction():
            set_fact(self._db, ASSISTED, setup.assisted)
            if added:
                add_revision(self._db, added)
        self.current = setup
        broken = [each for each in setup.services.values() if each.fault and each.recipe]
        told = "; ".join(f"{each.recipe.part_number} is held: {each.fault}" for each in broken if each.recipe)
        self._alarms.report("recipes", told[:2000])

    def _setup_of(
        self, wanted: SetupRevision, records: Qualifications, faults: Mapping[str, str] | None = None
    ) -> Setup:
        state_dir, faults = self._db.state_dir, self._faults if faults is None else faults
        plain = self._service(None, wanted.model, wanted.shadow)
        methods = [model_facts(state_dir, wanted.model).method] if wanted.model else []
        services, lacking = {}, defaultdict(list)
        recipes = {key: archived_recipe(state_dir, sha256) for key, sha256 in wanted.recipes.hashes.items()}
        # The files may agree and these not, since a rollback or a fault keeps an old one in service.
        clashes = number_clashes(recipes, lambda key: recipes[key].part_number)
        for key, recipe in recipes.items():
            own = wanted.recipes.models.get(key)
            shared = not (own or recipe.model or key in faults)
            service = Service(recipe, fault=faults.get(key) or clashes.get(key))
            try:
                shadow = wanted.shadows.get(key, wanted.shadow if shared else None)
                service = self._service(
                    recipe, wanted.model if shared else own or NO_MODEL, shadow, service.fault
                )
                if service.model:
                    methods.append(model_facts(state_dir, service.model).method)
                    if methods[-1] != methods[0]:
                        raise ModelError(f"its model is not for {methods[0].upper()}, as this station is")
                    if methods[0] == "fpi":
                        admission.require_system_check(self._config)
                    _require_wall(state_dir, service.model, recipe)
                    standing = records.standing(service.model, recipe, self.models.get)
                    if isinstance(standing, str):
                        lacking[standing].append(recipe.part_number)
                    else:
                        service = replace(service, qualification=standing.reference)
            except admission.NoSystemCheckError:
                raise
            except FluxglowError as error:
                if isinstance(error, WrongWallError) and key == wanted.recipes.default:
                    raise
                service = Service(recipe, fault=service.fault or str(error))
            services[part_key(key)] = service
        told = [f"For {', '.join(numbers)}, {why}." for why, numbers in lacking.items()]
        if plain.model and not services:
            told.append(f"Set station.recipe, then {HOW_TO_QUALIFY}.")
        assisted = " ".join(told) if told and self._config.station.assists else None
        default = part_key(wanted.recipes.default) if wanted.recipes.default else None
        # Only a penetrant station can be taught, so one with no model at all is that.
        return Setup(methods[0] if methods else "fpi", plain, services, default, assisted)

    def _service(
        self, recipe: Recipe | None, model: str, shadow: str | None, fault: str | None = None
    ) -> Service:
        simulated = bool(model) and model_facts(self._db.state_dir, model).simulated
        try:
            if shadow and shadow != model:
                model_facts(self._db.state_dir, shadow)
                return Service(recipe, model, simulated, shadow, fault=fault)
        except FluxglowError as error:  # it has no say, so it may not stop a start
            log.warning("the shadow model is left out: %s", error)
        return Service(recipe, model, simulated, fault=fault)
