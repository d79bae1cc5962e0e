"""Setting a camera up: trial shots with their focus and exposure. None of them is recorded."""

import hashlib
import time
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from pydantic import JsonValue

from fluxglow.console.caller import Caller, SilentStationError
from fluxglow.console.picture_pages import Window
from fluxglow.console.pictures import OVERVIEW_PX, PictureSource
from fluxglow.console.site import Anyone, Form, Viewer
from fluxglow.domain.result import ImageRef
from fluxglow.imaging.decode import read_image_bytes

SHOT_PATIENCE_S = 60
POLL_S = 0.1

router = APIRouter(prefix="/camera")


@router.get("")
def camera(visit: Viewer) -> Response:
    if not visit.site.config.camera:
        raise HTTPException(404, "this station has no camera")
    return visit.page("camera.html")


def _take(station: Caller) -> dict[str, JsonValue]:
    """In short calls, so that other pages still hear from the station during a long exposure."""
    station.call("start_trial")
    deadline = time.monotonic() + SHOT_PATIENCE_S
    while not isinstance(trial := station.call("trial"), dict):
        if time.monotonic() > deadline:
            raise SilentStationError("the camera has given no picture")
        time.sleep(POLL_S)
    return trial


@router.post("/shot")
def shot(visit: Anyone, form: Form) -> dict[str, JsonValue]:
    visit.actor(form)
    trial = _take(visit.site.station)
    path = Path(str(trial.pop("file")))
    digest = hashlib.sha256(read_image_bytes(path)).hexdigest()
    visit.request.app.state.trial = PictureSource(
        path, ImageRef(view=1, name=path.name, sha256=digest), field=False
    )
    return trial | {"picture": f"/camera/shots/{digest}.png"}


@router.get("/shots/{digest}.png")
def picture(visit: Viewer, digest: str, box: Window) -> Response:
    source: PictureSource | None = getattr(visit.request.app.state, "trial", None)
    if source is None or source.image.sha256 != digest:
        raise HTTPException(404, "only the latest trial shot is kept")
    shown = visit.site.pictures.detail(source, box, 1, OVERVIEW_PX, rings=True, paper=False)
    return Response(shown, media_type="image/png")
