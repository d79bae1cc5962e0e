"""A tube's scan, as `inspect --json` and `records export` write it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Literal

from pydantic import ValidationError, field_validator

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.domain.causes import FAILED_BEFORE, REJECTED_BEFORE, UNDECIDED_BEFORE
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.result import Result, timestamp
from fluxglow.errors import DataError
from fluxglow.files import read_limited
from fluxglow.settings import describe

MAX_BYTES = 256 << 20  # of one file of results: about 100,000 scans

PAUSE = timedelta(days=30)  # an outage lasts days or weeks, and the next comes months later
_ON_FLAWS = ON_INDICATIONS | {FAILED_BEFORE.code, REJECTED_BEFORE.code, UNDECIDED_BEFORE.code}

Action = Literal["plug", "decide", "rescan", "keep"]


class Scan(Result):
    """A result, with what a station's records add to it."""

    decisions: list[Decision] = []
    disposition: Disposition | None = None

    @property
    def is_panel(self) -> bool:
        """A station's records give every result a disposition, which is null for a system check's."""
        return "disposition" in self.model_fields_set and self.disposition is None

    @field_validator("time")
    @classmethod
    def _sortable(cls, time: str) -> str:
        return timestamp(datetime.fromisoformat(time))

    @property
    def moment(self) -> datetime:
        return datetime.fromisoformat(self.time)

    @property
    def decision(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @property
    def action(self) -> Action:
        """What this scan alone says should be done with its tube."""
        if self.decision.disposition == "reject" if self.decision else self.verdict == "fail":
            return "plug"
        if self.decision or self.verdict == "pass":
            return "rescan" if self.disposition == "held" else "keep"
        return "rescan" if self._spoiled else "decide"

    @property
    def _spoiled(self) -> bool:
        """It was held for something other than its flaws, which another scan may mend."""
        others = any(cause.code not in _ON_FLAWS for cause in self.causes)
        return others or not (self.causes or any(found.verdict != "pass" for found in self.indications))


def latest_inspection(scans: list[Scan], since: str | None) -> tuple[list[Scan], list[Scan]]:
    """Those before it, and those in it. A tube that passed at the last outage has not passed at this one."""
    if since is None:
        resumed = (after.time for before, after in pairwise(scans) if after.moment - before.moment > PAUSE)
        since = max(resumed, default="")
    return [scan for scan in scans if scan.time < since], [scan for scan in scans if scan.time >= since]


def read_scans(path: Path) -> Iterator[Scan]:
    try:
        text = read_limited(path, MAX_BYTES, DataError).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            yield Scan.model_validate_json(line)
        except ValidationError as error:
            raise DataError(
                f"{path}, line {number}: is not a result ({describe(error)[:200]}); give the output of "
                "`fluxglow inspect --json` or `fluxglow records export --format json`, one result a line"
            ) from None
