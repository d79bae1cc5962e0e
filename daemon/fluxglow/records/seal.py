"""A file beside the database, which shows that the database has been put back to an earlier state.

Each system check rewrites it, and stores its change time, which no copy can keep. It holds the sequence
number and id of the last check that cast doubt on parts, so that not even a restore forgets that.
"""

from pathlib import Path

from fluxglow.files import write_atomic

SEAL = "seal"


def seal_of(state_dir: Path) -> int | None:
    try:
        return (state_dir / SEAL).stat().st_ctime_ns
    except FileNotFoundError:
        return None


def last_bad_check(state_dir: Path) -> tuple[int, str] | None:
    words = (state_dir / SEAL).read_text(errors="replace").split() if seal_of(state_dir) else []
    return (int(words[0]), words[1]) if len(words) == 2 and words[0].isdecimal() else None


def renew_seal(state_dir: Path, bad_check: tuple[int, str] | None) -> int | None:
    """Afterwards no earlier system check is in force."""
    write_atomic(state_dir / SEAL, " ".join(map(str, bad_check or ())).encode())
    return seal_of(state_dir)
