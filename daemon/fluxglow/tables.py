"""Tables as spreadsheets save them: any separator, decimal commas, a title, stray spaces, empty rows."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from fluxglow.errors import DataError
from fluxglow.files import read_limited
from fluxglow.spreadsheet import as_text

MAX_BYTES = 64 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what spreadsheets save
_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50
_LONGEST_NUMBER = 64
_FOOTERS = ("total", "totals", "grand_total", "sum", "mean", "average")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")  # 1,234 may be a thousand or about one


def split_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that is not empty. Raises `csv.Error`."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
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


@dataclass(frozen=True)
class Table:
    path: Path
    separator: str
    rows: list[Row]

    def numbers(self, *columns: str) -> list[list[float]]:
        """Each row's numbers in `columns`, which share one decimal mark."""
        try:
            mark = decimal_mark((_bare(row, name) for row in self.rows for name in columns), self.separator)
        except ValueError as error:
            raise DataError(f"{self.path}: {error}") from None
        numbers = [[_number(row, name, mark) for name in columns] for row in self.rows]
        for name, (*above, last) in zip(columns, zip(*numbers, strict=True), strict=True):
            if (
                sum(map(bool, above)) > 3
                and last > max(above)
                and math.isclose(last, sum(above), rel_tol=1e-4)
            ):
                raise DataError(
                    f"{self.rows[-1].where}: {name} is the sum of the rows above; delete this totals row"
                )
        return numbers


def _bare(row: Row, column: str) -> str:
    """Without the unit that the column's name already gives."""
    cell = row.cells[column]
    return cell.removesuffix("mm").rstrip() if _key(column).endswith("_mm") else cell


def _number(row: Row, column: str, mark: str) -> float:
    cell = row.cells[column]
    if (value := to_number(_bare(row, column), mark)) is None:
        raise DataError(f"{row.where}: {column} is {repr(cell[:40]) if cell else 'empty'}, not a number")
    return value


def _find_header(text: str, path: Path, columns: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the first row that names all `columns`."""
    wanted = {_key(name) for name in columns}
    heads = [(mark, *row) for mark in _SEPARATORS for row in islice(split_rows(text, mark), _TITLE_ROWS)]
    if not heads:
        raise DataError(f"{path}: is empty")
    best = max(heads, key=lambda head: (len(wanted & set(map(_key, head[2]))), -head[1], len(head[2])))
    if missing := [name for name in columns if _key(name) not in map(_key, best[2])]:
        found = repr(best[2])[1:-1][:300]
        raise DataError(f"{path}: has no column named {', '.join(missing)}; line {best[1]} has {found}")
    return best


def _positions(header: list[str], names: Sequence[str], path: Path) -> dict[str, int]:
    keys = [_key(cell) for cell in header]
    if twice := [name for name in names if keys.count(_key(name)) > 1]:
        raise DataError(f"{path}: has two columns named {twice[0]}")
    return {name: keys.index(_key(name)) for name in names if _key(name) in keys}


def _parse(text: str, path: Path, columns: Sequence[str], optional: Sequence[str]) -> Table:
    separator, header_line, header = _find_header(text, path, columns)
    positions = _positions(header, [*columns, *optional], path)
    for name in set(optional) - set(positions):
        if near := next((cell for cell in header if f"_{_key(name)}_" in f"_{_key(cell)}_"), None):
            raise DataError(f"{path}: has a column {near!r}; if it gives the {name}, name it {name}")
    width = max(at for at, cell in enumerate(header, 1) if cell)
    rows = []
    for line, cells in split_rows(text, separator):
        remark = (cells[0].startswith("#") and not any(cells[1:])) or _key(cells[0]) in _FOOTERS
        if line <= header_line or cells == header or remark:
            continue
        where = f"{path}, line {line}"
        if any(cells[width:]):
            raise DataError(f"{where}: has more cells than the header; quote a cell that holds {separator!r}")
        if any("\n" in cells[at] for at in positions.values() if at < len(cells)):
            raise DataError(f"{where}: a cell runs over several lines; is a quotation mark left open?")
        given = {name: _unprotected(cells[at]) for name, at in positions.items() if at < len(cells)}
        rows.append(Row(where, dict.fromkeys([*columns, *optional], "") | given))
    if not rows:
        raise DataError(f"{path}: has a header but no rows")
    return Table(path, separator, rows)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    text = from_bytes(read_limited(path, limit, DataError), cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None:
        raise DataError(f'{path}: is not text; save it as UTF-8 (in Excel, "CSV UTF-8")')
    return str(text)


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Table:
    """The named columns of a CSV file, whatever their letter case. Other columns are left out."""
    try:
        return _parse(read_text(path), path, columns, optional)
    except csv.Error as error:
        raise DataError(f"{path}: is not a table ({error}); is a quotation mark left open?") from None
