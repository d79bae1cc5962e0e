"""The cells of an Excel workbook, as text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import openpyxl

from fluxglow.domain.errors import DataError

MAX_UNPACKED_BYTES = 16 << 20  # about 70,000 rows of labels
_MAX_PLACES = 5_000_000  # rows and cells, the empty ones too: a few bytes can place a cell very far away


def _text(value: object) -> str:
    # Excel keeps 15 digits, and shows a sum such as 0.1 + 0.2 as 0.3.
    return "" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def _rows(sheet: Any, path: Path) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state too few rows, and the rest would be lost
    places = 0
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if (places := places + 1 + len(values)) > _MAX_PLACES:
            raise DataError(f"{path}: sheet {sheet.title!r} spans over the limit of {_MAX_PLACES} cells")
        if any(cells := list(map(_text, values))):
            yield number, cells


def read_sheets(data: bytes, path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """For each sheet that is not hidden, the number and cells of each row that is not empty."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = [part for part in archive.infolist() if "/media/" not in part.filename]
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise DataError(
                f"{path}: unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MB; save it as CSV"
            )
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: list(_rows(sheet, path)) for sheet in shown}
    except DataError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise DataError(
            f"{path}: is not a whole Excel workbook ({str(error)[:100]}); save it as .xlsx or CSV"
        ) from None
