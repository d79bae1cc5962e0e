"""What is to be done with a part, from all that is known of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from fluxglow.domain import causes
from fluxglow.domain.cause import Cause
from fluxglow.domain.message import Message
from fluxglow.domain.result import Result, Verdict

Disposition = Literal["accepted", "rejected", "held"]


@dataclass(frozen=True)
class Ruling:
    """The decision in force on a run."""

    accepted: bool
    inspector: str
    order: int


@dataclass(frozen=True)
class Suspicion:
    """What last put a run in doubt after it was recorded. As a rule it is a failed system check."""

    why: Cause
    order: int
    cleared_by: str | None = None


@dataclass(frozen=True)
class Run:
    """One inspection of a part. Each `order` is a place in the station's event log."""

    sequence: int
    order: int
    verdict: Verdict
    conclusive: bool  # see `is_conclusive`
    ruling: Ruling | None = None
    suspicion: Suspicion | None = None
    hold: Cause | None = None  # see `hold_of`. It is no `ruling`, since it answers nothing that was seen
    recall: Suspicion | None = None  # the last finding, elsewhere or under a near spelling, since its result
    doubted: int = 0  # the `order` of the decision in force, if that is one which `doubts_the_part`

    @property
    def last_word(self) -> int:
        """The `order` of what was last said about the part in this run."""
        return self.ruling.order if self.ruling else self.doubted or self.order


@dataclass(frozen=True)
class DispositionReason:
    disposition: Disposition
    why: Cause


class DispositionChange(Message):
    """A part's disposition has been set, or has changed."""

    schema_: Literal[1] = Field(1, alias="schema")
    id: str
    station: str
    time: str = Field(json_schema_extra={"format": "date-time"})
    part: str
    part_number: str | None = Field(None, description="With `part` and `folder`, it names the part")
    folder: str = ""
    disposition: Disposition
    previous: Disposition | None = Field(description="Null for the part's first")
    why: Cause
    result: str = Field(description="The id of the part's latest result")
    sequence: int = Field(description="That result's")


def hold_of(action: str | None, inspector: str, sequence: int) -> Cause | None:
    """Why a decision with that `action` holds its part, if it does."""
    kinds = {"pull_again": causes.PULL_AGAIN, "restricted": causes.FOUND_RESTRICTED, "wipe": causes.WIPED}
    kind = kinds.get(action or "")
    return kind(result=sequence, inspector=inspector) if kind else None


def is_conclusive(result: Result) -> bool:
    """False for a `review` that shows nothing about the part, so that another run may settle it.

    Whatever was seen counts, even in a bad image or one that may be of another part.
    """
    return (
        result.verdict != "review"
        or any(found.verdict != "pass" for found in result.indications)
        or any(cause.blames == "part" and cause.code not in causes.OF_THE_PAST for cause in result.causes)
    )


def prior_findings(runs: Sequence[Run]) -> list[Run]:
    """The runs with a word against the part that no inspector has since overruled, the latest word first."""
    standing, overruled_until = {}, 0
    for run in reversed(runs):
        if run.ruling and run.ruling.accepted:
            overruled_until = max(overruled_until, run.ruling.order)
        elif run.last_word > overruled_until and (
            run.ruling or run.doubted or run.verdict == "fail" or (run.verdict == "review" and run.conclusive)
        ):
            standing[run.last_word] = run
    return [standing[order] for order in sorted(standing, reverse=True)]


def prior_finding(runs: Sequence[Run]) -> Cause | None:
    """Why a further run of this part cannot pass: a crack does not go away by being looked for again."""
    run = next(iter(prior_findings(runs)), None)
    if run is None:
        return None
    if run.ruling:
        return causes.REJECTED_BEFORE(result=run.sequence, inspector=run.ruling.inspector)
    return (causes.FAILED_BEFORE if run.verdict == "fail" else causes.UNDECIDED_BEFORE)(result=run.sequence)


def condemned(runs: Sequence[Run]) -> bool:
    """A fail or a rejection stands against the part, whatever its latest run."""
    return any(run.ruling or run.verdict == "fail" for run in prior_findings(runs))


def standing_recall(run: Run) -> Cause | None:
    """Unlike a suspicion, it is about the part itself. So nothing lifts it but an inspector's acceptance."""
    return run.recall.why if run.recall and not is_answered([run], run.recall.order) else None


def is_answered(runs: Sequence[Run], heard: int) -> bool:
    """Has an inspector accepted a run that shows the finding which was `heard` at that place in the log?

    The run that was then the latest shows it, and so does each later one until it is answered.
    """
    showing = runs[max(sum(run.order <= heard for run in runs) - 1, 0) :]
    return any(run.ruling and run.ruling.accepted and run.ruling.order > heard for run in showing)


def suspect_run(runs: Sequence[Run]) -> Run | None:
    """The run that would release the part but for its suspicion, until a sound run follows it."""
    for run in reversed(runs):
        if run.hold:
            break
        if run.suspicion and (run.ruling.accepted if run.ruling else run.verdict == "pass"):
            answered = run.suspicion.cleared_by or (run.ruling and run.ruling.order > run.suspicion.order)
            return None if answered else run
        if run.ruling or run.conclusive or run.verdict == "fail":
            break
    return None


def fate(runs: Sequence[Run]) -> DispositionReason:
    """`runs` are all those of one part, oldest first."""
    last, against = runs[-1], next(iter(prior_findings(runs)), None)
    if against and against.ruling and against.ruling.order > last.order:
        return DispositionReason(
            "rejected", causes.REJECTED(result=against.sequence, inspector=against.ruling.inspector)
        )
    if last.hold:
        return DispositionReason("held", last.hold)
    if last.verdict == "fail" and not last.ruling:
        return DispositionReason("rejected", causes.FAILED(result=last.sequence))
    if last.verdict == "review" and not last.ruling:
        return DispositionReason("held", causes.AWAITS_INSPECTOR(result=last.sequence))
    if earlier := prior_finding(runs) or standing_recall(last):
        return DispositionReason("held", earlier)
    if last.suspicion and suspect_run(runs):
        return DispositionReason("held", last.suspicion.why)
    if last.suspicion and last.suspicion.cleared_by:
        return DispositionReason(
            "accepted", causes.CLEARED(result=last.sequence, operator=last.suspicion.cleared_by)
        )
    if last.ruling:
        return DispositionReason(
            "accepted", causes.ACCEPTED(result=last.sequence, inspector=last.ruling.inspector)
        )
    return DispositionReason("accepted", causes.PASSED(result=last.sequence))
