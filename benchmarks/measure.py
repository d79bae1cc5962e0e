"""Timing ours beside a peer, in one run."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # glibc's


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer_name: str
    peer: float
    unit: str
    aim: str


def peak_mb(pid: int | str = "self") -> float:
    (line,) = (
        line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM")
    )
    return int(line.split()[1]) / 1024


def keep_freed_memory() -> None:
    """From now on this process reuses its memory, and does not hand it back to the system.

    A virtual machine may pass freed pages on to its host. Fresh memory then costs up to fifteen times more in
    one round than in the next, which swamps the time of any work that uses much of it.
    """
    for option, value in ((M_TRIM_THRESHOLD, -1), (M_MMAP_MAX, 0)):
        assert ctypes.CDLL(None).mallopt(option, value)


def side_by_side(
    ours: Callable[[], object],
    peer: Callable[[], object],
    rounds: int = 7,
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, float]:
    """Median milliseconds of each. They take turns, so that a busy moment costs both. Round 0 warms up."""
    spent: tuple[list[float], list[float]] = ([], [])
    for _ in range(rounds + 1):
        for work, times in zip((ours, peer), spent, strict=True):
            start = clock()
            work()
            times.append((clock() - start) * 1000)
    return median(spent[0][1:]), median(spent[1][1:])
