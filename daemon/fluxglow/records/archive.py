"""A copy of every model and recipe that a station has used, by hash, so that old results can be replayed."""

import hashlib
from pathlib import Path
from typing import Literal

from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.artifacts.qualification import SUFFIX, Qualification, QualificationError, parse_qualification
from fluxglow.records.database import RecordsError
from fluxglow.runtime.files import write_atomic

Kind = Literal["model", "recipe", "drawing"]

_PLACES = {"model": "models/{}.model", "recipe": "recipes/{}.toml", "drawing": "recipes/{}.picture"}
QUALIFICATIONS = "qualifications"


def archived(state_dir: Path, kind: Kind, sha256: str) -> Path:
    return state_dir / _PLACES[kind].format(sha256)


def intact(path: Path, sha256: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except OSError:
        return False


def keep(state_dir: Path, kind: Kind, data: bytes) -> None:
    sha256 = hashlib.sha256(data).hexdigest()
    path = archived(state_dir, kind, sha256)
    if not intact(path, sha256):
        write_atomic(path, data)


def keep_recipe(state_dir: Path, recipe: Recipe) -> None:
    for drawing in recipe.drawings.values():
        keep(state_dir, "drawing", drawing.data)
    keep(state_dir, "recipe", recipe.source)


def verified(state_dir: Path, kind: Kind, sha256: str) -> Path:
    path = archived(state_dir, kind, sha256)
    if not intact(path, sha256):
        raise RecordsError(f"{path} is missing or altered; restore it from a backup")
    return path


def archived_recipe(state_dir: Path, sha256: str) -> Recipe:
    return load_recipe(
        verified(state_dir, "recipe", sha256), lambda each: verified(state_dir, "drawing", each).read_bytes()
    )


def _qualification(state_dir: Path, name: str) -> Path:
    return state_dir / QUALIFICATIONS / f"{name}{SUFFIX}"


def qualification_intact(state_dir: Path, name: str) -> bool:
    path = _qualification(state_dir, name)
    try:
        return parse_qualification(path.read_bytes(), path).reference.id == name
    except (OSError, QualificationError):
        return False


def keep_qualification(state_dir: Path, record: Qualification) -> None:
    if not qualification_intact(state_dir, record.reference.id):
        write_atomic(_qualification(state_dir, record.reference.id), record.to_bytes())
