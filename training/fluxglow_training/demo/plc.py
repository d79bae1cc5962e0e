"""A carousel's PLC, simulated by a real Modbus client. It also shows integrators the handshake."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from fluxglow.connectors.modbus.part_ids import from_registers, to_registers
from fluxglow.connectors.modbus.registers import (
    ANSWER_COUNT,
    DISPOSITIONS,
    TO_PLC_COUNT,
    VERDICTS,
    FromPlc,
    PartAnswer,
    Refusal,
    ToPlc,
)
from fluxglow.domain.errors import FluxglowError

SCAN_S = 0.01
Outputs = dict[int, int]


class HandshakeError(FluxglowError):
    """The station refused a trigger, or did not answer in time."""


@dataclass(frozen=True)
class Verdict:
    trigger_id: int
    part: str
    verdict: str
    sequence: int


class Plc:
    def __init__(self, port: int, patience_s: float = 60) -> None:
        self._client = ModbusTcpClient("127.0.0.1", port=port, retries=0, timeout=patience_s)
        self._patience_s = patience_s
        self.trigger_id = 0

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def read(self) -> Outputs:
        """One request, so all registers are of one moment."""
        answer = self._client.read_holding_registers(int(ToPlc.READY), count=TO_PLC_COUNT)
        if answer.isError():
            raise ModbusException(str(answer))
        return dict(enumerate(answer.registers, ToPlc.READY))

    def write(self, address: int, *values: int) -> None:
        self._client.write_registers(int(address), list(values))

    def wait(self, what: str, holds: Callable[[Outputs], object]) -> Outputs:
        deadline = time.monotonic() + self._patience_s
        while not holds(outputs := self.read()):
            if time.monotonic() > deadline:
                raise HandshakeError(
                    f"the station gave no {what}; its fault register reads {outputs[ToPlc.FAULT]}"
                )
            time.sleep(SCAN_S)
        return outputs

    def trigger(self, part: str, view: int = 1, recipe: int = 0) -> Refusal:
        """Raise the trigger, with the part in place."""
        self.trigger_id = self.trigger_id % 0xFFFF + 1
        self.write(FromPlc.PART, *to_registers(part))
        self.write(FromPlc.TRIGGER, 1, self.trigger_id, view, recipe)
        outputs = self.wait("answer", lambda out: out[ToPlc.TRIGGER_ACK] or out[ToPlc.TRIGGER_REFUSED])
        return Refusal(outputs[ToPlc.TRIGGER_REFUSED])

    def present(self, part: str, view: int = 1, recipe: int = 0) -> None:
        """Returns when the carousel may move on."""
        self.wait("ready", lambda out: out[ToPlc.READY])
        try:
            if refusal := self.trigger(part, view, recipe):
                raise HandshakeError(f"the station refused {part}: {refusal.name}")
            self.wait("exposure", lambda out: out[ToPlc.EXPOSURE_COMPLETE])
        finally:
            self.write(FromPlc.TRIGGER, 0)

    def disposition(self, part: str) -> str | None:
        """Before a part leaves: is it accepted now? None if the station does not know it."""
        asked = to_registers(part)
        self.write(FromPlc.ASKED_PART, *asked)
        code, *echo = self._client.read_holding_registers(
            int(PartAnswer.DISPOSITION), count=ANSWER_COUNT
        ).registers
        if echo != asked:
            raise HandshakeError(f"the answer is not about {part}; another client is asking too")
        return next(name for name, known in DISPOSITIONS.items() if known == code)

    def collect(self) -> Verdict:
        """Wait for the next verdict, and acknowledge it."""
        out = self.wait("result", lambda out: out[ToPlc.RESULT_VALID])
        self.write(FromPlc.RESULT_ACK, 1, out[ToPlc.RESULT_ID])
        self.wait("end of its result", lambda out: not out[ToPlc.RESULT_VALID])
        self.write(FromPlc.RESULT_ACK, 0)
        return Verdict(
            out[ToPlc.RESULT_ID],
            from_registers([value for address, value in out.items() if address >= ToPlc.PART]),
            next(name for name, code in VERDICTS.items() if code == out[ToPlc.VERDICT]),
            out[ToPlc.SEQUENCE_HIGH] << 16 | out[ToPlc.SEQUENCE_LOW],
        )
