"""Tables as spreadsheets save them: .xlsx, or CSV with any separator, decimal commas, titles and totals."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import fmean, median, stdev

from charset_normalizer import from_bytes

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import as_key
from fluxglow.runtime.files import read_limited
from fluxglow.tables.numerals import decimal_mark, to_number
from fluxglow.tables.spills import pushed_cells, split_number
from fluxglow.tables.spreadsheet import as_written

MAX_BYTES = 64 << 20
MAX_LINES = 200_000
MAX_CELLS = 5_000_000
MAX_COLUMNS = 16_384  # as in Excel
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save
SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_UNITS = ("", "mm", "px")  # a row of these may stand under the header
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    **dict.fromkeys(("total", "totals", "grand_total", "sum", "summe", "gesamt", "totale", "totaal"), sum),
    **dict.fromkeys(("mean", "average", "avg", "mittelwert", "moyenne", "media"), fmean),
    **dict.fromkeys(("max", "maximum"), max),
    **dict.fromkeys(("min", "minimum"), min),
    **dict.fromkeys(("stdev", "std", "std_dev", "standard_deviation"), lambda v: stdev(v) if v[1:] else 0),
    "median": median,
    "count": len,
}
_MAX_FOOTERS = 8

Line = tuple[int, list[str]]  # its number in the file, and its cells


def count_lines(data: bytes) -> int:
    return max(data.count(b"\n"), data.count(b"\r"))


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, with every line ending as a newline. Raises `ValueError`."""
    # Given no sample to speak of, the library goes by which encoding fits all the bytes, and not by language.
    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, steps=1, chunk_size=1).best()
    if text is None:
        raise ValueError('is not text; save it as UTF-8 (in Excel, "CSV UTF-8")')
    return io.StringIO(str(text), newline=None).read()


def split_rows(text: str, separator: str) -> Iterator[Line]:
    """The first line's number and the trimmed cells of each row that is not empty. Raises `ValueError`."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise ValueError(f"line {reader.line_num} is over the limit of {MAX_COLUMNS} columns")
            # A cell that may have swallowed a row keeps its line breaks, by which that is told.
            trimmed = [
                cell if "\n" in cell and separator in cell else cell.strip("\0").strip() for cell in cells
            ]
            if any(trimmed):
                yield first, trimmed
            first = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"is not a table ({error}); is a quotation mark left open?") from None


@dataclass(frozen=True)
class Row:
    where: str  # file and line, for messages
    cells: dict[str, str]  # by the column's name as it was asked for; empty if an optional one is absent
    line: tuple[str, ...] = ()  # every cell, under the table's `header`
    pushed: int = 0  # see `spills.pushed_cells`


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    rows: list[Row]
    header: tuple[str, ...] = ()

    def position(self, column: str) -> int | None:
        return _positions(self.header, [column], self.path).get(column)

    def unread(self) -> list[str]:
        """The headings of the columns that hold something, but were not asked for."""
        asked = set(map(as_key, self.rows[0].cells))
        filled = {at for row in self.rows for at, cell in enumerate(row.line) if cell}
        return [name for at, name in enumerate(self.header) if at in filled and as_key(name) not in asked]

    def numbers(self, *columns: str) -> list[list[float]]:
        """Each row's numbers in `columns`, which share one decimal mark."""
        try:
            mark = decimal_mark((_bare(row, name) for row in self.rows for name in columns), self.separator)
        except ValueError as error:
            raise DataError(f"{self.path}: {error}") from None
        for name in columns:
            self._require_whole(name)
        return [[_number(row, name, mark) for name in columns] for row in self.rows]

    def _require_whole(self, column: str) -> None:
        at = self.position(column)
        for row in self.rows:
            if at is not None and at < row.pushed and (split := split_number(row.line, at)):
                raise DataError(
                    f"{row.where}: {column} may be {split} or {row.line[at]}; write it with a decimal point, "
                    f"as in {split.replace(',', '.')} or {row.line[at]}.0, or save the table with semicolons"
                )


def _bare(row: Row, column: str) -> str:
    """Without the unit that the column's name already gives."""
    cell = row.cells[column]
    return cell.removesuffix("mm").rstrip() if as_key(column).endswith("_mm") else cell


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
        named = [(len(wanted & set(map(as_key, line[1]))), line) for line in self.head]
        return max(named, key=lambda each: each[0])


def _text_sheets(data: bytes, path: Path) -> Iterator[_Sheet]:
    filled = data.rstrip(b",;\t|\r\n \0")  # Excel may save a million empty rows
    if count_lines(filled) > MAX_LINES:
        raise DataError(f"{path}: is over the limit of {MAX_LINES} lines")
    if sum(filled.count(mark.encode()) for mark in SEPARATORS) > MAX_CELLS:
        raise DataError(f"{path}: is over the limit of {MAX_CELLS} cells")
    text = decode_text(data).rstrip(f"{SEPARATORS}\n ")
    for separator in SEPARATORS:
        lines = split_rows(text, separator)
        yield _Sheet(f"{path}, line", separator, list(islice(lines, _TITLE_ROWS)), lines)


def _workbook_sheets(data: bytes, path: Path) -> Iterator[_Sheet]:
    from fluxglow.tables.workbook import read_sheets  # openpyxl is slow to import

    for name, lines in read_sheets(data, path).items():
        yield _Sheet(f"{path}, sheet {name!r}, row", ",", lines[:_TITLE_ROWS], lines[_TITLE_ROWS:])


def _sheets(data: bytes, path: Path) -> Iterator[_Sheet]:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{path}: is an old or password-protected Excel file; save it as plain .xlsx or CSV")
    return _workbook_sheets(data, path) if is_workbook(data) else _text_sheets(data, path)


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def readings_of(data: bytes, path: Path) -> list[list[list[str]]]:
    """The rows of each sheet, or of text as each separator splits it. Raises `ValueError`."""
    return [[cells for _, cells in chain(each.head, each.rest)] for each in _sheets(data, path) if each.head]


def _find_header(data: bytes, path: Path, columns: Sequence[str]) -> tuple[_Sheet, Line]:
    """The first row that names all `columns`, and its sheet."""
    workbook, wanted, sheets = is_workbook(data), set(map(as_key, columns)), _sheets(data, path)
    heads = [(sheet, *sheet.header(wanted)) for sheet in sheets if sheet.head]
    if not heads:
        raise DataError(f"{path}: is empty")
    if workbook and len(fitting := [sheet for sheet, named, _ in heads if named == len(wanted)]) > 1:
        raise DataError(
            f"{path}: {len(fitting)} sheets have the columns {', '.join(columns)}; hide all but one"
        )
    sheet, _, (line, cells) = max(heads, key=lambda head: (head[1], -head[2][0], len(head[2][1])))
    if missing := [name for name in columns if as_key(name) not in map(as_key, cells)]:
        found = repr(cells)[1:-1][:300]
        raise DataError(f"{path}: has no column named {', '.join(missing)}; line {line} has {found}")
    return sheet, (line, cells)


def _positions(header: Sequence[str], names: Sequence[str], path: Path) -> dict[str, int]:
    keys = [as_key(cell) for cell in header]
    if twice := [name for name in names if keys.count(as_key(name)) > 1]:
        raise DataError(f"{path}: has two columns named {twice[0]}")
    return {name: keys.index(as_key(name)) for name in names if as_key(name) in keys}


def _is_near(name: str, heading: str) -> bool:
    """`Specimen ID` may be meant for `specimen`, and `Depth (in)` for `depth_mm`. `Field of view` is not."""
    other_unit = rf"|{name.removesuffix('_mm')}(_[^_]+)?" if name.endswith("_mm") else ""
    return re.fullmatch(rf"{name}(s|id|_[^_]+)|[^_]+_{name}{other_unit}", as_key(heading)) is not None


def _figure(cell: str) -> float | None:
    """A number with either decimal mark, for checking a total."""
    bare = cell.removesuffix("mm").strip()
    return to_number(bare.replace(",", ".")) or to_number(bare) or to_number(bare, ",")


def _summarises(last: list[str], above: list[Line], at: int, word: str) -> bool:
    """Whether a cell is what `word` says of its column, to the digits that it shows."""
    column = [each for _, cells in above if at < len(cells) and (each := _figure(cells[at])) is not None]
    rounding = 0.5 * 10 ** -len(re.sub(r"^[^.,]*[.,]?|\D+$", "", last[at]))
    summary = _SUMMARIES[word](column or [0])
    return bool(column) and math.isclose(_figure(last[at]) or 0, summary, rel_tol=1e-6, abs_tol=rounding)


def _footer_word(cells: list[str]) -> str | None:
    """`total`, `mean` or the like, if that is the row's only word."""
    words = [as_key(cell) for cell in cells if as_key(cell) and _figure(cell) is None]
    return words[0] if len(words) == 1 and words[0] in _SUMMARIES else None


def _without_footers(lines: list[Line], columns: Collection[int], place: str) -> list[Line]:
    """A row such as the totals is left out if its numbers prove it one, and is refused if they do not."""
    footers = len(list(takewhile(lambda line: _footer_word(line[1]), lines[:0:-1][:_MAX_FOOTERS])))
    body = lines[: len(lines) - footers]
    for line, cells in lines[len(body) :]:
        figures = [at for at, cell in enumerate(cells) if _figure(cell) is not None]
        word = _footer_word(cells) or ""
        if figures and not any(_summarises(cells, body, at, word) for at in figures):
            raise DataError(
                f"{place} {line}: is called {word}, but does not sum up the rows above; "
                "delete this row, or give it another name"
            )
    if len(body) > 1 and not (last := body[-1][1])[0] and all(cells[0] for _, cells in body[:-1]):
        figures = [at for at in columns if at < len(last) and _figure(last[at]) is not None]
        if figures and all(_summarises(last, body[:-1], at, "sum") for at in figures):
            raise DataError(
                f"{place} {body[-1][0]}: has no name, and holds the sums of the rows above; delete this row"
            )
    return body


def _form(cell: str) -> str:
    """`number`, the ending of a file's name, or nothing for other text."""
    ending = re.search(r"\.[a-z]\w{2,3}$", cell.casefold())
    return "number" if _figure(cell) is not None else ending[0] if ending else ""


def _check_titles(titles: Iterable[Line], body: list[Line], place: str) -> None:
    """Sorting a sheet can move its header down among the rows, and those above it would pass for titles."""

    def forms(cells: list[str]) -> tuple[tuple[int, str], ...]:
        return tuple((at, form) for at, cell in enumerate(cells) if (form := _form(cell)))

    usual = {forms(cells) for _, cells in body[:_TITLE_ROWS]}
    alike = [(line, form) for line, cells in titles if (own := forms(cells)) in usual for _, form in own]
    if len(alike) > 1 or any(form != "number" for _, form in alike):  # one number may be a title's year
        raise DataError(
            f"{place} {alike[0][0]}: looks like a row, but lies above the header; move or delete it"
        )


def _swallows_rows(cell: str, separator: str, width: int) -> bool:
    """A remark may have several lines. One that holds a whole row's separators began with a stray quote."""
    return "\n" in cell and cell.count(separator) >= width - 1


def parse_table(data: bytes, path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """As if `data` stood in the file `path`. Raises `ValueError` too."""
    sheet, (header_line, header) = _find_header(data, path, columns)
    positions = _positions(header, [*columns, *optional], path)
    for name in (name for name in optional if name not in positions):
        if near := next((cell for cell in header if _is_near(as_key(name), cell)), None):
            raise DataError(f"{path}: has a column {near!r}; if it gives the {name}, name it {name}")
    lines = [
        (line, cells)
        for line, cells in chain(sheet.head, sheet.rest)
        if line > header_line and cells != header and not (cells[0].startswith("#") and not any(cells[1:]))
    ]
    if lines and all(as_key(cell) in _UNITS for cell in lines[0][1]):
        del lines[0]
    if not (lines := _without_footers(lines, positions.values(), sheet.place)):
        raise DataError(f"{path}: has a header but no rows")
    titles = (each for each in sheet.head if each[0] < header_line and not each[1][0].startswith("#"))
    _check_titles(titles, lines, sheet.place)
    width = max(at for at, cell in enumerate(header, 1) if cell)
    rows, pushed = [], [0] * len(lines)
    if sheet.separator == "," and not is_workbook(data):
        pushed = pushed_cells(header, [cells for _, cells in lines], positions.values())
    for (line, cells), until in zip(lines, pushed, strict=True):
        where = f"{sheet.place} {line}"
        if any(cells[width:]):
            raise DataError(
                f"{where}: has more cells than the header; "
                f"name every column, and quote a cell that holds {sheet.separator!r}"
            )
        if any("\n" in cells[at] for at in positions.values() if at < len(cells)) or (
            not is_workbook(data) and any(_swallows_rows(cell, sheet.separator, width) for cell in cells)
        ):
            raise DataError(f"{where}: a cell runs over several lines; is a quotation mark left open?")
        given = {name: as_written(cells[at]) for name, at in positions.items() if at < len(cells)}
        asked = dict.fromkeys([*columns, *optional], "") | given
        rows.append(Row(where, asked, tuple(cells[:width]), until))
    return Table(path, sheet.separator, rows, tuple(header[:width]))


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The named columns of a CSV or .xlsx file, whatever their letter case. Other columns are left out."""
    try:
        return parse_table(read_limited(path, MAX_BYTES, DataError), path, columns, optional)
    except ValueError as error:
        raise DataError(f"{path}: {error}") from None
