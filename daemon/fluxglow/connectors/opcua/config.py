"""The `[opcua]` table. Every connection is encrypted, and only the listed certificates get in."""

import ipaddress
from typing import Self

from pydantic import Field, IPvAnyAddress, model_validator

from fluxglow.domain.strict import Strict
from fluxglow.runtime.network import Port
from fluxglow.runtime.settings import RelativePath


class OpcUaConfig(Strict):
    host: IPvAnyAddress = ipaddress.ip_address("127.0.0.1")
    port: Port = 4840
    trusted: list[RelativePath] = []  # the clients' certificates
    cert_file: RelativePath | None = None  # the station makes its own if there is none
    key_file: RelativePath | None = None
    read_only: bool = Field(False, strict=True)

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("give cert_file and key_file together")
        return self

    @property
    def url(self) -> str:
        return f"opc.tcp://{f'[{self.host}]' if self.host.version == 6 else self.host}:{self.port}"
