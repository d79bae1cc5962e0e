"""One part number's recipe file, with every change that has been made to it.

Beside `recipes_dir/NAME.toml` lies the folder `NAME.teaching`. No file in it is ever changed, so each earlier
revision can be put back, with the hash that it was qualified under.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import tomlkit

from fluxglow.acceptance.recipe import Recipe, load_recipe, parse_recipe
from fluxglow.domain.errors import RefusedError, SettingsError
from fluxglow.domain.message import Message
from fluxglow.domain.result import timestamp
from fluxglow.domain.scene import Polygon
from fluxglow.domain.text import keys_in_words
from fluxglow.runtime.files import read_limited, write_atomic
from fluxglow.runtime.settings import MAX_BYTES

Edit = Callable[[tomlkit.TOMLDocument], None]


class TaughtView(Message):
    """What a data set needs to know of a view, and a recipe does not hold."""

    result: str  # the id of the result whose picture it was set up on
    picture: str  # a copy of that, in the teaching folder
    mm_per_px: float
    scale_from: str  # for people
    scale_points: Polygon = []
    distance_mm: float | None = None
    outline: list[
        Polygon
    ] = []  # rings, of which one inside another is a hole; none if the part fills the frame


class Revision(Message):
    time: str
    by: str
    what: str
    recipe: str  # the file's text
    views: dict[int, TaughtView] = {}


class Workbook:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        self.folder = path.with_suffix(".teaching")

    @classmethod
    def for_new(cls, recipes_dir: Path, part_number: str) -> "Workbook":
        """Its file has a name of our own making, since a part number may hold anything."""
        stem = re.sub(r"[^A-Za-z0-9]+", "-", part_number).strip("-")[:40] or "part"
        names = (stem if n == 1 else f"{stem}-{n}" for n in range(1, 10_000))
        taken = {path.stem.casefold() for path in recipes_dir.iterdir()}
        return cls(recipes_dir / f"{next(name for name in names if name.casefold() not in taken)}.toml")

    @property
    def recipe(self) -> Recipe:
        return load_recipe(self.path)

    @property
    def history(self) -> list[Revision]:
        """Oldest first. If the file has been written by other means, the last is that."""
        kept = [
            Revision.model_validate_json(path.read_bytes())
            for path in sorted(self.folder.glob("revision-*.json"))
        ]
        if not self.path.exists():
            return kept
        text = read_limited(self.path, MAX_BYTES, SettingsError).decode("utf-8-sig", "replace")
        if kept and kept[-1].recipe == text:
            return kept
        views = kept[-1].views if kept else {}
        return [
            *kept,
            Revision(time=timestamp(), by="", what="written outside the console", recipe=text, views=views),
        ]

    @property
    def views(self) -> dict[int, TaughtView]:
        return history[-1].views if (history := self.history) else {}

    def keep(self, kind: str, data: bytes, suffix: str) -> str:
        """Gives the name by which a recipe finds the file."""
        path = self.folder / f"{kind}-{hashlib.sha256(data).hexdigest()[:12]}{suffix}"
        write_atomic(path, data)
        return path.relative_to(self.path.parent).as_posix()

    def edited(self, by: str, what: str, edit: Edit, views: dict[int, TaughtView] | None = None) -> Revision:
        """The next revision, which is valid, and is not yet written."""
        history = self.history
        document = tomlkit.parse(history[-1].recipe) if history else tomlkit.document()
        before = document.unwrap()
        edit(document)
        # A new revision would end the qualification for nothing.
        if document.unwrap() == before and (views or self.views) == self.views:
            raise RefusedError("that is as it was already, so nothing was changed")
        document["revision"] = str(len(history) + 1)
        text = tomlkit.dumps(document)
        try:
            parse_recipe(text.encode(), self.path)
        except SettingsError as error:
            raise RefusedError(keys_in_words(str(error).removeprefix(f"{self.path}: "))) from None
        return Revision(time=timestamp(), by=by, what=what, recipe=text, views=views or self.views)

    def restored(self, by: str, number: int) -> Revision:
        history = self.history
        if not 1 <= number <= len(history):
            raise RefusedError(f"there is no revision {number}")
        return history[number - 1].model_copy(
            update={"time": timestamp(), "by": by, "what": f"went back to {number}"}
        )

    def commit(self, revision: Revision, take_up: Callable[[], None]) -> None:
        """`take_up` has the station read the file. If it raises, the file is as it was."""
        history, before = self.history, self.path.read_bytes() if self.path.exists() else None
        write_atomic(self.path, revision.recipe.encode())
        try:
            take_up()
        except Exception:
            if before is None:
                self.path.unlink()
            else:
                write_atomic(self.path, before)
            raise
        for number, each in enumerate([*history, revision], 1):
            if not (path := self.folder / f"revision-{number:05}.json").exists():
                write_atomic(path, each.model_dump_json(indent=2).encode())


def workbooks(recipes_dir: Path) -> dict[str, Workbook]:
    """By their files' names, so that no path is ever made from a request."""
    paths = sorted(path for path in recipes_dir.glob("[!.]*") if path.suffix.lower() == ".toml")
    return {path.stem: Workbook(path) for path in paths}
