"""What the teaching pages share: who may teach, which part number, and how a change reaches the station."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, HTTPException, Response

from fluxglow.acceptance.coverage import resolution_warning
from fluxglow.console.site import Site, Viewer, Visit, see_other
from fluxglow.domain.errors import FluxglowError, RefusedError
from fluxglow.domain.health import RecipeStatus
from fluxglow.domain.identity import part_key
from fluxglow.records.evidence import ModelFacts
from fluxglow.teaching.jobs import Jobs
from fluxglow.teaching.workbook import Revision, TaughtView, Workbook, workbooks

LEVEL = 3
RELOAD_PATIENCE_S = 80  # a new model is verified and tried out
SCALE_TOLERANCE = 0.01  # a pixel's slip between two points that are as near as is allowed
JOBS = Jobs()
_WRITING = threading.Lock()


def books_of(site: Site) -> dict[str, Workbook]:
    if (folder := site.config.station.recipes_dir) is None:
        raise HTTPException(404, "this station has no recipes_dir, so no part number can be taught on it")
    return workbooks(folder)


def _book(visit: Viewer, name: str) -> Workbook:
    if (book := books_of(visit.site).get(name)) is None:
        raise HTTPException(404, "this station has no such part number")
    return book


Book = Annotated[Workbook, Depends(_book)]


def may_teach(visit: Visit) -> bool:
    return visit.may_act and visit.session is not None and visit.session.user.level == LEVEL


def teacher(visit: Visit, form: dict[str, str]) -> str:
    name = visit.actor(form)
    if not may_teach(visit):
        raise HTTPException(
            403, f"only a Level {LEVEL} may teach a part number, and {name} is not known as one"
        )
    return name


def address(book: Workbook) -> str:
    return f"/teach/{quote(book.name, safe='')}"


def status_of(site: Site, part_number: str) -> RecipeStatus | None:
    found = site.station.status(fresh=True).recipes.items()
    return next((each for number, each in found if part_key(number) == part_key(part_number)), None)


def scale_misfit(facts: ModelFacts, views: Mapping[int, TaughtView]) -> str | None:
    for number, view in views.items():
        own = facts.view_scales.get(number, facts.mm_per_px)
        if not own or abs(own / view.mm_per_px - 1) > SCALE_TOLERANCE:
            return f"the model was not trained at view {number}'s scale of {view.mm_per_px:g} mm a pixel"
    return None


def resolution_warnings(book: Workbook) -> list[str]:
    recipe, views = book.recipe, book.views.items()
    found = (resolution_warning(recipe, n, view.mm_per_px) for n, view in views if n <= recipe.views)
    return [each for each in found if each]


def reload(site: Site) -> None:
    """Its refusal is left for the alarms to tell, since it may be of another part number's file."""
    with suppress(FluxglowError):
        site.station.call("reload", {}, RELOAD_PATIENCE_S)


def commit(visit: Visit, book: Workbook, form: dict[str, str], revision: Revision) -> Response:
    """The change stands only if the station takes it up."""
    site = visit.site

    def take_up() -> None:
        refusal, recipe = "the station has not taken it up", book.recipe
        try:
            site.station.call("reload", {}, RELOAD_PATIENCE_S)
        except FluxglowError as error:
            refusal = str(error)
        status = status_of(site, recipe.part_number)
        if status is None or status.fault or status.revision != recipe.revision:
            raise RefusedError(f"nothing was changed: {status.fault if status and status.fault else refusal}")

    with _WRITING:
        if form.get("seen", "0") != str(len(book.history)):
            raise RefusedError("this part number has been changed since you opened the page; load it again")
        try:
            book.commit(revision, take_up)
        except FluxglowError:
            reload(site)
            raise
        except OSError as error:
            raise RefusedError(f"the station cannot write in {book.path.parent}: {error.strerror}") from None
    return see_other(address(book))
