"""Deleting old images of passed parts. Results, and all other images, are kept for ever."""

import shutil
from collections.abc import Iterator

from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database
from fluxglow.records.events import StoredEvents
from fluxglow.records.journal import sidecars_of
from fluxglow.records.search import last_sequence
from fluxglow.records.uptime import uptime

BATCH = 200


def add_milestone(db: Database) -> None:
    """Note which results exist now. Only time for which the host is known to have been up is counted."""
    now = uptime()
    last = db.rows("SELECT total_s, boot, uptime_s FROM milestones ORDER BY rowid DESC LIMIT 1")
    total_s, boot, seconds = last[0] if last else (0, None, None)
    total_s += now.since(boot, seconds) or 0
    db.write("INSERT INTO milestones VALUES (?, ?, ?, ?)", total_s, last_sequence(db), *now)


def surely_older_than(db: Database, age_s: float) -> int:
    """The results up to this sequence number are that old, whatever the clock says."""
    sql = "SELECT max(sequence) FROM milestones WHERE total_s <= (SELECT max(total_s) FROM milestones) - ?"
    return int(db.value(sql, age_s) or 0)


def note_missing(db: Database, sequences: list[int]) -> None:
    """A restore may bring back the record of a passed part without its image. That counts as pruned."""
    sql = """SELECT ticket, path FROM runs JOIN results USING (sequence) JOIN shots ON part_id = id
        WHERE sequence = ? AND runs.verdict = 'pass' AND path IS NOT NULL AND pruned IS NULL"""
    for ticket, path in (row for sequence in sequences for row in db.rows(sql, sequence)):
        if not (db.state_dir / path).exists():
            db.write("UPDATE shots SET pruned = ? WHERE ticket = ?", timestamp(), ticket)


def prune(db: Database, before: str, up_to: int) -> Iterator[list[OSError]]:
    """Goes through the results in batches, and gives for each the files that could not be deleted.

    An image goes only if it passed before the time `before`, its sequence is at most `up_to`, its part is
    accepted, no inspector has decided on it, and no consumer of the event log is still owed its result.
    """
    events = StoredEvents(db)
    for after in range(0, up_to, BATCH):
        candidates = db.rows(
            """SELECT r.sequence, ticket, path FROM runs AS r NOT INDEXED JOIN results USING (sequence)
            JOIN shots ON part_id = id WHERE r.sequence > ? AND r.sequence <= ? AND r.time < ?
            AND r.verdict = 'pass' AND disposition = 'accepted' AND path IS NOT NULL AND pruned IS NULL
            AND NOT EXISTS (SELECT 1 FROM decisions WHERE sequence = r.sequence)""",
            *(after, min(after + BATCH, up_to), before),
        )
        gone, faults = [], []
        # Files first: that works on a full disk, and after a crash the same rows are found again.
        for sequence, ticket, path in candidates:
            if not events.is_owed(sequence):
                try:
                    (db.state_dir / path).unlink(missing_ok=True)
                    shutil.rmtree(sidecars_of(db.state_dir / path), ignore_errors=True)
                    gone.append(ticket)
                except OSError as error:
                    faults.append(error)
        if gone:
            with db.transaction():
                for ticket in gone:
                    db.write("UPDATE shots SET pruned = ? WHERE ticket = ?", timestamp(), ticket)
        yield faults
