"""How `fluxglow send` reaches a station that has no broker: the same messages, on a socket of this host.

The socket is in Linux's abstract namespace, so it leaves no file. Any user can reach such a socket, so every
command needs proof.
"""

import hashlib
import socket
import time
from contextlib import suppress
from pathlib import Path

from fluxglow.connectors.mqtt.desk import CommandDesk
from fluxglow.connectors.mqtt.messages import MAX_COMMAND_BYTES, Reply
from fluxglow.domain.commands import Command
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.job import Job

IDLE_S = 5
MAX_REPLY_BYTES = 1 << 17


def _address(state_dir: Path) -> bytes:
    return b"\0fluxglow-" + hashlib.sha256(bytes(state_dir.resolve())).hexdigest().encode()


class LocalConnector:
    def __init__(self, state_dir: Path, desk: CommandDesk) -> None:
        self._desk = desk
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(_address(state_dir))
        self._socket.settimeout(IDLE_S)

    def jobs(self) -> list[Job]:
        return [Job("local", self._listen), *self._desk.jobs()]

    def close(self) -> None:
        """Its socket goes with the process."""

    def _listen(self) -> None:
        try:
            payload, sender = self._socket.recvfrom(MAX_COMMAND_BYTES + 1)
        except TimeoutError:
            return

        def reply(answer: Reply) -> None:
            with suppress(OSError):  # the sender has given up
                self._socket.sendto(answer.model_dump_json().encode(), sender)

        if sender:
            self._desk.hear(payload, reply, always_proven=True)


def ask_locally(state_dir: Path, command: Command, timeout_s: float) -> Reply:
    """The last word on `command` of the station that runs in that state folder."""
    deadline = time.monotonic() + timeout_s
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, suppress(TimeoutError):
        line.bind("")  # the kernel chooses a name, for the reply
        line.settimeout(timeout_s)
        try:
            line.connect(_address(state_dir))
        except ConnectionRefusedError:
            raise FluxglowError(
                "the station is not running on this host; with no [mqtt] table, it takes commands only there"
            ) from None
        line.send(command.model_dump_json().encode())
        while (left_s := deadline - time.monotonic()) > 0:
            line.settimeout(left_s)
            if (reply := Reply.model_validate_json(line.recv(MAX_REPLY_BYTES))).state != "accepted":
                return reply
    raise FluxglowError(f"the station did not reply within {timeout_s:g} s; see its log")
