"""Flux-leakage scans that arrive as numbers: a CSV grid or a NumPy array."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

import numpy as np
from numpy.lib import format as npy

from fluxglow.domain.frame import Frame, Pixels, check_size
from fluxglow.errors import UnusableImageError
from fluxglow.tables import decimal_mark, split_rows, to_number

MAX_TEXT_BYTES = 16 << 20
_TITLE_ROWS = 200
_PROBES = 500  # cells or characters, from which the layout is judged
_REMARK = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #DIV/0!
_MIN_AXIS = 4  # fewer values may be evenly spaced by chance
_MIN_CLOCK = 16  # or may rise by chance
_NO_READING = ("", "nan", "na", "n/a", "inf", "-inf", "null", "none")

Line = tuple[int, list[str]]


def as_grid(values: Pixels) -> Frame:
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise UnusableImageError(f"the array is {values.dtype} of shape {values.shape}, not a 2-D grid")
    with np.errstate(invalid="ignore", over="ignore"):
        counts, numbers = values.astype(np.uint16, order="C"), values.astype(np.float32, order="C")
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0] + 1
        raise UnusableImageError(f"the grid has no finite number in row {row}, column {column}")
    return Frame(counts if np.array_equal(counts, values) else numbers, grid=True)


def read_npy(data: bytes) -> Frame:
    file = io.BytesIO(data)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    sides = [side for side in shape if side != 1] if len(shape) > 2 else shape
    if len(sides) != 2 or dtype.kind not in "biuf":
        raise UnusableImageError(f"the array is {dtype} of shape {shape}, not a 2-D grid of numbers")
    check_size(sides[0], sides[1])
    values = np.frombuffer(data, dtype, sides[0] * sides[1], file.tell())
    return as_grid(values.reshape(sides, order="F" if fortran else "C"))


def _separator(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip(" \t,;|")]
    middle = lines[len(lines) // 2].strip()[:_PROBES] if lines else ""
    mark = next((mark for mark in ";|" if mark in middle), None)
    if mark is None and not re.search(r"\d[ \t]+[-+]?\.?\d\S*[ \t]+[-+]?\.?\d", middle):
        mark = "," if "," in middle else None
    return mark or ("\t" if "\t" in middle else " ")


def _is_numeric(cell: str) -> bool:
    return to_number(cell) is not None or to_number(cell, ",") is not None


def _is_readings(cells: list[str]) -> bool:
    """Judged by the majority, so that a row with one bad cell is refused rather than taken for a heading."""
    body = cells[1:_PROBES]
    numbers = sum(map(_is_numeric, body))
    words = sum(cell.casefold() not in _NO_READING for cell in body) - numbers
    return numbers > words or (numbers == words == 0 and any(body))


def _body(lines: list[Line]) -> list[Line]:
    """The rows of readings, below any title, remarks and headings."""
    width = len(lines[len(lines) // 2][1]) if lines else 0
    for at, (_, cells) in enumerate(lines[:_TITLE_ROWS]):
        named = not _is_numeric(cells[0]) and cells[0].casefold() not in _NO_READING
        if _is_readings(cells) and not (named and 2 * len(cells) <= width):  # such as "gain, 12"
            return lines[at:]
    raise UnusableImageError("the file is neither an image nor a grid of numbers")


def _values(lines: list[Line], separator: str) -> Pixels:
    width = len(lines[len(lines) // 2][1])
    for line, cells in lines:
        if len(cells) != width:
            raise UnusableImageError(
                f"line {line} of the grid has {len(cells)} numbers, not {width}; is the file cut short?"
            )
    cells = [cell for _, row in lines for cell in row]
    joined = "\0".join(cells)
    mixed = "," in joined and "." in joined
    marked = (cell for cell in cells if "," in cell or "." in cell)
    try:
        mark = decimal_mark(marked if mixed else islice(marked, _PROBES), separator)
    except ValueError as error:
        raise UnusableImageError(f"in the grid, {error}") from None
    if not mixed:
        with suppress(ValueError):  # the slow way below reads thousands marks, and names a bad cell
            return np.array(joined.replace(",", ".").split("\0"), np.float64).reshape(len(lines), width)
    numbers = [to_number(cell, mark) for cell in cells]
    if None in numbers:
        at = numbers.index(None)
        raise UnusableImageError(
            f"line {lines[at // width][0]} of the grid has {cells[at][:20]!r} where a number should be"
        )
    return np.array(numbers).reshape(-1, width)


def _evenly_spaced(values: Pixels) -> bool:
    steps = np.diff(values)
    return len(values) >= _MIN_AXIS and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.02, atol=0)


def _without_axis(values: Pixels, what: str) -> Pixels:
    """Without a first row that counts or measures position. No sensor gives an even ramp on its own."""
    if len(values) < 2 or _evenly_spaced(values[1, 1:]):
        return values
    if _evenly_spaced(values[0, 1:]):
        return values[1:]
    rising = [(np.diff(row) > 0).all() for row in values[:2]]
    if values.shape[1] >= _MIN_CLOCK and rising[0] and not rising[1]:
        raise UnusableImageError(f"the grid's first {what} only rises, as a time does; leave it out")
    return values


def _without_labels(lines: list[Line]) -> list[Line]:
    """Without a first column of names, and a first row of positions that starts with a name or a gap."""
    if not any(_is_numeric(cells[0]) for _, cells in lines[1:]) and lines[-1][1][0].casefold() != "nan":
        return [(line, cells[1:]) for line, cells in lines]
    first, *rest = lines
    positions = first[1][1:] if len(first[1]) == len(lines[-1][1]) else first[1]
    numbers = [to_number(cell.replace(",", ".")) for cell in positions]
    unnamed = not _is_numeric(first[1][0]) or len(first[1]) == len(lines[-1][1]) - 1
    return rest if rest and unnamed and None not in numbers and _evenly_spaced(np.array(numbers)) else lines


def read_csv(data: bytes) -> Frame:
    if len(data) > MAX_TEXT_BYTES:
        raise UnusableImageError(f"the grid is over the limit of {MAX_TEXT_BYTES >> 20} MB of text; use .npy")
    # Only the numbers matter, so a title may be in any encoding.
    text = data.decode("utf-8-sig", errors="replace")
    separator = _separator(text)
    try:
        lines = [line for line in split_rows(text, separator) if not _REMARK.match(line[1][0])]
    except csv.Error:
        raise UnusableImageError("the file is neither an image nor a grid of numbers") from None
    for _, cells in lines:
        while not cells[-1]:
            cells.pop()
    values = _values(_without_labels(_body(lines)), separator)
    return as_grid(_without_axis(_without_axis(values, "row").T, "column").T)
