"""CSV that a spreadsheet opens without running any of it."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

# A spreadsheet may split a line on another separator than ours, and then ignores our quotes. So a formula is
# defused wherever a cell could start.
_CELL_START, _FORMULA_START = r"(?:^|(?<=[;,\t\r\n]))", r'(?=(?:[^\S\t\r\n]|")*[=+\-@])'
_FORMULA = re.compile(rf"{_CELL_START}{_FORMULA_START}|^(?=[\t\r])")
_DEFUSED = re.compile(rf"{_CELL_START}'{_FORMULA_START}|^'(?=[\t\r])")


def as_text(cell: object) -> object:
    """Mark text that a spreadsheet would take for a formula. Numbers are left alone."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def as_written(cell: str) -> str:
    """Undoes `as_text`."""
    return _DEFUSED.sub("", cell)


def write_csv(
    file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ","
) -> None:
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(header)
    writer.writerows([as_text(cell) for cell in row] for row in rows)
