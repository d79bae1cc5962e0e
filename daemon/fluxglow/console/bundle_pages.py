"""A bundle of tubes: its live map, and its report."""

from typing import Annotated

from fastapi import APIRouter, Response
from fastapi import Query as Parameter
from fastapi.responses import HTMLResponse

from fluxglow.bundle.legs import State
from fluxglow.console.bundles import MOST_SCANS
from fluxglow.console.site import Viewer
from fluxglow.domain.errors import FluxglowError

Names = Annotated[list[str] | None, Parameter(alias="name", max_length=20)]
# The report is one file that carries its own style, so that it can be saved and sent on.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"

router = APIRouter(prefix="/bundle")


@router.get("")
def bundle(visit: Viewer, names: Names = None, state: State | None = None) -> Response:
    return visit.page(
        "bundle.html", shown=visit.site.bundles.shown(names or []), most=MOST_SCANS, listed=state
    )


@router.get("/report")
def report(visit: Viewer, names: Names = None) -> Response:
    shown = visit.site.bundles.shown(names or [])
    if shown.fault or not shown.report.inspection.scans:
        raise FluxglowError(shown.fault or "no tube has been scanned yet")
    if shown.cut_short:
        raise FluxglowError(f"the records hold over {MOST_SCANS:,} scans; use `fluxglow bundle --config`")
    return HTMLResponse(shown.report.page(), headers={"Content-Security-Policy": REPORT_POLICY})
