"""An unquoted decimal comma splits a number in two, and pushes the rest of its row one cell to the right.

As a rule the row then has more cells than the header. If its last column was empty, it does not.
"""

import re
from collections.abc import Collection, Sequence

from fluxglow.domain.text import as_key
from fluxglow.tables.numerals import to_number

_REMARKS = re.compile(r"(.*_)?(remark|note|comment|bemerkung|anmerkung|kommentar|remarque)(s|en|e)?")


def _is_number(cells: Sequence[str], at: int) -> bool:
    return at < len(cells) and to_number(cells[at]) is not None


def pushed_cells(header: Sequence[str], rows: Sequence[Sequence[str]], read: Collection[int]) -> list[int]:
    """For each row, the place of the last cell that seems pushed out of its column; 0 if none does.

    That is a number in an unread column which is not for numbers, or the end of a row that outruns the rest.
    """
    of_text = [
        at
        for at, name in enumerate(header)
        if at not in read
        and name
        and (_REMARKS.fullmatch(as_key(name)) or 2 * sum(_is_number(row, at) for row in rows) <= len(rows))
    ]
    usual = max(len(header), min(map(len, rows[:-1]), default=0))  # the last has lost its empty cells
    return [
        len(row) if len(row) > usual else max((at for at in of_text if _is_number(row, at)), default=0)
        for row in rows
    ]


def split_number(cells: Sequence[str], at: int) -> str | None:
    """That cell and the next, if with a comma between them they would be one number."""
    joined = ",".join(cells[at : at + 2])
    return joined if re.fullmatch(r"[-+]?\d+,\d+( ?mm)?", joined) and "," not in cells[at] else None
