"""A Modbus TCP server in front of the carousel's registers."""

import asyncio
import logging
from typing import Any, Protocol

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from fluxglow.errors import SettingsError
from fluxglow.plant.config import PlcConfig
from fluxglow.plant.registers import FROM_PLC_COUNT, TO_PLC_COUNT, ToPlc

log = logging.getLogger(__name__)

REGISTER_FUNCTIONS = (3, 4, 6, 16, 23)


class Registers(Protocol):
    def write(self, address: int, values: list[int]) -> None: ...

    def read(self, address: int, count: int) -> list[int]: ...


class _Connection(ServerRequestHandler):
    def callback_connected(self) -> None:
        assert isinstance(self.transport, asyncio.Transport)
        peer = self.transport.get_extra_info("peername")
        if peer and self.server.config.admits(peer[0]):
            super().callback_connected()
        else:
            log.warning("refused a Modbus connection from %s, which is not in plc.peers", peer and peer[0])
            self.transport.abort()


class _Server(ModbusTcpServer):
    def __init__(self, config: PlcConfig, device: SimDevice) -> None:
        super().__init__(device, address=(str(config.host), config.port))
        self.config = config

    def callback_new_connection(self) -> _Connection:
        return _Connection(self, None, None, None)  # type: ignore[no-untyped-call]


class Modbus:
    def __init__(self, config: PlcConfig, registers: Registers) -> None:
        self._registers = registers
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(self._listen(config))

    async def _listen(self, config: PlcConfig) -> _Server:
        blocks = [
            SimData(0, count=FROM_PLC_COUNT, datatype=DataType.REGISTERS),
            SimData(int(ToPlc.READY), count=TO_PLC_COUNT, datatype=DataType.REGISTERS, readonly=True),
        ]
        server = _Server(config, SimDevice(0, blocks, action=self._access))  # 0 answers to any unit id
        try:
            await server.serve_forever(background=True)
        except RuntimeError:
            raise SettingsError(f"plc: cannot listen on {config.host}:{config.port}; is it in use?") from None
        return server

    async def _access(
        self, function: int, start: int, address: int, count: int, memory: list[int], values: Any
    ) -> ExcCodes | None:
        if function not in REGISTER_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        if values:
            self._registers.write(address, list(values))
        elif address >= ToPlc.READY:
            first = ToPlc.READY - start
            memory[first : first + TO_PLC_COUNT] = self._registers.read(address, count)
        return None

    def step(self) -> None:
        self._loop.run_until_complete(asyncio.sleep(1))
