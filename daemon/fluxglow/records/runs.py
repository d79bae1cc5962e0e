"""A part's runs as `domain.disposition` takes them, and the stored copy of what it makes of them."""

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import RECALLS
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import DispositionReason, Ruling, Run, Suspicion, fate, hold_of, suspect_run
from fluxglow.records.connection import Connection

IS_A_RECALL = f"(json_extract(cause, '$.code') IN {RECALLS})"  # a condition on `suspicions`


def _doubts(decision: str | None) -> bool:
    return decision is not None and Decision.model_validate_json(decision).doubts_the_part


def runs_of(db: Connection, sequence: int) -> list[Run]:
    """All those of the part that result `sequence` is of, oldest first. None are the panel's."""
    rows = db.rows(
        f"""SELECT sequence, conclusive, s.cause, s.event, recall, recalled, verdict,
            (SELECT number FROM events WHERE sequence = runs.sequence AND topic = 'result') AS recorded,
            (SELECT max(number) FROM events WHERE sequence = runs.sequence AND topic = 'decision') AS decided,
            json_extract(d.json, '$.disposition') AS word, json_extract(d.json, '$.action') AS action,
            json_extract(d.json, '$.inspector') AS inspector,
            json_extract(c.json, '$.operator') AS cleared_by,
            CASE json_extract(d.json, '$.disposition') WHEN 'hold' THEN d.json END AS holding
        FROM runs LEFT JOIN (SELECT number, event, cause FROM suspicions) AS s ON s.number =
            (SELECT max(number) FROM suspicions WHERE sequence = runs.sequence AND NOT {IS_A_RECALL})
        LEFT JOIN (SELECT number, event AS recalled, cause AS recall FROM suspicions) AS r ON r.number =
            (SELECT max(number) FROM suspicions WHERE sequence = runs.sequence AND {IS_A_RECALL})
        LEFT JOIN clearances AS c ON c.suspicion = s.number
        LEFT JOIN (SELECT number, json FROM decisions) AS d
            ON d.number = (SELECT max(number) FROM decisions WHERE sequence = runs.sequence)
        WHERE first = (SELECT first FROM runs WHERE sequence = ?1) AND NOT panel ORDER BY sequence""",
        sequence,
    )
    return [
        Run(
            row["sequence"],
            row["recorded"],
            row["verdict"],
            bool(row["conclusive"]),
            Ruling(row["word"] == "accept", row["inspector"], row["decided"])
            if row["word"] in ("accept", "reject")
            else None,
            row["cause"]
            and Suspicion(Cause.model_validate_json(row["cause"]), row["event"], row["cleared_by"]),
            hold_of(row["action"], row["inspector"], row["sequence"]),
            recall=row["recall"] and Suspicion(Cause.model_validate_json(row["recall"]), row["recalled"]),
            doubted=row["decided"] if _doubts(row["holding"]) else 0,
        )
        for row in rows
    ]


def settle(db: Connection, runs: list[Run]) -> DispositionReason:
    """Store the part's disposition on each of its runs."""
    found, suspect = fate(runs), suspect_run(runs)
    db.write(
        """UPDATE runs SET disposition = ?1, latest = sequence = ?2, suspect = sequence = ?3
        WHERE first = ?4 AND (disposition, latest, suspect) IS NOT (?1, sequence = ?2, sequence = ?3)""",
        found.disposition,
        runs[-1].sequence,
        suspect.sequence if suspect and found.disposition == "held" else 0,
        runs[0].sequence,
    )
    return found


def settle_migrated(db: Connection) -> None:
    """Give a disposition to each part that has none. Most have one run and no more, and are done at once."""
    involved = """SELECT first FROM runs WHERE disposition IS NULL AND NOT panel AND (first != sequence
        OR sequence IN (SELECT sequence FROM decisions UNION SELECT sequence FROM suspicions))
        GROUP BY first"""
    for (first,) in db.rows(involved):
        settle(db, runs_of(db, first))
    for verdict in ("pass", "fail", "review"):
        db.write(
            "UPDATE runs SET disposition = ? WHERE disposition IS NULL AND NOT panel AND verdict = ?",
            *(fate([Run(1, 1, verdict, conclusive=True)]).disposition, verdict),
        )
    # A part that is held anew must wait somewhere, and a run that is no longer its part's latest must not.
    db.write("DELETE FROM review_queue WHERE sequence IN (SELECT sequence FROM reconsidered)")
    db.write(
        """INSERT INTO review_queue SELECT sequence FROM reconsidered CROSS JOIN runs USING (sequence)
        WHERE latest AND disposition = 'held' AND (verdict = 'review' AND NOT EXISTS
            (SELECT 1 FROM decisions WHERE sequence = runs.sequence) OR NOT suspect)"""
    )
