"""Writing a lot's record, for `fluxglow records report` and `fluxglow archive`."""

from pathlib import Path
from typing import Annotated

import typer

from fluxglow.audit.lot import LotRecord
from fluxglow.audit.serials import serials_in
from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow.domain.text import printable
from fluxglow.runtime.files import read_limited, write_atomic
from fluxglow.tables.reader import MAX_BYTES

SerialsOption = Annotated[
    Path | None, typer.Option(help="The lot's serial numbers, as text, CSV or .xlsx, to find missing ones.")
]


def listed_serials(path: Path | None, lot: str) -> list[str] | None:
    return serials_in(read_limited(path, MAX_BYTES, DataError), path, lot) if path else None


def write_record(record: LotRecord, out: Path) -> None:
    if out.suffix.lower() in (".pdf", ".csv", ".xlsx", ".docx", ".json"):
        raise FluxglowError(f"the record is a web page, which a browser prints; name it {out.stem}.html")
    if out.exists():
        raise FluxglowError(f"{out} exists already; name a new file")
    write_atomic(out, record.page().encode())
    for line in (f"Wrote {out}. {record.summary}.", *record.warnings):
        print(printable(line))
