"""All that the records know of a run besides its result, so that an export can be judged as they are."""

from contextlib import suppress

from pydantic import Field

from fluxglow.domain.message import Message
from fluxglow.domain.result import Result
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.dispositions import Recall, recalls_of
from fluxglow.records.evidence import model_facts
from fluxglow.records.search import results_where


class Trail(Message):
    """Each `order` is a place in the station's event log."""

    order: int
    decision_orders: list[int] = Field(description="One for each decision, oldest first")
    recalls: list[Recall]
    conclusive: bool = Field(description="It shows something about the part that another run cannot undo")
    wall_mm: float | None = None


def trail_of(db: Database, result: Result) -> Trail:
    sql = """SELECT number, conclusive FROM runs CROSS JOIN events USING (sequence)
        WHERE sequence = ? AND topic IN ('result', 'decision') ORDER BY topic = 'decision', number"""
    (order, conclusive), *decided = db.rows(sql, result.sequence)
    wall_mm = None
    if decided and result.method == "mfl":  # an inspector's depths are in mm
        with suppress(RecordsError):
            wall_mm = model_facts(db.state_dir, result.model.sha256).wall_mm
    return Trail(
        order=order,
        decision_orders=[row[0] for row in decided],
        recalls=recalls_of(db, result.sequence),
        conclusive=conclusive,
        wall_mm=wall_mm,
    )


def last_change(db: Database) -> tuple[int, int, int]:
    """It differs after anything has been recorded about any part."""
    sql = """SELECT (SELECT ifnull(max(number), 0) FROM events),
        (SELECT ifnull(max(number), 0) FROM suspicions), (SELECT count(*) FROM clearances)"""
    event, suspicion, clearances = db.rows(sql)[0]
    return event, suspicion, clearances


def changed_since(db: Database, change: tuple[int, int, int]) -> list[Result]:
    """Every run of each part about which something may have been recorded since that `last_change`."""
    touched = """SELECT sequence FROM events WHERE number > ?1 UNION SELECT sequence FROM suspicions
        WHERE number > ?2 OR (SELECT count(*) FROM clearances) != ?3"""
    return results_where(db, f"first IN (SELECT first FROM runs WHERE sequence IN ({touched}))", *change)
