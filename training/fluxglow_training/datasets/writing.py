"""Writing a data set's table, which points at images where they lie."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from fluxglow.files import write_atomic
from fluxglow.spreadsheet import write_csv
from fluxglow_training.datasets.audit import audit
from fluxglow_training.datasets.folder import FACTS, LABELS
from fluxglow_training.datasets.load import load
from fluxglow_training.datasets.paths import Finder

Rows = Sequence[dict[str, object] | dict[str, str]]


def path_from(folder: Path, file: Path) -> str:
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve())).as_posix()


def write_dataset(
    out: Path, header: Sequence[str], rows: Sequence[Sequence[object]], facts: bytes, separator: str = ","
) -> list[Path]:
    """Gives the files that were written. A dataset.toml that is there already is kept."""
    table = io.StringIO()
    write_csv(table, header, rows, separator)
    files = {out / FACTS: facts} if facts and not Finder(out).find(FACTS) else {}
    files[out / LABELS[0]] = table.getvalue().encode(
        "utf-8-sig"
    )  # last, since it makes the folder a data set
    for path, data in files.items():
        write_atomic(path, data)
    return list(files)


def new_dataset(out: Path, rows: Rows, facts: bytes) -> None:
    """Write it and read it all back, as training would. If that fails, nothing is left."""
    written = write_dataset(out, list(rows[0]), [list(row.values()) for row in rows], facts)
    try:
        audit(load(out)).report()
    except BaseException:
        for path in written:
            path.unlink()
        raise
