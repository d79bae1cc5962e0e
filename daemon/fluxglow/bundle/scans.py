"""A tube's scan, as `inspect --json` and `records export` write it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from fluxglow.acceptance.causes import ON_INDICATIONS
from fluxglow.domain.decision import Decision
from fluxglow.domain.result import Result
from fluxglow.errors import DataError
from fluxglow.files import read_limited
from fluxglow.settings import describe

MAX_BYTES = 256 << 20  # of one file of results: about 100,000 scans

Action = Literal["plug", "decide", "rescan", "keep"]


class Scan(Result):
    """A result, with what a station's records add to it."""

    decisions: list[Decision] = []
    disposition: Literal["accepted", "rejected", "held"] | None = None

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
        others = any(cause.code not in ON_INDICATIONS for cause in self.causes)
        return others or all(found.verdict == "pass" for found in self.indications)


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
