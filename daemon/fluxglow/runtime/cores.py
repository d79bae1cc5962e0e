"""Sharing one frame's work among the processor's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

T = TypeVar("T")
R = TypeVar("R")

MOST_CORES = 4  # more would wait for memory


def core_count() -> int:
    """OpenCV's count heeds a container's quota, and a process that has asked it for one thread."""
    return max(1, min(cv2.getNumThreads(), MOST_CORES))


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, in order. It gains only from long calls, which free Python's lock."""
    threads = min(core_count(), len(items))
    if threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
