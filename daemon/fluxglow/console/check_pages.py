"""The system check: how it stands, the meters' readings, and the parts that a failed one holds."""

from fastapi import APIRouter, Response

from fluxglow.console.forms import clearance_from, readings_from
from fluxglow.console.site import Anyone, Form, Viewer, see_other
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.dispositions import suspect_count, suspects
from fluxglow.records.system_checks import READINGS_LAST, baselines, recent_checks, unused_readings
from fluxglow.station.panel import reading_faults

MOST_SUSPECTS = 200
MOST_BASELINES = 20
LATEST_CHECKS = 5

router = APIRouter(prefix="/check")


@router.get("")
def system_check(visit: Viewer) -> Response:
    db = visit.site.db
    return visit.page(
        "check.html",
        status=visit.status(),
        limits=visit.site.config.system_check,
        entered=unused_readings(db),
        minutes=READINGS_LAST.seconds // 60,
        suspects=suspects(db, MOST_SUSPECTS),
        suspect_count=suspect_count(db),
        baselines=baselines(db, MOST_BASELINES),
        checks=recent_checks(db, LATEST_CHECKS),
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
    visit.site.station.call("clear", clearance_from(form, visit.actor(form)).model_dump(mode="json"))
    return see_other("/check")
