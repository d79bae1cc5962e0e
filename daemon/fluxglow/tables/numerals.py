"""Numbers as spreadsheets write them, with decimal points or commas, and marks between thousands."""

import math
import re
from collections.abc import Iterable

_LONGEST_NUMBER = 64
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")  # 1,234 may be a thousand or about one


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
