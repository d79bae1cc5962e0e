"""What a result was made from: its images, checked against their hashes, and the facts of its model."""

import hashlib
import zipfile
from functools import lru_cache
from pathlib import Path

from pydantic import AliasPath, Field

from fluxglow.artifacts.model import MANIFEST
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.message import Message
from fluxglow.domain.result import ImageRef, Method, Result
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.imaging.layout import AS_STORED, ModelLayout
from fluxglow.records.archive import verified
from fluxglow.records.database import Database
from fluxglow.records.search import image_paths


class _View(Message):
    number: int | None = None
    black: float | None = Field(None, validation_alias=AliasPath("part", "masked", "segmenter", "black"))


class ModelFacts(Message):
    """A few fields of a manifest. These can be read even from a model that this version would not run."""

    format: int
    method: Method
    simulated: bool
    variant: str
    software: str
    mm_per_px: float | None
    view_scales: dict[int, float] = {}
    baseline: dict[str, tuple[float, float]]
    layout: ModelLayout = AS_STORED
    polarity: str | None = Field(None, validation_alias=AliasPath("settings", "search", "polarity"))
    wall_mm: float | None = Field(None, validation_alias=AliasPath("settings", "wall_mm"))
    views: list[_View] = Field([], validation_alias=AliasPath("settings", "views"))

    def is_masked(self, view: int) -> bool:
        """Its outline in that view was learnt from a part mask."""
        return any(each.black and each.number in (None, view) for each in self.views)


@lru_cache(256)
def model_facts(state_dir: Path, sha256: str) -> ModelFacts:
    with zipfile.ZipFile(verified(state_dir, "model", sha256)) as archive:
        return ModelFacts.model_validate_json(archive.read(MANIFEST))


def image_path(db: Database, result: Result, image: ImageRef) -> Path:
    if image.sha256 is None:
        raise UnusableImageError("no image was stored")
    path = image_paths(db, result).get(image.view)
    if path is None:
        raise UnusableImageError("the image has been deleted, as keep_passed_days allows")
    if not path.is_file():
        raise UnusableImageError("the image is missing from the state folder")
    return path


def verified_bytes(path: Path, image: ImageRef) -> bytes:
    data = read_image_bytes(path)
    if hashlib.sha256(data).hexdigest() != image.sha256:
        raise UnusableImageError("the stored image has been altered since it was inspected")
    return data
