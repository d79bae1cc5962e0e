"""Recording inspectors' decisions."""

import math
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from fluxglow.domain.causes import AWAITS_INSPECTOR, OF_THE_PAST
from fluxglow.domain.decision import Decision, Mark, Proposal
from fluxglow.domain.disposition import condemned, fate, prior_finding, prior_findings, standing_recall
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Result, timestamp
from fluxglow.records.blind import is_blind
from fluxglow.records.causes import other_causes, would_pass
from fluxglow.records.database import Database, RecordsError, chain
from fluxglow.records.dispositions import reconsider
from fluxglow.records.events import StoredEvents
from fluxglow.records.evidence import model_facts
from fluxglow.records.oversight import note_miss
from fluxglow.records.parts import to_be_shown
from fluxglow.records.runs import runs_of
from fluxglow.records.search import decisions_on, result_for
from fluxglow.records.sets import kept_from_sets
from fluxglow.records.uptime import uptime
from fluxglow.records.users import certification_in_force
from fluxglow.records.wipes import answers, as_they_stand, times_wiped, wipe_rules

SHORTEST_NOTE = 2  # letters or digits. A full stop is no reason


class DecisionError(FluxglowError):
    """The decision cannot stand as it is, and nothing was recorded."""


def decision_in_force(db: Database, sequence: int) -> Decision | None:
    return next(reversed(decisions_on(db, sequence)), None)


def decisions_in_force(db: Database) -> Iterator[Decision]:
    """Each decided result's last decision as it now stands, the newest first. See `as_they_stand`."""
    numbers = db.rows("SELECT max(number) AS last FROM decisions GROUP BY sequence ORDER BY last DESC")
    texts = (db.value("SELECT json FROM decisions WHERE number = ?", number) for (number,) in numbers)
    return as_they_stand(db, map(Decision.model_validate_json, texts))


def _news(latest: Decision) -> str:
    done = f"marked it {latest.outcome!r}" if latest.action else f"{latest.outcome} it"
    return f"{latest.inspector} has {done}"


def _check_fit(proposal: Proposal, result: Result) -> None:
    if proposal.wiped and len(proposal.wiped) != len(result.wipes):
        raise DecisionError(f"the part has {len(result.wipes)} wiped marks; load its page again")
    if proposal.action == "first_look":
        raise DecisionError("accept or reject this part")
    if proposal.action not in (None, "wipe") and result.method != "mfl":
        raise DecisionError(f"{proposal.outcome!r} is for tubes; accept or reject this part")
    if len(proposal.marks) != len(result.indications):
        raise DecisionError(f"the part has {len(result.indications)} indications; load its page again")
    views = {image.view for image in result.images if image.sha256}
    if any(crack.view not in views for crack in proposal.missed):
        raise DecisionError("a crack is drawn on a view that has no image")
    for number, mark in enumerate(proposal.marks, 1):
        if mark.measured and not mark.is_flaw:
            kinds = "a crack or a pore" if result.method == "fpi" else "a flaw"
            raise DecisionError(
                f"indication {number} has a measured size, so mark it as {kinds}, or clear that"
            )
    if result.method != "fpi" and any(
        [*(m.pore for m in proposal.marks), *(m.pore for m in proposal.missed)]
    ):
        raise DecisionError("only penetrant shows pores; mark it as a flaw")


def _check_sizes(db: Database, proposal: Proposal, result: Result) -> None:
    """A slip of the decimal point would otherwise become a training label."""
    measured = [
        (found.view, mark.measured) for found, mark in zip(result.indications, proposal.marks, strict=True)
    ]
    measured += [(crack.view, crack.measured) for crack in proposal.missed]
    wall_mm = None
    with suppress(RecordsError):  # a lost model file must not stop a decision
        wall_mm = model_facts(db.state_dir, result.model.sha256).wall_mm
    spans = {
        scene.view: math.hypot(*scene.size_px) * max(scene.mm_per_px, scene.mm_per_row or 0)
        for scene in result.scenes
        if scene.mm_per_px
    }
    for view, size in measured:
        if size is None:
            continue
        if wall_mm and (size.depth_mm or 0) > wall_mm:
            raise DecisionError(f"a depth of {size.depth_mm:g} mm is more than the wall's {wall_mm:g} mm")
        if (extent := max(size.length_mm or 0, size.width_mm or 0)) > spans.get(view, math.inf):
            raise DecisionError(
                f"a size of {extent:g} mm is more than the whole image's {spans[view]:.0f} mm"
            )


def _check_acceptance(db: Database, proposal: Proposal, result: Result, latest: Decision | None) -> None:
    """Accepting is the dangerous way to be wrong, so whatever held the part up needs an answer."""
    if any(mark.outcome == "too_soon" for mark in result.wipes):
        raise DecisionError("this run came too soon after the wipe; let the part redevelop, and run it again")
    pairs = enumerate(zip(result.indications, proposal.marks, strict=True), 1)
    held = {number: mark for number, (found, mark) in pairs if found.verdict != "pass"}
    unmarked = [str(number) for number, mark in held.items() if mark.crack is None]
    # To monitor flaws is to take them as the model gave them. That marks none, so it teaches no model.
    if unmarked and not (proposal.in_set and proposal.action == "monitor"):
        raise DecisionError(f"to accept the part, first mark indication {', '.join(unmarked[:20])}")
    if unseen := sorted(set(to_be_shown(db, result)) - set(proposal.shown)):
        raise DecisionError(f"result {unseen[0]} stands against this part; load the page again to see it")
    wiped = answers(result, proposal)
    if any(mark.crack is None for mark in wiped):
        raise DecisionError("to accept the part, first say of each wiped mark whether it is a crack")
    if sum(map(str.isalnum, proposal.note)) >= SHORTEST_NOTE:
        return
    if any(mark.crack for mark in (*held.values(), *wiped)) or proposal.missed or proposal.action:
        raise DecisionError("to accept a part with a crack, say in the note why the crack is allowed")
    if any(mark.pore for mark in (*held.values(), *wiped)):
        raise DecisionError("to accept a part with a pore, say in the note why the pore is allowed")
    if any(mark.measured for mark in proposal.marks):
        raise DecisionError(
            "the recipe's limits were not applied to your size; say in the note why it is allowed"
        )
    if latest and latest.action == "wipe":
        raise DecisionError("to accept a wiped part without running it again, say in the note why")
    if latest and latest.disposition == "reject":
        raise DecisionError("to accept a part that was rejected, say in the note why")
    for mark in result.wipes:
        if (wipe := decision_in_force(db, mark.result)) and wipe.finds_a_flaw:
            raise DecisionError(
                f"a flaw was marked in result {mark.result}; say in the note why it is allowed"
            )
    if wiped:
        raise DecisionError("to accept a wiped part, say in the note what the wipe has shown")
    runs = runs_of(db, result.sequence)
    others = [cause.text for cause in other_causes(result) if cause.code not in OF_THE_PAST]
    if earlier := prior_finding([run for run in runs if run.sequence < result.sequence]):
        others.append(earlier.text)
    for run in (run for run in runs if run.sequence == result.sequence):
        others += [
            cause.text for cause in (run.suspicion and run.suspicion.why, standing_recall(run)) if cause
        ]
    if others:
        raise DecisionError(f"to accept the part, say in the note how you cleared this: {others[0]}")


def _check_hold(db: Database, proposal: Proposal, result: Result, *, blind: bool) -> None:
    """A hold must not take the place of anything graver, but for a fail that is to be run again."""
    runs = runs_of(db, result.sequence)
    if not runs or runs[-1].sequence != result.sequence:
        raise DecisionError("this is not the latest run; open that one")
    if runs[-1].ruling and not runs[-1].ruling.accepted:
        raise DecisionError(
            f"{runs[-1].ruling.inspector} has rejected this run; only an acceptance undoes that"
        )
    unruled = [*runs[:-1], replace(runs[-1], ruling=None)]
    is_flawed = proposal.missed or any(mark.is_flaw for mark in proposal.marks)
    # In a blind look, this refusal would tell the inspector that the machine had found nothing.
    if is_flawed and not (blind or prior_findings(unruled[-1:])):
        raise DecisionError(
            "a clean run would then release the flaw that you marked; accept or reject the part"
        )
    if proposal.action == "restricted" and condemned(unruled):
        raise DecisionError(
            "this tube has failed, which is graver than a restriction; reject it, or pull again"
        )


def _check_wipe(db: Database, result: Result) -> None:
    if (rules := wipe_rules(db, result)) is None:
        raise DecisionError("this part's recipe does not allow wiping; it needs a [wipe] table")
    if times_wiped(db, result) >= rules.most:
        raise DecisionError(f"this part has been wiped as often as its recipe allows ({rules.most})")


def _requeue(db: Database, result: Result) -> None:
    """A decision on an earlier run may settle the part, or leave its latest run waiting once more."""
    if runs := runs_of(db, result.sequence):
        now = fate(runs)
        if now.disposition == "rejected":
            db.write("DELETE FROM review_queue WHERE sequence = ?", runs[-1].sequence)
        elif now.why.code == AWAITS_INSPECTOR.code:
            db.write("INSERT OR IGNORE INTO review_queue VALUES (?)", runs[-1].sequence)


def _check_set(db: Database, proposal: Proposal, result: Result) -> None:
    if proposal.disposition != "accept":
        raise DecisionError("a set of tubes can only be accepted, or put on monitor")
    if why := kept_from_sets(db, result, monitor=proposal.action == "monitor"):
        raise DecisionError(why)


def _is_only_a_first_look(db: Database, proposal: Proposal, result: Result) -> bool:
    """A blind acceptance stands only if the machine has nothing to show the inspector."""
    try:
        _check_acceptance(db, proposal.model_copy(update={"note": "", "shown": []}), result, None)
    except DecisionError:
        return True
    return not would_pass(result)


def decide(db: Database, proposal: Proposal) -> Decision:
    """Record a decision, and what it makes of the part."""
    certification = certification_in_force(db.state_dir, proposal.inspector)
    with db.transaction():
        result = result_for(db, proposal.result)
        latest = decision_in_force(db, result.sequence)
        if proposal.supersedes != (latest.id if latest else None):
            news = _news(latest) if latest else "it has changed"
            raise DecisionError(f"since you opened this part, {news}; load the page again to see that")
        if blind := is_blind(db, result):
            proposal = proposal.model_copy(update={"marks": [Mark()] * len(result.indications)})
        _check_fit(proposal, result)
        _check_sizes(db, proposal, result)
        if proposal.in_set:
            _check_set(db, proposal, result)
        if proposal.action == "wipe":
            _check_wipe(db, result)
        if proposal.disposition == "hold":
            _check_hold(db, proposal, result, blind=blind)
        if blind and proposal.disposition == "accept" and _is_only_a_first_look(db, proposal, result):
            proposal = proposal.model_copy(update={"disposition": "hold", "action": "first_look"})
        if proposal.disposition == "accept":
            _check_acceptance(db, proposal, result, latest)
        decision = Decision.model_validate(
            proposal.model_dump()
            | result.model_dump(include={"station", "sequence", "part", "verdict"})
            | {"result": result.id, "id": str(uuid.uuid4()), "time": timestamp()}
            | {"uptime": uptime() if proposal.action == "wipe" else None}
            | {"certification": certification, "blind": blind}
        )
        json = decision.model_dump_json()
        previous = db.value("SELECT digest FROM decisions ORDER BY number DESC LIMIT 1") or ""
        db.write(
            "INSERT INTO decisions (sequence, json, digest) VALUES (?, ?, ?)",
            *(result.sequence, json, chain(previous, json)),
        )
        StoredEvents(db).append("decision", result.sequence, json)
        reconsider(db, result)
        _requeue(db, result)
        note_miss(db, result, decision)
    return decision
