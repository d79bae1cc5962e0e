"""One part: its page, its printable record, and the decision on it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import PlainTextResponse

from fluxglow.console.exhibit import Exhibit, ToDecide
from fluxglow.console.forms import fields_from, proposal_from
from fluxglow.console.queue import Sorted
from fluxglow.console.repeats import is_decided
from fluxglow.console.site import Anyone, Form, Viewer, Visit, see_other
from fluxglow.console.standing import Standing
from fluxglow.domain.decision import Proposal
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Result
from fluxglow.records.archive import archived_recipe
from fluxglow.records.blind import as_shown
from fluxglow.records.database import Database
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.dispositions import HistoryEntry, history
from fluxglow.records.parts import to_be_shown
from fluxglow.records.search import decisions_on, digest_of, latest_run
from fluxglow.records.system_checks import check_for
from fluxglow.records.wipes import times_wiped, wipe_rules
from fluxglow.retraining.labels import NoTruthError, spots_in

router = APIRouter(prefix="/parts/{key}")


def _history_length(entries: list[HistoryEntry]) -> int:
    return sum(1 + len(entry.decisions) + len(entry.recalls) for entry in entries)


def _part_page(visit: Visit, template: str, part: Exhibit, decided: str = "", **values: object) -> Response:
    """`decided` is the result whose decision has led here."""
    db = visit.site.db
    decisions = decisions_on(db, part.result.sequence)
    entries = [replace(entry, result=as_shown(db, entry.result)) for entry in history(db, part.result)]
    return visit.page(
        template,
        200,
        part=part,
        result=part.result,
        standing=Standing.of(db, part.result),
        entries=entries,
        history_length=_history_length(entries),
        decisions=decisions,
        decision=decisions[-1] if decisions else None,
        previous=Standing.of(db, Exhibit(visit.site, decided).result) if decided else None,
        **values,
    )


@router.get("")
def part_page(
    visit: Viewer, part: ToDecide, sorting: Sorted, decided: str = "", scanned: bool = False
) -> Response:
    site, sequence = visit.site, part.result.sequence
    latest, rules = decision_in_force(site.db, sequence), wipe_rules(site.db, part.result)
    return _part_page(
        visit,
        "part.html",
        part,
        decided,
        start=fields_from(latest, visit.session.user.name if visit.may_act and visit.session else None),
        keys_may_follow=bool(decided) or scanned,  # from the last page, and they must not decide this part
        overruled=[Exhibit(site, str(each)) for each in to_be_shown(site.db, part.result) if not part.blind],
        wipe=rules if rules and times_wiped(site.db, part.result) < rules.most else None,
        following=sorting.after(site.db, part.result),
        onward=f"?{sorting.query}".rstrip("?"),
    )


@router.get("/standing")
def standing(visit: Viewer, part: ToDecide, decided: str = "") -> Response:
    return _part_page(visit, "standing.html", part, decided)


@router.get("/record")
def record(visit: Viewer, part: ToDecide) -> Response:
    db, result, recipe = visit.site.db, part.result, None
    with suppress(FluxglowError):  # the result itself names the recipe
        recipe = archived_recipe(db.state_dir, result.recipe.sha256) if result.recipe else None
    return _part_page(
        visit,
        "record.html",
        part,
        recipe=recipe,
        check=check_for(db, result.system_check) if result.system_check else None,
        digest=digest_of(db, result),
    )


def _check_search(part: Exhibit, shown: list[str]) -> None:
    if not part.searchable:
        raise FluxglowError("an image of this part cannot be shown, so nobody can have searched it all")
    # A part's only view is shown as its page opens.
    if len(part.views) > 1 and (
        unseen := sorted(part.views.keys() - {int(n) for n in shown if n.isdecimal()})
    ):
        raise FluxglowError(f"view {unseen[0]} has not been shown; search it before you say that you have")


def _check_intent(db: Database, result: Result, proposal: Proposal, form: dict[str, str]) -> None:
    typed = form.get("typed", "")
    if len(typed) > 1 and (named := latest_run(db, typed)) and named.part == typed:
        raise FluxglowError(f"those keys spell the part {typed}, as a reader's would, so nothing was decided")
    newest = history(db, result)[-1].result.id
    if form.get("newest", newest) != newest:
        raise FluxglowError("this part has been run again since you opened it; look at the new run first")
    # An acceptance overrules all that stands against the part, so the inspector must have seen all of that.
    now, latest = str(_history_length(history(db, result))), decision_in_force(db, result.sequence)
    overtaken = proposal.supersedes != (latest.id if latest else None)  # the station then says by whom
    if proposal.disposition == "accept" and form.get("history", now) != now and not overtaken:
        raise FluxglowError(
            "more has happened to this part since you opened it; load the page again to see that"
        )


def _has_more_to_see(db: Database, result: Result) -> bool:
    latest = decision_in_force(db, result.sequence)
    return latest is not None and latest.action == "first_look"


@router.post("/decision")
def decide(visit: Anyone, key: str, sorting: Sorted, form: Form) -> Response:
    site, inspector = visit.site, visit.actor(form)
    part = Exhibit(site, key, to_decide=True)
    if not part.by_id:
        raise HTTPException(404, "a decision names its result by id")
    result = part.result
    proposal = proposal_from(form, result, inspector)
    from_queue = result.verdict == "review" and (
        proposal.supersedes is None or _has_more_to_see(site.db, result)
    )
    following = sorting.after(site.db, result) if from_queue else None
    if not is_decided(site.db, result, proposal):
        _check_intent(site.db, result, proposal, form)
        if proposal.no_other_cracks:
            _check_search(part, form.get("shown", "").split())
        elif part.blind and part.searchable and proposal.disposition == "accept":
            raise FluxglowError(
                "nothing is marked for you here, so search the whole part, and say that you have"
            )
        site.station.call("decide", proposal.model_dump(mode="json"))
    if _has_more_to_see(site.db, result):
        following = None
    return see_other(f"/parts/{(following or result).id}?decided={result.id}&{sorting.query}".rstrip("&"))


def _unlabelled(result: Result, proposal: Proposal) -> str:
    """Why some views would give no training label; empty if all would."""
    views: dict[str, list[str]] = defaultdict(list)
    for image in result.images:
        try:
            spots_in(result, proposal, image.view)
        except NoTruthError as why:
            views[str(why)].append(str(image.view))
    several = len(result.images) > 1
    return "; ".join(f"{why} (view {', '.join(each)})" if several else why for why, each in views.items())


@router.post("/forecast")
def forecast(visit: Anyone, part: ToDecide, form: Form) -> Response:
    """Whether the form, as it stands, would become a training label. Nothing is recorded."""
    inspector, result = visit.actor(form), part.result
    if result.wipes or any(key.startswith("mark") and said == "wiped" for key, said in form.items()):
        return PlainTextResponse(
            "A wiped mark is labelled in the first picture, by your word after the second."
        )
    accepted, rejected = (
        _unlabelled(result, proposal_from(form | {"disposition": word}, result, inspector))
        for word in ("accept", "reject")
    )
    if accepted:
        return PlainTextResponse(f"This will not become a training label: {accepted}.")
    return PlainTextResponse(rejected and f"A rejection will not become a training label: {rejected}.")
