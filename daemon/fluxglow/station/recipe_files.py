"""The recipes as their files stand. One in `recipes_dir` that is wrong spoils no other."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from pydantic import Field

from fluxglow.acceptance.recipe import NO_MODEL_FILE, Recipe, load_recipe, parse_recipe
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.identity import part_key
from fluxglow.domain.message import Message
from fluxglow.domain.text import printable
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import MAX_BYTES, parse_settings
from fluxglow.station.config import StationConfig


@dataclass(frozen=True)
class RecipeFile:
    path: Path
    recipe: Recipe  # if the file is wrong, only as much as sends its parts here, to be held
    fault: str | None = None

    @property
    def key(self) -> str:
        return part_key(self.recipe.part_number)


class _Heading(Message):
    part_number: str = Field(min_length=1, max_length=100)
    number: int | None = Field(None, ge=1, le=65535)
    views: int = Field(1, ge=1, le=32)


def _stub(path: Path, known_as: str | None) -> Recipe:
    heading = _Heading(part_number=known_as or printable(path.stem)[:100])
    with suppress(SettingsError):
        heading = parse_settings(read_limited(path, MAX_BYTES, SettingsError), _Heading, path)
    # It has no model, so that not even a rollback to it can pass a part.
    fields = (heading.model_dump(exclude_none=True) | {"model": NO_MODEL_FILE}).items()
    return parse_recipe(
        "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in fields).encode(), path
    )


def _paths_in(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.suffix.lower() == ".toml" and p.name[0] != ".")


def own_models(files: Iterable[RecipeFile]) -> list[Path]:
    return [model for file in files if (model := file.recipe.model_beside(file.path))]


def number_clashes(recipes: Mapping[str, Recipe], name: Callable[[str], str]) -> dict[str, str]:
    """The fault of each one that shares its PLC number with another. `name` words a key of `recipes`."""
    faults = {}
    for (key, one), (other_key, other) in combinations(recipes.items(), 2):
        if one.number and one.number == other.number:
            faults[key] = faults[other_key] = (
                f"{name(key)} and {name(other_key)} both have number {one.number}, so a part's "
                "limits are not certain; give each its own number, and send `reload`"
            )
    return faults


def _in_folder(folder: Path, known: Mapping[str, str]) -> Iterator[RecipeFile]:
    if not folder.is_dir():
        raise SettingsError(f"station.recipes_dir: {folder} is not a folder")
    for path in _paths_in(folder):
        try:
            yield RecipeFile(path, load_recipe(path))
        except SettingsError as error:
            yield RecipeFile(path, _stub(path, known.get(path.name)), str(error))


def read_recipes(config: StationConfig, known: Mapping[str, str] | None = None) -> list[RecipeFile]:
    """One for each part number, the default first. `known` gives the part numbers of files by their names."""
    files = [RecipeFile(config.recipe, load_recipe(config.recipe))] if config.recipe else []
    files += _in_folder(config.recipes_dir, known or {}) if config.recipes_dir else []
    chosen: dict[str, RecipeFile] = {}
    for file in files:
        first = chosen.setdefault(file.key, file)
        if first.recipe.source != file.recipe.source:  # the default recipe may be met again in its folder
            fault = (
                f"two recipes are for {file.recipe.part_number}, {first.path.name} and {file.path.name}; "
                "keep one, so that a part's limits are certain"
            )
            chosen[file.key] = replace(first, fault=fault)
    recipes = {key: file.recipe for key, file in chosen.items()}
    clashes = number_clashes(recipes, lambda key: chosen[key].path.name)
    return [replace(file, fault=file.fault or clashes.get(key)) for key, file in chosen.items()]
