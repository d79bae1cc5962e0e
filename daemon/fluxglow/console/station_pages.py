"""The pages about the station as a whole: its state, its lists of parts, its system check and its metrics."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi import Query as Parameter
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fluxglow.console.forms import readings_from
from fluxglow.console.metrics import Scrape
from fluxglow.console.site import Anyone, Form, Viewer, see_other
from fluxglow.domain.result import Verdict, timestamp
from fluxglow.errors import FluxglowError
from fluxglow.records.review import counts_since, shift_start, waiting
from fluxglow.records.search import Query, find
from fluxglow.records.system_checks import READINGS_LAST, latest_check, unused_readings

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
        check=latest_check(site.db),
        shift=start,
        counts=counts_since(site.db, start),
        parts=site.decided(find(site.db, Query(), LATEST)),
    )


@router.get("/review")
def review_queue(visit: Viewer, after: SequenceNumber = 0) -> Response:
    found = waiting(visit.site.db, PAGE + 1, after)
    more = f"/review?after={found[PAGE - 1].sequence}" if len(found) > PAGE else None
    return visit.page("queue.html", parts=[(result, None) for result in found[:PAGE]], more=more)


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
    verdict: Verdict | Literal[""] = "",
    since: str = "",
    until: str = "",
    before: SequenceNumber = 0,
) -> Response:
    query = Query(part.strip(), verdict or None, _midnight(since, 0), _midnight(until, 1))
    found = find(visit.site.db, query, PAGE + 1, before)
    asked = {"part": part, "verdict": verdict, "since": since, "until": until}
    more = f"/search?{urlencode(asked | {'before': found[PAGE - 1].sequence})}" if len(found) > PAGE else None
    return visit.page("search.html", asked=asked, parts=visit.site.decided(found[:PAGE]), more=more)


@router.get("/find")
def find_scanned(visit: Viewer, part: Annotated[str, Parameter(max_length=255)] = "") -> Response:
    """Where a barcode reader leads: to the part of that very id, or else to a search."""
    found = (
        each for each in find(visit.site.db, Query(part), PAGE) if each.part.casefold() == part.casefold()
    )
    latest = next(found, None)
    return see_other(f"/parts/{latest.id}" if latest else f"/search?{urlencode({'part': part})}")


@router.get("/check")
def system_check(visit: Viewer) -> Response:
    site = visit.site
    return visit.page(
        "check.html",
        status=site.station.status(),
        limits=site.config.system_check,
        check=latest_check(site.db),
        entered=unused_readings(site.db),
        minutes=READINGS_LAST.seconds // 60,
    )


@router.post("/check")
def enter_readings(visit: Anyone, form: Form) -> Response:
    visit.site.station.call("readings", readings_from(form, visit.actor(form)).model_dump(mode="json"))
    return see_other("/check")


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
