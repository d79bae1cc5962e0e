"""The handshake with the carousel's PLC. No sockets here: `write` and `read` are its registers."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from fluxglow.plant.registers import (
    FROM_PLC_COUNT,
    TO_PLC_COUNT,
    VERDICTS,
    Fault,
    FromPlc,
    Refusal,
    ToPlc,
    from_registers,
    to_registers,
)
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.station.intake import BadViewError, Request
from fluxglow.station.setup import RefusedError, UnknownRecipeError
from fluxglow.station.shutter import Shutter

log = logging.getLogger(__name__)

SILENCE_S = 5  # after this long with no read, the PLC may have moved on without our knowing
MAX_WAITING_RESULTS = 64


@dataclass
class _Trigger:
    """One rise of the trigger. It holds the part for as long as it stays up."""

    asked: list[int]  # the id, view, recipe and part registers at the rise
    refusal: Refusal = Refusal.NONE
    held: bool = True
    exposed: bool = False
    confirmed: bool = False
    last_read: float = field(default_factory=time.monotonic)
    settled: threading.Event = field(default_factory=threading.Event)

    def part_there(self) -> bool:
        return self.held and time.monotonic() - self.last_read < SILENCE_S

    def release(self, fault: str | None) -> None:
        self.exposed = True

    def confirm(self) -> str | None:
        # Only a PLC that reads `exposure complete` with its trigger still up has surely held the part.
        self.settled.wait(SILENCE_S)
        return None if self.confirmed else "the PLC let the part go before the exposure was complete"


@dataclass(frozen=True)
class _Verdict:
    trigger_id: int
    sequence: int
    verdict: str
    part: str


class Carousel:
    """`write` and `read` come from one thread."""

    def __init__(
        self, db: Database, shutter: Shutter, fault: Callable[[], Fault], beat: Callable[[], int]
    ) -> None:
        self._db, self._shutter, self._fault, self._beat = db, shutter, fault, beat
        self._inputs = [0] * FROM_PLC_COUNT
        self._trigger: _Trigger | None = None
        self._shown: _Verdict | None = None
        self._acknowledged = 0  # the sequence of the last result that the PLC took

    def write(self, address: int, values: list[int]) -> None:
        inputs = self._inputs
        inputs[address : address + len(values)] = values
        asked = inputs[FromPlc.TRIGGER_ID : FromPlc.RESULT_ACK] + inputs[FromPlc.PART :]
        trigger = self._trigger
        if trigger and (not inputs[FromPlc.TRIGGER] or asked != trigger.asked):
            trigger.held = False
            trigger.settled.set()
        if not inputs[FromPlc.TRIGGER]:
            self._trigger = None
        elif trigger is None:
            self._trigger = _Trigger(asked)
            self._trigger.refusal = self._fire(self._trigger)
        if (
            self._shown
            and inputs[FromPlc.RESULT_ACK]
            and inputs[FromPlc.RESULT_ACK_ID] == self._shown.trigger_id
        ):
            self._acknowledged, self._shown = self._shown.sequence, None
            with suppress(*STORAGE_FAULTS):  # at worst, it is shown again after a restart
                self._db.write(
                    "UPDATE parts SET plc_trigger = NULL WHERE plc_trigger IS NOT NULL AND sequence <= ?",
                    self._acknowledged,
                )

    def read(self, address: int, count: int) -> list[int]:
        """All the station's registers as of one moment. The PLC is about to get `count` from `address`."""
        waiting = self._waiting()
        fault = Fault.RESULTS_WAITING if len(waiting) >= MAX_WAITING_RESULTS else self._fault()
        out: dict[int, int] = {
            ToPlc.READY: fault.takes_parts and self._trigger is None,
            ToPlc.FAULT: fault,
            ToPlc.HEARTBEAT: self._beat() & 0xFFFF,
        }
        if trigger := self._trigger:
            exposed = trigger.exposed
            out[ToPlc.TRIGGER_ACK] = not trigger.refusal
            out[ToPlc.TRIGGER_REFUSED] = trigger.refusal
            out[ToPlc.TRIGGER_ID] = trigger.asked[0]
            out[ToPlc.EXPOSURE_COMPLETE] = exposed
            trigger.held = trigger.part_there()
            trigger.last_read = time.monotonic()
            if (
                exposed
                and address <= ToPlc.EXPOSURE_COMPLETE < address + count
                and not trigger.settled.is_set()
            ):
                trigger.confirmed = trigger.held
                trigger.settled.set()
        # A new verdict waits for the last acknowledgement to fall, so that none is acknowledged unseen.
        if self._shown is None and waiting and not self._inputs[FromPlc.RESULT_ACK]:
            self._shown = waiting[0]
        if shown := self._shown:
            out[ToPlc.RESULT_VALID], out[ToPlc.RESULT_ID] = 1, shown.trigger_id
            out[ToPlc.VERDICT] = VERDICTS[shown.verdict]
            out[ToPlc.SEQUENCE_HIGH], out[ToPlc.SEQUENCE_LOW] = divmod(shown.sequence & 0xFFFFFFFF, 0x10000)
            out |= dict(enumerate(to_registers(shown.part), ToPlc.PART))
        return [int(out.get(ToPlc.READY + offset, 0)) for offset in range(TO_PLC_COUNT)]

    def _waiting(self) -> list[_Verdict]:
        sql = """SELECT plc_trigger, p.sequence, verdict, p.part FROM parts AS p JOIN results USING (sequence)
            WHERE plc_trigger IS NOT NULL AND p.sequence > ? ORDER BY p.sequence LIMIT ?"""
        return [_Verdict(*row) for row in self._db.rows(sql, self._acknowledged, MAX_WAITING_RESULTS)]

    def _fire(self, trigger: _Trigger) -> Refusal:
        trigger_id, view, recipe, *text = trigger.asked
        part, view = from_registers(text), view or 1
        if not part:
            return Refusal.BAD_PART_ID
        earlier = self._db.rows(
            """SELECT part, view, doubt NOT NULL FROM parts AS p INDEXED BY parts_for_plc
            JOIN shots AS s ON part_id = id
            WHERE p.plc_trigger IS NOT NULL AND ifnull(sequence > ?, 1) AND s.plc_trigger = ?""",
            *(self._acknowledged, trigger_id),
        )
        # A trigger that was cut off is raised again. Its shot is in doubt and cannot pass, so this is safe
        # even if another part now stands there under the same ids.
        if [tuple(row) for row in earlier] == [(part, view, True)]:
            trigger.exposed = True
            return Refusal.NONE
        if earlier or not trigger_id:
            return Refusal.BAD_TRIGGER_ID
        if len(self._waiting()) >= MAX_WAITING_RESULTS:
            return Refusal.NOT_READY
        try:
            self._shutter.order(
                Request(f"plc {uuid.uuid4()}", part, view, recipe, plc_trigger=trigger_id), trigger
            )
        except RefusedError as error:
            log.warning("refused trigger %d: %s", trigger_id, error)
            codes = {UnknownRecipeError: Refusal.BAD_RECIPE, BadViewError: Refusal.BAD_VIEW}
            return codes.get(type(error), Refusal.NOT_READY)
        return Refusal.NONE
