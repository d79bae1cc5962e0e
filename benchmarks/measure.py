"""Timing ours beside a peer, in one run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median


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
