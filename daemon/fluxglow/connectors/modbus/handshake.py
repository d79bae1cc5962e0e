"""The handshake with the carousel's PLC. No sockets here: `write` and `read` are its registers."""

import logging
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

from fluxglow.connectors.causes import PLC_LET_GO
from fluxglow.connectors.modbus.config import PlcConfig
from fluxglow.connectors.modbus.part_ids import PART_REGISTERS, SIEMENS_CHARS, BadIdError, IdFormat
from fluxglow.connectors.modbus.registers import (
    DISPOSITIONS,
    FROM_PLC_COUNT,
    TO_PLC_COUNT,
    VERDICTS,
    FromPlc,
    Refusal,
    ToPlc,
)
from fluxglow.domain.api import StationApi
from fluxglow.domain.cause import Cause
from fluxglow.domain.events import PLC, Event, EventLog, TriggeredVerdict
from fluxglow.domain.source import Request
from fluxglow.errors import BadViewError, RefusedError, RepeatedError, UnknownRecipeError

log = logging.getLogger(__name__)

SILENCE_S = 5  # after this long with no read, the PLC may have moved on without our knowing
HALF_OPEN_S = 30  # a connection that is silent for this long may be that of a PLC which has since restarted
MAX_WAITING_RESULTS = 64


@dataclass(eq=False)
class Client:
    """One TCP connection."""

    address: str
    connected: bool = True
    last_heard: float = field(default_factory=time.monotonic)
    ack: list[int] = field(default_factory=lambda: [0, 0])  # the level and the id, as this client wrote them

    def is_alive(self, within_s: float) -> bool:
        return self.connected and time.monotonic() - self.last_heard < within_s


@dataclass
class _Trigger:
    """One rise of the trigger. It holds the part for as long as it stays up, and its connection lasts."""

    client: Client
    asked: list[int]  # the id, view, recipe and part registers at the rise
    refusal: Refusal = Refusal.NONE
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

    def was_read(self, *, exposure_seen: bool) -> None:
        self.held, self.last_read = self.part_there(), time.monotonic()
        if exposure_seen and not self.settled.is_set():
            self.confirmed = self.held
            self.settled.set()


class PlcHandshake:
    """For one thread."""

    def __init__(self, config: PlcConfig, station: StationApi, events: EventLog) -> None:
        self._config, self._station, self._events = config, station, events
        self._format = IdFormat(config.byte_order, SIEMENS_CHARS if config.siemens_string else None)
        self._echo = self._format  # a result's id goes back in the form in which the last one came
        self._inputs = [0] * FROM_PLC_COUNT
        self._trigger: _Trigger | None = None
        self._shown: tuple[int, TriggeredVerdict] | None = None  # with its event's number
        self._triggerers: dict[int, Client] = {}  # by trigger id, until its verdict is taken
        self._acknowledger: Client | None = None  # of the last verdict
        self._taken: list[int] = []  # the events that the PLC has acknowledged, until the disk allows us to

    def write(self, client: Client, address: int, values: list[int]) -> None:
        inputs = self._inputs
        inputs[address : address + len(values)] = values
        asked = inputs[FromPlc.TRIGGER_ID : FromPlc.RESULT_ACK] + inputs[FromPlc.PART :][:PART_REGISTERS]
        trigger = self._trigger
        if trigger and (not inputs[FromPlc.TRIGGER] or asked != trigger.asked):
            trigger.held = False
            trigger.settled.set()
        if not inputs[FromPlc.TRIGGER]:
            self._trigger = None
        elif trigger is None:
            self._trigger = _Trigger(client, asked)
            self._trigger.refusal = self._fire(self._trigger)
        for index, register in enumerate((FromPlc.RESULT_ACK, FromPlc.RESULT_ACK_ID)):
            if address <= register < address + len(values):
                client.ack[index] = values[register - address]
        self._hear(client)

    def _may_acknowledge(self, client: Client, verdict: TriggeredVerdict) -> bool:
        """Only the PLC that triggered: on that connection while it lasts, and then from the same address."""
        own = self._triggerers.get(verdict.trigger_id)
        if own and own.is_alive(HALF_OPEN_S) and not self._config.split_connections:
            return client is own
        # A PLC that is no longer in `peers` has been replaced, and its verdicts must not wait for ever.
        return verdict.address in (None, client.address) or not self._config.admits(verdict.address or "")

    def _hear(self, client: Client) -> None:
        """An acknowledgement is a level, so it is looked at with each of the client's requests."""
        client.last_heard = time.monotonic()
        shown, (level, trigger_id) = self._shown, client.ack
        if shown and level and trigger_id == shown[1].trigger_id and self._may_acknowledge(client, shown[1]):
            self._taken, self._shown, self._acknowledger = [*self._taken, shown[0]], None, client
            self._triggerers.pop(trigger_id, None)
            with suppress(OSError):  # at worst, it is shown again after a restart
                self._events.ack(PLC, *self._taken)
                self._taken.clear()

    def read(self, client: Client, address: int, count: int) -> list[int]:
        """All the station's registers as of one moment. `client` is about to get `count` from `address`."""
        self._hear(client)
        waiting, health = self.report_backlog(), self._station.health
        fault = health.fault
        out: dict[int, int] = {
            ToPlc.READY: fault.takes_parts and self._trigger is None,
            ToPlc.FAULT: fault,
            ToPlc.HEARTBEAT: health.beats & 0xFFFF,
        }
        if trigger := self._trigger:
            exposed = trigger.exposed
            out[ToPlc.TRIGGER_ACK] = not trigger.refusal
            out[ToPlc.TRIGGER_REFUSED] = trigger.refusal
            out[ToPlc.TRIGGER_ID] = trigger.asked[0]
            out[ToPlc.EXPOSURE_COMPLETE] = exposed
            # A panel, a logger or a PLC that has connected anew says nothing of where the part is.
            sibling = self._config.split_connections and client.address == trigger.client.address
            if client is trigger.client or sibling:
                trigger.was_read(
                    exposure_seen=exposed and address <= ToPlc.EXPOSURE_COMPLETE < address + count
                )
        # A new verdict waits for the last acknowledgement to fall, so that none is acknowledged unseen.
        last = self._acknowledger
        if self._shown is None and waiting and not (last and last.is_alive(SILENCE_S) and last.ack[0]):
            self._shown = waiting[0].number, TriggeredVerdict.model_validate_json(waiting[0].payload)
        if self._shown:
            shown = self._shown[1]
            out[ToPlc.RESULT_VALID], out[ToPlc.RESULT_ID] = 1, shown.trigger_id
            out[ToPlc.VERDICT] = self._verdict(shown)
            out[ToPlc.SEQUENCE_HIGH], out[ToPlc.SEQUENCE_LOW] = divmod(shown.sequence & 0xFFFFFFFF, 0x10000)
            out |= dict(enumerate(self._echo.to_registers(shown.part), ToPlc.PART))
        return [int(out.get(ToPlc.READY + offset, 0)) for offset in range(TO_PLC_COUNT)]

    def answer(self) -> list[int]:
        """The disposition of the part that is asked about, and the id that it answers."""
        asked, disposition = self._inputs[FromPlc.ASKED_PART :][:PART_REGISTERS], None
        with suppress(BadIdError):
            part = self._format.from_registers(asked)[0]
            disposition = self._station.disposition(part, self._inputs[FromPlc.ASKED_RECIPE])
        return [DISPOSITIONS[disposition], *asked]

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

    def _verdict(self, shown: TriggeredVerdict) -> int:
        """A pass that has been recalled while it waited must not release its part."""
        if shown.verdict == "pass":
            return DISPOSITIONS[self._station.disposition(shown.sequence)]
        return VERDICTS[shown.verdict]

    def _fire(self, trigger: _Trigger) -> Refusal:
        trigger_id, view, recipe, *text = trigger.asked
        report = self._station.health.report
        try:
            part, self._echo = self._format.from_registers(text)
        except BadIdError as error:
            report("part_id", f"the PLC's last part id {error}")
            return Refusal.BAD_PART_ID
        report("part_id", None)
        if not trigger_id:
            return Refusal.BAD_TRIGGER_ID
        self.report_backlog()
        try:
            ticket, address = f"plc {uuid.uuid4()}", trigger.client.address
            request = Request(ticket, part, view or 1, recipe, plc_trigger=trigger_id, plc_address=address)
            self._station.trigger(request, trigger)
            self._triggerers[trigger_id] = trigger.client
        except RepeatedError as earlier:
            # A trigger that was cut off is raised again. Its shot is in doubt and cannot pass, so this is
            # safe even if another part now stands there under the same ids.
            trigger.exposed = earlier.in_doubt
            return Refusal.NONE if earlier.in_doubt else Refusal.BAD_TRIGGER_ID
        except RefusedError as error:
            log.warning("refused trigger %d: %s", trigger_id, error)
            codes = {UnknownRecipeError: Refusal.BAD_RECIPE, BadViewError: Refusal.BAD_VIEW}
            return codes.get(type(error), Refusal.NOT_READY)
        return Refusal.NONE
