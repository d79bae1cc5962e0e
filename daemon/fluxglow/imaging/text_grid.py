"""Flux-leakage scans as text: CSV and its relatives, and LabVIEW's measurement files.

This reads the table. What its columns are is for `[columns]` to say, and nothing that holds data is dropped.
"""

import csv
import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame, Pixels, check_size
from fluxglow.imaging.columns import ChannelTable, frame_of, is_ramp
from fluxglow.imaging.layout import ScanLayout
from fluxglow.tables.numerals import decimal_mark, to_number
from fluxglow.tables.reader import count_lines, decode_text

MAX_TEXT_BYTES = 16 << 20
MAX_SIDE = 200_000  # lines, or numbers on a line
_TITLE_ROWS = 200
_FEWEST_LINES = 3
_PROBES = 500  # cells or characters, from which the separator and the decimal mark are judged
_SEPARATORS = ";|\t, "  # the first wins a tie
# A spreadsheet's #DIV/0!, or the ### of a narrow column, is no remark.
_REMARK = re.compile(r"""[\s"]*#(?!N/A|[A-Z/0]+[!?]|##+[,;\t|][-+\d#])""")
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d+|[\xa0\u202f]\d{3})*\.?|\.\d+)([eE][-+]?\d+)?")
_NO_READING = re.compile(r"(nan|n/?a|-?inf|null|none|#.*|[-+]?(over(flow|load)?|ovf|ovld))?$", re.IGNORECASE)
_NAME = re.compile(rf"(?!{_NO_READING.pattern})[^\W\d]", re.IGNORECASE)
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
        return list(map(str.strip, cells)) or [""]


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell[:_PROBES])) for cell in cells[:_PROBES])


def _texts(data: bytes, skip: int) -> dict[int, str]:
    """By line number."""
    if len(data) > MAX_TEXT_BYTES:
        raise UnusableImageError(f"the grid is over the limit of {MAX_TEXT_BYTES >> 20} MB of text; use .npy")
    if count_lines(data) > MAX_SIDE:
        raise UnusableImageError(f"the grid is over the limit of {MAX_SIDE} lines; use .npy")
    try:
        texts = decode_text(data).replace("\0", "").split("\n")
    except ValueError as error:
        raise UnusableImageError(f"the file {error}") from None
    return dict(islice(enumerate(texts, 1), skip, None))


def _lines(texts: dict[int, str]) -> tuple[list[_Line], list[str]]:
    """Those that are neither empty nor remarks, and the cells of one that surely holds readings."""
    kept = [
        (number, text)
        for number, text in texts.items()
        if text.strip(' \t,;|"\x1a') and not _REMARK.match(text)
    ]
    if kept and not re.search(r"\d|nan", kept[-1][1], re.IGNORECASE):  # such as "End of data"
        del kept[-1]
    # The separator is the one that gives the most numbers, in a few lines well below any header.
    late = kept[len(kept) // 2 :: max(1, len(kept) // 8)]
    tried = [_Line(number, text, separator) for separator in _SEPARATORS for number, text in late]
    usual = max(
        tried,
        key=lambda line: _count_numbers(line._replace(text=line.text[:_PROBES]).cells()[:40]),
        default=None,
    )
    if usual is None or not _count_numbers(usual.cells()):
        raise UnusableImageError(_NO_GRID)
    rows = sorted(
        (_Line(*line, usual.separator).cells() for line in late),
        key=lambda cells: (_count_numbers(cells), -len(cells)),
    )
    return [_Line(*line, usual.separator) for line in kept], rows[len(rows) // 2]


def _start(lines: list[_Line], usual: list[str]) -> int:
    """The first line of readings. Lines of numbers above the names are settings, one for each channel."""
    start, wanted = None, _count_numbers(usual)
    for at, line in enumerate(lines[:_TITLE_ROWS]):
        cells = line.cells()
        numbers = _count_numbers(cells)
        if 2 * numbers <= wanted and not all(
            _NUMBER.fullmatch(c) or _NO_READING.match(c) for c in cells[:_PROBES]
        ):
            start = None
            continue
        start = at if start is None else start
        if len(cells) == len(usual) and (_NAME.match(usual[0]) or not _NAME.match(cells[0])):
            break
    if start is None:
        raise UnusableImageError(_NO_GRID)
    return start


def _with_lost_lines(body: list[_Line], texts: dict[int, str], width: int) -> list[_Line]:
    """A line that stands where readings stood is a hole. Leaving it out would close up the scan.

    Spreadsheets keep a blank line as a row of empty cells, so only a run of those counts.
    """
    separator, known = body[0].separator, {line.number for line in body}
    others = [
        _Line(number, text, separator)
        for number, text in texts.items()
        if number > body[0].number and number not in known and text.count(separator) >= width - 1
    ]
    empty = {line.number for line in others if separator != " " and line.cells() == [""]}

    def is_lost(line: _Line) -> bool:
        if line.number in empty:
            return line.number < body[-1].number and not empty.isdisjoint((line.number - 1, line.number + 1))
        cells = line.cells()
        return len(cells) == width and all(
            _NUMBER.fullmatch(c) or _NO_READING.match(c) for c in cells[:_PROBES]
        )

    return sorted([*body, *filter(is_lost, others)])


def _heading(head: list[_Line], width: int) -> tuple[list[str], list[str]]:
    """The names and the units. Names differ from one another, where units and settings repeat."""
    rows = [cells for line in head if width - 1 <= len(cells := line.cells()) <= width + 1]
    if not rows:
        return [], []
    at = max(range(len(rows)), key=lambda at: (len(set(rows[at])), at))
    corner = [""] * (width - len(rows[at]))  # R leaves out the cell above the rows' names
    return corner + rows[at], rows[at + 1] if at + 1 < len(rows) else []


def _decimal_mark(body: list[_Line]) -> str:
    def marked(mark: str) -> list[str]:
        quoted = '"' if mark == body[0].separator else ""
        lines = islice((line for line in body if mark in line.text and quoted in line.text), _PROBES)
        return list(
            islice(
                (cell for line in lines for cell in line.cells() if mark in cell and _NUMBER.fullmatch(cell)),
                _PROBES,
            )
        )

    try:
        return decimal_mark(chain(marked("."), marked(",")), body[0].separator)
    except ValueError as error:
        raise UnusableImageError(f"in the grid, {error}") from None


def _numbers(cells: list[str], mark: str) -> Pixels:
    """NaN for each cell that is no number."""
    joined = "\0".join(cells)
    if ("," if mark == "." else ".") not in joined:
        with suppress(ValueError):  # the slow way below reads thousands marks too
            return np.array(joined.replace(",", ".").split("\0"), np.float64)
    return np.array([to_number(cell, mark) for cell in cells], np.float64)


def _values(body: list[_Line], usual: list[str], widest: int) -> Pixels:
    """A line with too few cells has lost the last of them in part, and one with too many is out of step."""
    check_size(len(body), len(usual))
    mark, values = _decimal_mark(body), np.full((len(body), widest), np.nan)
    words = [at for at, cell in enumerate(usual) if not _NUMBER.fullmatch(cell)]
    for row, line in zip(values, body, strict=True):
        cells = line.cells()
        cells = cells[:-1] if len(cells) < len(usual) else cells * (len(cells) <= widest)
        for at in words:  # a column of dates or letters would send every line the slow way
            if at < len(cells) and not _NUMBER.fullmatch(cells[at]):
                cells[at] = "nan"
        row[: len(cells)] = _numbers(cells, mark) if cells else []
    values[~(np.abs(values) < np.finfo(np.float32).max)] = np.nan
    return values


def _problem(line: _Line, column: int, width: int, *, last: bool) -> str:
    if (cells := line.cells()) == [""]:
        return f"line {line.number} of the grid has no readings"
    if len(cells) == width:
        cells.append("")
        return f"line {line.number} of the grid has {cells[column][:20]!r} where a number should be"
    if last and len(cells) < width:
        advice = "; is the file cut short?"
    else:
        advice = "; save each scan by itself, under one header" if _NAME.match(cells[0]) else ""
    return f"line {line.number} of the grid has {len(cells)} cells where others have {width}{advice}"


def _is_count(values: Pixels) -> bool:
    """0, 1, 2 or 1, 2, 3, as a spreadsheet numbers its rows. With no number left out, it tells nothing."""
    return len(values) > 3 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _with_words(body: list[_Line], columns: list[int]) -> set[int]:
    """Those of the `columns` that have text on any line. An instrument's events fill only a few lines."""
    lines = (line.cells() for line in body if columns)
    return {at for cells in lines for at in columns if at < len(cells) and not _NO_READING.match(cells[at])}


def _table(data: bytes, layout: ScanLayout) -> ChannelTable:
    texts = _texts(data, layout.skip_rows or 0)
    lines, usual = _lines(texts)
    if len(usual) == 1:
        raise UnusableImageError("the grid has a single column; a scan needs a row or column for each sensor")
    start = _start(lines, usual)
    names, units = _heading(lines[:start], len(usual))
    body = _with_lost_lines(lines[start:], texts, len(usual))
    values = _values(body, usual, max(len(names), len(usual)))
    if len(body) < _FEWEST_LINES:
        raise UnusableImageError(f"the file has too few lines of numbers to be a scan: {len(body)}")
    corner = body[0].cells()
    if not names and layout.skip_rows is None:
        numbers = _numbers(corner, ".")[0 if _NUMBER.fullmatch(corner[0]) else 1 :]
        if _is_count(numbers) and not is_ramp(values[1, 1:]):
            body, values = body[1:], values[1:]
    labels = (
        [line._replace(text=line.text[:_PROBES]).cells()[0] for line in body] if _NAME.match(usual[0]) else []
    )
    # Channels lie in rows if the rows have the names, or if one of the first rows is a time or a position.
    in_rows = not names and (bool(labels) or (is_ramp(values[0, 1:]) and not is_ramp(values[1:, -1])))
    first = layout.skip_columns
    if first is None:
        unnamed = not names or not names[0] or in_rows
        claimed = (
            layout.columns and not in_rows and any("1" in each for each in layout.columns.patterns.values())
        )
        first = int(
            unnamed and not claimed and (bool(labels) or _is_count(values[int(in_rows and not labels) :, 0]))
        )
    if in_rows:
        names, units, kept = labels, [], list(range(len(body)))
        channels = values[:, first:]
    else:
        kept = list(range(first, values.shape[1]))
        channels = values.T[kept]
    if not channels.size:
        raise UnusableImageError(f"the grid has {len(usual)} columns, and none of them holds readings")
    problems, shown = [""] * len(channels), [*usual, ""]
    for channel in np.flatnonzero(np.isnan(channels).any(axis=1))[:_PROBES]:
        at = int(np.isnan(channels[channel]).argmax())
        row, column = (channel, first + at) if in_rows else (at, kept[channel])
        problems[channel] = _problem(body[row], column, len(usual), last=row == len(body) - 1)
    worded = set[int]()
    if not in_rows:
        worded = {at for at in kept if not (_NUMBER.fullmatch(shown[at]) or _NO_READING.match(shown[at]))}
        worded |= _with_words(body, [at for at in kept if at not in worded and np.isnan(values[:, at]).all()])
    return ChannelTable(
        [names[at] if at < len(names) and names[at] else str(at + 1) for at in kept],
        [units[at] if at < len(units) else "" for at in kept],
        channels,
        problems,
        [at in worded for at in kept],
        bool(names),
        in_rows,
    )


def read_csv(data: bytes, layout: ScanLayout) -> Frame:
    """Lying as the file does, or with `[columns]` as `sensors_in` says, since decoding turns it by that."""
    table = _table(data, layout)
    frame = frame_of(table, layout)
    turned = layout.sensors_in == "columns" if layout.columns else not table.in_rows
    return replace(frame, pixels=np.ascontiguousarray(frame.pixels.T)) if turned else frame
