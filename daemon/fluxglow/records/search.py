"""Finding results. Every query here stays on an index."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from fluxglow.domain.cause import Cause
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import Result, Verdict
from fluxglow.records.database import Database, RecordsError

NEWEST_ROWS = 2000  # a search looks through these before it turns to an index
VAGUE_ROWS = 20_000  # the start of an id that so many share narrows a search less than its dates do
BATCH = 500
LAST_CHARACTER = "\U0010ffff"
_CAUSES = TypeAdapter(list[Cause])


@dataclass(frozen=True)
class Query:
    part: str = ""  # the start of its id, in any letter case
    verdict: Verdict | None = None
    since: str | None = None  # timestamps: from this one on
    until: str | None = None  # and before this one
    after_sequence: int = 0
    disposition: Disposition | None = None  # the part's, now
    panels: bool = True  # include the runs of the system check's panel
    suspect: bool = False  # only those that were accepted, and are now in doubt
    lot: str = ""  # its whole name, in any letter case


def _conditions(query: Query) -> tuple[str, list[object]]:
    start = part_key(query.part)
    terms: list[tuple[str, object]] = [
        ("part >= ?", start),
        ("part < ?", start and start + LAST_CHARACTER),
        ("lot = ?", part_key(query.lot)),
        ("verdict = ?", query.verdict),
        ("disposition = ?", query.disposition),
        ("time >= ?", query.since),
        ("time < ?", query.until),
        ("sequence > ?", query.after_sequence),
    ]
    given = [(term, value) for term, value in terms if value]
    flags = ["NOT panel"] * (not query.panels) + ["suspect"] * query.suspect
    return " AND ".join([*(term for term, _ in given), *flags]) or "1", [value for _, value in given]


def _is_vague(db: Database, start: str) -> bool:
    sql = "SELECT 1 FROM runs INDEXED BY runs_by_part WHERE part >= ?1 AND part < ?1 || ?2 LIMIT 1 OFFSET ?3"
    return bool(db.value(sql, start, LAST_CHARACTER, VAGUE_ROWS))


def matching_sql(db: Database, query: Query) -> tuple[str, list[object]]:
    """For the other modules of `records`: a query for the matches' sequence numbers, and its values."""
    where, values = _conditions(query)
    start, dated = part_key(query.part), query.since or query.until
    # Each of these indexes covers the other conditions, so even a vague search never reads the results.
    leads = {
        "suspect": query.suspect,
        "lot": part_key(query.lot),
        "part": start and not (dated and _is_vague(db, start)),
        "disposition": query.disposition and not start,
        "verdict": query.verdict and not start,
        "time": dated,
    }
    index = next((f"INDEXED BY runs_by_{name}" for name, given in leads.items() if given), "")
    return f"SELECT sequence FROM runs {index} WHERE {where}", values


def _result(row: sqlite3.Row) -> Result:
    result = Result.model_validate_json(row["json"])
    if migrated := row["causes"]:
        return result.model_copy(update={"causes": _CAUSES.validate_json(migrated)})
    return result


def results_where(db: Database, condition: str, *values: object) -> list[Result]:
    """For the other modules of `records`."""
    sql = f"SELECT json, causes FROM runs JOIN results USING (sequence) WHERE {condition}"
    return [_result(row) for row in db.rows(sql, *values)]


def last_sequence(db: Database) -> int:
    return int(db.value("SELECT max(sequence) FROM results") or 0)


def find(db: Database, query: Query, limit: int, before: int | None = None) -> list[Result]:
    """The newest matches, newest first. For the next page, give the last one's sequence as `before`."""
    where, values = _conditions(query)
    before = before or last_sequence(db) + 1

    def newest(matching: str, *more: object) -> list[Result]:
        page = f"{matching} AND sequence < ? ORDER BY sequence DESC LIMIT ?"
        return results_where(
            db, f"sequence IN ({page}) ORDER BY sequence DESC", *values, *more, before, limit
        )

    # An index would have to sort all the matches of a broad search, which the newest rows answer at once.
    found = newest(
        f"SELECT sequence FROM runs NOT INDEXED WHERE {where} AND sequence >= ?", before - NEWEST_ROWS
    )
    return found if len(found) == limit else newest(matching_sql(db, query)[0])


def find_and_count(db: Database, query: Query, limit: int, before: int = 0) -> tuple[list[Result], int]:
    """A page of `find`, and the number of all matches. Counting also shows where the newest match is."""
    matching, values = matching_sql(db, query)
    total, newest = db.rows(f"SELECT count(*), max(sequence) FROM ({matching})", *values)[0]
    return find(db, query, min(limit, total), before or newest + 1) if total else [], total


def every(db: Database, query: Query) -> Iterator[Result]:
    """All matches, oldest first, a few in memory at a time."""
    where, values = _conditions(query)
    matching, _ = matching_sql(db, query)
    at, last = db.rows(f"SELECT min(sequence), max(sequence) FROM ({matching})", *values)[0]
    page = f"""SELECT sequence FROM runs NOT INDEXED
        WHERE sequence BETWEEN ? AND ? AND {where} ORDER BY sequence LIMIT {BATCH}"""
    while found := results_where(db, f"sequence IN ({page}) ORDER BY sequence", at, last, *values):
        yield from found
        at = found[-1].sequence + 1


def result_for(db: Database, key: str | int) -> Result:
    """By sequence number, or by id."""
    text = str(key).strip()
    by_number = text.isdecimal() and len(text) < len(str(2**63))
    found = results_where(db, "sequence = ?", int(text)) if by_number else results_where(db, "id = ?", text)
    if not found:
        raise RecordsError(f"no result has the sequence number or id {key!r}")
    return found[0]


def last_run(db: Database, part: str) -> int | None:
    """The sequence number of the newest result with that whole id."""
    sequence: int | None = db.value("SELECT max(sequence) FROM runs WHERE part = ?", part_key(part))
    return sequence


def latest_run(db: Database, part: str) -> Result | None:
    """The newest result with that whole id."""
    sequence = last_run(db, part)
    return result_for(db, sequence) if sequence else None


def qualified_results(db: Database, qualification: str, model: str, count: int) -> list[Result]:
    """The latest so many fails and passes under that qualification, and the panel's run before the last."""
    newest = f"""SELECT sequence FROM runs INDEXED BY runs_by_verdict WHERE verdict = ? AND NOT panel
        ORDER BY time DESC LIMIT {VAGUE_ROWS}"""
    under = f"sequence IN ({newest}) AND json_extract(json, '$.qualification.id') = ?"
    found = [
        result
        for verdict in ("fail", "pass")
        for result in results_where(
            db, f"{under} ORDER BY sequence DESC LIMIT ?", verdict, qualification, count
        )
    ]
    checks = "SELECT sequence FROM system_checks WHERE passed AND sequence < ?"
    panel = (
        f"sequence IN ({checks}) AND json_extract(json, '$.model.sha256') = ? ORDER BY sequence DESC LIMIT 1"
    )
    return found + results_where(db, panel, max((each.sequence for each in found), default=0), model)


def results_of_recipe(db: Database, part_number: str, limit: int) -> list[Result]:
    """The latest, newest first."""
    newest = """SELECT sequence FROM runs INDEXED BY runs_by_part_number WHERE recipe = ?
        ORDER BY sequence DESC LIMIT ?"""
    return results_where(db, f"sequence IN ({newest}) ORDER BY sequence DESC", part_number, limit)


def decisions_on(db: Database, sequence: int) -> list[Decision]:
    """Oldest first."""
    rows = db.rows("SELECT json FROM decisions WHERE sequence = ? ORDER BY number", sequence)
    return [Decision.model_validate_json(row[0]) for row in rows]


def digest_of(db: Database, result: Result) -> str:
    """Its link in the hash chain."""
    return str(db.value("SELECT digest FROM results WHERE sequence = ?", result.sequence))


def image_paths(db: Database, result: Result) -> dict[int, Path]:
    """By view, the images that were stored and that retention has not deleted."""
    sql = "SELECT view, path FROM shots WHERE part_id = ? AND path IS NOT NULL AND pruned IS NULL"
    return {view: db.state_dir / path for view, path in db.rows(sql, result.id)}
