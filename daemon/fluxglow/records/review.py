"""The parts that wait for an inspector, and the count of a shift's work."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import get_args

from fluxglow.domain.result import Result, Verdict, timestamp
from fluxglow.records.database import Database


def queue_length(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM review_queue"))


def waiting(db: Database, limit: int, after: int = 0) -> list[Result]:
    """Undecided `review` results, oldest first."""
    sql = """SELECT json FROM review_queue AS queue CROSS JOIN results USING (sequence)
        WHERE queue.sequence > ? ORDER BY queue.sequence LIMIT ?"""
    return [Result.model_validate_json(row[0]) for row in db.rows(sql, after, limit)]


def next_waiting(db: Database, sequence: int) -> Result | None:
    """The one after `sequence`, going round to the oldest, so that a part can be left for later."""
    found = waiting(db, 1, sequence) or waiting(db, 1)
    return next((result for result in found if result.sequence != sequence), None)


def shift_start(starts: Sequence[time], now: datetime) -> datetime:
    """When the shift that holds `now` began. All are in local time, with no zone."""
    days = (now.date(), now.date() - timedelta(days=1))
    return max(moment for day in days for start in starts if (moment := datetime.combine(day, start)) <= now)


def counts_since(db: Database, moment: datetime) -> dict[str, int]:
    sql = "SELECT count(*) FROM results WHERE verdict = ? AND time >= ?"
    return {verdict: db.value(sql, verdict, timestamp(moment)) for verdict in get_args(Verdict)}
