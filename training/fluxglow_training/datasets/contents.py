"""What a file seems to hold, where its name leaves that open."""

import re
from collections.abc import Set
from contextlib import suppress
from pathlib import Path

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Pixels
from fluxglow.imaging.decode import RAW_SUFFIXES, read_layers
from fluxglow.runtime.files import read_limited
from fluxglow.tables.reader import decode_text, is_workbook, read_table, readings_of
from fluxglow_training.datasets import naming
from fluxglow_training.datasets.folder import FACTS, LABELS
from fluxglow_training.datasets.paths import Finder, folded

_YOLO_LINE = re.compile(r"\s*\d[\d.e+]*(\s+[\d.,e+-]+){4}")
_NEVER_PAINTED = {".jpg", ".jpeg", *RAW_SUFFIXES}  # unless their names say so
_FEWEST_LEVELS = 8  # of a photograph, however dark
_PLAIN_GROUND = 0.5  # the share of a mask that is of one level, at the least
_MAX_TEXT_BYTES = 64 << 20
_WRITTEN_COLUMNS = {"view", "site", "part_mask", "x_px", "y_px", "box_width_px", "box_height_px"}
# Prose, code and settings, which hold no labels unless they name an image.
_PROSE = ("", ".txt", ".md", ".rst", ".bib", ".cff", ".py", ".sh", ".yaml", ".yml", ".data", ".cfg", ".ini")
# What exports and published sets bring along: papers of their own, and what a trainer has cached.
_COMPANION = re.compile(r"(readme|licen[cs]e|copying|citation)[^/]*|notes\.json|[^/]*\.cache")
_SUBSET_LIST = re.compile(
    r"(train|val|valid|validation|test|trainval|default|all)(ing|\d{4}|[-_]?list)?\.txt"
)


def _levels(path: Path) -> Pixels:
    return np.asarray(np.atleast_3d(read_layers(path).pixels)[..., :3].max(axis=2))


def _ground_share(levels: Pixels) -> float:
    sparse = levels[::4, ::4]
    return float(np.mean(sparse == np.median(sparse)))


def ground_share(path: Path) -> float:
    """How much of it is at its median level."""
    return _ground_share(_levels(path))


def has_plain_ground(path: Path) -> bool:
    """Whether most of it is of one level, as a mask is and a photograph is not."""
    return ground_share(path) > _PLAIN_GROUND


def shows_marks(path: Path) -> bool:
    """Whether it is a picture that looks like a mask with something on it."""
    if not naming.is_picture(path):
        return False
    levels = _levels(path)
    return _ground_share(levels) > _PLAIN_GROUND and bool(np.ptp(levels))


def mostly_black(path: Path) -> bool:
    return path.suffix.lower() not in _NEVER_PAINTED and bool(np.mean(_levels(path) == 0) > 0.5)


def looks_painted(path: Path) -> bool:
    if path.suffix.lower() in _NEVER_PAINTED:
        return False
    counts = np.unique(_levels(path), return_counts=True)[1]
    return bool(1 < len(counts) < _FEWEST_LEVELS and counts[[0, -1]].max() > counts.sum() / 2)


def _text(path: Path) -> str | None:
    with suppress(ValueError, DataError):
        if is_workbook(data := read_limited(path, _MAX_TEXT_BYTES, DataError)):
            return "\n".join("\t".join(row) for sheet in readings_of(data, path) for row in sheet)
        text = decode_text(data)
        return None if "\0" in text else text
    return None


def starts_like_yolo(path: Path) -> bool:
    return bool(_YOLO_LINE.match((_text(path) or "")[:200]))


def holds_shapes(path: Path) -> bool:
    """Whether it looks like one image's YOLO, LabelMe or VOC file, with something drawn."""
    return starts_like_yolo(path) or bool(re.search(r'"shapes":\s*\[\s*\{|<object>', _text(path) or ""))


def stems_named_by(path: Path, stems: Set[str]) -> set[str]:
    """Those of the images' `stems` that its own name or its text has, as in `17`, `17.jpg` or `17.jpg_1`."""
    text = f"{path.name}\n{_text(path) or ''}".casefold()
    cells = set(re.split(r"""["'<>,;:=|/\\\n\t\[\]()]""", text))
    words = {folded(word) for cell in cells for word in (cell, *cell.split())}
    cut = {word[: mark.start()] for word in words for mark in re.finditer(r"[-_.#]", word[:200])}
    return (words | cut) & stems


def flawed_in_table(path: Path) -> set[Path] | None:
    """The images that a labels.csv does not call sound. None if it has a column that import never writes."""
    with suppress(DataError):
        table = read_table(path, ["image", "specimen"], ["mask", "kind"])
        if _WRITTEN_COLUMNS.issuperset(table.unread()):
            rows = (row.cells for row in table.rows)
            flawed = (row["image"] for row in rows if folded(row["mask"] or row["kind"]) != "none")
            return {image.resolve() for image in map(Finder(path.parent).find, flawed) if image}
    return None


def holds_no_labels(path: Path, stems: Set[str]) -> bool:
    """For a file that is no image, legend or label. `stems` are those of the images."""
    name = folded(path.name)
    if name == FACTS or _COMPANION.fullmatch(name):
        return True
    if name in LABELS:  # an earlier import's table only points at files that are read here
        return flawed_in_table(path) is not None
    if naming.stem(name) in stems or path.suffix.lower() not in _PROSE or (text := _text(path)) is None:
        return False
    if _SUBSET_LIST.fullmatch(name):  # with a number after each name, it would give their classes
        return not re.search(r"\S[ \t,;]+-?[\d.]+ *$", text, re.MULTILINE)
    return not stems_named_by(path, stems)
