"""The review queue in the order that an analyst asks for, and within the depths that he asks for."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import Depends

from fluxglow.bundle.pulls import spoilers
from fluxglow.console.forms import number_in
from fluxglow.domain.causes import BLIND_LOOK
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.review import next_waiting, waiting

MOST_SORTED = 20_000  # of the oldest in the queue


@dataclass(frozen=True)
class Depth:
    """Of a scan's deepest flaw."""

    percent: float | None  # of the wall. 0 with no flaw, and None if the pull was spoiled or nothing is sized
    sure: bool  # no flaw may be deeper

    @classmethod
    def of(cls, result: Result) -> "Depth":
        found = result.indications
        sized = [each.depth_percent for each in found if each.depth_percent is not None]
        if spoilers(result) or result.causes == [BLIND_LOOK()] or (found and not sized):
            return cls(None, sure=False)
        return cls(max(sized, default=0), len(sized) == len(found) and not any(each.doubt for each in found))

    def __str__(self) -> str:
        if not self.percent:
            return "no flaw" if self.sure else "unknown"
        return f"{'' if self.sure else 'perhaps '}{self.percent:.0f}%"


@dataclass(frozen=True)
class Sorting:
    """As the page's address gives it. The depths are in per cent of the wall, as they were typed."""

    order: Literal["oldest", "deepest", "shallowest"] = "oldest"
    least: str = ""
    most: str = ""

    @property
    def query(self) -> str:
        """Empty for the whole queue, oldest first."""
        return urlencode({name: value for name, value in vars(self).items() if value not in ("", "oldest")})

    def of(self, db: Database) -> list[Result]:
        """A flaw of unknown depth may be deep, so it is never among the shallow ones."""
        least, most = (number_in(text.strip().removesuffix("%"), "depth") for text in (self.least, self.most))

        def fits(depth: Depth) -> bool:
            if not depth.sure:
                return most is None
            return (least or 0) <= round(depth.percent or 0) <= (math.inf if most is None else most)

        def rank(depth: Depth) -> tuple[bool, float]:
            if self.order == "deepest":
                return depth.percent is None, -(depth.percent or 0)
            return (not depth.sure, depth.percent or 0) if self.order == "shallowest" else (False, 0)

        depths = [(Depth.of(result), result) for result in waiting(db, MOST_SORTED)]
        return [result for depth, result in sorted(depths, key=lambda each: rank(each[0])) if fits(depth)]

    def after(self, db: Database, result: Result) -> Result | None:
        """The next to decide, going round to the first."""
        if not self.query:
            return next_waiting(db, result.sequence)
        queue = self.of(db)
        at = next((index for index, each in enumerate(queue) if each.id == result.id), -1)
        return next((each for each in [*queue[at + 1 :], *queue] if each.id != result.id), None)


Sorted = Annotated[Sorting, Depends()]
