"""What a station says and hears over MQTT, besides results and decisions."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, JsonValue, TypeAdapter

from fluxglow.domain.message import Message
from fluxglow.domain.result import Method
from fluxglow.records.system_checks import Readings
from fluxglow.settings import Strict

# A name that is safe as a topic level, a client id, a unit's instance and a file's name.
NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
MAX_COMMAND_BYTES = 4096
MAX_REPLAY = 1000


def topic(station: str, level: str) -> str:
    return f"fluxglow/{station}/{level}"


class Alarm(Message):
    """Sent when a condition starts, changes or ends."""

    station: str
    time: str
    code: str
    active: bool
    message: str
    parts: list[str] = Field(default=[], description="The first 100 parts that it concerns")


class Offline(Message):
    """The retained status of a station that `stopped` in good order, or went `offline` (its will)."""

    station: str
    state: Literal["offline", "stopped"]


class Status(Message):
    """Retained. Sent when it changes, and every 10 seconds."""

    station: str
    state: Literal["ready", "not_ready"]
    time: str
    method: Method
    software: str
    model: str
    shadow: str | None
    simulated: bool
    sequence: int = Field(description="Of the newest result; 0 if there is none")
    counts: dict[str, int] = Field(description="All results so far, by verdict")
    backlog: int = Field(description="Messages that the broker has yet to acknowledge")
    backlog_age_s: float
    broker_connected: bool
    free_mb: int
    camera: dict[str, str] | None = Field(description="Model, serial number and battery; null for a folder")
    system_check: Literal["off", "good", "due", "failed"]
    alarms: dict[str, str] = Field(description="The active alarms' messages, by code")


class _Command(Strict):
    id: str = Field(min_length=1, max_length=100, description="Unique; a repeated id is not obeyed again")
    expires: AwareDatetime = Field(description="After this time it is refused, and its frame is in doubt")


class Capture(_Command):
    command: Literal["capture"]
    part: str = Field(min_length=1, max_length=255)
    view: int = Field(1, ge=1)
    recipe: str | None = Field(None, description="A recipe's part number")


class Replay(_Command):
    """Publish results, and the decisions on them, again."""

    command: Literal["replay"]
    first: int = Field(ge=1, lt=2**62)
    last: int = Field(ge=1, lt=2**62)


class Reload(_Command):
    """Take up the configured model and recipe files, if they have changed."""

    command: Literal["reload"]


class UseModel(_Command):
    command: Literal["use_model"]
    name: str = Field(pattern=NAME, description="A file in the station's models folder")


class Shadow(_Command):
    command: Literal["shadow"]
    name: str | None = Field(None, pattern=NAME, description="A file in the models folder; null to stop")


class Rollback(_Command):
    """Undo the last change of model or recipes."""

    command: Literal["rollback"]


class EnterReadings(_Command, Readings):
    command: Literal["readings"]


Command = Capture | Replay | Reload | UseModel | Shadow | Rollback | EnterReadings
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="command")])


class Reply(Message):
    """A capture is `accepted` once it is sure of a result, and `done` once the part may move."""

    id: str | None = Field(description="The command's; null if it had none")
    state: Literal["accepted", "done", "refused"]
    message: str = ""
    details: dict[str, JsonValue] = {}
