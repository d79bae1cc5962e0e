"""A result beside the disposition of its part, which leads wherever the part is shown."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.bundle.pulls import headline
from fluxglow.domain.causes import (
    AWAITS_INSPECTOR,
    FAILED,
    OF_THE_PAST,
    UNDECIDED_BEFORE,
    WIPE_TESTED,
    WIPED_TOO_LATELY,
)
from fluxglow.domain.disposition import DispositionReason, Run, fate, prior_finding
from fluxglow.domain.result import Indication, Result
from fluxglow.domain.system_check import SystemCheck
from fluxglow.records.blind import as_shown
from fluxglow.records.causes import other_causes
from fluxglow.records.database import Database
from fluxglow.records.runs import runs_of
from fluxglow.records.search import result_for
from fluxglow.records.system_checks import check_for
from fluxglow.records.wipes import redeveloped_at

GRAVITY = ("fail", "review", "pass")


def gravity(found: Indication) -> tuple[int, bool, float, float, float]:
    """Sorts the gravest first: what may be a crack before a mere mark, then the deepest or the likeliest."""
    sizes = -(found.depth_mm or 0), -found.score, -found.length_px
    return GRAVITY.index(found.verdict), found.kind == "mark", *sizes


def _came_too_soon(result: Result) -> bool:
    return any(mark.outcome == "too_soon" for mark in result.wipes)


@dataclass(frozen=True)
class Standing:
    result: Result
    runs: list[Run]  # of its part. The panel has none
    check: SystemCheck | None  # that the panel's run made
    later: Result | None  # its part's latest result, unless this is it
    rerun_from: datetime | None = None  # when a wiped part will have redeveloped

    @classmethod
    def of(cls, db: Database, result: Result) -> "Standing":
        runs = runs_of(db, result.sequence)
        later = result_for(db, runs[-1].sequence) if runs and runs[-1].sequence != result.sequence else None
        waits = not later and runs and (runs[-1].hold or _came_too_soon(result))
        check, rerun_from = (
            None if runs else check_for(db, result.id),
            redeveloped_at(db, result) if waits else None,
        )
        return cls(as_shown(db, result), runs, check, later, rerun_from)

    @property
    def fate(self) -> DispositionReason | None:
        return fate(self.runs) if self.runs else None

    @property
    def machine(self) -> str:
        """The verdict. The panel is meant to show flaws, so what counts of its run is the check."""
        if self.runs:
            return self.result.verdict
        return "check failed" if self.check and self.check.faults else "check good"

    @property
    def held_besides(self) -> bool:
        """To clear its suspicion would not release the part."""
        cleared = [
            replace(run, suspicion=replace(run.suspicion, cleared_by="anyone"))
            if run.suspicion and run.sequence == self.result.sequence
            else run
            for run in self.runs
        ]
        return fate(cleared).disposition != "accepted"

    def _gravest_rule(self) -> str:
        """A result gives its reasons view by view, so its first may not be about its gravest indication."""
        result = self.result
        leads = result.verdict == "fail" or (result.causes and result.causes[0].code in ON_INDICATIONS)
        if not (leads and result.indications):
            return ""
        found = min(result.indications, key=gravity)
        return f"view {found.view}: {found.rule}" if len(result.images) > 1 else found.rule

    def _reasons(self, *, besides_indications: bool) -> list[str]:
        """The result's, but that what it says of earlier runs is brought up to date."""
        result, others = self.result, other_causes(self.result)
        past = prior_finding([run for run in self.runs if run.sequence < result.sequence])
        if (
            past
            and past.code == UNDECIDED_BEFORE.code
            and any(m.result == past.parameters["result"] for m in result.wipes)
        ):
            past = None  # the wipe was the inspector's word on it, and its marks are shown with this run
        texts = [
            (past.text if past else "") if cause.code in OF_THE_PAST else text
            for text, cause in zip(result.reasons, result.causes, strict=True)
            if cause in others or not besides_indications
        ]
        return list(filter(None, texts))

    @property
    def others(self) -> list[str]:
        """What holds it up, besides its indications."""
        return self._reasons(besides_indications=True)

    @property
    def why(self) -> str:
        if self.rerun_from is None or fate(self.runs).disposition != "held":
            return self._why()
        if self.rerun_from <= datetime.now(UTC):
            return f"run it again now: {self._why()}"
        # Rounded up, since a run in the same minute could be too soon.
        return (
            f"run it again from {(self.rerun_from + timedelta(seconds=59)).astimezone():%H:%M}: {self._why()}"
        )

    def _why(self) -> str:
        """Where this result's own verdict settles it, its gravest reason says more than that it does."""
        if (now := self.fate) is None:
            faults = self.check.faults if self.check else []
            return f"the system check failed: {faults[0]}" if faults else "the system check was good"
        if now.why not in [kind(result=self.result.sequence) for kind in (AWAITS_INSPECTOR, FAILED)]:
            return now.why.text
        wipes = [c.text for c in self.result.causes if c.code in (WIPE_TESTED.code, WIPED_TOO_LATELY.code)]
        reasons = [headline(self.result), *wipes * (self.result.verdict != "fail"), self._gravest_rule()]
        return next(filter(None, [*reasons, *self._reasons(besides_indications=False), now.why.text]))
