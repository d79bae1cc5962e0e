"""One station to a state folder."""

import fcntl
from pathlib import Path
from typing import TextIO

from fluxglow.domain.errors import FluxglowError


def lock_state(state_dir: Path) -> TextIO:
    """Held until the file is closed, or the process ends in any way."""
    state_dir.mkdir(parents=True, exist_ok=True)
    file = (state_dir / "lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise FluxglowError(f"a station is already running on {state_dir}") from None
    return file


def is_running(state_dir: Path) -> bool:
    try:
        with (state_dir / "lock").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False
