"""The verdict on one image, and how the views of a part make one verdict."""

from collections import Counter
from dataclasses import dataclass, field, replace
from statistics import fmean

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import MISSING_VIEW
from fluxglow.domain.result import Indication, Verdict, worst
from fluxglow.domain.scene import Scene


@dataclass(frozen=True)
class Finding:
    """The verdict on one image, or on all the views of a part."""

    verdict: Verdict
    causes: list[Cause]
    indications: list[Indication] = field(default_factory=list)
    timing_ms: dict[str, float] = field(default_factory=lambda: {"decode": 0.0, "inspect": 0.0})
    measures: dict[str, float] = field(default_factory=dict)
    scenes: list[Scene] = field(default_factory=list)
    views: int = 1  # with several, each reason names its view
    fingerprint: str = ""  # of one image's pixels, if it was asked for and they could be decoded

    @property
    def reasons(self) -> list[str]:
        named = self.views > 1
        return [f"view {c.view}: {c.text}" if named and c.view else c.text for c in self.causes]

    def doubted(self, *causes: Cause) -> "Finding":
        """This finding, unable to pass if there are `causes`."""
        if not causes:
            return self
        return replace(self, verdict=worst([self.verdict, "review"]), causes=[*self.causes, *causes])

    def with_identity_doubt(self, *causes: Cause) -> "Finding":
        """If there are `causes` to think that the image shows another part, not even a crack fails this."""
        return replace(self, verdict="review", causes=[*causes, *self.causes]) if causes else self

    def in_view(self, view: int) -> "Finding":
        return replace(self, causes=[cause.in_view(view) for cause in self.causes])


def undecided(cause: Cause) -> Finding:
    return Finding("review", [cause])


def combine(findings: dict[int, Finding], views: int) -> Finding:
    """A part passes only if each of its `views`, counted from 1, was taken and passes."""
    every = {view: undecided(MISSING_VIEW()) for view in range(1, views + 1)} | findings
    timing: Counter[str] = Counter()
    for finding in every.values():
        timing.update(finding.timing_ms)
    names = sorted({name for finding in every.values() for name in finding.measures})
    return Finding(
        worst(finding.verdict for finding in every.values()),
        [cause.in_view(view) for view, finding in every.items() for cause in finding.causes],
        [indication for finding in every.values() for indication in finding.indications],
        {name: round(spent, 1) for name, spent in timing.items()},
        {name: fmean(f.measures[name] for f in every.values() if name in f.measures) for name in names},
        [scene for finding in every.values() for scene in finding.scenes],
        views=len(every),
    )
