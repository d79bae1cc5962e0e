"""Flux-leakage scans as text: CSV and its relatives, and LabVIEW's measurement files."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import NamedTuple

import numpy as np

from fluxglow.domain.frame import Frame, Pixels
from fluxglow.errors import UnusableImageError
from fluxglow.imaging.grid import as_grid
from fluxglow.imaging.layout import ScanLayout
from fluxglow.numerals import decimal_mark, to_number
from fluxglow.tables import count_lines

MAX_TEXT_BYTES = 16 << 20
MAX_SIDE = 200_000  # lines, or numbers on a line
_TITLE_ROWS = 200
_PROBES = 500  # cells or characters, from which the layout is judged
_REMARK = re.compile(r"""[\s"]*#(?!N/A|[A-Z/0]+[!?])""")  # but not a spreadsheet's #DIV/0!
_LAST_WORDS = re.compile(r"\W*(end|eof)(?![^\W_])\D*", re.IGNORECASE)
_MOST_AXES = 3  # such as a count, a time and a position
_MIN_AXIS = 4  # fewer values may be evenly spaced by chance
_MIN_CLOCK = 16  # or may rise by chance
_NO_READING = ("", "nan", "na", "n/a", "inf", "-inf", "null", "none")
_NO_GRID = "the file is neither an image nor a grid of numbers"


class _Line(NamedTuple):
    number: int
    text: str
    separator: str

    def cells(self) -> list[str]:
        """Without the empty ones at its end. A whole grid's cells would take 30 times its bytes."""
        if self.text.count(self.separator) > MAX_SIDE * (8 if self.separator == " " else 1):
            raise UnusableImageError(
                f"line {self.number} of the grid is over the limit of {MAX_SIDE} numbers"
            )
        text = self.text.rstrip(f"{self.separator} \t")
        try:
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True), [""])
        except csv.Error:
            raise UnusableImageError(_NO_GRID) from None
        return list(map(str.strip, cells))


def _separator(line: str) -> str:
    line = line.strip()[:_PROBES]
    mark = next((mark for mark in ";|" if mark in line), None)
    if mark is None and not re.search(r"\d[ \t]+[-+]?\.?\d\S*[ \t]+[-+]?\.?\d", line):
        mark = "," if "," in line else None
    return mark or ("\t" if "\t" in line else " ")


def _lines(data: bytes, skip: int) -> list[_Line]:
    """Those that are neither empty nor remarks."""
    if len(data) > MAX_TEXT_BYTES:
        raise UnusableImageError(f"the grid is over the limit of {MAX_TEXT_BYTES >> 20} MB of text; use .npy")
    if count_lines(data) > MAX_SIDE:
        raise UnusableImageError(f"the grid is over the limit of {MAX_SIDE} lines; use .npy")
    # Only the numbers matter, so a title may be in any encoding.
    texts = (line.decode("utf-8-sig", errors="replace") for line in data.replace(b"\0", b"").splitlines())
    kept = [
        (number, text)
        for number, text in islice(enumerate(texts, 1), skip, None)
        if text.strip(' \t,;|"\x1a') and not _REMARK.match(text)
    ]
    if not kept:
        raise UnusableImageError(_NO_GRID)
    separator = _separator(kept[(len(kept) - 1) * 3 // 4][1])
    if len(kept) > 1 and _LAST_WORDS.fullmatch(kept[-1][1][:_PROBES]):
        del kept[-1]
    return [_Line(number, text, separator) for number, text in kept]


def _is_numeric(cell: str) -> bool:
    return to_number(cell) is not None or to_number(cell, ",") is not None


def _is_name(cell: str) -> bool:
    return not _is_numeric(cell) and cell.casefold() not in _NO_READING and not cell.startswith("#")


def _is_readings(cells: list[str]) -> bool:
    """Judged by the majority, so that a row with one bad cell is refused rather than taken for a heading."""
    body = cells[1:_PROBES]
    numbers = sum(map(_is_numeric, body))
    words = sum(cell.casefold() not in _NO_READING for cell in body) - numbers
    return numbers > words or (numbers == words == 0 and any(body))


def _evenly_spaced(values: Pixels) -> bool:
    if len(values) < _MIN_AXIS or not (step := (values[-1] - values[0]) / (len(values) - 1)):
        return False
    # Positions are often rounded, but only a long run is told from chance with that much slack.
    slack = 0.05 if len(values) >= _MIN_CLOCK else 0.02
    return bool(np.abs((values - values[0]) / step - np.arange(len(values))).max() <= slack)


def _is_positions(cells: list[str], width: int) -> bool:
    """A heading such as `sensor, 0.0, 0.5, 1.0`. The corner above the first column may be left out."""
    names = len(list(takewhile(lambda cell: not _is_numeric(cell), cells[:_MOST_AXES])))
    numbers = [to_number(cell.replace(",", ".")) for cell in cells[names:]]
    return (
        (names > 0 or len(cells) == width - 1) and None not in numbers and _evenly_spaced(np.array(numbers))
    )


def _split_head(lines: list[_Line], usual: list[str]) -> tuple[list[str], list[_Line]]:
    """The columns' headings, if any, and the rows of readings below them."""
    heading: list[str] = []
    start = None
    for at, line in enumerate(lines[:_TITLE_ROWS]):
        cells = line.cells()
        fact = _is_name(cells[0]) and 2 * len(cells) <= len(usual)  # such as "gain, 12"
        if fact or not _is_readings(cells):
            heading, start = cells, None
        elif start is None and _is_positions(cells, len(usual)) and not _is_positions(usual, len(usual)):
            heading = cells
        else:
            start = at if start is None else start
            # Where readings have no names, named rows above a heading are settings, a value for each channel.
            if _is_name(usual[0]) or not _is_name(cells[0]):
                break
    if start is None:
        raise UnusableImageError(_NO_GRID)
    return heading, lines[start:]


def _headed_readings(heading: list[str], width: int) -> list[int] | None:
    """Readings have numbered headings, as `Hall_1` and `Hall_2`. A time, an angle or a comment has not."""
    if len(heading) not in (width, width + 1):  # a last column, of comments, may be empty
        return None
    stems = [re.sub(r"[\W\d_]+", "", cell) if cell else None for cell in heading[:width]]
    numbered = Counter(stem for stem, cell in zip(stems, heading, strict=False) if re.search(r"\d", cell))
    if numbered.total() < max(_MIN_AXIS, width // 2 - 1):
        return None
    # Beside a long series, a `Temp1` or an `Encoder2` is no reading.
    series = {stem for stem, count in numbered.items() if count > max(numbered.values()) / _MIN_AXIS}
    return [at for at, stem in enumerate(stems) if stem in series]


def _check_order(headings: list[str]) -> None:
    """A spreadsheet sorts `Hall_10` before `Hall_2`, which would part a flaw's signal."""
    places = [list(map(float, re.findall(r"-?\d+(?:\.\d+)?", cell.replace(",", ".")))) for cell in headings]
    places = [place for place in places if place]
    one_series = len({re.sub(r"[\W\d_]+", "", cell) for cell in headings}) == 1
    if one_series and sorted(places) not in (places, places[::-1]):
        raise UnusableImageError(
            "the grid's numbered columns are out of order; sort them by number, "
            "or train with skip_columns in dataset.toml to take them as they stand"
        )


def _reading_columns(heading: list[str], body: list[_Line], width: int, skip: int | None) -> Sequence[int]:
    heading = [""] * (len(heading) == width - 1) + heading
    headed = _headed_readings(heading, width)
    if skip is not None:
        return range(skip, headed[-1] + 1 if headed else width)
    if headed:
        _check_order([heading[at] for at in headed])
        return headed
    leading = zip(
        *(line.cells()[:_MOST_AXES] for line in body[1 :: 1 + len(body) // _MIN_CLOCK]), strict=False
    )
    named = takewhile(lambda column: all(_is_name(cell) or not cell for cell in column), leading)
    return range(len(list(named)), width)


def _readings(body: list[_Line], columns: Sequence[int], widths: range) -> Iterator[tuple[_Line, list[str]]]:
    for line in body:
        cells = line.cells()
        if len(cells) not in widths:
            cut = "; is the file cut short?" if line is body[-1] and len(cells) < widths[0] else ""
            if not cut and _is_name(cells[0]) and not _is_name(body[0].cells()[0]):
                raise UnusableImageError(
                    f"line {line.number} of the grid is text; save each scan by itself, under one header"
                )
            raise UnusableImageError(
                f"line {line.number} of the grid has {len(cells)} cells where others have {widths[0]}{cut}"
            )
        yield line, [cells[at] for at in columns]


def _decimal_mark(body: list[_Line], columns: Sequence[int], widths: range) -> str:
    def marked(mark: str) -> Iterator[str]:
        quoted = '"' if mark == body[0].separator else ""
        lines = [line for line in body if mark in line.text and quoted in line.text][:_PROBES]
        return islice(
            (c for _, cells in _readings(lines, columns, widths) for c in cells if mark in c), _PROBES
        )

    try:
        return decimal_mark(chain(marked("."), marked(",")), body[0].separator)
    except ValueError as error:
        raise UnusableImageError(f"in the grid, {error}") from None


def _numbers(line: _Line, cells: list[str], mark: str) -> Pixels:
    joined = "\0".join(cells)
    if ("," if mark == "." else ".") not in joined:
        with suppress(ValueError):  # the slow way below reads thousands marks, and names a bad cell
            return np.array(joined.replace(",", ".").split("\0"), np.float64)
    numbers = [to_number(cell, mark) for cell in cells]
    if None in numbers:
        raise UnusableImageError(
            f"line {line.number} of the grid has {cells[numbers.index(None)][:20]!r} where a number should be"
        )
    return np.array(numbers)


def _is_axis(values: Pixels) -> bool:
    """Whether they count or measure position, or give an angle that starts again. No sensor gives a ramp."""
    return _evenly_spaced(values) or (
        len(values) >= _MIN_CLOCK and _evenly_spaced(np.unwrap(values, period=360))
    )


def _leading_axes(rows: Pixels) -> int:
    """A row of one value, such as the tube's number, counts only before an axis: it may be a dead sensor."""
    leading = list(takewhile(lambda row: _is_axis(row) or len(set(row)) == 1, rows[: _MOST_AXES + 1]))
    axes = [at for at, row in enumerate(leading, 1) if _is_axis(row)]
    slopes = len(axes) == len(rows[: _MOST_AXES + 1])  # as a whole field may
    return 0 if slopes else min(max(axes, default=0), _MOST_AXES)


def _without_axes(values: Pixels, what: str) -> Pixels:
    # A row's first values may lie in the corner that it shares with the other axes.
    corner = _MOST_AXES if values.shape[1] >= _MIN_CLOCK else 1
    axes = _leading_axes(values[:, corner:])
    trailing = _leading_axes(values[axes:, corner:][::-1]) if corner > 1 else 0
    rising = [
        len(row) >= _MIN_CLOCK - corner and (np.diff(row) > 0).all() for row in values[axes:][:2, corner:]
    ]
    if rising == [True, False]:
        raise UnusableImageError(
            f"the grid's {'next' if axes else 'first'} {what} only rises, as a time does; leave it out, "
            f"or train with skip_{what}s in dataset.toml"
        )
    return values[axes : len(values) - trailing]


def read_csv(data: bytes, layout: ScanLayout) -> Frame:
    lines = _lines(data, layout.skip_rows or 0)
    usual = lines[(len(lines) - 1) * 3 // 4].cells()  # well below any header, and above a cut last line
    if len(usual) == 1 and _is_numeric(usual[0]):
        raise UnusableImageError("the grid has a single column; a scan needs a row or column for each sensor")
    heading, body = _split_head(lines, usual)
    columns = _reading_columns(heading, body, len(usual), layout.skip_columns)
    if not columns:
        raise UnusableImageError(f"the grid has {len(usual)} columns, and none of them holds readings")
    comments = len(heading) == len(usual) + 1 and columns[-1] < len(heading) - 1
    widths = range(len(usual), len(usual) + 1 + comments)
    mark = _decimal_mark(body, columns, widths)
    values = np.array([_numbers(line, cells, mark) for line, cells in _readings(body, columns, widths)])
    if layout.skip_rows is None:
        values = _without_axes(values, "row")
    return as_grid(values if layout.skip_columns is not None else _without_axes(values.T, "column").T)
