"""The wipe test in the records: what may be wiped, what waits for its second picture, and what it proved."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from fluxglow.acceptance.recipe import Wipe
from fluxglow.domain.decision import Decision, Mark, Proposal
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.identity import Identity
from fluxglow.domain.result import Result
from fluxglow.records.archive import archived_recipe
from fluxglow.records.database import Database
from fluxglow.records.parts import last_run_of
from fluxglow.records.runs import runs_of
from fluxglow.records.search import decisions_on, result_for, results_where


def wipe_rules(db: Database, result: Result) -> Wipe | None:
    """Of the recipe that it was judged by. None where a second picture could not be compared with it."""
    if result.method != "fpi" or not result.recipe or db.ids_reused:
        return None
    try:
        return archived_recipe(db.state_dir, result.recipe.sha256).wipe
    except FluxglowError:
        return None


def _decisions(db: Database, sequence: int) -> list[list[Decision]]:
    """Of each run of that part, oldest first."""
    return [decisions_on(db, run.sequence) for run in runs_of(db, sequence)]


def times_wiped(db: Database, result: Result) -> int:
    """A wipe that a later decision has superseded was made all the same."""
    return sum(each.action == "wipe" for said in _decisions(db, result.sequence) for each in said)


def open_wipe(db: Database, identity: Identity) -> Decision | None:
    """The wipe that a new run of that part is compared with: its last, if no later run has been decided."""
    last = last_run_of(db, identity)
    decided = [said[-1] for said in _decisions(db, last) if said] if last else []
    return decided[-1] if decided and decided[-1].action == "wipe" else None


def redeveloped_at(db: Database, result: Result) -> datetime | None:
    """When the part may be run again, if it has an open wipe."""
    wipe = open_wipe(db, Identity.of(result))
    rules = wipe_rules(db, result_for(db, wipe.sequence)) if wipe else None
    return (
        datetime.fromisoformat(wipe.time) + timedelta(minutes=rules.redevelop_minutes)
        if wipe and rules
        else None
    )


def awaiting_second_run(db: Database, limit: int) -> list[Result]:
    """The wiped parts that have not been run again, oldest first. They are in no queue."""
    wiped = """SELECT sequence FROM runs INDEXED BY runs_by_disposition CROSS JOIN decisions USING (sequence)
        WHERE disposition = 'held' AND json_extract(json, '$.action') = 'wipe' AND latest
        AND number = (SELECT max(number) FROM decisions WHERE sequence = runs.sequence)"""
    return results_where(db, f"sequence IN ({wiped}) ORDER BY sequence LIMIT ?", limit)


def answers(result: Result, proposal: Proposal) -> list[Mark]:
    """What each of its wiped marks is. One that is an indication again is marked as that."""
    given = dict(enumerate(proposal.wiped))
    return [
        proposal.marks[mark.now - 1] if mark.now else given.get(n, Mark())
        for n, mark in enumerate(result.wipes)
    ]


def _with_answers(db: Database, wipe: Decision, later: list[Decision]) -> Decision:
    """What the inspector said once he had seen the second picture is his word on the first."""
    for decision in later:
        result = result_for(db, decision.sequence)
        if decision.action != "wipe" and any(mark.result == wipe.sequence for mark in result.wipes):
            said = {
                mark.indication: answer
                for mark, answer in zip(result.wipes, answers(result, decision), strict=True)
            }
            marks = [said.get(n, mark) for n, mark in enumerate(wipe.marks, 1)]
            own = decision.model_dump(include={"disposition", "inspector", "time"})
            return wipe.model_copy(update=own | {"marks": marks, "action": None})
    return wipe


def _contradicts(later: Decision, earlier: Decision) -> bool:
    """A rejection that marks nothing may be for a crack, so it agrees only with one that found a crack."""
    if earlier.finds_a_flaw:
        return later.disposition == "accept" and not later.finds_a_flaw
    return later.finds_a_flaw or (later.disposition, earlier.disposition) == ("reject", "accept")


def as_they_stand(db: Database, newest_first: Iterator[Decision]) -> Iterator[Decision]:
    """With each wipe's outcome, and without those that a later decision on the same part contradicts."""
    later: dict[int, list[Decision]] = {}  # by the part's first run
    for made in newest_first:
        runs = runs_of(db, made.sequence)
        since = later.setdefault(runs[0].sequence if runs else made.sequence, [])
        decision = _with_answers(db, made, since) if made.action == "wipe" else made
        last = next((each for each in since if each.disposition != "hold"), None)
        # A crack that was wiped away is in this picture, but cannot be drawn on it.
        if not (any(mark.is_flaw for mark in decision.wiped) or (last and _contradicts(last, decision))):
            yield decision
        since.append(made)
