"""The lives of a database. A restore begins a new one, in which any lost sequence numbers are used again."""

from dataclasses import dataclass

from fluxglow.records.connection import Connection

_OPEN, _RECONCILED = 1, 2  # an epoch's `gap`, which is 0 if nothing unknown was lost before it


@dataclass(frozen=True)
class Epoch:
    id: str
    start: int  # its first sequence number
    after_event: int  # the number of the last event before it


def current_epoch(db: Connection) -> Epoch:
    sql = "SELECT id, start, after_event FROM epochs ORDER BY number DESC LIMIT 1"
    return Epoch(*db.rows(sql)[0])


def begin_epoch(db: Connection, *, gap: bool = False) -> None:
    """With a `gap`, nothing tells what was lost."""
    db.write(
        """INSERT INTO epochs (start, after_event, gap) SELECT ifnull(max(sequence), 0) + 1,
            (SELECT ifnull(max(number), 0) FROM events), ? FROM results""",
        _OPEN if gap else 0,
    )


def open_gap(db: Connection) -> int | None:
    """The number of the last event before a loss that nobody has yet reconciled, if there is one."""
    number: int | None = db.value("SELECT max(after_event) FROM epochs WHERE gap = ?", _OPEN)
    return number


def close_gaps(db: Connection) -> None:
    db.write("UPDATE epochs SET gap = ? WHERE gap", _RECONCILED)


def reopen_gaps(db: Connection, after_sequence: int) -> None:
    """Those since that result, whose parts only a person can name."""
    db.write("UPDATE epochs SET gap = ? WHERE gap AND start > ?", _OPEN, after_sequence)
