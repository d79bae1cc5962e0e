"""What an auditor asks for: a lot's record, and the agreement of machine and inspectors."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from fastapi import Query as Parameter
from fastapi.responses import HTMLResponse

from fluxglow.audit.agreement import CONFIDENCE, agreements
from fluxglow.audit.of_station import lot_record
from fluxglow.audit.serials import serials_in
from fluxglow.console.bundle_pages import REPORT_POLICY
from fluxglow.console.site import Anyone, Form, Viewer, Visit, see_other
from fluxglow.console.teach_desk import LEVEL, may_teach
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import timestamp
from fluxglow.records.lots import recent_lots
from fluxglow.records.oversight import at_risk, call_counts, misses
from fluxglow.records.search import Query, find_and_count

LATEST_LOTS = 20
MOST_RUNS = 5000  # of one lot, which bounds the console's memory
MOST_LISTED = 50

router = APIRouter()


@router.get("/lots")
def lots(visit: Viewer, lot: Annotated[str, Parameter(max_length=255)] = "") -> Response:
    return visit.page("lots.html", lot=lot, latest=recent_lots(visit.site.db, LATEST_LOTS))


def _record(visit: Visit, lot: str, pasted: str) -> Response:
    db = visit.site.db
    if not lot.strip():
        raise FluxglowError("name the lot")
    if find_and_count(db, Query(lot=lot), 1)[1] > MOST_RUNS:
        raise FluxglowError(f"this lot has over {MOST_RUNS:,} results; use `fluxglow records report`")
    serials = serials_in(pasted.encode(), Path("the list"), lot) if pasted.strip() else None
    page = lot_record(db, visit.site.config.station.name, lot, serials).page()
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/lots/record")
def record(visit: Viewer, lot: Annotated[str, Parameter(max_length=255)] = "") -> Response:
    return _record(visit, lot, "")


@router.post("/lots/record")
def record_against_list(visit: Viewer, form: Form) -> Response:
    """Nothing is recorded. A list is too long for an address."""
    return _record(visit, form.get("lot", ""), form.get("serials", ""))


@router.get("/agreement")
def agreement(visit: Viewer, days: Annotated[int, Parameter(ge=1, le=36500)] = 90) -> Response:
    db, since = visit.site.db, timestamp(datetime.now(UTC) - timedelta(days=days))
    risky = list(islice(at_risk(db), MOST_LISTED + 1))
    return visit.page(
        "agreement.html",
        days=days,
        confidence=CONFIDENCE,
        agreements=agreements(call_counts(db, since, None)),
        misses=misses(db, MOST_LISTED),
        at_risk=visit.site.standings(risky[:MOST_LISTED]),
        more_at_risk=len(risky) > MOST_LISTED,
        may_answer=may_teach(visit),
    )


@router.post("/agreement")
def answer(visit: Anyone, form: Form) -> Response:
    operator, reason = visit.actor(form), form.get("reason", "").strip()
    if not may_teach(visit):
        raise HTTPException(403, f"only a Level {LEVEL} may answer a missed crack")
    if not reason:
        raise FluxglowError("say what has been done about the parts at risk")
    results = form.get("results", "")
    visit.site.station.call("answer_miss", {"operator": operator, "reason": reason, "results": results})
    return see_other("/agreement")
