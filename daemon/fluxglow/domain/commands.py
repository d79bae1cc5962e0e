"""What a station can be told to do. No command can name a path or a program."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, TypeAdapter

from fluxglow.domain.process import (
    MAX_FACT_CHARS,
    MAX_FACTS,
    ProcessFacts,
    facts_from,
    named_values,
    zoned_time,
)
from fluxglow.domain.strict import Strict
from fluxglow.domain.system_check import Clearance, Name, Readings, listed

# A name that is safe as a topic level, a client id, a unit's instance and a file's name.
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
MAX_REPLAY = 1000


class _Command(Strict):
    id: str = Field(min_length=1, max_length=100, description="Unique; a repeated id is not obeyed again")
    expires: AwareDatetime = Field(description="After this time it is refused, and its frame is in doubt")
    proof: str | None = Field(None, max_length=64, description="Needed if it loosens the station")

    @property
    def loosens(self) -> bool:
        """It could release a part that is now held back."""
        return False


class _Loosening(_Command):
    @property
    def loosens(self) -> bool:
        return True


Fact = Annotated[str, Field(max_length=MAX_FACT_CHARS, coerce_numbers_to_str=True)]


def _by_name(value: object) -> object:
    return dict(named_values(value)) if isinstance(value, str) else value


class Capture(_Command):
    command: Literal["capture"]
    part: str = Field(min_length=1, max_length=255)
    view: int = Field(1, ge=1)
    recipe: str | None = Field(None, description="A recipe's part number")
    hold_s: float | None = Field(
        None, gt=0, le=3600, description="How long the sender holds the part; station.capture_hold_s if null"
    )
    lot: Fact | None = None
    developed_at: Annotated[str, AfterValidator(zoned_time)] | None = Field(
        None, description="When developer was applied, in ISO 8601 with a zone"
    )
    process: Annotated[dict[Fact, Fact], BeforeValidator(_by_name)] = Field(
        {}, max_length=MAX_FACTS, description="Other facts, such as the penetrant's batch"
    )

    @property
    def facts(self) -> ProcessFacts | None:
        own = {"lot": self.lot or "", "developed_at": self.developed_at or ""}
        return facts_from([*own.items(), *self.process.items()])


class Replay(_Command):
    """Publish results again, with the decisions on them and their parts' dispositions."""

    command: Literal["replay"]
    first: int = Field(ge=1, lt=2**62)
    last: int = Field(ge=1, lt=2**62)


class ReadLog(_Command):
    """Give the page of the event log that follows a cursor. `fluxglow watch --database` sends this."""

    command: Literal["read_log"]
    after: str = Field("", max_length=120, description="The `upto` of the last page; empty for the first")


class Reload(_Command):
    """Take up the configured model, recipe and qualification files, if they have changed."""

    command: Literal["reload"]
    force: bool = Field(False, description="Take a model that does not suit the station's latest images")

    @property
    def loosens(self) -> bool:
        return self.force


PartNumber = Annotated[
    str | None, Field(min_length=1, max_length=100, description="For this part number alone")
]


class UseModel(_Loosening):
    command: Literal["use_model"]
    name: str = Field(pattern=NAME, description="A file in the station's models folder")
    recipe: PartNumber = None


class Shadow(_Command):
    command: Literal["shadow"]
    name: str | None = Field(None, pattern=NAME, description="A file in the models folder; null to stop")
    recipe: PartNumber = None


class Rollback(_Loosening):
    """Undo the last change of model or recipes."""

    command: Literal["rollback"]
    recipe: PartNumber = None


class TrialShot(_Command):
    """Take and measure a frame, for setting the camera up. It is not recorded."""

    command: Literal["trial_shot"]


class EnterReadings(_Loosening, Readings):
    """Good readings can make the next system check good, and so let parts pass again."""

    command: Literal["readings"]


class Clear(_Loosening, Clearance):
    """Release suspect parts."""

    command: Literal["clear"]


class AnswerMiss(_Loosening, Clearance):
    """A person has dealt with the parts at risk from the missed cracks in those results."""

    command: Literal["answer_miss"]


class Reconcile(_Loosening):
    """A person has compared records that were put back with what the plant received."""

    command: Literal["reconcile"]
    operator: Name
    reason: str = Field(min_length=1, max_length=2000)
    hold: Annotated[list[Annotated[str, Field(min_length=1, max_length=255)]], BeforeValidator(listed)] = (
        Field(
            [],
            max_length=1000,
            description="The ids of the parts of the lost time that must wait for an inspector",
        )
    )


Command = (
    Capture
    | Replay
    | ReadLog
    | Reload
    | UseModel
    | Shadow
    | Rollback
    | TrialShot
    | EnterReadings
    | Clear
    | AnswerMiss
    | Reconcile
)
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="command")])


def new_command(name: str, fields: Mapping[str, object], life_s: float = 60) -> Command:
    """With a new id, unless `fields` has one. Raises `ValidationError`."""
    envelope = {"id": str(uuid.uuid4()), "expires": datetime.now(UTC) + timedelta(seconds=life_s)}
    return COMMAND.validate_python({**envelope, "command": name, **fields})
