"""Has all of a file arrived? Told from its header and its end, since decoding costs time and memory."""

import math
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

TAIL_BYTES = 1 << 18
SMALLEST_BYTES = 64  # no image fits in less
PNG_END = b"IEND\xaeB`\x82"
JPEG_END = b"\xff\xd9"
TABLES = (".csv", ".tsv", ".txt", ".lvm")
FEWEST_CELLS = 8  # in a grid's row, whichever way it lies: no probe has fewer sensors
FEWEST_IN_A_SCAN = 32 * FEWEST_CELLS  # a table with fewer numbers holds settings or measurements
_NUMBER = re.compile(rb"\d[\d.eE+-]*")


def _tail(file: BinaryIO, size: int, count: int) -> bytes:
    file.seek(max(size - count, 0))
    return file.read(count)


def _has_end_marker(file: BinaryIO, size: int) -> bool:
    start, end = file.read(4), _tail(file, size, len(PNG_END))
    return end == PNG_END if start == b"\x89PNG" else start[:2] == b"\xff\xd8" and end.endswith(JPEG_END)


def _tiff_length(file: BinaryIO) -> int:
    import tifffile  # here, so that a station that never sees one does not load it

    with tifffile.TiffFile(file, name="inbox") as tiff:
        pieces = (zip(page.dataoffsets, page.databytecounts, strict=True) for page in tiff.pages)
        return max(offset + count for page in pieces for offset, count in page)


def _npy_length(file: BinaryIO) -> int:
    first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return file.tell() + math.prod(shape) * int(dtype.itemsize)


_LENGTHS: dict[tuple[bytes, ...], Callable[[BinaryIO], int]] = {
    (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"): _tiff_length,  # and most RAW files
    (b"\x93NUMPY",): _npy_length,
    (b"BM",): lambda file: int(struct.unpack("<2xI", file.read(6))[0]),
}


def _ends_with_a_full_row(file: BinaryIO, size: int) -> bool:
    tail = _tail(file, size, TAIL_BYTES).replace(b"\0", b"")
    *before, last = (len(_NUMBER.findall(row)) for row in tail.rstrip().rsplit(b"\n", 2)[-2:])
    if size > TAIL_BYTES and tail.rstrip().count(b"\n") < 2:  # rows too long to compare
        return tail.endswith(b"\n")
    return bool(before) and FEWEST_CELLS <= before[0] <= last


def _has_its_length(file: BinaryIO, size: int, suffix: str) -> bool:
    start = file.read(8)
    file.seek(0)
    if suffix in TABLES:
        return _ends_with_a_full_row(file, size)
    if start.startswith((b"\x89PNG", b"\xff\xd8")):
        # Some cameras write more after a JPEG's end marker. Its thumbnail has one too, but near the start.
        return (PNG_END if start[0] == 0x89 else JPEG_END) in _tail(file, size, min(size // 4, TAIL_BYTES))
    stated = next((length(file) for marks, length in _LENGTHS.items() if start.startswith(marks)), size)
    # A copy over a share may set the length first, and fill the file in afterwards.
    return max(stated, SMALLEST_BYTES) <= size and any(_tail(file, size, TAIL_BYTES))


def _holds(path: Path, test: Callable[[BinaryIO], bool]) -> bool:
    try:
        with path.open("rb") as file:
            return test(file)
    except Exception:  # whatever is wrong with it, its inspection will say
        return False


def is_sealed(path: Path, size: int) -> bool:
    """It ends as only a whole PNG or JPEG does."""
    return _holds(path, lambda file: _has_end_marker(file, size))


def looks_whole(path: Path, size: int) -> bool:
    """Nothing shows that it is cut short."""
    return _holds(path, lambda file: _has_its_length(file, size, path.suffix.lower()))


def holds_a_scan(path: Path, size: int) -> bool:
    """A table has as many numbers as a scan, whole or not. One that cannot be read may have too."""

    def has_few(file: BinaryIO) -> bool:
        return len(_NUMBER.findall(_tail(file, size, TAIL_BYTES).replace(b"\0", b""))) < FEWEST_IN_A_SCAN

    return not _holds(path, has_few)
