"""Left to itself, glibc keeps the blocks that images were worked on in, for each thread that had one."""

import ctypes
from contextlib import suppress

M_MMAP_THRESHOLD, M_ARENA_MAX = -3, -8
LARGE_BLOCK_BYTES = 256 << 10


def _set(option: int, value: int) -> None:
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(option, value)


def share_one_heap() -> None:
    """Call this before any thread is started."""
    _set(M_ARENA_MAX, 1)


def give_back_large_blocks() -> None:
    """Saves more memory, but each image then costs its page faults anew."""
    _set(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)
