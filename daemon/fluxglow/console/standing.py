"""A result beside the disposition of its part, which leads wherever the part is shown."""

from dataclasses import dataclass

from fluxglow.bundle.pulls import headline
from fluxglow.domain.causes import AWAITS_INSPECTOR, FAILED
from fluxglow.domain.disposition import Fate
from fluxglow.domain.result import Result
from fluxglow.domain.system_check import SystemCheck
from fluxglow.records.database import Database
from fluxglow.records.dispositions import fate_of
from fluxglow.records.system_checks import check_for


@dataclass(frozen=True)
class Standing:
    result: Result
    fate: Fate | None  # the panel has none
    check: SystemCheck | None  # that the panel's run made

    @classmethod
    def of(cls, db: Database, result: Result) -> "Standing":
        fate = fate_of(db, result)
        return cls(result, fate, None if fate else check_for(db, result.id))

    @property
    def why(self) -> str:
        """Where this result's own verdict settles it, its gravest reason says more than that it does."""
        if self.fate is None:
            faults = self.check.faults if self.check else []
            return f"the system check failed: {faults[0]}" if faults else "the system check was good"
        own = [kind(result=self.result.sequence) for kind in (AWAITS_INSPECTOR, FAILED)]
        if self.fate.why in own and self.result.reasons:
            return headline(self.result) or self.result.reasons[0]
        return self.fate.why.text
