"""Results from the archive, in the form in which `records export --format json` gives a station's."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Row, func, select, tuple_

from fluxglow.domain.identity import part_key
from fluxglow.fleet.archive.database import ArchiveDatabase
from fluxglow.fleet.archive.tables import alerts, checks, decisions, dispositions, results, stations
from fluxglow.records.search import LAST_CHARACTER

BATCH = 500
OUT_OF_DATE = timedelta(minutes=1)  # a watcher reads each running station every few seconds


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
    return (result for _, result in _exported(database, *wanted.conditions()))


def _series(identity: str) -> int:
    last = identity.rpartition("\t")[2]
    return int(last) if last.isdecimal() else 0  # a very long name has been cut short


def runs_of_lot(database: ArchiveDatabase, lot: str) -> list[dict[str, Any]]:
    """As `exported`, every run at any station of each part that has one in that lot."""
    own = results.alias()
    parts = select(own.c.part_key, own.c.identity).where(own.c.lot_key == part_key(lot))
    found = _exported(database, tuple_(results.c.part_key, results.c.identity).in_(parts), ~results.c.panel)
    return [result | {"series": _series(row.identity), "confirmed": row.confirmed} for row, result in found]


def lotless_among(database: ArchiveDatabase, lot: str) -> list[str]:
    """As `records.lots.lotless_among`, at each station."""
    column = results.c
    spans = select(column.station, column.part_number, func.min(column.sequence), func.max(column.sequence))
    spans = spans.where(column.lot_key == part_key(lot)).group_by(column.station, column.part_number)
    lotless = select(column.part).where(column.lot.is_(None), ~column.panel).order_by(column.sequence)
    with database.transaction() as db:
        return [
            part
            for station, number, first, last in db.execute(spans).all()
            for part in db.scalars(
                lotless.where(
                    column.station == station,
                    column.part_number == number,
                    column.sequence.between(first, last),
                )
            )
        ]


def _lag(station: str, read_at: datetime | None) -> str | None:
    if read_at is None:
        return f"The archive has yet to read all the records of {station}, so a part may stand otherwise."
    read_at = read_at.replace(tzinfo=read_at.tzinfo or UTC)  # SQLite keeps no zone
    if abs(datetime.now(UTC) - read_at) < OUT_OF_DATE:
        return None
    then = f"{read_at.astimezone():%Y-%m-%d %H:%M %Z}"
    return f"The archive has the records of {station} up to {then}, and lacks any later run or decision."


def doubts_about(database: ArchiveDatabase, runs: list[dict[str, Any]]) -> list[str]:
    """Why the archive may not tell all that those runs' stations know."""
    named = sorted({run["station"] for run in runs})
    with database.transaction() as db:
        signs = db.execute(select(alerts.c.station, alerts.c.text).where(alerts.c.station.in_(named)))
        doubts = [f"The records of {each.station} may have been rewritten: {each.text}." for each in signs]
        read = db.execute(select(stations.c.name, stations.c.read_at).where(stations.c.name.in_(named)))
        doubts += filter(None, (_lag(*each) for each in sorted(read)))
    overheard = sorted({run["station"] for run in runs if not run["confirmed"]})
    return doubts + [f"{name} has yet to confirm its results, so some may be lacking." for name in overheard]


def _exported(
    database: ArchiveDatabase, *conditions: ColumnElement[bool]
) -> Iterator[tuple[Row[Any], dict[str, Any]]]:
    same_part = [dispositions.c[name] == results.c[name] for name in ("part_key", "station", "identity")]
    told = select(dispositions.c.json).where(*same_part).order_by(dispositions.c.number.desc()).limit(1)
    check = select(checks.c.json).where(checks.c.id == results.c.system_check)
    query = (
        select(results.c.id, results.c.json, results.c.panel, told.scalar_subquery(), check.scalar_subquery())
        .add_columns(results.c.identity, results.c.confirmed)
        .where(*conditions)
        .order_by(results.c.time, results.c.number)
    )
    with database.transaction() as db:
        for batch in db.execute(query, execution_options={"stream_results": True}).partitions(BATCH):
            decided = defaultdict(list)
            on_them = select(decisions.c.result, decisions.c.json).order_by(decisions.c.number)
            for result, text in db.execute(on_them.where(decisions.c.result.in_([row.id for row in batch]))):
                decided[result].append(json.loads(text))
            for row in batch:
                result, text, panel, change, checked, *_ = row
                # Only the panel has no disposition. A part of which none has been heard is not released.
                now = json.loads(change) if change else {"disposition": None if panel else "held"}
                lead = {"disposition": now["disposition"], "why": now.get("why")}
                more = {"decisions": decided[result], "check": checked and json.loads(checked)}
                yield row, json.loads(text) | lead | more
