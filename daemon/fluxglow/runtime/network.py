"""What the tables of every listener and client have in common."""

import errno
import ipaddress
import os
import socket
from typing import Annotated

from pydantic import Field

Port = Annotated[int, Field(ge=1, le=65535, strict=True)]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def cannot_listen(host: str, port: int) -> str | None:
    """Why this process cannot open that port, with the remedy; None if it can."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        remedy = "change its host or port"
        if error.errno == errno.EACCES:
            remedy = (
                "a port below 1024 needs CAP_NET_BIND_SERVICE in the unit, so grant that or use a higher one"
            )
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        return f"cannot listen on {host}:{port} ({cause}); {remedy}"
    return None
