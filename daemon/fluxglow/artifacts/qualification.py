"""The record that `fluxglow qualify` writes, and how a station finds the one that is in force."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, Field, JsonValue, ValidationError

from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.message import Message
from fluxglow.domain.result import Indication, ModelRef, QualificationRef, RecipeRef
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import describe

SUFFIX = ".qualification.json"
MAX_BYTES = 1 << 20
GOLDEN = "golden"  # the folder beside a record that holds its golden images
# Beside the records, this hidden folder keeps a copy of each failed one, so that deleting it undoes nothing.
FAILURES = ".failed-qualifications"
TRIALS = "trials"  # in the folder of a recipe that is taught in the console: all its records, signed or not


class QualificationError(FluxglowError):
    """A qualification record is damaged, or has been altered."""


class Criterion(Message):
    """One line of the plan, and how the model did on it."""

    name: str
    required: str
    measured: str
    met: bool


class GoldenImage(Message):
    """An image of the trial, and what the qualified software found in it."""

    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    suffix: str = Field(pattern=r"^(\.[a-z0-9]{1,5})?$")
    view: int
    indications: list[Indication]
    passed: bool

    @property
    def name(self) -> str:
        return self.sha256 + self.suffix


class Qualification(Message):
    """One model, with one recipe, judged on one data set against one plan."""

    format: Literal[1, 2] = 2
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
    # Format 2 adds these.
    follows: list[str] = []  # the earlier records of this model and recipe, by id: clocks may be wrong
    golden: list[dict[str, JsonValue]] = []  # as written, so that no later field can change the record's id

    @property
    def golden_images(self) -> list[GoldenImage]:
        return [GoldenImage.model_validate(each) for each in self.golden]

    @property
    def _fields(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"follows", "golden"} if self.format == 1 else None)

    @property
    def qualified(self) -> bool:
        return all(criterion.met for criterion in self.criteria)

    @property
    def reference(self) -> QualificationRef:
        fields = self._fields
        return QualificationRef(id=_digest(fields), approver=self.approver, time=fields["time"])

    def to_bytes(self) -> bytes:
        """The record's file. Its `id` shows an edit, but it is no signature: anyone can compute another."""
        fields = self._fields | {"qualified": self.qualified, "id": self.reference.id}
        return json.dumps(fields, indent=2, ensure_ascii=False).encode() + b"\n"


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


class _Seal(Message):
    id: str
    qualified: bool


def parse_qualification(data: bytes, path: Path) -> Qualification:
    try:
        record, seal = Qualification.model_validate_json(data), _Seal.model_validate_json(data)
        record.golden_images  # noqa: B018  (it validates them)
    except ValidationError as error:
        raise QualificationError(f"{path}: is not a whole qualification record ({describe(error)})") from None
    if seal != _Seal(id=record.reference.id, qualified=record.qualified):
        raise QualificationError(f"{path}: has been altered since `fluxglow qualify` wrote it")
    return record


def is_named_after(path: Path, record: Qualification) -> bool:
    """Whatever writes a record ends the file's name with the start of its id."""
    found = re.search(r"(?:^|-)([0-9a-f]{8,64})$", path.name.removesuffix(SUFFIX))
    return bool(found and record.reference.id.startswith(found[1]))


def read_qualifications(
    folder: Path, on_damage: Callable[[Path, QualificationError], None] | None = None
) -> list[Qualification]:
    """Every record in `folder`. A damaged one is an error, since it may have withdrawn an earlier one.

    The error is given to `on_damage` if there is one, and is otherwise raised.
    """
    records = []
    for path in sorted(path for each in (folder, folder / FAILURES) for path in each.glob(f"[!.]*{SUFFIX}")):
        try:
            records.append(parse_qualification(read_limited(path, MAX_BYTES, QualificationError), path))
        except QualificationError as error:
            if on_damage is None:
                raise
            on_damage(path, error)
    return list({record.reference.id: record for record in records}.values())


def records_of(
    records: Iterable[Qualification], model_sha256: str, recipe_sha256: str
) -> list[Qualification]:
    return [r for r in records if (r.model.sha256, r.recipe.sha256) == (model_sha256, recipe_sha256)]


def _is_after(success: Qualification, failure: Qualification) -> bool:
    if success.format == failure.format == 1:
        return success.time > failure.time
    return failure.reference.id in success.follows


def in_force(records: Iterable[Qualification], model_sha256: str, recipe_sha256: str) -> Qualification | None:
    """The latest success of this very model and recipe, among those known to be after its every failure."""
    own = records_of(records, model_sha256, recipe_sha256)
    failures = [record for record in own if not record.qualified]
    standing = [r for r in own if r.qualified and all(_is_after(r, failure) for failure in failures)]
    return max(standing, key=lambda record: (len(record.follows), record.time), default=None)
