"""What a file seems to hold, where its name leaves that open."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.errors import DataError
from fluxglow.files import read_limited
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES, RAW_SUFFIXES, read_layers
from fluxglow_training.datasets import label_files, naming

_YOLO_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\s+[\d.,e-]+){4}")
_TABLES = (".json", ".jsonl", ".ndjson", ".xml", ".csv")  # in which another tool may keep its labels
_NEVER_PAINTED = {".jpg", ".jpeg", *RAW_SUFFIXES}  # unless their names say so
_FEWEST_LEVELS = 8  # of a photograph, however dark


def _levels(path: Path) -> Pixels:
    return np.asarray(np.atleast_3d(read_layers(path).pixels)[..., :3].max(axis=2))


def has_plain_ground(path: Path) -> bool:
    """Whether most of it is of one level, as a mask is and a photograph is not."""
    sparse = _levels(path)[::4, ::4]
    return bool(np.mean(sparse == np.median(sparse)) > 0.5)


def mostly_black(path: Path) -> bool:
    return path.suffix.lower() not in _NEVER_PAINTED and bool(np.mean(_levels(path) == 0) > 0.5)


def looks_painted(path: Path) -> bool:
    return mostly_black(path) and 1 < len(np.unique(_levels(path))) < _FEWEST_LEVELS


def starts_like_yolo(path: Path) -> bool:
    return bool(_YOLO_LINE.match(read_limited(path, label_files.MAX_BYTES, DataError)[:200]))


def stems_named_by(path: Path) -> Iterator[str]:
    """Its own, and those of the images that it lists."""
    yield naming.stem(path.name)
    if path.suffix.lower() in _TABLES:
        text = read_limited(path, label_files.MAX_BYTES, DataError).decode(errors="replace").lower()
        cells = set(re.split(r"""["'<>,;/\\\r\n\t]""", text))
        yield from (naming.stem(cell) for cell in cells if cell.endswith(tuple(PHOTOGRAPH_SUFFIXES)))
