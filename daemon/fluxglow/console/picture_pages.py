"""A part's pictures: each view whole, any window on it, and crops of its indications."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Query, Response

from fluxglow.console.exhibit import Exhibit, Exhibited, ToDecide
from fluxglow.console.pictures import DETAIL_PX
from fluxglow.console.site import Viewer
from fluxglow.domain.result import Box

Offset = Annotated[int, Query(ge=0, le=10**8)]
Extent = Annotated[int, Query(ge=1, le=10**8)]

router = APIRouter(prefix="/parts/{key}")


def _box(x: Offset, y: Offset, width: Extent, height: Extent) -> Box:
    return x, y, width, height


Window = Annotated[Box, Depends(_box)]


def _picture(data: bytes, part: Exhibit) -> Response:
    lasting = {"Cache-Control": "private, max-age=3600"} if part.by_id else None
    return Response(data, media_type="image/png", headers=lasting)


@router.get("/views/{view}.png")
def overview(visit: Viewer, part: Exhibited, view: int) -> Response:
    return _picture(visit.site.pictures.overview(part.source(view)), part)


@router.get("/views/{view}/detail.png")
def detail(
    visit: Viewer,
    part: Exhibited,
    view: int,
    box: Window,
    contrast: Annotated[float, Query(ge=0.1, le=256)] = 1,
    side: Extent = DETAIL_PX,
    rings: bool = True,
    paper: bool = False,
) -> Response:
    pictures, side = visit.site.pictures, min(side, DETAIL_PX)
    return _picture(pictures.detail(part.source(view), box, contrast, side, rings=rings, paper=paper), part)


@router.get("/views/{view}/crop.png")
def crop(
    visit: Viewer, part: Exhibited, view: int, box: Window, rings: bool = True, paper: bool = False
) -> Response:
    shape, pictures = part.view(view), visit.site.pictures
    shown = pictures.crop(part.source(view), shape.surroundings(box), shape.aspect, rings=rings, paper=paper)
    return _picture(shown, part)


@router.get("/indications/{number}.png")
def indication(visit: Viewer, part: ToDecide, number: int, paper: bool = False) -> Response:
    if not 1 <= number <= len(part.result.indications):
        raise HTTPException(404, "the part has no such indication")
    found = part.result.indications[number - 1]
    view = part.view(found.view)
    return crop(visit, part, found.view, view.box_of(found), not view.hidden_by_rings(found), paper)


@router.get("/wipes/{number}.png")
def wiped_mark(visit: Viewer, part: Exhibited, number: int) -> Response:
    if not 1 <= number <= len(part.result.wipes):
        raise HTTPException(404, "the part has no such wiped mark")
    mark = part.result.wipes[number - 1]
    first = Exhibit(visit.site, str(mark.result))
    found, matrix = first.result.indications[mark.indication - 1], np.array(mark.matrix or np.eye(2, 3))
    box = first.view(found.view).surroundings(found.box_px)
    return _picture(
        visit.site.pictures.pair(first.source(found.view), part.source(found.view), box, matrix), part
    )
