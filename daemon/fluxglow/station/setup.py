"""The model and recipes in service, and how they change without a restart.

Every change is a row in the records, so it outlives a restart and can be undone.
"""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.domain.message import Message
from fluxglow.domain.result import timestamp
from fluxglow.errors import FluxglowError, ModelError, SettingsError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.model import read_model_bytes
from fluxglow.records.archive import archived_pipeline, archived_recipe, keep, keep_recipe
from fluxglow.records.database import Database
from fluxglow.records.search import Query, find, image_paths
from fluxglow.station.config import StationConfig

log = logging.getLogger(__name__)


class RefusedError(FluxglowError):
    """The station will not do what was asked, and has changed nothing."""


class UnknownRecipeError(RefusedError):
    """A part names a recipe that the station does not have."""


class Recipes(Message):
    default: str | None  # a key of `hashes`
    hashes: dict[str, str]  # by part number, in lower case

    def updated(self, before: "Recipes", now: "Recipes") -> "Recipes":
        """With each change between two readings of the files, and no other: a rollback stands."""
        changed = {key for key in before.hashes | now.hashes if before.hashes.get(key) != now.hashes.get(key)}
        hashes = {key: sha256 for key, sha256 in self.hashes.items() if key not in changed}
        hashes |= {key: sha256 for key, sha256 in now.hashes.items() if key in changed}
        default = self.default if before.default == now.default else now.default
        default = default if default in hashes else now.default
        if default and default not in hashes:
            hashes[default] = now.hashes[default]
        return Recipes(default=default, hashes=hashes)


class Choice(Message):
    model: str
    recipes: Recipes
    shadow: str | None = None
    undo: int | None = None  # the row that a rollback returns to
    # The configured files as last read. Only a change in them overrides a swap or a rollback.
    model_file: str
    recipe_files: Recipes


@dataclass(frozen=True)
class Setup:
    inspector: InspectionPipeline
    shadow: InspectionPipeline | None
    default_recipe: Recipe | None
    recipes: list[Recipe]

    def recipe(self, wanted: str | int | None) -> Recipe | None:
        """By part number, or by the number that a PLC gives."""
        if not wanted:
            return self.default_recipe
        for recipe in self.recipes:
            if wanted == recipe.number or str(wanted).casefold() == recipe.part_number.casefold():
                return recipe
        raise UnknownRecipeError(
            f"there is no recipe {wanted}; put it in station.recipes_dir and send `reload`"
        )


def read_recipes(config: StationConfig) -> list[Recipe]:
    """The configured recipes, the default one first."""
    paths = [config.recipe] if config.recipe else []
    if config.recipes_dir:
        if not config.recipes_dir.is_dir():
            raise SettingsError(f"station.recipes_dir: {config.recipes_dir} is not a folder")
        paths += sorted(
            p for p in config.recipes_dir.iterdir() if p.suffix.lower() == ".toml" and p.name[0] != "."
        )
    return _distinct(list({recipe.source: recipe for recipe in map(load_recipe, paths)}.values()))


def _distinct(recipes: list[Recipe]) -> list[Recipe]:
    keys = [key for recipe in recipes for key in (recipe.part_number.casefold(), recipe.number) if key]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise SettingsError(f"two recipes are for {twice}; keep one, so that a part's limits are certain")
    return recipes


def admit(inspector: InspectionPipeline, config: StationConfig) -> InspectionPipeline:
    if inspector.model.manifest.simulated and not config.accept_simulated:
        raise ModelError(
            "the model was trained on simulated data; train on real parts, "
            "or for a trial set accept_simulated = true under [station]"
        )
    return inspector


def model_in_service(config: StationConfig, db: Database | None) -> InspectionPipeline:
    """What a start would load: the configured file, unless a command has put another in its place."""
    data = read_model_bytes(config.model)
    json = db.value("SELECT json FROM setups ORDER BY number DESC LIMIT 1") if db else None
    choice = Choice.model_validate_json(json) if json else None
    if choice and choice.model != choice.model_file == hashlib.sha256(data).hexdigest():
        return _swapped_in(choice.model, config)
    return admit(InspectionPipeline.parse(data, config.model), config)


def _swapped_in(sha256: str, config: StationConfig) -> InspectionPipeline:
    try:
        return admit(archived_pipeline(config.state_dir, sha256), config)
    except FluxglowError as error:
        raise ModelError(f"model {sha256[:12]}: {error}. A new file at station.model replaces it") from None


class Setups:
    """`current` may be read from any thread; one thread makes the changes."""

    def __init__(self, config: StationConfig, db: Database) -> None:
        self._config, self._db = config, db
        self._loaded: dict[str, InspectionPipeline] = {}
        self._number: int | None = db.value("SELECT max(number) FROM setups")
        self.current: Setup
        self.reload()

    def reload(self) -> None:
        last = self._choice(self._number) if self._number else None
        model = self._take(self._config.model, known=last.model_file if last else None)
        recipes = read_recipes(self._config)
        for recipe in recipes:
            keep_recipe(self._db.state_dir, recipe)
        hashes = {recipe.part_number.casefold(): recipe.reference.sha256 for recipe in recipes}
        files = Recipes(default=next(iter(hashes)) if self._config.recipe else None, hashes=hashes)
        if last is None:
            self._adopt(Choice(model=model, recipes=files, model_file=model, recipe_files=files))
            return
        changes: dict[str, object] = {}
        if model != last.model_file:
            changes |= {"model": model, "model_file": model}
        if files != last.recipe_files:
            changes |= {"recipes": last.recipes.updated(last.recipe_files, files), "recipe_files": files}
        self._change(**changes, **({"undo": self._number} if changes else {}))

    def use_model(self, name: str) -> None:
        model = self._take(self._named(name))
        if model != self.current.inspector.model.sha256:
            self._change(model=model, undo=self._number)

    def shadow(self, name: str | None) -> None:
        self._change(shadow=self._take(self._named(name)) if name else None)

    def rollback(self) -> None:
        undo = self._choice(self._number).undo
        if undo is None:
            raise RefusedError("there is no earlier model or recipe to return to")
        earlier = self._choice(undo)
        self._change(model=earlier.model, recipes=earlier.recipes, undo=earlier.undo)

    def _named(self, name: str) -> Path:
        if self._config.models_dir is None:
            raise RefusedError("station.models_dir is not set, so no command may name a model")
        return self._config.models_dir / name

    def _take(self, path: Path, known: str | None = None) -> str:
        """Verify a model file, unless its hash is the `known` one, and archive it."""
        data = read_model_bytes(path)
        sha256 = hashlib.sha256(data).hexdigest()
        if sha256 != known and sha256 not in self._loaded:
            inspector = admit(InspectionPipeline.parse(data, path), self._config)
            if self._loaded:
                self._try_out(inspector)
            self._loaded[sha256] = inspector
        keep(self._db.state_dir, "model", data)
        return sha256

    def _try_out(self, candidate: InspectionPipeline) -> None:
        """A model that can use none of the latest good images would stop the line."""
        method = self.current.inspector.model.manifest.method
        if candidate.model.manifest.method != method:
            raise RefusedError(f"the model is not for {method.upper()}, as this station is")
        usable = [result for result in find(self._db, Query(), 20) if result.measures]
        paths = [path for result in usable for path in image_paths(self._db, result).values()]
        reasons = []
        for path in paths[:3]:
            finding = candidate.inspect_file(path)
            if finding.measures:
                return
            reasons = finding.reasons
        if reasons:
            raise RefusedError(f"the model cannot use this station's latest images: {reasons[0]}")

    def _choice(self, number: int | None) -> Choice:
        return Choice.model_validate_json(self._db.value("SELECT json FROM setups WHERE number = ?", number))

    def _inspector(self, sha256: str) -> InspectionPipeline:
        return self._loaded.get(sha256) or _swapped_in(sha256, self._config)

    def _change(self, **changes: object) -> None:
        self._adopt(self._choice(self._number).model_copy(update=changes))

    def _adopt(self, choice: Choice) -> None:
        recipes = {
            key: archived_recipe(self._db.state_dir, each) for key, each in choice.recipes.hashes.items()
        }
        shadow = None
        try:
            shadow = (
                self._inspector(choice.shadow) if choice.shadow and choice.shadow != choice.model else None
            )
        except ModelError as error:
            log.warning(
                "the shadow model is left out: %s", error
            )  # it has no say, so it may not stop a start
        default = recipes[choice.recipes.default] if choice.recipes.default else None
        setup = Setup(self._inspector(choice.model), shadow, default, _distinct(list(recipes.values())))
        if self._number is None or choice != self._choice(self._number):
            sql = "INSERT INTO setups (time, json) VALUES (?, ?) RETURNING number"
            self._number = self._db.value(sql, timestamp(), choice.model_dump_json())
        self._loaded = {each.model.sha256: each for each in (setup.inspector, setup.shadow) if each}
        self.current = setup
