"""The `[opcua]` table. Every connection is encrypted, and only the listed certificates get in."""

import ipaddress
from typing import Self

from pydantic import Field, IPvAnyAddress, model_validator

from fluxglow.domain.strict import Strict
from fluxglow.runtime.network import Port
from fluxglow.runtime.settings import RelativePath


class OpcUaConfig(Strict):
    host: IPvAnyAddress = ipaddress.ip_address("127.0.0.1")
    """The address on which the station listens."""
    port: Port = 4840
    """Its port."""
    trusted: list[RelativePath] = []
    """The application certificates of the clients that may connect, in DER or PEM."""
    cert_file: RelativePath | None = None
    """The station's certificate, with a URI among its alternative names. By default it makes its own."""
    key_file: RelativePath | None = None
    """Its RSA key, in PEM."""
    read_only: bool = Field(False, strict=True)
    """Refuse every trigger."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("give cert_file and key_file together")
        return self

    @property
    def url(self) -> str:
        return f"opc.tcp://{f'[{self.host}]' if self.host.version == 6 else self.host}:{self.port}"
