"""The handshake with the carousel's PLC, whichever protocol carries it. No sockets here."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from enum import IntEnum

from fluxglow.connectors.causes import PLC_LET_GO
from fluxglow.domain.api import StationApi
from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import BadViewError, RefusedError, RepeatedError, UnknownRecipeError
from fluxglow.domain.events import PLC, Event, EventLog, TriggeredVerdict
from fluxglow.domain.health import Fault
from fluxglow.domain.process import ProcessFacts, facts_from, named_values, zoned_time
from fluxglow.domain.result import Verdict, timestamp
from fluxglow.domain.source import Request

log = logging.getLogger(__name__)

CLOCKS_AGREE = timedelta(minutes=5)  # half of the shortest usual development time
SILENCE_S = 5  # after this long with no read, the PLC may have moved on without our knowing
HALF_OPEN_S = 30  # a connection that is silent for this long may be that of a PLC which has since restarted
MAX_WAITING_RESULTS = 64

# As in OPC UA for Machinery. 0 is undefined, so a value that was never written is no pass.
VERDICTS = {"pass": 1, "fail": 2, "review": 3}
DISPOSITIONS = {None: 0, "accepted": 1, "rejected": 2, "held": 3}


class Refusal(IntEnum):
    NONE = 0
    BAD_PART_ID = 1
    """The part id is empty, is not text, or has its bytes swapped."""
    BAD_TRIGGER_ID = 2
    """The trigger id is 0, or is in use."""
    BAD_RECIPE = 3
    """No recipe has that number."""
    BAD_VIEW = 4
    """The recipe has no such view."""
    NOT_READY = 5
    """The station is not ready."""


@dataclass(eq=False)
class Client:
    """One connection."""

    address: str  # or whatever else stays the same when its PLC connects anew
    connected: bool = True
    last_heard: float = field(default_factory=time.monotonic)
    ack: list[int] = field(default_factory=lambda: [0, 0])  # the level and the id, as this client wrote them

    def is_alive(self, within_s: float) -> bool:
        return self.connected and time.monotonic() - self.last_heard < within_s


@dataclass(frozen=True)
class Asked:
    """What a trigger asks for. The part has been let go if any of it changes."""

    trigger_id: int | None  # None if the verdict is not to wait for an acknowledgement
    part: str
    view: int
    recipe: str | int
    refusal: Refusal = Refusal.NONE  # if the protocol has already found a reason
    facts: ProcessFacts | None = field(default=None, compare=False)  # a timer among them may run on


def plc_facts(
    lot: str, developed_at: str, others: str, developed_s: int, fault: str | None = None
) -> ProcessFacts | None:
    """`developed_s` is from a timer, which holds even if the PLC's clock or the station's is wrong.

    A timer that has stopped reads too little, so an earlier `developed_at` beside it is a fault.
    """
    if developed_s:
        timed = datetime.now(UTC) - timedelta(seconds=developed_s)
        with suppress(ValueError):  # text that is no time says nothing against the timer
            if datetime.fromisoformat(zoned_time(developed_at)) < timed - CLOCKS_AGREE:
                fault = fault or "developed_at is earlier than the timer says; correct it, or leave it empty"
        developed_at = timestamp(timed)
    given = [("lot", lot), ("developed_at", developed_at)]
    try:
        return facts_from([*given, *named_values(others)], fault)
    except ValueError as error:
        return facts_from(given, fault or str(error))


@dataclass(frozen=True)
class Outputs:
    """All that the PLC can read, as of one moment."""

    ready: bool
    fault: Fault
    heartbeat: int
    trigger_ack: bool = False
    trigger_refused: Refusal = Refusal.NONE
    trigger_id: int = 0
    exposure_complete: bool = False
    result_valid: bool = False
    result_id: int = 0
    verdict: int = 0
    sequence: int = 0
    part: str = ""


def verdict_code(station: StationApi, verdict: Verdict, sequence: int) -> int:
    """A pass that has since been recalled must not release its part."""
    return DISPOSITIONS[station.disposition(sequence)] if verdict == "pass" else VERDICTS[verdict]


@dataclass
class Trigger:
    """One rise of the trigger. It holds the part for as long as it stays up, and its connection lasts."""

    client: Client
    asked: Asked  # at the rise
    refusal: Refusal = Refusal.NONE
    result_id: str = ""  # of the part, once it is on record
    held: bool = True
    exposed: bool = False
    confirmed: bool = False
    last_read: float = field(default_factory=time.monotonic)
    settled: threading.Event = field(default_factory=threading.Event)

    def part_there(self) -> bool:
        return self.held and self.client.connected and time.monotonic() - self.last_read < SILENCE_S

    def release(self, fault: str | None) -> None:
        self.exposed = True

    def confirm(self) -> Cause | None:
        # Only a PLC that reads `exposure complete` with its trigger still up has surely held the part.
        if self.part_there():
            self.settled.wait(SILENCE_S)
        return None if self.confirmed else PLC_LET_GO()

    def let_go(self) -> None:
        self.held = False
        self.settled.set()

    def was_read(self, *, exposure_seen: bool) -> None:
        self.held, self.last_read = self.part_there(), time.monotonic()
        if exposure_seen and not self.settled.is_set():
            self.confirmed = self.held
            self.settled.set()


class Handshake:
    """For one thread."""

    def __init__(
        self,
        station: StationApi,
        events: EventLog,
        admits: Callable[[str], bool],
        *,
        split_connections: bool = False,
    ) -> None:
        """`admits` says whether a client of that address may still connect."""
        self.trigger: Trigger | None = None
        self._station, self._events, self._admits, self._split = station, events, admits, split_connections
        self._shown: tuple[int, TriggeredVerdict] | None = None  # with its event's number
        self._triggerers: dict[int, Client] = {}  # by trigger id, until its verdict is taken
        self._acknowledger: Client | None = None  # of the last verdict
        self._taken: list[int] = []  # the events that the PLC has acknowledged, until the disk allows us to

    def set_trigger(self, client: Client, asked: Asked | None) -> None:
        """With nothing `asked`, the trigger is down."""
        if self.trigger and asked != self.trigger.asked:
            self.trigger.let_go()
        if asked is None:
            self.trigger = None
        elif self.trigger is None:
            self.trigger = Trigger(client, asked)
            self.trigger.refusal = asked.refusal or self._fire(self.trigger)

    def _may_acknowledge(self, client: Client, verdict: TriggeredVerdict) -> bool:
        """Only the PLC that triggered: on that connection while it lasts, and then from the same address."""
        own = self._triggerers.get(verdict.trigger_id)
        if own and own.is_alive(HALF_OPEN_S) and not self._split:
            return client is own
        # A PLC that may no longer connect has been replaced, and its verdicts must not wait for ever.
        return verdict.address in (None, client.address) or not self._admits(verdict.address or "")

    def hear(self, client: Client) -> None:
        """An acknowledgement is a level, so it is looked at with each of the client's requests."""
        client.last_heard = time.monotonic()
        shown, (level, trigger_id) = self._shown, client.ack
        if shown and level and trigger_id == shown[1].trigger_id and self._may_acknowledge(client, shown[1]):
            self._taken, self._shown, self._acknowledger = [*self._taken, shown[0]], None, client
            self._triggerers.pop(trigger_id, None)
            with suppress(OSError):  # at worst, it is shown again after a restart
                self._events.ack(PLC, *self._taken)
                self._taken.clear()

    def read(self, client: Client | None, *, sees_exposure: bool = False) -> Outputs:
        """`client` is about to be given these or, unless it `sees_exposure`, some of the others."""
        if client:
            self.hear(client)
        waiting, health, trigger = self.report_backlog(), self._station.health, self.trigger
        fault = health.fault
        out = Outputs(fault.takes_parts and trigger is None, fault, health.beats & 0xFFFF)
        if trigger:
            out = replace(
                out,
                trigger_ack=not trigger.refusal,
                trigger_refused=trigger.refusal,
                trigger_id=trigger.asked.trigger_id or 0,
                exposure_complete=trigger.exposed,
            )
            # A panel, a logger or a PLC that has connected anew says nothing of where the part is.
            sibling = self._split and client and client.address == trigger.client.address
            if client is trigger.client or sibling:
                trigger.was_read(exposure_seen=out.exposure_complete and sees_exposure)
        # A new verdict waits for the last acknowledgement to fall, so that none is acknowledged unseen.
        last = self._acknowledger
        if self._shown is None and waiting and not (last and last.is_alive(SILENCE_S) and last.ack[0]):
            self._shown = waiting[0].number, TriggeredVerdict.model_validate_json(waiting[0].payload)
        if self._shown is None:
            return out
        shown = self._shown[1]
        return replace(
            out,
            result_valid=True,
            result_id=shown.trigger_id,
            verdict=verdict_code(self._station, shown.verdict, shown.sequence),
            sequence=shown.sequence & 0xFFFFFFFF,
            part=shown.part,
        )

    def report_backlog(self) -> list[Event]:
        """Gives the verdicts that wait."""
        waiting = self._events.pending(PLC, max(self._taken, default=0), MAX_WAITING_RESULTS)
        message = (
            f"the PLC has not acknowledged {MAX_WAITING_RESULTS} verdicts; no part is taken until it does"
        )
        self._station.health.report(
            "results_waiting", message if len(waiting) >= MAX_WAITING_RESULTS else None
        )
        return waiting

    def _fire(self, trigger: Trigger) -> Refusal:
        asked, ticket = trigger.asked, f"plc {uuid.uuid4()}"
        if asked.trigger_id == 0:
            return Refusal.BAD_TRIGGER_ID
        self.report_backlog()
        request = Request(
            *(ticket, asked.part, asked.view or 1, asked.recipe),
            trigger_id=asked.trigger_id,
            origin=trigger.client.address,
            facts=asked.facts,
        )
        try:
            trigger.result_id = self._station.trigger(request, trigger).part.id
        except RepeatedError as earlier:
            # A trigger that was cut off is raised again. Its shot is in doubt and cannot pass, so this is
            # safe even if another part now stands there under the same ids.
            trigger.exposed = earlier.in_doubt
            return Refusal.NONE if earlier.in_doubt else Refusal.BAD_TRIGGER_ID
        except RefusedError as error:
            log.warning("refused trigger %s: %s", asked.trigger_id, error)
            codes = {UnknownRecipeError: Refusal.BAD_RECIPE, BadViewError: Refusal.BAD_VIEW}
            return codes.get(type(error), Refusal.NOT_READY)
        if asked.trigger_id:
            self._triggerers[asked.trigger_id] = trigger.client
        return Refusal.NONE
