"""systemd's notify protocol: one datagram a message."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
        with socket.socket(socket.AF_UNIX, kind) as sock, suppress(OSError):
            sock.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
