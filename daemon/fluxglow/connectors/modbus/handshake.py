"""The handshake as Modbus registers. No sockets here."""

from contextlib import suppress

from fluxglow.connectors.handshake import DISPOSITIONS, Asked, Client, Handshake, Refusal, plc_facts
from fluxglow.connectors.modbus.config import PlcConfig
from fluxglow.connectors.modbus.part_ids import PART_REGISTERS, SIEMENS_CHARS, BadIdError, IdFormat
from fluxglow.connectors.modbus.registers import FACTS_COUNT, TO_PLC_COUNT, FromPlc, PartFacts, ToPlc
from fluxglow.domain.api import StationApi
from fluxglow.domain.events import EventLog
from fluxglow.domain.process import ProcessFacts


class RegisterHandshake:
    """For one thread."""

    def __init__(self, config: PlcConfig, station: StationApi, events: EventLog) -> None:
        self._station = station
        self._handshake = Handshake(
            station, events, config.admits, split_connections=config.split_connections
        )
        self.report_backlog = self._handshake.report_backlog
        self._format = IdFormat(config.byte_order, SIEMENS_CHARS if config.siemens_string else None)
        self._echo = self._format  # a result's id goes back in the form in which the last one came
        self._inputs = [0] * (PartFacts.LOT + FACTS_COUNT)

    def write(self, client: Client, address: int, values: list[int]) -> None:
        self._inputs[address : address + len(values)] = values
        self._handshake.set_trigger(client, self._asked() if self._inputs[FromPlc.TRIGGER] else None)
        for index, register in enumerate((FromPlc.RESULT_ACK, FromPlc.RESULT_ACK_ID)):
            if address <= register < address + len(values):
                client.ack[index] = values[register - address]
        self._handshake.hear(client)

    def _asked(self) -> Asked:
        trigger_id, view, recipe = self._inputs[FromPlc.TRIGGER_ID : FromPlc.RESULT_ACK]
        part, form, problem = "", self._echo, None
        try:
            part, form = self._format.from_registers(self._inputs[FromPlc.PART :][:PART_REGISTERS])
        except BadIdError as error:
            problem = f"the PLC's last part id {error}"
        if self._handshake.trigger is None:  # so this is its rise
            self._echo = form
            self._station.health.report("part_id", problem)
        refusal = Refusal.BAD_PART_ID if problem else Refusal.NONE
        return Asked(trigger_id, part, view, recipe, refusal, self._facts(form))

    def _facts(self, form: IdFormat) -> ProcessFacts | None:
        fault = None

        def text(first: PartFacts) -> str:
            nonlocal fault
            registers = self._inputs[first:][:PART_REGISTERS]
            try:
                return "" if form.is_blank(registers) else form.from_registers(registers)[0]
            except BadIdError as error:
                fault = f"the text from register {first.value} on {error}"
                return ""

        lot, developed_at, others = map(text, (PartFacts.LOT, PartFacts.DEVELOPED_AT, PartFacts.OTHER_FACTS))
        seconds = self._inputs[PartFacts.DEVELOPED_S_HIGH] << 16 | self._inputs[PartFacts.DEVELOPED_S_LOW]
        return plc_facts(lot, developed_at, others, seconds, fault)

    def read(self, client: Client, address: int, count: int) -> list[int]:
        """All the station's registers as of one moment. `client` is about to get `count` from `address`."""
        now = self._handshake.read(client, sees_exposure=address <= ToPlc.EXPOSURE_COMPLETE < address + count)
        out: dict[int, int] = {
            register: getattr(now, register.name.lower()) for register in ToPlc if register <= ToPlc.VERDICT
        }
        out[ToPlc.SEQUENCE_HIGH], out[ToPlc.SEQUENCE_LOW] = divmod(now.sequence, 0x10000)
        if now.result_valid:
            out |= dict(enumerate(self._echo.to_registers(now.part), ToPlc.PART))
        return [int(out.get(ToPlc.READY + offset, 0)) for offset in range(TO_PLC_COUNT)]

    def answer(self) -> list[int]:
        """The disposition of the part that is asked about, and the id that it answers."""
        asked, disposition = self._inputs[FromPlc.ASKED_PART :][:PART_REGISTERS], None
        with suppress(BadIdError):
            part = self._format.from_registers(asked)[0]
            disposition = self._station.disposition(part, self._inputs[FromPlc.ASKED_RECIPE])
        return [DISPOSITIONS[disposition], *asked]
