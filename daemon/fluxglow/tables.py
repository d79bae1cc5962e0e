"""Tables as spreadsheets save them: .xlsx, or CSV with any separator, decimal commas, titles and totals."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from charset_normalizer import from_bytes

from fluxglow.errors import DataError
from fluxglow.files import read_limited
from fluxglow.spreadsheet import as_text

MAX_BYTES = 64 << 20
MAX_LINES = 200_000
MAX_CELLS = 5_000_000
MAX_COLUMNS = 16_384  # as in Excel
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_LONGEST_NUMBER = 64
_TOTALS = ("total", "totals", "grand_total", "sum", "summe", "gesamt", "totale", "totaal")
_MEANS = ("mean", "average", "avg", "mittelwert", "moyenne", "media")
_MOST_FOOTERS = 3
_UNITS = ("", "mm", "px")  # a row of these may stand under the header
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")  # 1,234 may be a thousand or about one


Line = tuple[int, list[str]]  # its number in the file, and its cells


def count_lines(data: bytes) -> int:
    return max(data.count(b"\n"), data.count(b"\r"))


def _split_rows(text: list[str], separator: str) -> Iterator[Line]:
    """The line number and trimmed cells of each row that is not empty. Raises `csv.Error`."""
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if len(cells) > MAX_COLUMNS:
            raise csv.Error(f"line {reader.line_num} is over the limit of {MAX_COLUMNS} columns")
        if any(trimmed := [cell.strip("\0").strip() for cell in cells]):
            yield reader.line_num, trimmed


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that these numbers use. Raises `ValueError` if they leave it open."""
    certain: dict[str, str] = {}
    doubtful: dict[str, str] = {}
    for cell in cells:
        if found := re.fullmatch(r"[-+\u2212\d\s.,]*([.,])\d*([eE][-+]?\d+)?", cell[:_LONGEST_NUMBER]):
            open_to_doubt = _GROUPED.fullmatch(cell) and not ("," in cell and "." in cell)
            (doubtful if open_to_doubt else certain).setdefault(found[1], cell)
    if len(certain | doubtful) > 1 and not (len(certain) == 1 and separator == "," and "." in certain):
        examples = " and ".join((doubtful | certain).values())
        raise ValueError(f"both decimal points and decimal commas are used ({examples}); use one of them")
    # Semicolons go with decimal commas, and other separators with points.
    usual, other = (",", ".") if separator == ";" else (".", ",")
    if not certain and other in doubtful:
        whole, decimal = doubtful[other].replace(other, ""), doubtful[other].replace(other, usual)
        raise ValueError(
            f"{doubtful[other]} may mean {whole} or {decimal}; write the numbers in one of those ways"
        )
    return next(iter(certain or doubtful), ".")


def to_number(cell: str, mark: str = ".") -> float | None:
    """The finite number in `cell`, or None."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    whole, point, fraction = cell.replace("\u2212", "-").partition(mark)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,\s]\d{3})+", whole):
        whole = re.sub(r"[.,\s]", "", whole)
    plain = f"{whole}.{fraction}" if point else whole
    if (not point and "." in plain) or not _NUMBER.fullmatch(plain):
        return None
    return float(plain) if math.isfinite(float(plain)) else None


def _key(name: str) -> str:
    """`Length (mm)` names the column `length_mm`."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _unprotected(cell: str) -> str:
    """Without the apostrophe by which `write_csv` keeps text from being run as a formula."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


@dataclass(frozen=True)
class Row:
    where: str  # file and line, for messages
    cells: dict[str, str]  # by the column's name as it was asked for; empty if an optional one is absent
    line: tuple[str, ...] = ()  # every cell, under the table's `header`


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    rows: list[Row]
    header: tuple[str, ...] = ()

    def position(self, column: str) -> int | None:
        return _positions(self.header, [column], self.path).get(column)

    def numbers(self, *columns: str) -> list[list[float]]:
        """Each row's numbers in `columns`, which share one decimal mark."""
        try:
            mark = decimal_mark((_bare(row, name) for row in self.rows for name in columns), self.separator)
        except ValueError as error:
            raise DataError(f"{self.path}: {error}") from None
        return [[_number(row, name, mark) for name in columns] for row in self.rows]


def _bare(row: Row, column: str) -> str:
    """Without the unit that the column's name already gives."""
    cell = row.cells[column]
    return cell.removesuffix("mm").rstrip() if _key(column).endswith("_mm") else cell


def _number(row: Row, column: str, mark: str) -> float:
    cell = row.cells[column]
    if (value := to_number(_bare(row, column), mark)) is None:
        raise DataError(f"{row.where}: {column} is {repr(cell[:40]) if cell else 'empty'}, not a number")
    return value


@dataclass(frozen=True)
class _Sheet:
    """One way to read a file: a workbook's sheet, or text split at one separator."""

    place: str  # for messages, before a line's number
    separator: str
    head: list[Line]
    rest: Iterable[Line] = ()

    def header(self, wanted: set[str]) -> tuple[int, Line]:
        """The first row that names the most of the `wanted` columns, and how many it names."""
        named = [(len(wanted & set(map(_key, line[1]))), line) for line in self.head]
        return max(named, key=lambda each: each[0])


def _text_sheets(data: bytes, path: Path) -> Iterator[_Sheet]:
    filled = data.rstrip(b",;\t|\r\n \0")  # Excel may save a million empty rows
    if count_lines(filled) > MAX_LINES:
        raise DataError(f"{path}: is over the limit of {MAX_LINES} lines")
    if sum(filled.count(mark.encode()) for mark in _SEPARATORS) > MAX_CELLS:
        raise DataError(f"{path}: is over the limit of {MAX_CELLS} cells")
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)
    decoded = min(
        readings, key=lambda reading: reading.encoding == "cp1252", default=None
    )  # which fits anything
    if decoded is None:
        raise DataError(f'{path}: is not text; save it as UTF-8 (in Excel, "CSV UTF-8") or as .xlsx')
    text = io.StringIO(str(decoded).rstrip(f"{_SEPARATORS}\r\n "), newline=None).readlines()
    for separator in _SEPARATORS:
        lines = _split_rows(text, separator)
        yield _Sheet(f"{path}, line", separator, list(islice(lines, _TITLE_ROWS)), lines)


def _workbook_sheets(data: bytes, path: Path) -> Iterator[_Sheet]:
    from fluxglow.workbook import read_sheets  # openpyxl is slow to import

    for name, lines in read_sheets(data, path).items():
        yield _Sheet(f"{path}, sheet {name!r}, row", ",", lines[:_TITLE_ROWS], lines[_TITLE_ROWS:])


def _find_header(data: bytes, path: Path, columns: Sequence[str]) -> tuple[_Sheet, Line]:
    """The first row that names all `columns`, and its sheet."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: is an old or password-protected Excel file; save it as plain .xlsx or CSV")
    workbook, wanted = data.startswith(b"PK\x03\x04"), set(map(_key, columns))
    sheets = _workbook_sheets(data, path) if workbook else _text_sheets(data, path)
    heads = [(sheet, *sheet.header(wanted)) for sheet in sheets if sheet.head]
    if not heads:
        raise DataError(f"{path}: is empty")
    if workbook and len(fitting := [sheet for sheet, named, _ in heads if named == len(wanted)]) > 1:
        raise DataError(
            f"{path}: {len(fitting)} sheets have the columns {', '.join(columns)}; hide all but one"
        )
    sheet, _, (line, cells) = max(heads, key=lambda head: (head[1], -head[2][0], len(head[2][1])))
    if missing := [name for name in columns if _key(name) not in map(_key, cells)]:
        found = repr(cells)[1:-1][:300]
        raise DataError(f"{path}: has no column named {', '.join(missing)}; line {line} has {found}")
    return sheet, (line, cells)


def _positions(header: Sequence[str], names: Sequence[str], path: Path) -> dict[str, int]:
    keys = [_key(cell) for cell in header]
    if twice := [name for name in names if keys.count(_key(name)) > 1]:
        raise DataError(f"{path}: has two columns named {twice[0]}")
    return {name: keys.index(_key(name)) for name in names if _key(name) in keys}


def _is_near(name: str, heading: str) -> bool:
    """`Specimen ID` may be meant for `specimen`, and `Depth (in)` for `depth_mm`. `Field of view` is not."""
    other_unit = rf"|{name.removesuffix('_mm')}(_[^_]+)?" if name.endswith("_mm") else ""
    return re.fullmatch(rf"{name}(s|id|_[^_]+)|[^_]+_{name}{other_unit}", _key(heading)) is not None


def _loose_number(cell: str) -> float | None:
    """Whatever its decimal mark and unit."""
    bare = cell.removesuffix("mm").strip()
    return to_number(bare.replace(",", ".")) or to_number(bare) or to_number(bare, ",")


def _sums_up(last: list[str], above: list[list[str]], at: int, mean: bool) -> bool | None:
    """Whether a cell is its column's sum or mean, as rounded. None if either holds no numbers."""
    value = _loose_number(last[at]) if at < len(last) else None
    numbers = [_loose_number(cells[at]) for cells in above if at < len(cells) and cells[at]]
    known = [number for number in numbers if number is not None]
    if value is None or len(known) < max(1, len(numbers)):
        return None
    rounding = 0.5 * 10 ** -len(re.sub(r"^[^.,]*[.,]?|\D+$", "", last[at]))
    return math.isclose(value, fmean(known) if mean else sum(known), rel_tol=1e-6, abs_tol=rounding)


def _is_footer(lines: list[Line], columns: Iterable[int], place: str) -> bool:
    """Whether the last row sums up the others. A specimen may be called `mean`, so the word is no proof."""
    line, last = lines[-1]
    words = [_key(cell) for cell in last if re.search(r"\w", cell) and _loose_number(cell) is None]
    if words and (len(words) > 1 or words[0] not in _TOTALS + _MEANS):
        return False
    if not words and (last[0] or not all(cells[0] for _, cells in lines[:-1])):
        return False
    mean = bool(words) and words[0] in _MEANS
    above = [cells for _, cells in lines[:-1]]
    while len(above) > 1 and _key(above[-1][0]) in _TOTALS + _MEANS:
        above.pop()
    proofs = [proof for at in columns if (proof := _sums_up(last, above, at, mean)) is not None]
    if not words and proofs and all(proofs):
        raise DataError(f"{place} {line}: has no name, and holds the sums of the rows above; delete this row")
    return bool(words) and (all(proofs) or (not mean and any(proofs)))


def _parse(data: bytes, path: Path, columns: Sequence[str], optional: Sequence[str]) -> Table:
    sheet, (header_line, header) = _find_header(data, path, columns)
    positions = _positions(header, [*columns, *optional], path)
    for name in (name for name in optional if name not in positions):
        if near := next((cell for cell in header if _is_near(_key(name), cell)), None):
            raise DataError(f"{path}: has a column {near!r}; if it gives the {name}, name it {name}")
    lines = [
        (line, cells)
        for line, cells in chain(sheet.head, sheet.rest)
        if line > header_line and cells != header and not (cells[0].startswith("#") and not any(cells[1:]))
    ]
    if lines and all(_key(cell) in _UNITS for cell in lines[0][1]):
        del lines[0]
    for _ in range(_MOST_FOOTERS):
        if len(lines) > 1 and _is_footer(lines, positions.values(), sheet.place):
            lines.pop()
    if not lines:
        raise DataError(f"{path}: has a header but no rows")
    width = max(at for at, cell in enumerate(header, 1) if cell)
    rows = []
    for line, cells in lines:
        where = f"{sheet.place} {line}"
        if any(cells[width:]):
            raise DataError(
                f"{where}: has more cells than the header; "
                f"name every column, and quote a cell that holds {sheet.separator!r}"
            )
        if any("\n" in cells[at] for at in positions.values() if at < len(cells)):
            raise DataError(f"{where}: a cell runs over several lines; is a quotation mark left open?")
        given = {name: _unprotected(cells[at]) for name, at in positions.items() if at < len(cells)}
        rows.append(Row(where, dict.fromkeys([*columns, *optional], "") | given, tuple(cells[:width])))
    return Table(path, sheet.separator, rows, tuple(header[:width]))


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The named columns of a CSV or .xlsx file, whatever their letter case. Other columns are left out."""
    try:
        return _parse(read_limited(path, MAX_BYTES, DataError), path, columns, optional)
    except csv.Error as error:
        raise DataError(f"{path}: is not a table ({error}); is a quotation mark left open?") from None
