"""The event log in SQLite. See `domain.events.EventLog`."""

import json
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from fluxglow.domain.events import Event, Topic
from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database
from fluxglow.records.epochs import open_gap

# Conditions on `events AS e`, for the consumer ?1. The plus keeps SQLite on the order of the log.
_CURSOR = "(SELECT number FROM cursors WHERE consumer = ?1)"
_WANTED = "+e.topic IN (SELECT value FROM cursors, json_each(topics) WHERE consumer = ?1)"
_SAME_PART = "SELECT sequence FROM runs WHERE first = (SELECT first FROM runs WHERE sequence = {})"


class StoredEvents:
    def __init__(self, db: Database) -> None:
        self._db = db

    def append(self, topic: Topic, sequence: int, payload: str) -> int:
        sql = "INSERT INTO events (time, topic, sequence, payload) VALUES (?, ?, ?, ?) RETURNING number"
        return int(self._add(sql, timestamp(), topic, sequence, None if topic == "result" else payload))

    def subscribe(self, consumer: str, topics: Iterable[Topic], wake: Callable[[], None]) -> None:
        self._db.write(
            """INSERT INTO cursors VALUES (?, ?, (SELECT ifnull(max(number), 0) FROM events))
            ON CONFLICT DO UPDATE SET topics = excluded.topics""",
            *(consumer, json.dumps(list(topics))),
        )
        self._db.consumers[consumer] = wake

    def pending(self, consumer: str, after: int = 0, limit: int = 1000) -> list[Event]:
        select = """SELECT e.number, topic, sequence,
            ifnull(payload, (SELECT json FROM results WHERE sequence = e.sequence))"""
        rows = self._db.rows(
            f"""SELECT * FROM ({select} FROM owed AS o JOIN events AS e USING (number)
                WHERE consumer = ?1 AND o.number > ?2 ORDER BY o.number LIMIT ?3)
            UNION ALL SELECT * FROM ({select} FROM events AS e
                WHERE e.number > max(?2, {_CURSOR}) AND {_WANTED} ORDER BY e.number LIMIT ?3)
            ORDER BY 1 LIMIT ?3""",
            *(consumer, after, limit),
        )
        return [Event(*row) for row in rows]

    def ack(self, consumer: str, *numbers: int) -> None:
        db, last = self._db, max(numbers)
        with db.transaction():
            db.write(
                f"""INSERT OR IGNORE INTO owed SELECT ?1, number, time FROM events AS e
                WHERE number > {_CURSOR} AND number <= ?2 AND {_WANTED}
                AND number NOT IN (SELECT value FROM json_each(?3))""",
                *(consumer, last, json.dumps(numbers)),
            )
            db.write("UPDATE cursors SET number = max(number, ?) WHERE consumer = ?", last, consumer)
            for number in numbers:
                # An older disposition of the same part goes too: sent after this one, it would undo it.
                db.write(
                    f"""DELETE FROM owed WHERE consumer = ?1 AND number IN (SELECT ?2 UNION ALL
                    SELECT e.number FROM events AS taken JOIN events AS e
                        ON e.sequence IN ({_SAME_PART.format("taken.sequence")}) AND e.topic = taken.topic
                    WHERE taken.number = ?2 AND taken.topic = 'disposition' AND +e.number < ?2)""",
                    *(consumer, number),
                )

    def replay(self, consumer: str, first: int, last: int) -> None:
        """Owe those results again, with the decisions on them and the latest disposition of their parts."""
        self._add(
            f"""INSERT OR IGNORE INTO owed SELECT ?1, number, ?4 FROM (
                SELECT number FROM events WHERE sequence BETWEEN ?2 AND ?3 AND topic IN ('result', 'decision')
                UNION SELECT (SELECT max(number) FROM events
                    WHERE sequence IN ({_SAME_PART.format("asked.first")}) AND topic = 'disposition'
                    AND +number > ?5)
                FROM (SELECT DISTINCT first FROM runs WHERE sequence BETWEEN ?2 AND ?3) AS asked
            ) WHERE number <= {_CURSOR}""",
            *(consumer, first, last, timestamp()),
            open_gap(self._db) or 0,  # the plant may have heard a later disposition than one before that
        )

    def consumers_of(self, topic: Topic) -> list[str]:
        """Among those of the running station."""
        sql = "SELECT consumer FROM cursors, json_each(topics) WHERE value = ?"
        return [row[0] for row in self._db.rows(sql, topic) if row[0] in self._db.consumers]

    def unsent_dispositions(self) -> dict[str, list[Event]]:
        """By consumer."""
        consumers = [row[0] for row in self._db.rows("SELECT consumer FROM cursors")]
        return {
            consumer: [event for event in self.pending(consumer, limit=-1) if event.topic == "disposition"]
            for consumer in consumers
        }

    def backlog(self, consumer: str) -> tuple[int, float]:
        """How many events `consumer` is owed, and for how many seconds it has been owed the oldest."""
        count, since = self._db.rows(
            f"""SELECT count(*), min(time) FROM (SELECT time FROM owed WHERE consumer = ?1
            UNION ALL SELECT time FROM events AS e WHERE number > {_CURSOR} AND {_WANTED})""",
            consumer,
        )[0]
        age = (datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds() if since else 0.0
        return count, max(age, 0.0)

    def is_owed(self, sequence: int) -> bool:
        """Has any consumer of the running station yet to take that result, or its verdict?"""
        sql = f"""SELECT 1 FROM events AS e WHERE sequence = ?2 AND +topic != 'disposition' AND {_WANTED} AND
            (number > {_CURSOR} OR EXISTS (SELECT 1 FROM owed WHERE consumer = ?1 AND number = e.number))"""
        return any(self._db.value(sql, consumer, sequence) for consumer in self._db.consumers)

    def _add(self, sql: str, *values: object) -> Any:
        with self._db.transaction():
            self._db.after_commit.update(self._db.consumers.values())
            return self._db.value(sql, *values)
