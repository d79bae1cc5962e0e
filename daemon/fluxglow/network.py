"""What the tables of every listener and client have in common."""

import ipaddress
from typing import Annotated

from pydantic import Field

Port = Annotated[int, Field(ge=1, le=65535, strict=True)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
