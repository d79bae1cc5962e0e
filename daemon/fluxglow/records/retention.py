"""Deleting old images of passed parts. Results, and all other images, are kept for ever."""

from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database

BATCH = 200


def prune(db: Database, before: str, up_to: int, after: int = 0) -> int | None:
    """Go through one batch of the results after `after`. Gives where to go on, or None at the end.

    An image goes only if its part passed before the time `before`, its sequence is at most `up_to`, the
    broker has its result, the PLC (if it asked) has its verdict, and no inspector has decided on it.
    """
    last = min(after + BATCH, up_to)
    doomed = db.rows(
        """SELECT ticket, path FROM results AS r JOIN parts USING (id) JOIN shots ON part_id = id
        WHERE r.sequence > ? AND r.sequence <= ? AND +r.time < ? AND +verdict = 'pass'
        AND path IS NOT NULL AND pruned IS NULL AND parts.plc_trigger IS NULL
        AND NOT EXISTS (SELECT 1 FROM outbox WHERE sequence = r.sequence)
        AND NOT EXISTS (SELECT 1 FROM decisions WHERE sequence = r.sequence)""",
        *(after, last, before),
    )
    # Files first: that works on a full disk, and after a crash the same rows are found again.
    for shot in doomed:
        (db.state_dir / shot["path"]).unlink(missing_ok=True)
    if doomed:
        with db.transaction():
            for shot in doomed:
                db.write("UPDATE shots SET pruned = ? WHERE ticket = ?", timestamp(), shot["ticket"])
    return last if last < up_to else None
