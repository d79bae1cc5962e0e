"""The lots in the records."""

from fluxglow.domain.identity import part_key
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.search import results_where

RECENT_RUNS = 20_000  # among which the latest lots are sought


def runs_of_lot(db: Database, lot: str) -> list[tuple[Result, int]]:
    """Every run of each part that has one in that lot, oldest first, each with its part's first run."""
    of_its_parts = "first IN (SELECT first FROM runs INDEXED BY runs_by_lot WHERE lot = ?)"
    results = results_where(db, f"{of_its_parts} ORDER BY sequence", part_key(lot))
    firsts = dict(
        map(tuple, db.rows(f"SELECT sequence, first FROM runs WHERE {of_its_parts}", part_key(lot)))
    )
    return [(result, firsts[result.sequence]) for result in results]


def lotless_among(db: Database, lot: str) -> list[str]:
    """The ids of the runs with no lot between that lot's first and last, of its part numbers."""
    own = "FROM runs INDEXED BY runs_by_lot WHERE lot = ?1"
    sql = f"""SELECT results.part FROM runs NOT INDEXED JOIN results USING (sequence)
        WHERE lot IS NULL AND NOT panel
        AND sequence BETWEEN (SELECT min(sequence) {own}) AND (SELECT max(sequence) {own})
        AND ifnull(recipe, '') IN (SELECT ifnull(recipe, '') {own}) ORDER BY sequence"""
    return [row[0] for row in db.rows(sql, part_key(lot))]


def recent_lots(db: Database, limit: int) -> list[Result]:
    """The last run of each, the newest first."""
    lasts = """SELECT max(sequence) FROM runs NOT INDEXED WHERE lot NOT NULL
        AND sequence > (SELECT max(sequence) FROM runs) - ? GROUP BY lot ORDER BY 1 DESC LIMIT ?"""
    return results_where(db, f"sequence IN ({lasts}) ORDER BY sequence DESC", RECENT_RUNS, limit)
