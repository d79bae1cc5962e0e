"""The topics, and the messages that exist only over MQTT."""

from typing import Literal

from pydantic import Field, JsonValue

from fluxglow.domain.message import Message

MAX_COMMAND_BYTES = 4096


def topic(station: str, level: str) -> str:
    return f"fluxglow/{station}/{level}"


class Offline(Message):
    """The retained status of a station that `stopped` in good order, or went `offline` (its will)."""

    station: str
    state: Literal["offline", "stopped"]


class Reply(Message):
    """A capture is `accepted` once it is sure of a result, and `done` once the part may move."""

    id: str | None = Field(description="The command's; null if it had none")
    state: Literal["accepted", "done", "refused"]
    message: str = ""
    details: dict[str, JsonValue] = {}
