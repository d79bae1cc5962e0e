"""A result beside the disposition of its part, which leads wherever the part is shown."""

from dataclasses import dataclass

from fluxglow.domain.causes import AWAITS_INSPECTOR, FAILED
from fluxglow.domain.disposition import Fate
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.dispositions import fate_of


@dataclass(frozen=True)
class Standing:
    result: Result
    fate: Fate | None  # the panel has none

    @classmethod
    def of(cls, db: Database, result: Result) -> "Standing":
        return cls(result, fate_of(db, result))

    @property
    def why(self) -> str:
        """Where this result's own verdict settles it, its gravest reason says more than that it does."""
        own = [kind(result=self.result.sequence) for kind in (AWAITS_INSPECTOR, FAILED)]
        if self.fate is None or (self.fate.why in own and self.result.reasons):
            return next(iter(self.result.reasons), "")
        return self.fate.why.text
