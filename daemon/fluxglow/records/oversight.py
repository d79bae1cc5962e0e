"""What inspectors have made of the machine's calls, and the cracks that it has missed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fluxglow.domain.decision import Decision
from fluxglow.domain.errors import RefusedError
from fluxglow.domain.result import Result, timestamp
from fluxglow.domain.system_check import Clearance, Cleared
from fluxglow.records.blind import IS_A_CALL
from fluxglow.records.causes import would_pass
from fluxglow.records.database import Database
from fluxglow.records.search import (
    BATCH,
    LAST_CHARACTER,
    decisions_on,
    last_sequence,
    result_for,
    results_where,
)


class CallCount(NamedTuple):
    oversight: str  # `blind` or `assisted`
    part_number: str | None
    model: str
    machine: str  # the verdict that it would have given alone
    inspector: str | None  # `accept`, `reject`, or `found` for an acceptance with a crack that he drew
    runs: int


@dataclass(frozen=True)
class Miss:
    """An inspector found a crack in a part that the machine had passed."""

    result: Result
    decision: Decision
    answer: Cleared | None


def call_counts(db: Database, since: str | None, until: str | None) -> list[CallCount]:
    """A run that shows nothing of its part is left out, and so is one that was run again undecided.

    The inspector's word is the one in force, or his blind one on a part that the machine doubted.
    """
    sql = f"""SELECT oversight, recipe, model, CASE WHEN would_pass THEN 'pass' ELSE verdict END,
            CASE WHEN json_extract(json, '$.disposition') = 'reject' THEN 'reject'
                WHEN json_array_length(json, '$.missed') THEN 'found' WHEN json NOT NULL THEN 'accept' END,
            count(*)
        FROM runs INDEXED BY runs_by_oversight LEFT JOIN decisions ON number = (
            SELECT CASE WHEN oversight = 'blind' AND NOT would_pass THEN min(number) ELSE max(number) END
            FROM decisions AS d WHERE d.sequence = runs.sequence AND {IS_A_CALL})
        WHERE oversight NOT NULL AND time >= ? AND time < ? AND (would_pass OR conclusive)
            AND (latest OR number NOT NULL) GROUP BY 1, 2, 3, 4, 5"""
    return [CallCount(*row) for row in db.rows(sql, since or "", until or LAST_CHARACTER)]


def note_miss(db: Database, result: Result, decision: Decision) -> None:
    """A released pass may be rejected for anything, so there a flaw must be marked or drawn."""
    if (decision.disposition == "hold" and not decision.missed) or not would_pass(result):
        return
    for_a_flaw = result.verdict != "pass" or any(mark.is_flaw for mark in decision.marks)
    if decision.missed or (decision.disposition == "reject" and for_a_flaw):
        db.write("INSERT OR IGNORE INTO misses VALUES (?, NULL)", result.sequence)
    else:
        db.write("DELETE FROM misses WHERE sequence = ? AND answer IS NULL", result.sequence)


def open_misses(db: Database) -> list[int]:
    return [row[0] for row in db.rows("SELECT sequence FROM misses WHERE answer IS NULL")]


def misses(db: Database, limit: int) -> list[Miss]:
    """The open ones first, and the newest first."""
    rows = db.rows("SELECT * FROM misses ORDER BY answer NOT NULL, sequence DESC LIMIT ?", limit)
    return [
        Miss(result_for(db, at), decisions_on(db, at)[-1], answer and Cleared.model_validate_json(answer))
        for at, answer in rows
    ]


def at_risk(db: Database) -> Iterator[Result]:
    """The parts that a model with an open miss has released, and no inspector has seen. The newest first."""
    page = f"""SELECT sequence FROM runs NOT INDEXED WHERE sequence < ? AND verdict = 'pass' AND latest
        AND model IN (SELECT model FROM misses CROSS JOIN runs USING (sequence) WHERE answer IS NULL)
        AND disposition = 'accepted' AND NOT EXISTS (SELECT 1 FROM decisions WHERE sequence = runs.sequence)
        ORDER BY sequence DESC LIMIT {BATCH}"""
    before = last_sequence(db) + 1 if open_misses(db) else 0
    while found := results_where(db, f"sequence IN ({page}) ORDER BY sequence DESC", before):
        yield from found
        before = found[-1].sequence


def answer_misses(db: Database, clearance: Clearance) -> None:
    """All the named results, or none."""
    answer = Cleared(operator=clearance.operator, reason=clearance.reason, time=timestamp()).model_dump_json()
    with db.transaction():
        for sequence in {result_for(db, key).sequence for key in clearance.results}:
            sql = "UPDATE misses SET answer = ? WHERE sequence = ? AND answer IS NULL RETURNING 1"
            if not db.write(sql, answer, sequence):
                raise RefusedError(f"result {sequence} has no missed crack to answer; nothing was changed")
