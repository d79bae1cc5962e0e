"""How a station is. The PLC, the broker, the console, Prometheus and the watchdog all read this one state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Protocol

from pydantic import Field

from fluxglow.domain.cause import Cause
from fluxglow.domain.message import Message
from fluxglow.domain.result import Method, QualificationRef
from fluxglow.domain.system_check import CheckState


class Fault(IntEnum):
    """The gravest thing that is wrong. The numbers are those of the PLC's fault register."""

    NONE = 0
    STORAGE = 1
    """The station cannot record."""
    SOURCE = 2
    """The camera cannot be reached."""
    STOPPING = 3
    """The station is stopping, or is stuck."""
    RESULTS_WAITING = 4
    """The PLC has left 64 verdicts unacknowledged."""
    SYSTEM_CHECK = 5
    """A system check is due or has failed. The station stays ready, for the panel, but nothing passes."""

    @property
    def takes_parts(self) -> bool:
        return self in (Fault.NONE, Fault.SYSTEM_CHECK)


class Alarm(Message):
    """Sent when a condition starts, changes or ends."""

    station: str
    time: str
    code: str
    active: bool
    message: str
    parts: list[str] = Field(default=[], description="The first 100 parts that it concerns")


class RecipeStatus(Message):
    """What serves one part number."""

    revision: str
    model: str = Field(description="Empty while it has none")
    shadow: str | None
    qualification: QualificationRef | None
    fault: str | None = Field(description="What is wrong with its files. Its parts are held meanwhile")


class Status(Message):
    """Retained. Sent when it changes, and every 10 seconds."""

    station: str
    state: Literal["ready", "not_ready"]
    fault: str = Field("none", description="The PLC's fault register, as a word")
    time: str
    method: Method
    software: str
    model: str = Field(description="For parts that name no recipe, or else the first recipe's; empty if none")
    shadow: str | None
    recipes: dict[str, RecipeStatus] = Field(default={}, description="By part number")
    qualification: QualificationRef | None = Field(None, description="Of the model with the default recipe")
    assisted: bool = Field(False, description="For want of a qualification, passes wait for an inspector")
    assisted_why: str | None = Field(None, description="For people: for which parts, and how to qualify")
    simulated: bool
    sequence: int = Field(description="Of the newest result; 0 if there is none")
    epoch: str | None = Field(None, description="As in a result")
    epoch_start: int | None = None
    counts: dict[str, int] = Field(description="All results so far but the panel's, by verdict")
    dispositions: dict[str, int] = Field(default={}, description="All parts so far, by their disposition now")
    suspects: int = Field(0, description="Parts that were accepted, and are now in doubt")
    backlog: int = Field(description="Messages that the broker has yet to acknowledge")
    backlog_age_s: float
    has_broker: bool = True
    broker_connected: bool
    free_mb: int
    camera: dict[str, str] | None = Field(description="Model, serial number and battery; null for a folder")
    system_check: CheckState
    check_cause: Cause | None = Field(None, description="Why nothing passes, if the check is due or failed")
    check_due: str | None = Field(None, description="When the check in force runs out")
    alarms: dict[str, str] = Field(description="The active alarms' messages, by code")


@dataclass(frozen=True)
class Delivery:
    """How results are getting to the plant."""

    connected: bool | None = None  # None if nothing carries them there
    backlog: int = 0
    age_s: float = 0


class Health(Protocol):
    """May be used from any thread."""

    @property
    def fault(self) -> Fault: ...

    @property
    def beats(self) -> int:
        """Rises about once a second, for as long as every vital thread makes progress."""

    def status(self) -> Status: ...

    def alarms(self) -> list[Alarm]:
        """The active ones."""

    def report(self, code: str, message: str | None, parts: Sequence[str] = ()) -> None:
        """Raise or reword an alarm or, with no message, end it."""

    def follow_delivery(self, look: Callable[[], Delivery]) -> None:
        """Called by the connector that carries results to the plant. `look` is asked for each status."""

    def subscribe(self, listener: Callable[[Alarm | Status], None]) -> None:
        """`listener` hears each change, on the thread that made it, and so must only queue it."""
