"""An empty file beside the database, which shows that the state folder has been restored or copied.

Each system check makes it anew, and stores its change time, which no copy can keep.
"""

from pathlib import Path

from fluxglow.files import write_atomic

SEAL = "seal"


def seal_of(state_dir: Path) -> int | None:
    try:
        return (state_dir / SEAL).stat().st_ctime_ns
    except FileNotFoundError:
        return None


def renew_seal(state_dir: Path) -> int | None:
    """Afterwards no earlier system check is in force."""
    write_atomic(state_dir / SEAL, b"")
    return seal_of(state_dir)
