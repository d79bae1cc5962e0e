"""The system check: how it stands, the meters' readings, and the parts that a failed one holds."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Response

from fluxglow.console.control_charts import FEWEST_CHECKS, control_charts
from fluxglow.console.forms import clearance_from, readings_from
from fluxglow.console.repeats import is_cleared
from fluxglow.console.site import Anyone, Form, Viewer, see_other
from fluxglow.console.station_pages import SequenceNumber
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.dispositions import recalls_of, suspect_count, suspects
from fluxglow.records.search import result_for
from fluxglow.records.system_checks import (
    READINGS_LAST,
    baselines,
    checks_under,
    recent_checks,
    unused_readings,
)
from fluxglow.station.panel import omission_remedy, reading_faults

MOST_SUSPECTS = 200
MOST_BASELINES = 20
LATEST_CHECKS = 5
CHARTED = 40  # checks on one page
Cleared = Annotated[list[int] | None, Query(max_length=1000)]  # results' sequence numbers

router = APIRouter(prefix="/check")


@router.get("")
def system_check(visit: Viewer, cleared: Cleared = None) -> Response:
    db, checks = visit.site.db, recent_checks(visit.site.db, LATEST_CHECKS)
    named = [result_for(db, sequence) for sequence in cleared or []]
    done = [result for result in named if any(each.cleared for each in recalls_of(db, result.sequence))]
    return visit.page(
        "check.html",
        status=visit.status(),
        limits=visit.site.config.system_check,
        entered=unused_readings(db),
        minutes=READINGS_LAST.seconds // 60,
        suspects=visit.site.standings(suspects(db, MOST_SUSPECTS)),
        cleared=visit.site.standings(done),
        suspect_count=suspect_count(db),
        baselines=baselines(db, MOST_BASELINES),
        checks=checks,
        remedy=omission_remedy(checks[0]) if checks else None,
    )


@router.get("/charts")
def charts(visit: Viewer, baseline: SequenceNumber = 0, before: SequenceNumber = 0) -> Response:
    """Of the checks under one baseline, which by default is the one in force."""
    db, limits = visit.site.db, visit.site.config.system_check
    every = baselines(db)
    chosen = next((each for each in every if baseline in (0, each.sequence)), None)
    if chosen is None or limits is None:
        raise HTTPException(404, "there are no control charts, as this station has no such baseline")
    checks = checks_under(db, chosen)
    earlier = [check for check in checks if check.sequence < before] or checks
    return visit.page(
        "charts.html",
        baseline=chosen,
        baselines=every[:MOST_BASELINES],
        charts=list(control_charts(checks, limits)),
        checks=earlier[-CHARTED:],
        has_earlier=len(earlier) > CHARTED,
        fewest=FEWEST_CHECKS,
        simulated=result_for(db, chosen.sequence).simulated,
    )


@router.post("")
def enter_readings(visit: Anyone, form: Form) -> Response:
    station, limits = visit.site.station, visit.site.config.system_check
    readings = readings_from(form, visit.actor(form))
    if limits and (faults := reading_faults(readings, station.status().method, limits)):
        raise FluxglowError(
            f"{'; '.join(faults)}. Put that right, and measure again before you run the panel"
        )
    station.call("readings", readings.model_dump(mode="json"))
    return see_other("/check")


@router.post("/clear")
def clear_suspects(visit: Anyone, form: Form) -> Response:
    site, clearance = visit.site, clearance_from(form, visit.actor(form))
    results = [result_for(site.db, key) for key in clearance.results]
    if left := [result.id for result in results if not is_cleared(site.db, result, clearance)]:
        site.station.call("clear", clearance.model_dump(mode="json") | {"results": [*left]})
    return see_other(f"/check?{urlencode([('cleared', result.sequence) for result in results])}")
