"""Writing a data set's table, which points at images where they lie."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from fluxglow.files import write_atomic
from fluxglow.spreadsheet import write_csv
from fluxglow_training.datasets.folder import FACTS, LABELS
from fluxglow_training.datasets.paths import Finder


def path_from(folder: Path, file: Path) -> str:
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()


def write_dataset(
    out: Path, header: Sequence[str], rows: Sequence[Sequence[object]], facts: bytes, separator: str = ","
) -> None:
    """A dataset.toml that is there already is kept."""
    table = io.StringIO()
    write_csv(table, header, rows, separator)
    files = {out / FACTS: facts} if facts and not Finder(out).find(FACTS) else {}
    # The table is written last, since it makes the folder a data set.
    files[out / LABELS[0]] = table.getvalue().encode("utf-8-sig")
    for path, data in files.items():
        write_atomic(path, data)
