"""A station as connectors and the console see it, and a connector as the station sees it."""

from typing import Protocol

from pydantic import JsonValue

from fluxglow.domain.commands import Command
from fluxglow.domain.decision import Decision, Proposal
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.health import Health
from fluxglow.domain.history import LogPage, SharedHistory
from fluxglow.domain.job import Job
from fluxglow.domain.result import Result
from fluxglow.domain.source import Holder, Request, Shot


class StationApi(Protocol):
    """May be called from any thread. What the station will not do raises `FluxglowError`."""

    @property
    def health(self) -> Health: ...

    @property
    def history(self) -> SharedHistory: ...

    def trigger(self, request: Request, holder: Holder) -> Shot:
        """Take one view of the part that `holder` holds. `RepeatedError` if it has been asked for before."""

    def decide(self, proposal: Proposal) -> Decision: ...

    def command(self, command: Command) -> dict[str, JsonValue]:
        """Any but `capture` and `read_log`. Gives the model, shadow, recipes and sequence that then stand.

        A trial shot gives its file and its measures instead.
        """

    def log_page(self, after: str, most_bytes: int) -> LogPage: ...

    def result(self, key: str) -> Result | None:
        """By its id, or its sequence number."""

    def results(self, limit: int, *, part: str = "", after: int = 0) -> list[Result]:
        """The newest first, of the ids that start with `part`, and the sequence numbers above `after`."""

    def last_part(self) -> Result | None:
        """The newest result, leaving out the system check's panel."""

    def disposition(self, part: str | int, recipe: int = 0) -> Disposition | None:
        """Of the part with that id, or that a result's sequence number is of. None if there is no such part.

        Asked by id, a part that is being inspected is held. So is an id whose parts differ in disposition,
        unless a `recipe`'s number says which is meant.
        """


class Connector(Protocol):
    """Is built from its table of the configuration, a `StationApi` and the `EventLog`."""

    def jobs(self) -> list[Job]: ...

    def close(self) -> None:
        """Called once the last part has its result, and the connector's jobs have been asked to end."""
