"""The rows of totals and means that people add under a table."""

import math
import re
from collections.abc import Collection, Iterable
from statistics import fmean

from fluxglow.errors import DataError
from fluxglow.numerals import to_number
from fluxglow.text import as_key

_TOTALS = ("total", "totals", "grand_total", "sum", "summe", "gesamt", "totale", "totaal")
_MEANS = ("mean", "average", "avg", "mittelwert", "moyenne", "media")
_MOST_FOOTERS = 3

Line = tuple[int, list[str]]  # its number in the file, and its cells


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
    words = [as_key(cell) for cell in last if re.search(r"\w", cell) and _loose_number(cell) is None]
    if words and (len(words) > 1 or words[0] not in _TOTALS + _MEANS):
        return False
    if not words and (last[0] or not all(cells[0] for _, cells in lines[:-1])):
        return False
    mean = bool(words) and words[0] in _MEANS
    above = [cells for _, cells in lines[:-1]]
    while len(above) > 1 and as_key(above[-1][0]) in _TOTALS + _MEANS:
        above.pop()
    proofs = [proof for at in columns if (proof := _sums_up(last, above, at, mean)) is not None]
    if not words and proofs and all(proofs):
        raise DataError(f"{place} {line}: has no name, and holds the sums of the rows above; delete this row")
    return bool(words) and (all(proofs) or (not mean and any(proofs)))


def without_totals(lines: list[Line], columns: Collection[int], place: str) -> list[Line]:
    """Only the numbers in `columns` count as proof."""
    for _ in range(_MOST_FOOTERS):
        if len(lines) > 1 and _is_footer(lines, columns, place):
            lines = lines[:-1]
    return lines
