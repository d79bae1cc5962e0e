"""The `[console]` table."""

from datetime import time
from typing import Annotated, Self

from pydantic import Field, model_validator

from fluxglow.domain.strict import Strict
from fluxglow.runtime.network import Port, is_loopback
from fluxglow.runtime.settings import RelativePath


class ConsoleConfig(Strict):
    host: str = Field("127.0.0.1", min_length=1)
    """The address on which it listens. Any but this host's own needs TLS, and a login even to look."""
    port: Port = 8080
    """Its port."""
    cert_file: RelativePath | None = None
    """A certificate for TLS, in PEM."""
    key_file: RelativePath | None = None
    """Its key, in PEM."""
    names: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$")]] = []
    """Host names that browsers use, besides the machine's own. Setting it, as for a proxy, demands TLS
    and logins too."""
    shifts: list[time] = Field([time(6), time(14), time(22)], min_length=1)
    """When each shift starts, in local time."""
    tubes: RelativePath | None = None
    """A table of all the bundle's tubes, in a column `tube`."""
    session_hours: float = Field(8, gt=0, le=744)
    """How long an inspector's login lasts."""

    @property
    def exposed(self) -> bool:
        """Other hosts can reach it, directly or through a proxy, so even viewing needs a login."""
        return bool(self.names) or not is_loopback(self.host)

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if self.exposed and not self.cert_file:
            raise ValueError(
                "other hosts could reach this console, so it needs cert_file and key_file for TLS"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if any(start.tzinfo for start in self.shifts):
            raise ValueError('shifts are in local time, as in ["06:00", "18:00"]')
        return self
