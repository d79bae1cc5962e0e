"""The review queue, and the sets of tubes that an analyst decides from a list."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Response
from fastapi import Query as Parameter

from fluxglow.console.caller import SilentStationError
from fluxglow.console.queue import Sorted
from fluxglow.console.repeats import is_decided
from fluxglow.console.site import Anyone, Form, Viewer, see_other
from fluxglow.console.station_pages import PAGE, SequenceNumber
from fluxglow.domain.decision import Mark, Proposal
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.parts import name_of
from fluxglow.records.review import waiting
from fluxglow.records.search import result_for
from fluxglow.records.sets import kept_from_sets
from fluxglow.records.wipes import awaiting_second_run

MOST_IN_A_SET = 2000  # which one form can hold
MOST_REFUSALS = 10  # that are named
SetName = Literal["passes", "shallow"]
Count = Annotated[int, Parameter(ge=0, le=10**6)]

router = APIRouter(prefix="/review")


@router.get("")
def review_queue(
    visit: Viewer, sorting: Sorted, after: SequenceNumber = 0, skip: Count = 0, recorded: Count = 0
) -> Response:
    db = visit.site.db
    found = sorting.of(db)[skip:] if sorting.query else waiting(db, PAGE + 1, after)
    more = None
    if len(found) > PAGE:
        onward = (
            f"{sorting.query}&skip={skip + PAGE}" if sorting.query else f"after={found[PAGE - 1].sequence}"
        )
        more = f"/review?{onward}"
    return visit.page(
        "queue.html",
        parts=visit.site.standings(found[:PAGE]),
        wiped=visit.site.standings(awaiting_second_run(db, PAGE)),
        more=more,
        sorting=sorting,
        matches=skip + len(found),
        recorded=recorded,
    )


@router.get("/{name}")
def show_set(visit: Viewer, name: SetName, sorting: Sorted) -> Response:
    db, monitor = visit.site.db, name == "shallow"
    queue = replace(sorting, order="deepest").of(db)
    found = [result for result in queue if not kept_from_sets(db, result, monitor=monitor)]
    return visit.page(
        "set.html", name=name, sorting=sorting, results=found[:MOST_IN_A_SET], left=len(found[MOST_IN_A_SET:])
    )


@router.post("/{name}")
def decide_set(visit: Anyone, name: SetName, form: Form) -> Response:
    """Each tube gets a decision of its own, which the station checks as it records it."""
    site, inspector, note = visit.site, visit.actor(form), form.get("note", "").strip()
    results = [result_for(site.db, key.removeprefix("take-")) for key in form if key.startswith("take-")]
    if not results:
        raise FluxglowError("tick the tubes that you decide")
    if name == "shallow" and not note:
        raise FluxglowError("say why these flaws may stay in service")
    proposals = [
        Proposal(
            result=result.id,
            inspector=inspector,
            disposition="accept",
            action="monitor" if name == "shallow" else None,
            in_set=True,
            marks=[Mark()] * len(result.indications),
            note=note,
        )
        for result in results
    ]
    refusals = []
    for result, proposal in zip(results, proposals, strict=True):
        try:
            if not is_decided(site.db, result, proposal):
                site.station.call("decide", proposal.model_dump(mode="json"))
        except SilentStationError:
            raise
        except FluxglowError as error:
            refusals.append(f"{name_of(result)}: {error}")
    if refusals:
        raise FluxglowError(
            f"{len(results) - len(refusals)} of {len(results)} were recorded. The others were left alone. "
            f"{'. '.join(refusals[:MOST_REFUSALS])}"
        )
    return see_other(f"/review?recorded={len(results)}")
