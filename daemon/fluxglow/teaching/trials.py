"""A part number's qualification trials. A success takes effect when it is signed, and a failure at once."""

from dataclasses import dataclass
from pathlib import Path

from fluxglow.artifacts.qualification import GOLDEN, SUFFIX, TRIALS, Qualification, read_qualifications
from fluxglow.runtime.files import write_atomic
from fluxglow.teaching.workbook import Workbook


@dataclass(frozen=True)
class Trial:
    record: Qualification
    report: Path | None
    signed: bool  # its record lies where the station reads it


def _file_name(book: Workbook, record: Qualification) -> str:
    return f"{book.name}-{record.reference.id[:12]}{SUFFIX}"


def _whole_records(folder: Path) -> list[Qualification]:
    """A damaged one may be another part number's. What it costs is for the station to judge."""
    return read_qualifications(folder, on_damage=lambda _path, _error: None)


def trials(book: Workbook) -> list[Trial]:
    """Newest first."""
    folder = book.folder / TRIALS
    records = sorted(read_qualifications(folder), key=lambda record: record.time, reverse=True)
    published = {record.reference.id for record in _whole_records(book.path.parent)}
    return [
        Trial(
            record,
            next(folder.glob(f"*-{record.reference.id[:8]}.html"), None),
            record.reference.id in published,
        )
        for record in records
    ]


def publish(book: Workbook, record: Qualification) -> None:
    for golden in record.golden_images:
        write_atomic(
            book.path.parent / GOLDEN / golden.name,
            (book.folder / TRIALS / GOLDEN / golden.name).read_bytes(),
        )
    write_atomic(book.path.parent / _file_name(book, record), record.to_bytes())


def bring_failures(book: Workbook, folders: list[Path]) -> None:
    """A success stands only if its trial knew of every failure, wherever that was recorded."""
    known = {record.reference.id for record in read_qualifications(book.folder / TRIALS)}
    part_number = book.recipe.part_number
    for record in (record for folder in folders for record in _whole_records(folder)):
        if (
            not record.qualified
            and record.recipe.part_number == part_number
            and record.reference.id not in known
        ):
            write_atomic(book.folder / TRIALS / _file_name(book, record), record.to_bytes())
