"""An empty file that shows whether the state folder has been copied: no copy can keep its change time.

The logbook names the seal in force. It is made anew whenever there is something that must not be forgotten,
so even a copy that skips unchanged files has to bring an old one back.
"""

import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fluxglow.runtime.files import write_atomic


class Seal(NamedTuple):
    name: str
    changed_ns: int


def new_seal(state_dir: Path) -> Seal:
    path = state_dir / f"seal-{uuid.uuid4().hex[:12]}"
    write_atomic(path, b"")
    return Seal(path.name, path.stat().st_ctime_ns)


def remove_other_seals(state_dir: Path, seal: Seal) -> None:
    for path in state_dir.glob("seal*"):
        if path.name != seal.name:
            path.unlink(missing_ok=True)


def has_outlived_its_logbook(state_dir: Path) -> bool:
    """Ask this only if the logbook is empty. A first start that was cut short leaves a seal, but no image."""
    return any(state_dir.glob("seal-*")) and (state_dir / "images").exists()


def is_unbroken(state_dir: Path, seal: Seal) -> bool:
    with suppress(FileNotFoundError):
        return (state_dir / seal.name).stat().st_ctime_ns == seal.changed_ns
    return False
