"""The `[mqtt]` table. Nothing leaves this host unprotected unless it is asked for by name."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from fluxglow.domain.strict import Strict
from fluxglow.runtime.network import Port, is_loopback
from fluxglow.runtime.settings import RelativePath

MqttVersion = Literal["5", "3.1.1"]


class MqttConfig(Strict):
    host: str = Field("127.0.0.1", min_length=1)
    """The broker's name or address, without `mqtt://`."""
    port: Port | None = None
    """By default 1883, or 8883 with TLS."""
    tls: bool = False
    """Encrypt, and verify the broker's certificate and name against the system's authorities."""
    ca_file: RelativePath | None = None
    """Verify against this authority instead. It turns TLS on."""
    cert_file: RelativePath | None = None
    """A client certificate, in PEM. It turns TLS on."""
    key_file: RelativePath | None = None
    """Its unencrypted key, in PEM."""
    username: str | None = None
    """The login."""
    password_file: RelativePath | None = None
    """A file that holds its password."""
    allow_plaintext: bool = False
    """Allow a broker on another host without TLS."""
    version: MqttVersion | None = None
    """Use this version and no other. By default it is 5 if the broker has it."""
    share_history: bool = Field(True, strict=True)
    """Tell the other stations what stands against each part, and heed theirs."""

    @field_validator("host")
    @classmethod
    def _bare(cls, host: str) -> str:
        if "/" in host or host.count(":") == 1:  # an IPv6 address has more
            raise ValueError("give the name or address alone, with the port in `port` and TLS in `tls`")
        return host

    @field_validator("version", mode="before")
    @classmethod
    def _five(cls, given: object) -> object:
        return "5" if given in (5, "5.0") else given

    @property
    def encrypted(self) -> bool:
        return self.tls or bool(self.ca_file or self.cert_file)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.encrypted else 1883)

    @model_validator(mode="after")
    def _safe(self) -> Self:
        if not (self.encrypted or self.allow_plaintext or is_loopback(self.host)):
            raise ValueError(
                f"{self.host} is not this host, so set tls = true, or else allow_plaintext = true"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.password_file and not self.username:
            raise ValueError("password_file needs username")
        return self
