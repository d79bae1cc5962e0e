"""The parts that wait for an inspector, and the count of a shift's work."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import get_args

from fluxglow.domain.disposition import Disposition
from fluxglow.domain.result import Result, Verdict, timestamp
from fluxglow.records.database import Database
from fluxglow.records.search import results_where


def queue_length(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM review_queue"))


def waiting(db: Database, limit: int, after: int = 0) -> list[Result]:
    """Undecided `review` results whose part has not been run again, oldest first."""
    page = "SELECT sequence FROM review_queue WHERE sequence > ? ORDER BY sequence LIMIT ?"
    return results_where(db, f"sequence IN ({page}) ORDER BY sequence", after, limit)


def next_waiting(db: Database, sequence: int) -> Result | None:
    """The one after `sequence`, going round to the oldest, so that a part can be left for later."""
    found = waiting(db, 1, sequence) or waiting(db, 1)
    return next((result for result in found if result.sequence != sequence), None)


def shift_start(starts: Sequence[time], now: datetime) -> datetime:
    """When the shift that holds `now` began. All are in local time, with no zone."""
    days = (now.date(), now.date() - timedelta(days=1))
    return max(moment for day in days for start in starts if (moment := datetime.combine(day, start)) <= now)


def counts_since(db: Database, moment: datetime) -> dict[str, int]:
    """Results by verdict, and parts by their disposition now. The panel is in neither."""
    counts = dict.fromkeys((*get_args(Verdict), *get_args(Disposition)), 0)
    sql = """SELECT verdict, disposition, count(*), sum(latest) FROM runs INDEXED BY runs_by_time
        WHERE time >= ? AND NOT panel GROUP BY 1, 2"""
    for verdict, disposition, results, parts in db.rows(sql, timestamp(moment)):
        counts[verdict] += results
        counts[disposition] += parts
    return counts
