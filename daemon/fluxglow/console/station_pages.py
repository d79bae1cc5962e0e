"""The pages about the station as a whole: its state, its lists of parts and its metrics."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi import Query as Parameter
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fluxglow.console.exhibit import Exhibit
from fluxglow.console.metrics import Scrape
from fluxglow.console.site import Anyone, Viewer, see_other
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Verdict, timestamp
from fluxglow.records.counts import counts_since, shift_start
from fluxglow.records.search import Query, find, find_and_count, latest_run

LATEST = 10
PAGE = 50
SequenceNumber = Annotated[int, Parameter(ge=0, lt=2**62)]

router = APIRouter()


@router.get("/")
def home(visit: Viewer) -> Response:
    site = visit.site
    start = shift_start(site.config.console.shifts, datetime.now())
    return visit.page(
        "home.html",
        status=visit.status(),
        shift=start,
        counts=counts_since(site.db, start),
        parts=site.standings(find(site.db, Query(), LATEST)),
    )


@router.get("/pulse")
def pulse(visit: Anyone) -> Response:
    """For a page with nothing of its own to keep up to date. It still follows the station and the login."""
    return visit.page("base.html")


def _midnight(day: str, days_later: int) -> str | None:
    if not day:
        return None
    try:
        return timestamp(datetime.combine(date.fromisoformat(day) + timedelta(days_later), time()))
    except (ValueError, OverflowError):
        raise FluxglowError(f"{day[:20]!r} is not a date such as 2027-01-04") from None


@router.get("/search")
def search(
    visit: Viewer,
    part: Annotated[str, Parameter(max_length=255)] = "",
    lot: Annotated[str, Parameter(max_length=255)] = "",
    disposition: Disposition | Literal[""] = "",
    verdict: Verdict | Literal[""] = "",
    since: str = "",
    until: str = "",
    result: Annotated[str, Parameter(max_length=40)] = "",
    before: SequenceNumber = 0,
) -> Response:
    if result.strip():
        return see_other(f"/parts/{Exhibit(visit.site, result).result.id}")
    db, days = visit.site.db, (_midnight(since, 0), _midnight(until, 1))
    # A reference tube's flaws give it the verdict `fail`, which says nothing of its check.
    query = Query(part, verdict or None, *days, disposition=disposition or None, panels=not verdict, lot=lot)
    found, total = find_and_count(db, query, PAGE + 1, before)
    asked = {
        "part": part,
        "lot": lot,
        "disposition": disposition,
        "verdict": verdict,
        "since": since,
        "until": until,
    }
    more = f"/search?{urlencode(asked | {'before': found[PAGE - 1].sequence})}" if len(found) > PAGE else None
    parts = visit.site.standings(found[:PAGE])
    return visit.page("search.html", asked=asked, total=total, parts=parts, more=more)


@router.get("/find")
def find_scanned(visit: Viewer, part: Annotated[str, Parameter(max_length=255)] = "") -> Response:
    """Where a barcode reader leads: to the part of that very id, or else to a search."""
    latest = latest_run(visit.site.db, part)
    return see_other(f"/parts/{latest.id}?scanned=1" if latest else f"/search?{urlencode({'part': part})}")


@router.get("/metrics")
def metrics(
    visit: Anyone, login: Annotated[HTTPBasicCredentials | None, Depends(HTTPBasic(auto_error=False))]
) -> Response:
    site = visit.site
    if not (visit.may_view or (login and site.logins.verify(login.username, login.password, visit.address))):
        raise HTTPException(401, "give a name and password", {"WWW-Authenticate": 'Basic realm="fluxglow"'})
    return Response(
        generate_latest(Scrape(site.db, site.station.status())), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
