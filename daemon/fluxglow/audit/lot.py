"""The record of one lot. A station's records and the plant's archive give it the same runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from fluxglow.acceptance.causes import OF_THE_PROCESS
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import ACCEPTED, AWAITS_INSPECTOR, BLIND_LOOK, FAILED, PASSED, REJECTED
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.identity import Identity, part_key, skeleton
from fluxglow.domain.result import QualificationRef, RecipeRef, Result, timestamp
from fluxglow.domain.software import SOFTWARE
from fluxglow.domain.system_check import SystemCheck
from fluxglow.domain.text import counted, css_string, printable

MOST_REASONS = 3  # of one run. Its own record has them all
_GRAVITY = ("accepted", "held", "rejected")
_PLAIN = {kind.code for kind in (PASSED, FAILED, AWAITS_INSPECTOR, ACCEPTED, REJECTED)}


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M %Z")


_PAGES = Environment(
    loader=PackageLoader("fluxglow.audit"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_PAGES.filters |= {"counted": counted, "css_string": css_string, "local": _local, "printable": printable}


class JudgedWith(NamedTuple):
    recipe: RecipeRef | None
    model: str
    qualification: QualificationRef | None
    software: str | None


class LotRun(Result):
    """A result, with what the records add to it."""

    disposition: Disposition  # of its part at its station, from `domain.disposition.fate`
    why: Cause | None = None
    decisions: list[Decision] = []
    check: SystemCheck | None = None
    series: int = 0  # the number of its part's first run, unless its names tell the part across stations

    @property
    def is_untimely(self) -> bool:
        return any(cause.code in OF_THE_PROCESS for cause in self.causes)

    @property
    def machine(self) -> str:
        """The verdict with its reasons. The station's own come first, so that none is cut off."""
        kept = [
            (cause, text)
            for cause, text in zip(self.causes, self.reasons, strict=False)
            if cause.code != BLIND_LOOK.code
        ]
        reasons = [text for _, text in sorted(kept, key=lambda each: each[0].view is not None)]
        if self.causes and not kept:
            return (
                "Pass, drawn for audit"
                if self.decisions and self.disposition != "held"
                else "Held for a blind look"
            )
        reasons = reasons or self.reasons  # database format 1 had no causes
        more = [f"and {len(reasons) - MOST_REASONS} more"] * (len(reasons) > MOST_REASONS)
        return ": ".join(filter(None, [self.verdict.capitalize(), "; ".join(reasons[:MOST_REASONS] + more)]))

    @property
    def judged_with(self) -> JudgedWith:
        return JudgedWith(self.recipe, self.model.sha256, self.qualification, self.software)


@dataclass(frozen=True)
class LotPart:
    runs: list[LotRun]  # oldest first

    @property
    def latest(self) -> list[LotRun]:
        """At each station."""
        return list({run.station: run for run in self.runs}.values())

    @property
    def disposition(self) -> Disposition:
        """The gravest: a station can hold a part, but never release it for another."""
        return max((run.disposition for run in self.latest), key=_GRAVITY.index)

    @property
    def whys(self) -> list[str]:
        """Where its last run and the decision on that do not say it all."""
        if len(self.latest) > 1:
            return [
                f"{run.disposition} at {run.station}" + (f": {run.why.text}" if run.why else "")
                for run in self.latest
            ]
        why, last = self.runs[-1].why, self.runs[-1].sequence
        return [why.text] if why and (why.code not in _PLAIN or why.parameters.get("result") != last) else []

    @property
    def is_concession(self) -> bool:
        """It is accepted although its last picture was not taken as the procedure requires."""
        return self.disposition == "accepted" and self.runs[-1].is_untimely


def _naturally(part: LotPart) -> list[object]:
    """So that SN-9 comes before SN-10."""
    named = Identity.of(part.runs[0])
    return [named.part_number, re.sub(r"\d+", lambda digits: digits[0].zfill(20), named.part)]


@dataclass(frozen=True)
class LotRecord:
    lot: str
    runs: Sequence[LotRun]  # every run of each part that has one in the lot, oldest first
    source: str  # for people: whose records these are
    doubts: Sequence[str] = ()  # why the source may lack something
    serials: Sequence[str] | None = None
    lotless: Sequence[str] = ()  # the ids of the runs that came among the lot's with no lot

    def __post_init__(self) -> None:
        if not self.runs:
            raise FluxglowError(f"no result in {self.source} is of lot {self.lot!r}")

    def is_of_lot(self, run: LotRun) -> bool:
        return part_key(run.lot or "") == part_key(self.lot)

    @cached_property
    def own_runs(self) -> list[LotRun]:
        return list(filter(self.is_of_lot, self.runs))

    @cached_property
    def parts(self) -> list[LotPart]:
        runs: dict[object, list[LotRun]] = defaultdict(list)
        for run in self.runs:
            runs[(run.station, run.series) if run.series else Identity.of(run)].append(run)
        return sorted(
            (LotPart(each) for each in runs.values() if any(map(self.is_of_lot, each))), key=_naturally
        )

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(part.disposition for part in self.parts)

    @cached_property
    def _listed(self) -> dict[str, str]:
        return {part_key(serial): serial for serial in self.serials or ()}

    @cached_property
    def unlisted(self) -> list[str]:
        names = (part.runs[0].part for part in self.parts)
        return [name for name in names if self.serials is not None and part_key(name) not in self._listed]

    @cached_property
    def missing(self) -> dict[str, str | None]:
        """Each listed serial that has no result, with the unlisted part that it may be a misspelling of."""
        found, near = {part_key(run.part) for run in self.own_runs}, {skeleton(n): n for n in self.unlisted}
        return {name: near.get(skeleton(name)) for key, name in self._listed.items() if key not in found}

    @cached_property
    def warnings(self) -> list[str]:
        """What a reader must know before signing."""
        twice = Counter(map(part_key, self.serials or ()))
        own = {part_key(part.runs[0].part) for part in self.parts}
        strays = dict.fromkeys(name for name in self.lotless if part_key(name) not in own)
        named = {
            "Held, and not to be released": [p.runs[0].part for p in self.parts if p.disposition == "held"],
            "On the list, with no result in this lot": [
                name + (f" (perhaps {near})" if near else "") for name, near in self.missing.items()
            ],
            "Run among this lot's parts with no lot, and so left out": list(strays),
            "Not on the list": self.unlisted,
            "On the list more than once": [self._listed[key] for key, count in twice.items() if count > 1],
            "Accepted with a process time that was unknown or out of range": [
                part.runs[0].part for part in self.parts if part.is_concession
            ],
        }
        return [*self.doubts, *(f"{words}: {', '.join(names)}." for words, names in named.items() if names)]

    @property
    def summary(self) -> str:
        counts = [f"{self.counts[word]} {word}" for word in ("accepted", "rejected", "held")]
        missing = f"; {len(self.missing)} more missing" * bool(self.missing)
        return f"{counted(len(self.parts), 'part')}: {', '.join(counts)}{missing}"

    def page(self) -> str:
        """One file of HTML, which needs no other."""
        runs, facts = [run for part in self.parts for run in part.runs], defaultdict(list)
        for name, value in dict.fromkeys(fact for run in self.own_runs for fact in run.process.items()):
            facts[name].append(value)
        setups, checks = (
            dict.fromkeys(run.judged_with for run in runs),
            {r.check.id: r for r in self.runs if r.check},
        )
        return _PAGES.get_template("lot.html").render(
            record=self,
            facts=facts,
            inspectors=dict.fromkeys((d.inspector, d.certification) for run in runs for d in run.decisions),
            setups={setup: f"S{number}" for number, setup in enumerate(setups, 1)},
            checks={name: (f"C{number}", run) for number, (name, run) in enumerate(checks.items(), 1)},
            now=timestamp(),
            software=SOFTWARE,
        )
