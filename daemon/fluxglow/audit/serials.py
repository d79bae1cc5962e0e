"""The list of a lot's serial numbers, as people save or paste it."""

import re
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.domain.identity import part_key, visible
from fluxglow.domain.text import as_key
from fluxglow.tables.reader import is_workbook, parse_table, readings_of
from fluxglow.tables.spreadsheet import as_written

_NUMBER = r"(_?(no|nr|num|number|nummer|id))?s?"
# The likeliest first: beside `Serial`, a column called `Part` holds the part number.
_SERIAL_HEADINGS = (rf"(part_)?(serial|serien|s_?n){_NUMBER}", r"part_?ids?|ids?", r"parts?")
_LOT_HEADING = rf"lot{_NUMBER}"
Rows = list[list[str]]


def _header(readings: list[Rows]) -> list[str]:
    """The heading of the serials, and that of the lots if there is one. A title may look like a heading."""
    for pattern in _SERIAL_HEADINGS:
        for cells in (cells for rows in readings for cells in reversed(rows)):
            if found := [cell for cell in cells if re.fullmatch(pattern, as_key(cell))]:
                return [found[0], *(cell for cell in cells if re.fullmatch(_LOT_HEADING, as_key(cell)))][:2]
    return []


def _unheaded(readings: list[Rows], *, workbook: bool) -> list[str]:
    """One column, or one row."""
    filled = [[list(filter(None, cells)) for cells in rows] for rows in readings]
    widest = max(filled, key=lambda rows: (max(map(len, rows)), -len(str(rows))), default=[])
    if (workbook and len(filled) > 1) or (len(widest) > 1 and max(map(len, widest)) > 1):
        raise ValueError("has several columns or sheets; write Serial above the serial numbers")
    return [as_written(cell) for cells in widest for cell in cells]


def serials_in(data: bytes, path: Path, lot: str) -> list[str]:
    """If the list has a column of lots, the rows of other lots are left out."""
    try:
        readings = readings_of(data, path)
        if header := _header(readings):
            rows = (list(row.cells.values()) for row in parse_table(data, path, header).rows)
            cells, of_lot = [], lot
            for serial, *named in rows:
                of_lot = "".join(named) or of_lot  # a lot may be written only in its first row
                cells += [serial] * (part_key(of_lot) == part_key(lot))
        else:
            cells = _unheaded(readings, workbook=is_workbook(data))
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None
    if not (serials := list(filter(None, map(visible, cells)))):
        raise DataError(f"{path}: lists no serial number of lot {lot}")
    return serials
