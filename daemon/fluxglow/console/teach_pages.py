"""Teaching a part number: the list of them, each one's page, its recipe's own keys, and the way back."""

from contextlib import suppress
from typing import Any

import tomlkit
from fastapi import APIRouter, Response

from fluxglow.acceptance.recipe import NO_MODEL_FILE
from fluxglow.console.caller import SilentStationError
from fluxglow.console.forms import number_in
from fluxglow.console.site import Anyone, Form, Site, Viewer
from fluxglow.console.station_pages import SequenceNumber, listing
from fluxglow.console.teach_desk import (
    JOBS,
    Book,
    address,
    books_of,
    commit,
    may_teach,
    resolution_warnings,
    status_of,
    teacher,
)
from fluxglow.domain.errors import RefusedError, SettingsError
from fluxglow.domain.identity import part_key, visible
from fluxglow.records.production import parts_of_recipe
from fluxglow.teaching.collection import COUNTED, collected
from fluxglow.teaching.jobs import can_train
from fluxglow.teaching.trials import trials
from fluxglow.teaching.work import MODEL
from fluxglow.teaching.workbook import Workbook

LIMITS = {"relevant_mm": "Not relevant up to", "linear_mm": "Longest linear", "rounded_mm": "Largest rounded"}

router = APIRouter(prefix="/teach")


def _part_numbers(books: dict[str, Workbook]) -> dict[str, str]:
    """By their files' names. A file that is wrong goes by that name."""
    numbers = {name: name for name in books}
    for name, book in books.items():
        with suppress(SettingsError):
            numbers[name] = book.recipe.part_number
    return numbers


@router.get("")
def part_numbers(visit: Viewer) -> Response:
    books, status = books_of(visit.site), visit.status()
    rows = [
        (number, address(books[name]), status.recipes.get(number) if status else None)
        for name, number in _part_numbers(books).items()
    ]
    return visit.page("teach_list.html", rows=rows, may_teach=may_teach(visit))


def set_or_drop(table: Any, key: str, value: object) -> None:
    if value is None or value == "":
        table.pop(key, None)
    else:
        table[key] = value


def whole_number(form: dict[str, str], key: str, what: str) -> int | None:
    if (number := number_in(form.get(key, ""), what)) is not None and not number.is_integer():
        raise RefusedError(f"{what}: give a whole number")
    return None if number is None else int(number)


def _set_heading(document: tomlkit.TOMLDocument, form: dict[str, str]) -> None:
    views = whole_number(form, "views", "views")
    set_or_drop(document, "views", views)
    set_or_drop(document, "number", whole_number(form, "number", "the PLC's number"))
    for key in ("procedure", "id_pattern"):
        set_or_drop(document, key, form.get(key, "").strip())
    if drawn_on := document.get("drawn_on"):
        names = [drawn_on] if isinstance(drawn_on, str) else list(drawn_on)
        document["drawn_on"] = (names + [""] * min(views or 1, 32))[: views or 1]


@router.post("")
def add(visit: Anyone, form: Form) -> Response:
    by, number = teacher(visit, form), visible(form.get("part_number", ""))
    books, folder = books_of(visit.site), visit.site.config.station.recipes_dir
    assert folder
    if part_key(number) in map(part_key, _part_numbers(books).values()):
        raise RefusedError(f"{number} has a recipe already")

    def edit(document: tomlkit.TOMLDocument) -> None:
        document["part_number"] = number
        document["model"] = NO_MODEL_FILE
        _set_heading(document, form)

    book = Workbook.for_new(folder, number)
    return commit(visit, book, form, book.edited(by, "named the part number", edit))


def _collected(site: Site, book: Workbook, *, decided: bool = False) -> list[int]:
    return parts_of_recipe(site.db, book.recipe.part_number, COUNTED, decided=decided)


@router.get("/{name}/parts")
def collected_parts(visit: Viewer, book: Book, decided: bool = False, before: SequenceNumber = 0) -> Response:
    sequences, words = _collected(visit.site, book, decided=decided), "decided" if decided else "run"
    listed = listing(visit, sequences, f"{address(book)}/parts?decided={decided}", before)
    return visit.page("teach_parts.html", 200, number=book.recipe.part_number, words=words, **listed)


@router.get("/{name}")
def part_number(visit: Viewer, book: Book) -> Response:
    site, history = visit.site, book.history
    common = {"address": address(book), "history": history, "may_teach": may_teach(visit)}
    try:
        recipe = book.recipe
    except SettingsError as error:
        return visit.page("teach.html", 200, recipe=None, name=book.name, fault=str(error), **common)
    status = None
    with suppress(SilentStationError):
        status = status_of(site, recipe.part_number)
    training = JOBS.latest(book, "train")
    values = {
        "status": status,
        "collected": len(_collected(site, book)),
        "decided": len(_collected(site, book, decided=True)),
        "labelled": collected(site.db, recipe.part_number),
        "warnings": resolution_warnings(book),
        "views": book.views,
        "limit_names": LIMITS,
        "others": {
            name: number for name, number in _part_numbers(books_of(site)).items() if name != book.name
        },
        "can_train": can_train(),
        "training": training,
        "mapping": JOBS.latest(book, "map"),
        "mapped": JOBS.latest_maps(book),
        "trained": bool(training and training.state == "done" and (training.folder / MODEL).exists()),
        "export": JOBS.latest(book, "dataset"),
        "trying": JOBS.latest(book, "qualify"),
        "trials": trials(book),
    }
    return visit.page(
        "teach.html", 200, recipe=recipe, name=recipe.part_number, fault=None, **common, **values
    )


@router.post("/{name}/limits")
def set_limits(visit: Anyone, book: Book, form: Form) -> Response:
    def edit(document: tomlkit.TOMLDocument) -> None:
        _set_heading(document, form)
        limits = document.setdefault("limits", tomlkit.table())
        for key, words in LIMITS.items():
            set_or_drop(limits, key, number_in(form.get(key, ""), words.lower()))

    return commit(visit, book, form, book.edited(teacher(visit, form), "set the limits", edit))


@router.post("/{name}/back")
def go_back(visit: Anyone, book: Book, form: Form) -> Response:
    revision = book.restored(teacher(visit, form), whole_number(form, "to", "the revision") or 0)
    return commit(visit, book, form, revision)
