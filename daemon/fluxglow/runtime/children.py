"""Child processes that talk over a private socket, and see the end of their input when the station dies."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from multiprocessing.connection import Connection, Pipe


def spawn(
    module: str, environment: Mapping[str, str] | None = None
) -> tuple[subprocess.Popen[bytes], Connection]:
    """Run `module`, whose first argument is its end of the socket."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            env=environment,
            process_group=0,  # Ctrl-C is for the station, which finishes the part in hand first
        )
    return process, ours


def link_to_station() -> Connection:
    """The child's end. The child now dies with the station, even if it is stuck in C holding a device."""

    def follow() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=follow, daemon=True).start()
    return Connection(int(sys.argv[1]))


def end(process: subprocess.Popen[bytes], grace_s: float = 0) -> None:
    try:
        process.wait(grace_s)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    if process.stdin:
        process.stdin.close()
