"""The `[plc]` table."""

import ipaddress
from typing import Annotated, Self

from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, model_validator

from fluxglow.connectors.modbus.part_ids import ByteOrder
from fluxglow.domain.strict import Strict
from fluxglow.runtime.network import Port
from fluxglow.runtime.settings import AnyCase


class PlcConfig(Strict):
    host: IPvAnyAddress = ipaddress.ip_address("127.0.0.1")
    """The address on which the station listens."""
    port: Port = 5020
    """The installed service may also use 502."""
    peers: list[IPvAnyNetwork] = []
    """The addresses or networks that may connect; by default this host. Modbus has no login, so list few."""
    byte_order: Annotated[ByteOrder, AnyCase] = "high_first"
    """Which byte of a register holds a part id's earlier character; or `"one_per_register"`, for up to 32
    characters."""
    siemens_string: bool = Field(False, strict=True)
    """Every part id is a Siemens STRING, even where its header looks like text."""
    split_connections: bool = Field(False, strict=True)
    """The PLC reads on another connection than it writes on."""

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if not (self.peers or self.host.is_loopback):
            raise ValueError("Modbus has no login, so list the PLC's address in peers")
        return self

    def admits(self, peer: str) -> bool:
        try:
            address = ipaddress.ip_address(peer)
        except ValueError:  # a verdict may wait for a PLC that spoke another protocol
            return False
        return any(address in network for network in self.peers) if self.peers else address.is_loopback
