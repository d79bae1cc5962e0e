"""Running totals. None of them scans the results."""

from collections.abc import Iterable

from fluxglow.records.blind import hidden_causes
from fluxglow.records.database import Database


def tallies(db: Database, names: Iterable[str]) -> dict[str, int]:
    """Results by verdict, or parts by disposition."""
    every: dict[str, int] = dict(map(tuple, db.rows("SELECT name, count FROM tallies")))
    return {name: every[name] for name in names}


def cause_counts(db: Database) -> dict[str, int]:
    """How many results have had each cause. What a blind look hides is counted once that is over."""
    rows = db.rows("SELECT code, count, (SELECT max(sequence) FROM results) FROM cause_tallies ORDER BY code")
    hidden = hidden_causes(db, upto=rows[0][2] if rows else 0)
    return {code: count - hidden[code] for code, count, _ in rows if count > hidden[code]}


def decision_count(db: Database) -> int:
    return int(db.value("SELECT max(number) FROM decisions") or 0)
