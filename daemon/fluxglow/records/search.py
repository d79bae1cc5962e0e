"""Finding results. Every query here stays on an index."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fluxglow.domain.result import Result, Verdict
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.journal import last_sequence


@dataclass(frozen=True)
class Query:
    part: str = ""  # the start of its id, in any letter case
    verdict: Verdict | None = None
    since: str | None = None  # timestamps: from this one on
    until: str | None = None  # and before this one
    after_sequence: int = 0


def _conditions(query: Query) -> tuple[str, list[object]]:
    terms: list[tuple[str, object]] = []
    if query.part:
        terms += [("part >= ?", query.part), ("part < ?", query.part + "\U0010ffff")]
    terms += [("verdict = ?", query.verdict), ("time >= ?", query.since), ("time < ?", query.until)]
    terms += [("sequence > ?", query.after_sequence)]
    given = [(term, value) for term, value in terms if value]
    return " AND ".join(term for term, _ in given) or "1", [value for _, value in given]


def _matching(query: Query) -> tuple[str, list[object]]:
    where, values = _conditions(query)
    # Each of these indexes covers all the conditions, so even a vague search never reads the results.
    index = (
        "part" if query.part else "verdict" if query.verdict else "time" if query.since or query.until else ""
    )
    return f"SELECT sequence FROM results {index and f'INDEXED BY results_by_{index}'} WHERE {where}", values


def find(db: Database, query: Query, limit: int, before: int | None = None) -> list[Result]:
    """The newest matches, newest first. For the next page, give the last one's sequence as `before`."""
    where, values = _conditions(query)
    before = before or last_sequence(db) + 1
    # An index would have to sort all the matches of a broad search, which the newest rows answer at once.
    sql = f"""SELECT json FROM results NOT INDEXED
        WHERE sequence >= ? AND {where} AND sequence < ? ORDER BY sequence DESC LIMIT ?"""
    rows = db.rows(sql, before - 2000, *values, before, limit)
    if len(rows) < limit:
        sql = f"""SELECT json FROM results WHERE sequence IN
            ({_matching(query)[0]} AND sequence < ? ORDER BY sequence DESC LIMIT ?) ORDER BY sequence DESC"""
        rows = db.rows(sql, *values, before, limit)
    return [Result.model_validate_json(row[0]) for row in rows]


def every(db: Database, query: Query) -> Iterator[Result]:
    """All matches, oldest first, a few in memory at a time."""
    where, values = _conditions(query)
    matching, _ = _matching(query)
    at, last = db.rows(f"SELECT min(sequence), max(sequence) FROM ({matching})", *values)[0]
    sql = f"""SELECT sequence, json FROM results NOT INDEXED
        WHERE sequence BETWEEN ? AND ? AND {where} ORDER BY sequence LIMIT 500"""
    while rows := db.rows(sql, at, last, *values):
        yield from (Result.model_validate_json(row["json"]) for row in rows)
        at = rows[-1]["sequence"] + 1


def result_for(db: Database, key: str | int) -> Result:
    """By sequence number, or by id."""
    number = int(key) if str(key).isdecimal() and len(str(key)) < 19 else 0
    json = db.value("SELECT json FROM results WHERE sequence = ? OR id = ?", number, str(key))
    if json is None:
        raise RecordsError(f"no result has the sequence number or id {key!r}; `records list` shows them")
    return Result.model_validate_json(json)


def image_paths(db: Database, result: Result) -> dict[int, Path]:
    """By view, the images that were stored and that retention has not deleted."""
    sql = "SELECT view, path FROM shots WHERE part_id = ? AND path IS NOT NULL AND pruned IS NULL"
    return {view: db.state_dir / path for view, path in db.rows(sql, result.id)}


def tallies(db: Database) -> dict[str, int]:
    return {verdict: count for verdict, count in db.rows("SELECT verdict, count FROM tallies")}  # noqa: C416
