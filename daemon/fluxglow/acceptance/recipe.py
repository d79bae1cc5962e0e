"""A part number's acceptance limits and zones."""

import hashlib
from pathlib import Path

from pydantic import Field, PrivateAttr

from fluxglow.errors import SettingsError
from fluxglow.files import read_limited
from fluxglow.result import RecipeRef
from fluxglow.settings import MAX_BYTES, Strict, parse_settings


class Recipe(Strict):
    part_number: str = Field(min_length=1, max_length=100)
    revision: str = Field("", max_length=100)
    procedure: str = Field("", max_length=200)
    approver: str = Field("", max_length=100)
    number: int | None = Field(None, ge=1, le=65535)  # by which a PLC asks for it
    views: int = Field(1, ge=1, le=32)

    _source: bytes = PrivateAttr(b"")

    @property
    def source(self) -> bytes:
        """The file as it was read, which a station keeps with its records."""
        return self._source

    @property
    def reference(self) -> RecipeRef:
        return RecipeRef(
            part_number=self.part_number,
            revision=self.revision,
            procedure=self.procedure,
            sha256=hashlib.sha256(self._source).hexdigest(),
        )


def load_recipe(path: Path) -> Recipe:
    data = read_limited(path, MAX_BYTES, SettingsError)
    recipe = parse_settings(data, Recipe, path)
    recipe._source = data
    return recipe
