"""A tube's scans, from a station's records or from the files of `inspect --json` and `records export`."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Self

from pydantic import ValidationError, field_validator, model_validator

from fluxglow.bundle.pulls import with_blame
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import RECALLS
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import (
    Disposition,
    DispositionReason,
    Ruling,
    Run,
    Suspicion,
    hold_of,
    is_conclusive,
)
from fluxglow.domain.errors import DataError
from fluxglow.domain.identity import Identity
from fluxglow.domain.result import Result, timestamp
from fluxglow.domain.tube_id import TubeId, tube_id
from fluxglow.imaging.causes import without_table
from fluxglow.records.database import Database
from fluxglow.records.dispositions import Fates, Recall
from fluxglow.records.search import decisions_on
from fluxglow.records.trail import Trail, trail_of
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import describe
from fluxglow.tables.reader import decode_text

MAX_BYTES = 256 << 20  # of one file of results: about 100,000 scans
OFFLINE = "offline"  # the station of a result from `inspect`
_HELD = Cause(code="held", text="the station has since put its result in doubt")


def _for_client(cause: Cause) -> Cause:
    return cause.model_copy(update={"text": without_table(cause.text)})


class RecordedScan(Result):
    """A result, with what a station's records add to it."""

    decisions: list[Decision] = []
    trail: Trail | None = None
    disposition: Disposition | None = None  # of its part, when the records were read
    why: Cause | None = None
    revised_later: bool = False  # more has been recorded about it than `as_of` has kept

    @field_validator("time")
    @classmethod
    def _sortable(cls, time: str) -> str:
        return timestamp(datetime.fromisoformat(time))

    @field_validator("causes")
    @classmethod
    def _blamed(cls, causes: list[Cause]) -> list[Cause]:
        return [_for_client(with_blame(cause)) for cause in causes]

    @field_validator("why")
    @classmethod
    def _brief_why(cls, why: Cause | None) -> Cause | None:
        return why and _for_client(why)

    @field_validator("reasons")
    @classmethod
    def _brief_reasons(cls, reasons: list[str]) -> list[str]:
        return [without_table(text) for text in reasons]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.trail and len(self.trail.decision_orders) != len(self.decisions):
            raise ValueError("its trail does not match its decisions")
        return self

    @property
    def is_panel(self) -> bool:
        """A station's records give every result a disposition, which is null for a system check's."""
        return "disposition" in self.model_fields_set and self.disposition is None

    @property
    def moment(self) -> datetime:
        return datetime.fromisoformat(self.time)

    @property
    def decision(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self)

    @cached_property
    def named(self) -> TubeId:
        return tube_id(self.identity.part, self.identity.folder)

    @property
    def told(self) -> DispositionReason | None:
        """What the station made of its part, unless that is known to rest on a later run."""
        cited = self.why.parameters.get("result") if self.why else None
        if (
            self.disposition is None
            or self.revised_later
            or (isinstance(cited, int) and cited > self.sequence)
        ):
            return None
        return DispositionReason(self.disposition, self.why or _HELD)

    def as_of(self, until: str, *, run_again: bool) -> "RecordedScan":
        """As it stood just before that moment."""
        decisions, trail = [each for each in self.decisions if each.time < until], self.trail
        if trail:
            recalls = [
                each.model_copy(update={"cleared": None})
                if each.cleared and each.cleared.time >= until
                else each
                for each in trail.recalls
                if each.time < until
            ]
            orders = trail.decision_orders[: len(decisions)]
            trail = trail.model_copy(update={"recalls": recalls, "decision_orders": orders})
        revised = run_again or decisions != self.decisions or trail != self.trail
        return self.model_copy(update={"decisions": decisions, "trail": trail, "revised_later": revised})


def of_one_log(scans: Sequence[RecordedScan]) -> bool:
    """Their trails put them in order, whatever the station's clock did."""
    return all(scan.trail and scan.station == scans[0].station for scan in scans)


def _last_recalls(scan: RecordedScan) -> tuple[Recall | None, Recall | None]:
    """The last that puts the run in doubt, and the last that is a finding elsewhere or of a look-alike."""
    recalls = scan.trail.recalls if scan.trail else []
    last = {recall.why.code in RECALLS: recall for recall in recalls}
    return last.get(False), last.get(True)


def _orders(scans: Sequence[RecordedScan]) -> list[tuple[int, ...]]:
    """When each was recorded, last decided, and had its `_last_recalls`. Failing a log, by the clock."""
    trails = [scan.trail for scan in scans if scan.trail]
    if of_one_log(scans) and all(one.order < other.order for one, other in pairwise(trails)):
        return [
            (
                trail.order,
                max(trail.decision_orders, default=0),
                *(r.order if r else 0 for r in _last_recalls(scan)),
            )
            for scan, trail in zip(scans, trails, strict=True)
        ]
    events, latest = [], ""
    for index, scan in enumerate(scans):
        latest = max(latest, scan.time)
        times = [each.time if each else "" for each in (scan, scan.decision, *_last_recalls(scan))]
        events.append([(max(latest, time), index, kind) for kind, time in enumerate(times)])
    rank = {event: order for order, event in enumerate(sorted(chain(*events)), 1)}
    return [tuple(rank[event] for event in own) for own in events]


def _suspicion(recall: Recall | None, order: int) -> Suspicion | None:
    return (
        Suspicion(recall.why, order, recall.cleared.operator if recall.cleared else None) if recall else None
    )


def _run(scan: RecordedScan, recorded: int, decided: int, suspected: int, recalled: int) -> Run:
    decision, (doubt, finding) = scan.decision, _last_recalls(scan)
    hold = hold_of(decision.action, decision.inspector, scan.sequence) if decision else None
    ruling = None
    if decision and decision.disposition != "hold":
        ruling = Ruling(decision.disposition == "accept", decision.inspector, decided)
    return Run(
        scan.sequence,
        recorded,
        scan.verdict,
        scan.trail.conclusive if scan.trail else is_conclusive(scan),
        ruling,
        _suspicion(doubt, suspected),
        hold,
        _suspicion(finding, recalled),
        decided if decision and decision.doubts_the_part else 0,
    )


def runs_from(scans: Sequence[RecordedScan]) -> list[Run]:
    """As `domain.disposition` takes them. The scans come oldest first."""
    return [_run(scan, *orders) for scan, orders in zip(scans, _orders(scans), strict=True)]


def recorded_scans(db: Database, results: Iterable[Result]) -> Iterator[RecordedScan]:
    fate_of = Fates(db)
    for result in results:
        if fate := fate_of(result):
            own = {"decisions": decisions_on(db, result.sequence), "trail": trail_of(db, result)}
            yield RecordedScan.model_validate(
                vars(result) | own | {"disposition": fate.disposition, "why": fate.why}
            )


def read_scans(path: Path) -> Iterator[RecordedScan]:
    try:
        text = decode_text(read_limited(path, MAX_BYTES, DataError))  # PowerShell's `>` writes UTF-16
    except ValueError:
        raise DataError(f"{path}: is not text; give the output of `fluxglow inspect --json`") from None
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            yield RecordedScan.model_validate_json(line)
        except ValidationError as error:
            raise DataError(
                f"{path}, line {number}: is not a result ({describe(error)[:200]}); give the output of "
                "`fluxglow inspect --json` or `fluxglow records export --format json`, one result a line"
            ) from None
