"""Setting up one view of a part number on a picture: its scale, its outline and its zones."""

import math
from typing import Annotated, Any

import tomlkit
from fastapi import APIRouter, HTTPException, Response
from pydantic import Field, JsonValue

from fluxglow.acceptance.recipe import NO_MODEL_FILE
from fluxglow.console.exhibit import Exhibit
from fluxglow.console.forms import number_in
from fluxglow.console.site import Anyone, Form, Site, Viewer
from fluxglow.console.teach_desk import (
    JOBS,
    Book,
    address,
    commit,
    may_teach,
    scale_misfit,
    status_of,
    teacher,
)
from fluxglow.console.teach_pages import LIMITS
from fluxglow.domain.decision import Position
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.frame import Pixels
from fluxglow.domain.message import Message
from fluxglow.domain.result import Result
from fluxglow.imaging.decode import decode
from fluxglow.imaging.target import measure_target
from fluxglow.records.evidence import model_facts, verified_bytes
from fluxglow.records.search import image_paths, results_of_recipe
from fluxglow.teaching.outline import offered_outline
from fluxglow.teaching.workbook import TaughtView, Workbook

CHOICES = 30  # of the latest pictures
LEAST_APART_PX = 100  # with nearer points, one pixel's slip changes every size by over 1%
MOST_SPREAD = 0.05  # of a target's scale over the frame; more means that it was not square to the camera

Ring = Annotated[list[tuple[Position, Position]], Field(min_length=3, max_length=1000)]

router = APIRouter(prefix="/teach/{name}/views/{view}")


class Drawn(Message):
    """As the page's script sends it."""

    scale: list[tuple[Position, Position]] = Field(max_length=2)
    outline: list[Ring] = Field(max_length=100)
    zones: list[dict[str, JsonValue]] = Field(max_length=100)


def _pictures(site: Site, book: Workbook, view: int) -> list[Result]:
    recipe = book.recipe
    if not 1 <= view <= recipe.views:
        raise HTTPException(404, "the part number has no such view")
    return [
        each
        for each in results_of_recipe(site.db, recipe.part_number, CHOICES)
        if view in image_paths(site.db, each)
    ]


def _read(part: Exhibit, view: int) -> tuple[bytes, Pixels]:
    source = part.source(view)
    data = verified_bytes(source.path, source.image)
    return data, decode(data, source.path.name).pixels


def _mapped_at(book: Workbook, view: int, shown: Result) -> str | None:
    """When the coverage was mapped, if that was on this picture: in another, the part lies otherwise."""
    if not (job := JOBS.latest_maps(book)) or view not in job.maps:
        return None
    then = book.history[: job.order.revision][-1].views.get(view)
    return job.order.time if then and then.result == shown.id else None


@router.get("")
def view_page(visit: Viewer, book: Book, view: int, picture: str = "") -> Response:
    site, taught = visit.site, book.views.get(view)
    choices = _pictures(site, book, view)
    if not (chosen := picture or (taught.result if taught else choices[0].id if choices else "")):
        raise RefusedError(f"there is no picture of view {view} yet; run a part under this part number first")
    part = Exhibit(site, chosen)
    same = taught is not None and taught.result == part.result.id
    zones = [
        zone.model_dump(mode="json", exclude_unset=True, exclude={"box_px"}) | {"polygon_px": zone.corners}
        for zone in book.recipe.zones_of(view)
    ]
    drawn = {
        "scale": taught.scale_points if taught and same else [],
        "outline": taught.outline if taught and same else offered_outline(_read(part, view)[1]),
        "zones": zones,
    }
    return visit.page(
        "teach_view.html",
        recipe=book.recipe,
        address=address(book),
        seen=len(book.history),
        may_teach=may_teach(visit),
        number=view,
        view=part.view(view),
        result=part.result,
        choices=choices if part.result in choices else [part.result, *choices],
        taught=taught,
        drawn=drawn,
        limit_names=LIMITS,
        mapped=_mapped_at(book, view, part.result),
    )


def _scale(
    site: Site, view: int, form: dict[str, str], drawn: Drawn, before: TaughtView | None
) -> dict[str, Any]:
    if target := form.get("target"):
        if not (pitch := number_in(form.get("pitch", ""), "the target's pitch")):
            raise RefusedError("give the target's pitch: the side of a square, or from dot to dot")
        found = measure_target(_read(Exhibit(site, target), view)[1], pitch)
        if found.spread > MOST_SPREAD:
            raise RefusedError(
                f"the target's scale varies by {found.spread:.0%}; set it square to the camera"
            )
        return {"mm_per_px": found.mm_per_px, "scale_from": f"a {found.target} with a pitch of {pitch:g} mm"}
    distance = number_in(form.get("distance", ""), "the distance")
    if before and not (distance or drawn.scale):
        return before.model_dump(include={"mm_per_px", "scale_from"})
    if not distance or len(drawn.scale) < 2:
        raise RefusedError(
            "set the scale: mark two points and give their distance, or choose a target's picture"
        )
    if (apart := math.dist(*drawn.scale)) < LEAST_APART_PX:
        raise RefusedError(
            f"the two points are {apart:.0f} pixels apart; choose two that are {LEAST_APART_PX} or more"
        )
    told = f"two points {distance:g} mm apart"
    return {
        "mm_per_px": distance / apart,
        "scale_from": told,
        "scale_points": drawn.scale,
        "distance_mm": distance,
    }


def _zone(given: dict[str, JsonValue], view: int) -> dict[str, Any]:
    """The recipe itself checks the rest."""
    zone: dict[str, Any] = {key: value for key, value in given.items() if value not in (None, False)} | {
        "view": view
    }
    if isinstance(limits := zone.get("limits"), dict):
        typed = {
            key: number_in(value, "a zone's limit") if isinstance(value, str) else value
            for key, value in limits.items()
        }
        zone["limits"] = {key: value for key, value in typed.items() if value is not None}
    return zone


@router.post("")
def set_up(visit: Anyone, book: Book, view: int, form: Form) -> Response:
    by, site, recipe = teacher(visit, form), visit.site, book.recipe
    _pictures(site, book, view)
    drawn, part = Drawn.model_validate_json(form.get("drawn", "")), Exhibit(site, form.get("picture", ""))
    scale = _scale(site, view, form, drawn, book.views.get(view))
    scale["mm_per_px"] = float(f"{scale['mm_per_px']:.5g}")
    picture = book.keep(f"view-{view}", _read(part, view)[0], part.source(view).path.suffix)
    taught = TaughtView(result=part.result.id, picture=picture, outline=drawn.outline, **scale)
    status, what = status_of(site, recipe.part_number), f"set up view {view}"
    facts = model_facts(site.db.state_dir, status.model) if status and status.model else None
    if withdrawn := facts and scale_misfit(facts, {view: taught}):
        what += f", and took the model out of service, since {withdrawn}"

    def edit(document: tomlkit.TOMLDocument) -> None:
        if withdrawn:
            document["model"] = NO_MODEL_FILE
        # Zones follow the part only where it has an outline.
        drawn_on = recipe.drawn_on or [""] * recipe.views
        document["drawn_on"] = [*drawn_on[: view - 1], picture if drawn.outline else "", *drawn_on[view:]]
        others = [
            zone for zone in document.pop("zones", tomlkit.aot()).unwrap() if zone.get("view", 1) != view
        ]
        if zones := [*others, *(_zone(zone, view) for zone in drawn.zones)]:
            document["zones"] = zones

    return commit(visit, book, form, book.edited(by, what, edit, book.views | {view: taught}))
