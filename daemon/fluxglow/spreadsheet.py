"""CSV that a spreadsheet opens without running any of it."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO


def as_text(cell: object) -> object:
    """Mark text that a spreadsheet would take for a formula. Numbers are left alone."""
    if isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r")):
        return f"'{cell}"
    return cell


def write_csv(
    file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]], separator: str = ","
) -> None:
    writer = csv.writer(file, delimiter=separator)
    writer.writerow(header)
    writer.writerows([as_text(cell) for cell in row] for row in rows)
