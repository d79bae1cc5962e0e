"""The record that `fluxglow qualify` writes, and how a station finds the one that is in force."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, Field, ValidationError

from fluxglow.domain.message import Message
from fluxglow.domain.result import ModelRef, QualificationRef, RecipeRef
from fluxglow.errors import FluxglowError
from fluxglow.files import read_limited
from fluxglow.settings import describe

SUFFIX = ".qualification.json"
MAX_BYTES = 1 << 20


class QualificationError(FluxglowError):
    """A qualification record is damaged, or has been altered."""


class Criterion(Message):
    """One line of the plan, and how the model did on it."""

    name: str
    required: str
    measured: str
    met: bool


class Qualification(Message):
    """One model, with one recipe, judged on one data set against one plan."""

    format: Literal[1] = 1
    time: AwareDatetime
    approver: str = Field(min_length=1)
    software: str
    model: ModelRef
    recipe: RecipeRef
    data_sha256: str  # of the images, their labels and their specimens
    plan_sha256: str
    report_sha256: str
    simulated: bool  # the model was trained, or judged, on simulated data
    criteria: list[Criterion] = Field(min_length=1)

    @property
    def qualified(self) -> bool:
        return all(criterion.met for criterion in self.criteria)

    @property
    def reference(self) -> QualificationRef:
        fields = self.model_dump(mode="json")
        return QualificationRef(id=_digest(fields), approver=self.approver, time=fields["time"])

    def to_bytes(self) -> bytes:
        """The record's file. Its `id` shows an edit, but it is no signature: anyone can compute another."""
        fields = self.model_dump(mode="json") | {"qualified": self.qualified, "id": self.reference.id}
        return json.dumps(fields, indent=2, ensure_ascii=False).encode() + b"\n"


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class _Seal(Message):
    id: str
    qualified: bool


def parse_qualification(data: bytes, path: Path) -> Qualification:
    try:
        record, seal = Qualification.model_validate_json(data), _Seal.model_validate_json(data)
    except ValidationError as error:
        raise QualificationError(f"{path}: is not a whole qualification record ({describe(error)})") from None
    if seal != _Seal(id=record.reference.id, qualified=record.qualified):
        raise QualificationError(f"{path}: has been altered since `fluxglow qualify` wrote it")
    return record


def read_qualifications(folder: Path) -> list[Qualification]:
    """Every record in `folder`. A damaged one is an error, since it may have withdrawn an earlier one."""
    paths = sorted(path for path in folder.glob(f"*{SUFFIX}") if not path.name.startswith("."))
    return [parse_qualification(read_limited(path, MAX_BYTES, QualificationError), path) for path in paths]


def in_force(records: Iterable[Qualification], model_sha256: str, recipe_sha256: str) -> Qualification | None:
    """The latest record of this very model and recipe, unless the model fell short in it."""
    own = [r for r in records if (r.model.sha256, r.recipe.sha256) == (model_sha256, recipe_sha256)]
    latest = max(own, key=lambda record: (record.time, not record.qualified), default=None)
    return latest if latest and latest.qualified else None
