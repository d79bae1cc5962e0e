"""How a shift, a day or a lot went, and the parts behind each of its figures."""

from datetime import UTC, datetime, time
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Response
from fastapi import Query as Parameter

from fluxglow.console.periods import YEARS, LotScope, Period, day_in, instant
from fluxglow.console.production import MOST_MAPPED, MOST_RUNS, Choice, tally_of
from fluxglow.console.site import Viewer
from fluxglow.console.station_pages import SequenceNumber, listing
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.production import results_numbered

MOST_LOTS = 30  # that are named

router = APIRouter(prefix="/shift")


def _scope(
    visit: Viewer,
    day: str = "",
    start: time | Literal[""] = "",
    lot: Annotated[str, Parameter(max_length=255)] = "",
) -> Period | LotScope:
    """With nothing given, the shift that is being worked."""
    starts = visit.site.config.console.shifts
    if lot.strip():
        return LotScope(lot.strip())
    if not day:
        return Period.shift_at(datetime.now(UTC), starts)
    return (
        Period.whole_day(day_in(day)) if start == "" else Period.shift_at(instant(day_in(day), start), starts)
    )


Scope = Annotated[Period | LotScope, Depends(_scope)]


@router.get("")
def shift(visit: Viewer, scope: Scope, part_number: str | None = None) -> Response:
    db, starts = visit.site.db, visit.site.config.console.shifts
    tally, cut_short = tally_of(db, scope, Choice(part_number))
    period = scope if isinstance(scope, Period) else None
    return visit.page(
        "shift.html",
        tally=tally,
        period=period,
        earlier=period and period.beside(starts, later=False),
        later=period.beside(starts, later=True) if period and period.until <= datetime.now(UTC) else None,
        starts=sorted(set(starts)),
        lots=[result.lot for result in results_numbered(db, tally.lots[-MOST_LOTS:])] if period else [],
        maps=tally.maps(db),
        simulated=any(result.simulated for result in results_numbered(db, tally.parts[:1])),
        most_mapped=MOST_MAPPED,
        cut_at=MOST_RUNS if cut_short else None,
    )


@router.get("/parts")
def counted_parts(
    visit: Viewer, scope: Scope, choice: Annotated[Choice, Depends()], before: SequenceNumber = 0
) -> Response:
    if any(moment and moment.year not in YEARS for moment in (choice.since, choice.until)):
        raise FluxglowError("this address has a time that no records can hold")
    tally, cut_short = tally_of(visit.site.db, scope, choice)
    listed = listing(visit, tally.parts, f"/shift/parts?{tally.address}", before)
    return visit.page("counted.html", 200, tally=tally, cut_at=MOST_RUNS if cut_short else None, **listed)
