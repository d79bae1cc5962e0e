"""The pages about the station as a whole: its state, its lists of parts and its metrics."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi import Query as Parameter
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fluxglow.console.exhibit import Exhibit
from fluxglow.console.metrics import Scrape
from fluxglow.console.periods import DAY, Period, day_in, instant
from fluxglow.console.site import Anyone, Viewer, Visit, see_other
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.result import Verdict, timestamp
from fluxglow.records.production import part_counts, results_numbered
from fluxglow.records.search import Query, find, find_and_count, latest_run

LATEST = 10
PAGE = 50
SequenceNumber = Annotated[int, Parameter(ge=0, lt=2**62)]

router = APIRouter()


def listing(visit: Visit, sequences: list[int], address: str, before: int) -> dict[str, object]:
    """One page of those results, which are given newest first, for a template's `part_list`."""
    left = [sequence for sequence in sequences if sequence < before or not before]
    results = results_numbered(visit.site.db, left[:PAGE])[::-1]
    more = f"{address}&before={left[PAGE - 1]}" if len(left) > PAGE else None
    return {"count": len(sequences), "parts": visit.site.standings(results), "more": more}


@router.get("/")
def home(visit: Viewer) -> Response:
    site = visit.site
    shift = Period.shift_at(datetime.now(UTC), site.config.console.shifts)
    return visit.page(
        "home.html",
        status=visit.status(),
        shift=shift,
        counts=part_counts(site.db, shift.query),
        parts=site.standings(find(site.db, Query(), LATEST)),
    )


@router.get("/pulse")
def pulse(visit: Anyone) -> Response:
    """For a page with nothing of its own to keep up to date. It still follows the station and the login."""
    return visit.page("base.html")


def _midnight(day: str, days_later: int) -> str | None:
    return timestamp(instant(day_in(day) + days_later * DAY)) if day else None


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
