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
    port: Port = 5020
    peers: list[IPvAnyNetwork] = []
    byte_order: Annotated[ByteOrder, AnyCase] = "high_first"  # in a part id
    siemens_string: bool = Field(
        False, strict=True
    )  # every id has that header, even where it looks like text
    split_connections: bool = Field(False, strict=True)  # the PLC reads on another connection than it writes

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
