"""Paths as Windows and macOS write them: backslashes, any letter case, accents composed or not."""

import os
import unicodedata
from pathlib import Path, PureWindowsPath

from fluxglow.domain.errors import DataError


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def steps(text: str) -> tuple[str, ...]:
    """A written path's folders and name, in a form that can be compared."""
    return PureWindowsPath(folded(text)).parts


class Finder:
    """Finds the files that a data set names. It lists each folder once at most."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def _child(self, folder: Path, name: str) -> Path | None:
        if os.path.lexists(folder / name):  # which, unlike Path.exists, takes a name of any length
            return folder / name
        if folder not in self._listings:
            self._listings[folder] = {}
            for entry in folder.iterdir() if folder.is_dir() else ():
                self._listings[folder].setdefault(folded(entry.name), []).append(entry)
        alike = self._listings[folder].get(folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, text: str) -> Path | None:
        path: Path | None = self._folder
        for name in Path(text.replace("\\", "/")).parts:
            path = self._child(path, name) if path else None
        return path if path and path.is_file() else None

    def require(self, text: str, what: str, where: str) -> Path:
        if not text:
            raise DataError(f"{where}: {what} is empty")
        if (path := self.find(text)) is None:
            garbled = "" if text.isascii() else ". If its letters look wrong here, save the table as UTF-8"
            raise DataError(
                f"{where}: {what} {text[:200]!r} is not found; paths are relative to {self._folder}{garbled}"
            )
        return path
