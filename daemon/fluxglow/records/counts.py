"""Running totals, and those of a shift. None of them scans the results."""

from collections.abc import Iterable, Sequence
from datetime import datetime, time, timedelta
from typing import get_args

from fluxglow.domain.disposition import Disposition
from fluxglow.domain.result import Verdict, timestamp
from fluxglow.records.database import Database


def tallies(db: Database, names: Iterable[str]) -> dict[str, int]:
    """Results by verdict, or parts by disposition."""
    every: dict[str, int] = dict(map(tuple, db.rows("SELECT name, count FROM tallies")))
    return {name: every[name] for name in names}


def cause_counts(db: Database) -> dict[str, int]:
    """How many results have had each cause."""
    return dict(map(tuple, db.rows("SELECT code, count FROM cause_tallies ORDER BY code")))


def decision_count(db: Database) -> int:
    return int(db.value("SELECT max(number) FROM decisions") or 0)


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
