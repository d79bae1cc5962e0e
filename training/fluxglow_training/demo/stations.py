"""The demo's two stations: the real daemon, in a process of its own for each."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fluxglow.runtime.children import end

CONFIG = """\
[station]
name = "{name}"
state_dir = "{name}"
accept_simulated = true
min_free_mb = 50
{own}

[mqtt]
port = {broker}

[console]
port = {console}
"""


@contextmanager
def running(
    folder: Path, name: str, own: str, broker: int, console: int
) -> Iterator[subprocess.Popen[bytes]]:
    """`own` is the TOML in which the stations differ: further keys of [station], and the source."""
    config = folder / f"{name}.toml"
    config.write_text(CONFIG.format(name=name, own=own, broker=broker, console=console))
    with (folder / f"{name}.log").open("w") as log:
        command = [sys.executable, "-m", "fluxglow", "run", "--config", str(config)]
        process = subprocess.Popen(command, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        end(process, grace_s=20)
