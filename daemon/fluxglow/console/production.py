"""The figures of a shift, a day or a lot.

Every figure is a `Tally`: the runs that a `Choice` picks, counted by part. The list behind a figure is made
from the same choice, so the two cannot disagree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

from fluxglow.acceptance.causes import MORE_INDICATIONS
from fluxglow.console.clusters import Cell, ClusterMap, cluster_maps
from fluxglow.console.periods import LotScope, Period, day_of, hour_of
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database
from fluxglow.records.production import RunSummary, results_to_map, run_summaries
from fluxglow.records.search import result_for

# These keep the page to about a second at worst. It says so when it has left anything out.
MOST_RUNS, MOST_MAPPED = 30_000, 1000
MOST_HOURS = 48  # a lot that was run in more hours than this is shown by the day
FirstRun = Literal["clean", "doubted", "failed"]


def first_run(run: RunSummary) -> FirstRun | None:
    """None for a part's later runs, and for one whose verdict is still hidden."""
    if run.sequence != run.first or run.hidden:
        return None
    return "clean" if run.would_pass else "failed" if run.verdict == "fail" else "doubted"


@dataclass(frozen=True)
class Choice:
    """As a page's address gives it. A run is picked if it meets all that is given."""

    part_number: str | None = None  # empty for the parts that have no recipe
    disposition: Disposition | None = None
    run: FirstRun | Literal["first", "later"] | None = None
    cause: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    on: int | None = None  # a cell of the map that is laid on this result
    view: int | None = None
    frame: str | None = None
    column: int | None = None
    row: int | None = None

    @property
    def address(self) -> dict[str, str]:
        given = ((each.name, getattr(self, each.name)) for each in fields(self))
        return {k: timestamp(v) if isinstance(v, datetime) else str(v) for k, v in given if v is not None}


class Reason(NamedTuple):
    """A bar of the Pareto chart."""

    code: str
    example: str  # the latest of its sentences
    tally: "Tally"
    cumulative: float  # the share of all the bars' counts, up to and with this one


@dataclass(frozen=True)
class Tally:
    scope: Period | LotScope
    choice: Choice
    runs: list[RunSummary]  # oldest first

    @cached_property
    def parts(self) -> list[int]:
        """The sequence number of each part's last run among these, newest first."""
        return sorted({run.first: run.sequence for run in self.runs}.values(), reverse=True)

    @property
    def count(self) -> int:
        return len(self.parts)

    @property
    def judged(self) -> int:
        """The parts that the yield is a share of."""
        return sum(first_run(run) is not None for run in self.runs)

    @property
    def address(self) -> str:
        return urlencode(self.scope.address | self.choice.address)

    def _narrowed(self, runs: Iterable[RunSummary], **given: Any) -> "Tally":
        return Tally(self.scope, replace(self.choice, **given), list(runs))

    def _where(self, test: Callable[[RunSummary], bool], **given: Any) -> "Tally":
        return self._narrowed(filter(test, self.runs), **given)

    def of_part_number(self, number: str) -> "Tally":
        return self._where(lambda run: run.part_number == number, part_number=number)

    def now(self, disposition: str) -> "Tally":
        return self._where(lambda run: run.disposition == disposition, disposition=disposition)

    def whose_run_was(self, word: str) -> "Tally":
        if word in ("first", "later"):
            return self._where(lambda run: (run.sequence == run.first) == (word == "first"), run=word)
        return self._where(lambda run: first_run(run) == word, run=word)

    def held_for(self, code: str) -> "Tally":
        return self._where(lambda run: code in run.holds, cause=code)

    def between(self, since: datetime, until: datetime) -> "Tally":
        first, beyond = timestamp(since), timestamp(until)
        return self._where(lambda run: first <= run.time < beyond, since=since, until=until)

    @cached_property
    def _by_sequence(self) -> dict[int, RunSummary]:
        return {run.sequence: run for run in self.runs}

    def in_cell(self, shown: ClusterMap, cell: Cell) -> "Tally":
        runs = (self._by_sequence[sequence] for sequence in sorted(shown.cells.get(cell, ())))
        where = {"on": shown.reference, "view": shown.key.view, "frame": shown.key.frame}
        return self._narrowed(runs, column=cell[0], row=cell[1], **where)

    @property
    def part_numbers(self) -> list[str]:
        return sorted({run.part_number for run in self.runs})

    @property
    def lots(self) -> list[int]:
        """A result of each."""
        return sorted({run.lot: run.sequence for run in self.runs if run.lot}.values())

    @property
    def pareto(self) -> list[Reason]:
        """The commonest first. A part counts under each of its reasons."""
        examples = {code: text for run in self.runs for code, text in run.holds.items()}
        held = self._where(lambda run: bool(run.holds))
        tallies = [(code, held.held_for(code)) for code in sorted(examples.keys() - {MORE_INDICATIONS.code})]
        reasons, so_far, total = [], 0, sum(tally.count for _, tally in tallies)
        for code, tally in sorted(tallies, key=lambda each: -each[1].count):
            so_far += tally.count
            reasons.append(Reason(code, examples[code], tally, so_far / total))
        return reasons

    def _steps(self, step_of: Callable[[datetime], tuple[datetime, datetime]]) -> list["Tally"]:
        steps: dict[tuple[datetime, datetime], list[RunSummary]] = defaultdict(list)
        if isinstance(self.scope, Period):  # an hour with no parts is part of a shift's story
            at = self.scope.since
            while at < self.scope.until:
                steps[step_of(at)], at = [], step_of(at)[1]
        beyond = ""
        for run in sorted(self.runs, key=lambda run: run.time):
            if run.time >= beyond:
                step = step_of(datetime.fromisoformat(run.time))
                beyond = timestamp(step[1])
            steps[step].append(run)
        return [
            self._narrowed(runs, since=since, until=until) for (since, until), runs in sorted(steps.items())
        ]

    @property
    def trend(self) -> tuple[str, list["Tally"]]:
        """By the hour, or by the day."""
        hours = self._steps(hour_of)
        return ("hour", hours) if len(hours) <= MOST_HOURS else ("day", self._steps(day_of))

    @property
    def mapped(self) -> list[int]:
        return [run.sequence for run in self.runs if run.has_indications]

    def maps(self, db: Database, on: int | None = None) -> list[ClusterMap]:
        results = results_to_map(db, self.mapped[-MOST_MAPPED:])
        return cluster_maps(results, result_for(db, on) if on else None)


def tally_of(db: Database, scope: Period | LotScope, choice: Choice) -> tuple[Tally, bool]:
    """Also whether the scope has more runs than were read."""
    runs = run_summaries(db, scope.query, MOST_RUNS + 1)
    tally = Tally(scope, Choice(), runs[-MOST_RUNS:])
    if choice.part_number is not None:
        tally = tally.of_part_number(choice.part_number)
    if choice.on:
        wanted = choice.on, choice.view, choice.frame
        maps = (m for m in tally.maps(db, choice.on) if (m.reference, m.key.view, m.key.frame) == wanted)
        if (shown := next(maps, None)) is None:
            raise FluxglowError("there is no such map; go back, and follow a link")
        tally = tally.in_cell(shown, (choice.column or 0, choice.row or 0))
    if choice.since and choice.until:
        tally = tally.between(choice.since, choice.until)
    if choice.run:
        tally = tally.whose_run_was(choice.run)
    if choice.cause:
        tally = tally.held_for(choice.cause)
    return tally.now(choice.disposition) if choice.disposition else tally, len(runs) > MOST_RUNS
