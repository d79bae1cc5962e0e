"""A Modbus TCP server in front of the carousel's registers."""

import asyncio
import logging
from contextvars import ContextVar
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPDU
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from fluxglow.connectors.handshake import Client
from fluxglow.connectors.modbus.config import PlcConfig
from fluxglow.connectors.modbus.handshake import RegisterHandshake
from fluxglow.connectors.modbus.registers import (
    ANSWER_COUNT,
    FACTS_COUNT,
    FROM_PLC_COUNT,
    TO_PLC_COUNT,
    PartAnswer,
    PartFacts,
    ToPlc,
)
from fluxglow.domain.api import StationApi
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.events import PLC, EventLog
from fluxglow.domain.job import Job
from fluxglow.runtime.network import cannot_listen

log = logging.getLogger(__name__)

REGISTER_FUNCTIONS = (3, 4, 6, 16, 23)
STEP_S = 5

# pymodbus does not tell a register's action who asked, but it runs each request as a task of its own.
_asking: ContextVar[Client] = ContextVar("asking")


class _Connection(ServerRequestHandler):
    client = Client("")

    def callback_connected(self) -> None:
        assert isinstance(self.transport, asyncio.Transport)
        peer = self.transport.get_extra_info("peername")
        if peer and self.server.config.admits(peer[0]):
            self.client = Client(peer[0])
            super().callback_connected()
        else:
            log.warning("refused a Modbus connection from %s, which is not in plc.peers", peer and peer[0])
            self.transport.abort()

    def callback_disconnected(self, exc: Exception | None) -> None:
        self.client.connected = False
        super().callback_disconnected(exc)

    async def handle_request(self, pdu: ModbusPDU, addr: Any = None) -> None:
        _asking.set(self.client)
        await super().handle_request(pdu, addr)


class _Server(ModbusTcpServer):
    def __init__(self, config: PlcConfig, device: SimDevice) -> None:
        super().__init__(device, address=(str(config.host), config.port))
        self.config = config

    def callback_new_connection(self) -> _Connection:
        return _Connection(self, None, None, None)  # type: ignore[no-untyped-call]


class ModbusConnector:
    def __init__(self, config: PlcConfig, station: StationApi, events: EventLog) -> None:
        self._handshake = RegisterHandshake(config, station, events)
        self._loop = asyncio.new_event_loop()
        events.subscribe(PLC, ["verdict"], self._wake)
        self._handshake.report_backlog()
        self._server = self._loop.run_until_complete(self._listen(config))

    def jobs(self) -> list[Job]:
        return [Job("plc", self._step)]

    def close(self) -> None:
        """Its socket stays open until the process ends, which tells the PLC as much as anything would."""

    def _wake(self) -> None:
        """The PLC polls for its verdicts. But if it has stopped, their backlog must still be seen."""
        self._loop.call_soon_threadsafe(self._handshake.report_backlog)

    def _step(self) -> None:
        self._handshake.report_backlog()
        self._loop.run_until_complete(asyncio.sleep(STEP_S))

    async def _listen(self, config: PlcConfig) -> _Server:
        outputs = ((ToPlc.READY, TO_PLC_COUNT), (PartAnswer.DISPOSITION, ANSWER_COUNT))
        blocks = [
            SimData(0, count=FROM_PLC_COUNT, datatype=DataType.REGISTERS),
            *(
                SimData(int(at), count=count, datatype=DataType.REGISTERS, readonly=True)
                for at, count in outputs
            ),
            SimData(int(PartFacts.LOT), count=FACTS_COUNT, datatype=DataType.REGISTERS),
        ]
        server = _Server(config, SimDevice(0, blocks, action=self._access))  # 0 answers to any unit id
        try:
            await server.serve_forever(background=True)
        except RuntimeError:  # which does not say why
            host = str(config.host)
            raise SettingsError(f"plc: {cannot_listen(host, config.port) or 'cannot listen'}") from None
        return server

    async def _access(
        self, function: int, start: int, address: int, count: int, memory: list[int], values: Any
    ) -> ExcCodes | None:
        if function not in REGISTER_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        if values:
            end = address + len(values)
            # pymodbus refuses any other.
            if end <= FROM_PLC_COUNT or (address >= PartFacts.LOT and end <= PartFacts.LOT + FACTS_COUNT):
                self._handshake.write(_asking.get(), address, list(values))
        elif address >= PartAnswer.DISPOSITION:
            first = PartAnswer.DISPOSITION - start
            memory[first : first + ANSWER_COUNT] = self._handshake.answer()
        elif address >= ToPlc.READY:
            first = ToPlc.READY - start
            memory[first : first + TO_PLC_COUNT] = self._handshake.read(_asking.get(), address, count)
        return None
