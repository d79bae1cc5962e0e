"""The recipes as their files stand. One in `recipes_dir` that is wrong spoils no other."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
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


def own_models(config: StationConfig) -> Iterator[Path]:
    """The model files that recipes name. It reads none of their pictures, and skips a wrong recipe."""
    listed = _paths_in(config.recipes_dir) if config.recipes_dir and config.recipes_dir.is_dir() else []
    for path in filter(None, (config.recipe, *listed)):
        with suppress(SettingsError):
            recipe = parse_settings(read_limited(path, MAX_BYTES, SettingsError), Recipe, path)
            if model := recipe.model_beside(path):
                yield model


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
        if file.key in chosen and chosen[file.key].recipe.source == file.recipe.source:
            continue  # the default recipe, met again in its folder
        number = file.recipe.number
        rivals = [e for e in chosen.values() if e.key == file.key or (number and e.recipe.number == number)]
        for each in (*rivals, file) if rivals else ():
            fault = (
                f"two recipes are for {file.recipe.part_number if rivals[0].key == file.key else number}, "
                f"{rivals[0].path.name} and {file.path.name}; keep one, so that a part's limits are certain"
            )
            chosen[each.key] = replace(chosen.get(each.key, each), fault=fault)
        chosen.setdefault(file.key, file)
    return list(chosen.values())
