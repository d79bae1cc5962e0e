"""One part: its page, its pictures, its printable record, and the decision on it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from fluxglow.console.forms import proposal_from
from fluxglow.console.pictures import Source, surroundings
from fluxglow.console.site import Anyone, Form, Site, Viewer, Visit, see_other
from fluxglow.domain.result import ImageRef, Result
from fluxglow.errors import FluxglowError, UnusableImageError
from fluxglow.records.archive import archived_recipe
from fluxglow.records.database import RecordsError
from fluxglow.records.decisions import decisions_on, other_reasons
from fluxglow.records.evidence import ModelFacts, image_path, model_facts
from fluxglow.records.review import next_waiting
from fluxglow.records.search import result_for
from fluxglow.records.system_checks import check_for

Offset = Annotated[int, Query(ge=0, le=10**8)]
Extent = Annotated[int, Query(ge=1, le=10**8)]

router = APIRouter(prefix="/parts/{key}")


@dataclass(frozen=True)
class View:
    image: ImageRef
    width: int = 0
    height: int = 0
    fault: str | None = None  # why there is no picture


def _result(site: Site, key: str) -> Result:
    try:
        return result_for(site.db, key)
    except RecordsError:
        raise HTTPException(404, "this station has no such result") from None


def _source(site: Site, result: Result, view: int) -> Source:
    image = next((image for image in result.images if image.view == view), None)
    if image is None:
        raise HTTPException(404, "the part has no such view")
    return Source(image_path(site.db, result, image), image, result.method == "mfl")


def _view(site: Site, result: Result, image: ImageRef) -> View:
    try:
        overview = site.pictures.overview(_source(site, result, image.view))
    except UnusableImageError as error:
        return View(image, fault=str(error))
    return View(image, overview.width, overview.height)


def _facts(site: Site, result: Result) -> ModelFacts | None:
    """A lost model file costs the page its scale bar, and no more."""
    with suppress(RecordsError):
        return model_facts(site.db.state_dir, result.model.sha256)
    return None


def _part_page(visit: Visit, template: str, result: Result, **values: object) -> Response:
    site = visit.site
    decisions = decisions_on(site.db, result.sequence)
    return visit.page(
        template,
        200,
        result=result,
        views={image.view: _view(site, result, image) for image in result.images},
        facts=_facts(site, result),
        decisions=decisions,
        decision=decisions[-1] if decisions else None,
        others=other_reasons(result),
        **values,
    )


@router.get("")
def part(visit: Viewer, key: str, decided: str = "") -> Response:
    site = visit.site
    result = _result(site, key)
    _, previous = site.decided([_result(site, decided)])[0] if decided else (None, None)
    following = next_waiting(site.db, result.sequence)
    return _part_page(visit, "part.html", result, following=following, previous=previous)


@router.get("/record")
def record(visit: Viewer, key: str) -> Response:
    db, result, recipe = visit.site.db, _result(visit.site, key), None
    with suppress(FluxglowError):  # the result itself names the recipe
        recipe = archived_recipe(db.state_dir, result.recipe.sha256) if result.recipe else None
    return _part_page(
        visit,
        "record.html",
        result,
        recipe=recipe,
        check=check_for(db, result.system_check) if result.system_check else None,
        digest=db.value("SELECT digest FROM results WHERE sequence = ?", result.sequence),
    )


@router.post("/decision")
def decide(visit: Anyone, key: str, form: Form) -> Response:
    site, inspector = visit.site, visit.actor(form)
    result = _result(site, key)
    # A sequence number names another part once the records have been reset. An id never does.
    if key != result.id:
        raise HTTPException(404, "a decision names its result by id")
    facts = _facts(site, result)
    proposal = proposal_from(form, result, inspector, facts.wall_mm if facts else None)
    site.station.call("decide", proposal.model_dump(mode="json"))
    from_queue = result.verdict == "review" and proposal.supersedes is None
    following = next_waiting(site.db, result.sequence) if from_queue else None
    return see_other(f"/parts/{(following or result).id}?decided={result.id}")


def _picture(data: bytes, result: Result, key: str) -> Response:
    lasting = {"Cache-Control": "private, max-age=3600"} if key == result.id else None
    return Response(data, media_type="image/png", headers=lasting)


@router.get("/views/{view}.png")
def overview(visit: Viewer, key: str, view: int) -> Response:
    result = _result(visit.site, key)
    return _picture(visit.site.pictures.overview(_source(visit.site, result, view)).png, result, key)


@router.get("/views/{view}/detail.png")
def detail(
    visit: Viewer,
    key: str,
    view: int,
    x: Offset,
    y: Offset,
    width: Extent,
    height: Extent,
    contrast: Annotated[float, Query(ge=0.1, le=256)] = 1,
) -> Response:
    result = _result(visit.site, key)
    source = _source(visit.site, result, view)
    return _picture(visit.site.pictures.detail(source, (x, y, width, height), contrast), result, key)


@router.get("/indications/{number}.png")
def crop(visit: Viewer, key: str, number: int) -> Response:
    result, pictures = _result(visit.site, key), visit.site.pictures
    if not 1 <= number <= len(result.indications):
        raise HTTPException(404, "the part has no such indication")
    found = result.indications[number - 1]
    source = _source(visit.site, result, found.view)
    whole = pictures.overview(source)
    return _picture(pictures.crop(source, surroundings(found.box_px, whole.width, whole.height)), result, key)
