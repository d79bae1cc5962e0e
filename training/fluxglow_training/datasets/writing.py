"""Writing a data set's table, which points at images where they lie, and its dataset.toml."""

import io
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import printable
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import say
from fluxglow.runtime.settings import read_settings
from fluxglow.tables.spreadsheet import write_csv
from fluxglow_training.datasets.folder import FACTS, LABELS, Facts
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


def _toml_lines(facts: Mapping[str, Any]) -> list[str]:
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in facts.items()]


class NewFacts:
    """A new data set's dataset.toml: what it has or inherits, what options give, and what is worked out."""

    def __init__(self, root: Path, out: Path, kind: type[Facts]) -> None:
        self.path = Finder(out).find(FACTS) or out / FACTS
        self._source = Finder(out).find(FACTS) or Finder(root).find(FACTS)
        self.stated = read_settings(self._source, kind).model_dump(exclude_unset=True) if self._source else {}
        self._text = self._source.read_bytes().removeprefix(b"\xef\xbb\xbf") if self._source else b""
        self._given: dict[str, Any] = {}
        self._inferred: dict[str, Any] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.stated | self._given | self._inferred

    def give(self, **facts: Any) -> None:
        for key, value in facts.items():
            if value and self.stated.get(key, value) != value:
                raise DataError(
                    f"{self._source}: exists already, so put {_toml_lines({key: value})[0]} in it"
                )
        self._given |= {key: value for key, value in facts.items() if value and key not in self}

    def infer(self, facts: Mapping[str, Any]) -> None:
        self._inferred |= {key: value for key, value in facts.items() if key not in self}

    def write(self) -> None:
        """New keys go at the top, since a key that follows a table belongs to it."""
        lines = "".join(f"{line}\n" for line in _toml_lines(self._given | self._inferred))
        if lines or (self._text and not self.path.exists()):
            write_atomic(self.path, lines.encode() + self._text)

    def report(self) -> None:
        if lines := _toml_lines(self._inferred):
            say(printable(f"From the labels and images, import put {' and '.join(lines)} in {self.path}"))
        if "mm_per_px" not in self:
            say(printable(f"note: sizes will be in pixels until you put mm_per_px in {self.path}"))


@contextmanager
def all_or_nothing(out: Path, described: Path) -> Iterator[None]:
    """After an error, `out` has no labels.csv, and its dataset.toml at `described` is as it was."""
    before = described.read_bytes() if described.exists() else None
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        yield
    except BaseException:
        (out / LABELS[0]).unlink(missing_ok=True)
        if before is None:
            described.unlink(missing_ok=True)
        elif described.read_bytes() != before:
            write_atomic(described, before)
        for folder in filter(Path.exists, made):
            folder.rmdir()
        raise
