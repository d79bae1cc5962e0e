"""Results from the archive, in the form in which `records export --format json` gives a station's."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, select

from fluxglow.domain.identity import part_key
from fluxglow.fleet.archive.database import ArchiveDatabase
from fluxglow.fleet.archive.tables import checks, decisions, dispositions, results
from fluxglow.records.search import LAST_CHARACTER

BATCH = 500


@dataclass(frozen=True)
class Wanted:
    part: str = ""  # the start of its id, in any letter case
    lot: str | None = None
    station: str | None = None
    since: str | None = None  # timestamps: from this one on
    until: str | None = None  # and before this one

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if start := part_key(self.part):
            yield results.c.part_key >= start
            yield results.c.part_key < start + LAST_CHARACTER
        if self.lot is not None:
            yield results.c.lot_key == part_key(self.lot)
        if self.station is not None:
            yield results.c.station == self.station
        if self.since:
            yield results.c.time >= datetime.fromisoformat(self.since)
        if self.until:
            yield results.c.time < datetime.fromisoformat(self.until)


def exported(database: ArchiveDatabase, wanted: Wanted) -> Iterator[dict[str, Any]]:
    """Oldest first, each with its decisions, its system check, and its part's disposition at its station."""
    same_part = [dispositions.c[name] == results.c[name] for name in ("part_key", "station", "identity")]
    told = select(dispositions.c.json).where(*same_part).order_by(dispositions.c.number.desc()).limit(1)
    check = select(checks.c.json).where(checks.c.id == results.c.system_check)
    query = (
        select(results.c.id, results.c.json, results.c.panel, told.scalar_subquery(), check.scalar_subquery())
        .where(*wanted.conditions())
        .order_by(results.c.time, results.c.number)
    )
    with database.transaction() as db:
        for batch in db.execute(query, execution_options={"stream_results": True}).partitions(BATCH):
            decided = defaultdict(list)
            on_them = select(decisions.c.result, decisions.c.json).order_by(decisions.c.number)
            for result, text in db.execute(on_them.where(decisions.c.result.in_([row.id for row in batch]))):
                decided[result].append(json.loads(text))
            for result, text, panel, change, checked in batch:
                # Only the panel has no disposition. A part of which none has been heard is not released.
                now = json.loads(change) if change else {"disposition": None if panel else "held"}
                lead = {"disposition": now["disposition"], "why": now.get("why")}
                more = {"decisions": decided[result], "check": checked and json.loads(checked)}
                yield json.loads(text) | lead | more
