"""Where images come from: what a station asks of a source, and what it offers one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from pydantic import JsonValue

from fluxglow.domain.cause import Cause
from fluxglow.domain.health import Health
from fluxglow.domain.job import Job
from fluxglow.domain.process import ProcessFacts


@dataclass(frozen=True)
class Request:
    """Asks for one view of a part to be accepted."""

    ticket: str  # the same for a repeat of the same request
    part: str
    view: int = 1
    recipe: str | int | None = None  # a part number, or the number by which a PLC knows it
    name: str = ""
    trigger_id: int | None = None
    waited_s: float = 0  # since its image arrived, as in a folder while the station was down
    folder: str = ""  # that its file was in, below the inbox
    origin: str | None = None
    facts: ProcessFacts | None = None


@dataclass(frozen=True)
class Part:
    """One run of a part. `id` becomes its result's."""

    id: str
    time: str
    part: str
    recipe: str | None  # its SHA-256
    folder: str = ""  # see `Result.folder`


@dataclass(frozen=True)
class Shot:
    """One view of an accepted part."""

    ticket: str
    part: Part
    view: int
    name: str = ""
    doubt: Cause | None = None  # why its image is lacking, or may show another part


@dataclass(frozen=True)
class Acquisition:
    """A shot's image, or in `shot.doubt` the reason why there is none."""

    shot: Shot
    data: bytes | None
    # Asked before the image is stored: is there cause to doubt that it shows this part? May wait a little.
    confirm: Callable[[], Cause | None] = lambda: None
    on_stored: Callable[[], None] = lambda: None


class Holder(Protocol):
    """Whoever holds a part before the camera: the PLC, or the sender of a command."""

    def part_there(self) -> bool: ...

    def release(self, fault: str | None) -> None:
        """The camera has done with the part, having taken it or not."""

    def confirm(self) -> Cause | None:
        """After `release`: a reason to think that the part left too early. May wait a few seconds."""


@dataclass(frozen=True)
class Traits:
    """All that a station needs to know about the kind of its source."""

    # It takes each image when asked. So views come from first to last, and a wrong one can be refused.
    triggered: bool
    # Other software saves its files, and may save one picture again in other bytes.
    resaved: bool
    # It shows one file again and again, for a trial.
    virtual: bool = False
    # A part's process facts come in a file of their own, up to this long after its picture.
    facts_follow_s: float = 0


class Sink(Protocol):
    """The station, as a source sees it."""

    @property
    def health(self) -> Health: ...

    @property
    def wants_raw(self) -> bool:
        """The model in service was trained on camera RAW files."""

    def views_of(self, part: str, folder: str) -> int:
        """How many views the part has whose files are in that folder, below the inbox."""

    def expect(self, surplus: Iterable[Request]) -> None:
        """The views that are on their way although the recipe lacks them. Their parts wait."""

    def refusal(self, part: str) -> str | None:
        """Why no view of that part can be accepted just now."""

    def accept(self, request: Request) -> Shot:
        """Once this returns, the part gets exactly one result, whatever happens. Or `RefusedError`."""

    def deliver(self, acquisition: Acquisition) -> None:
        """Once for each accepted shot. Returns when there is room for another."""

    def objections(self, data: bytes, name: str) -> list[Cause]:
        """What the model in service has against that image as a whole. Nothing is recorded."""

    def shot_for(self, ticket: str) -> Shot | None: ...

    def is_stored(self, shot: Shot) -> bool: ...

    def recent_shots(self, part: str) -> list[Shot]:
        """Those of the part's latest run, if that began within the hour."""

    def attach(self, shot: Shot, name: str, data: bytes) -> None:
        """Keep a sidecar file with the shot's image."""

    def describe(self, request: Request, facts: ProcessFacts) -> Shot | None:
        """Record them for the part that `request` names, if that is in hand. Gives one of its shots."""

    def describe_late(self, request: Request, facts: ProcessFacts) -> Shot | None:
        """The same, if they are of a part that has just had its result without any.

        Raises `RefusedError` while that cannot be told.
        """


class Source(Protocol):
    @property
    def name(self) -> str:
        """Also the code of the alarm that it raises while it cannot give images."""

    @property
    def traits(self) -> Traits: ...

    @property
    def device(self) -> dict[str, str] | None:
        """What the hardware tells of itself."""

    def check(self) -> str:
        """Without starting: what was found, or `FluxglowError` with the remedy."""

    def recover(self, unfinished: list[Shot]) -> set[str]:
        """Before `start`: the tickets of those shots, accepted before a crash, that it will yet deliver."""

    def start(self, sink: Sink) -> Job:
        """Gives the step that the station repeats on the source's own thread."""

    def trigger(self, request: Request, holder: Holder) -> Shot:
        """Accept a shot, to be taken soon. Or `RefusedError`."""

    def trial(self) -> dict[str, JsonValue]:
        """Take and measure an image of no part, for setting up. Or `FluxglowError`."""

    def close(self) -> None: ...
