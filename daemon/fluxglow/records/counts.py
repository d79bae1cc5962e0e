"""Running totals. None of them scans the results."""

from collections.abc import Iterable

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
