"""Writing to the archive. A page and the cursor after it are committed together, so nothing comes twice."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection, delete, select, update

from fluxglow.domain.history import LogEntry, LogPage
from fluxglow.fleet.archive.database import ArchiveDatabase
from fluxglow.fleet.archive.rows import Row
from fluxglow.fleet.archive.tables import BY_TOPIC, alerts, stations
from fluxglow.records.database import chain

CHAINED = ("result", "decision")
MOST_ALERTS = 10  # for one page

Taken = Sequence[tuple[LogEntry, Row]]


class Store:
    def __init__(self, database: ArchiveDatabase) -> None:
        self._database = database

    def cursor(self, station: str) -> str:
        with self._database.transaction() as db:
            db.execute(self._database.insert_new(stations).values(name=station))
            return str(db.scalar(select(stations.c.cursor).where(stations.c.name == station)))

    def alerts(self) -> dict[str, str]:
        """The first of each station that has any."""
        with self._database.transaction() as db:
            found = db.execute(select(alerts.c.station, alerts.c.text).order_by(alerts.c.time.desc()))
            return {each.station: each.text for each in found}

    def add_page(self, station: str, page: LogPage, taken: Taken) -> list[str] | None:
        """Gives the signs that the station's records have been rewritten.

        None if the page is not the next one, since another watcher has taken it or the archive was restored.
        """
        now, own = datetime.now(UTC), stations.c.name == station
        with self._database.transaction() as db:
            moved = update(stations).where(own, stations.c.cursor == page.after)
            progress = {"cursor": page.upto, "read_at": now if page.upto == page.head else stations.c.read_at}
            if not (was := db.execute(moved.values(progress).returning(stations)).first()):
                return None
            signs = ["its records no longer hold what the archive has read from them"] * page.rewritten
            for topic in BY_TOPIC:
                if not (some := [each for each in taken if each[0].topic == topic]):
                    continue
                if topic in CHAINED:
                    signs += _breaks(db, station, some, getattr(was, f"{topic}_digest"))
                    db.execute(update(stations).where(own).values({f"{topic}_digest": some[-1][0].digest}))
                signs += self._confirm(db, topic, [row for _, row in some])
            for sign in (signs := signs[:MOST_ALERTS]):
                db.execute(self._database.insert_new(alerts).values(station=station, text=sign, time=now))
        return signs

    def _confirm(self, db: Connection, topic: str, rows: list[Row]) -> Iterator[str]:
        """What was only overheard gives way to the log's own text, and takes its place in the log's order."""
        table = BY_TOPIC[topic]
        among = table.c.id.in_([row["id"] for row in rows])
        there = db.execute(select(table.c.id, table.c.confirmed, table.c.json).where(among)).all()
        if overheard := [each.id for each in there if not each.confirmed]:
            db.execute(delete(table).where(table.c.id.in_(overheard)))
        kept = {each.id: each.json for each in there if each.confirmed}
        if new := [row for row in rows if row["id"] not in kept]:
            db.execute(self._database.insert_new(table), new)
        for row in rows:
            if topic in CHAINED and kept.get(row["id"], row["json"]) != row["json"]:
                yield f"{topic} {row['id']}, number {row['sequence']}, differs from the one that was archived"

    def add_overheard(self, taken: Taken) -> None:
        with self._database.transaction() as db:
            for topic, table in BY_TOPIC.items():
                if rows := [row for entry, row in taken if entry.topic == topic]:
                    db.execute(self._database.insert_new(table), rows)


def _breaks(db: Connection, station: str, taken: Taken, digest: str) -> Iterator[str]:
    """Where a station's hash chain does not lead on from `digest`, or after a restore from an earlier one."""
    for entry, row in taken:
        table, name = BY_TOPIC[entry.topic], f"{entry.topic} {row['id']}, number {row['sequence']},"
        if entry.digest != chain(entry.previous or "", entry.text):
            yield f"{name} has been altered since it was recorded"
        elif entry.previous and entry.previous != digest:
            earlier = select(table.c.id).where(table.c.station == station, table.c.digest == entry.previous)
            if entry.topic == "result":
                earlier = earlier.where(table.c.sequence == row["sequence"] - 1)
            if not db.scalar(earlier.limit(1)):
                yield f"{name} follows one that the archive has never had"
        digest = entry.digest or ""
