"""The rows of an MFL labels.csv: a row for each flaw or landmark, or one for a scan of sound wall."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from fluxglow.domain.errors import DataError
from fluxglow.domain.result import Side
from fluxglow.tables.reader import Row, Table
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import LabelKind, MflLabel

T = TypeVar("T")

_SIZES = ("length_mm", "width_mm", "depth_mm")
_NUMBERS = (*_SIZES, "x_px", "y_px", "box_width_px", "box_height_px")
COLUMNS = ("specimen", "kind", "side", *_NUMBERS)  # beside `image`; each may be absent

# The manual's words, and those of a reference tube's drawing.
_KINDS: dict[LabelKind | None, tuple[str, ...]] = {
    "crack": ("crack", "slot", "notch"),
    "pit": ("pit", "hole"),
    "thinning": ("thinning", "groove"),
    "flaw": ("flaw",),
    "support": ("support", "support plate", "baffle"),
    "sheet": ("sheet", "tube sheet", "tubesheet"),
    "weld": ("weld",),
    None: ("none", "sound"),
}
_SIDES: dict[Side, tuple[str, ...]] = {
    "inner": ("inner", "inside", "internal", "id"),
    "outer": ("outer", "outside", "external", "od"),
}


def _word(row: Row, column: str, words: Mapping[T, tuple[str, ...]]) -> T:
    for meaning, spellings in words.items():
        if folded(row.cells[column]) in spellings:
            return meaning
    known = ", ".join(spellings[0] for spellings in words.values())
    raise DataError(f"{row.where}: {column} is {row.cells[column][:40]!r}; write one of {known}")


def kind_named(label: str) -> LabelKind | None:
    return next((kind for kind, spellings in _KINDS.items() if folded(label) in spellings), None)


def _given_numbers(table: Table) -> Iterator[dict[str, float]]:
    """For each row, the numbers in the cells that are not empty."""
    filled = [replace(row, cells={name: row.cells[name] or "0" for name in _NUMBERS}) for row in table.rows]
    for row, values in zip(table.rows, replace(table, rows=filled).numbers(*_NUMBERS), strict=True):
        yield {name: value for name, value in zip(_NUMBERS, values, strict=True) if row.cells[name]}


def _label(row: Row, numbers: dict[str, float], wall_mm: float | None, located: bool) -> MflLabel | None:
    sizes = [numbers[name] for name in _SIZES if name in numbers]
    kind = _word(row, "kind", _KINDS) if row.cells["kind"] else "flaw"
    side = _word(row, "side", _SIDES) if row.cells["side"] else None
    label = MflLabel(kind or "flaw", side, **numbers)
    if negative := [name for name, value in numbers.items() if value < 0]:
        raise DataError(f"{row.where}: {negative[0]} is below 0")
    if label.is_landmark:
        return label
    if any(sizes) and not all(sizes):
        raise DataError(
            f"{row.where}: sizes must all be above 0, or all 0 if sound; leave an unknown one empty"
        )
    if wall_mm and (label.depth_mm or 0) > wall_mm:
        raise DataError(f"{row.where}: depth_mm is {label.depth_mm:g}, but wall_mm is only {wall_mm:g}")
    if kind is None and any(sizes):
        raise DataError(f"{row.where}: kind says that the wall is sound, but the row gives a size")
    if kind is None or (sizes and not any(sizes)):
        return None
    if sizes or row.cells["kind"] or (label.x_px, label.y_px) != (None, None):
        return label
    # Where flaws are marked by their places, a scan with no mark is sound. Elsewhere a label was forgotten.
    if not located:
        raise DataError(
            f"{row.where}: length_mm, width_mm, depth_mm and x_px are all empty or absent; "
            "give a flaw's size or its place, or sizes of 0 for sound wall"
        )
    return None


def read_labels(table: Table, wall_mm: float | None) -> list[MflLabel | None]:
    """What each row says. None is sound wall."""
    located = any(row.cells["x_px"] or row.cells["y_px"] for row in table.rows)
    rows = zip(table.rows, _given_numbers(table), strict=True)
    return [_label(row, numbers, wall_mm, located) for row, numbers in rows]


def of_one_scan(rows: list[tuple[Row, MflLabel | None]], transposed: bool) -> list[MflLabel]:
    """The labels in the `rows` of one image. A row that is given twice counts once."""
    labels = list(dict.fromkeys(label.transposed() if transposed else label for _, label in rows if label))
    flaws = [label for label in labels if not label.is_landmark]
    called_sound = any(label is None for _, label in rows)
    if (flaws and called_sound) or (len(flaws) > 1 and any(flaw.x_px is None for flaw in flaws)):
        row = rows[-1][0]
        raise DataError(
            f"{row.where}: {row.cells['image']} has an earlier row with other labels; "
            "keep one, or give each flaw its x_px"
        )
    return labels
