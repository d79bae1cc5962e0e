"""Messages that wait, on disk, for the broker's acknowledgement."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database


@dataclass(frozen=True)
class Letter:
    number: int
    topic: str  # the last level, such as `result`
    sequence: int  # of the result that it is, or is about
    payload: str


def post(db: Database, topic: str, sequence: int, payload: str) -> None:
    """Call this in the transaction that records what the message tells."""
    db.write(
        "INSERT INTO outbox (time, topic, sequence, payload) VALUES (?, ?, ?, ?)",
        *(timestamp(), topic, sequence, payload),
    )


def post_again(db: Database, first: int, last: int) -> None:
    """Queue the results from `first` to `last` and the decisions on them, but for any still waiting."""
    with db.transaction():
        for topic in ("result", "decision"):
            db.write(
                f"""INSERT INTO outbox (time, topic, sequence, payload)
                SELECT ?1, ?2, sequence, json FROM {topic}s AS kept WHERE sequence BETWEEN ?3 AND ?4
                AND NOT EXISTS (SELECT 1 FROM outbox WHERE sequence = kept.sequence AND payload = kept.json)
                ORDER BY kept.rowid""",
                *(timestamp(), topic, first, last),
            )


def waiting(db: Database, after: int, limit: int) -> list[Letter]:
    sql = "SELECT number, topic, sequence, payload FROM outbox WHERE number > ? ORDER BY number LIMIT ?"
    return [Letter(*row) for row in db.rows(sql, after, limit)]


def delivered(db: Database, numbers: Iterable[int]) -> None:
    with db.transaction():
        for number in numbers:
            db.write("DELETE FROM outbox WHERE number = ?", number)


def backlog(db: Database) -> tuple[int, float]:
    """How many messages wait, and the oldest one's age in seconds."""
    oldest = db.value("SELECT time FROM outbox ORDER BY number LIMIT 1")
    if oldest is None:
        return 0, 0.0
    age = datetime.now(UTC) - datetime.fromisoformat(oldest)
    return db.value("SELECT count(*) FROM outbox"), max(age.total_seconds(), 0.0)
