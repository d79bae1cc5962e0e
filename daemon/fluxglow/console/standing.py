"""A result beside the disposition of its part, which leads wherever the part is shown."""

from dataclasses import dataclass

from fluxglow.domain.causes import AWAITS_INSPECTOR, FAILED, SYSTEM_CHECK_PANEL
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
        if self.fate is None:
            return SYSTEM_CHECK_PANEL().text
        own = [kind(result=self.result.sequence) for kind in (AWAITS_INSPECTOR, FAILED)]
        return self.result.reasons[0] if self.fate.why in own and self.result.reasons else self.fate.why.text
