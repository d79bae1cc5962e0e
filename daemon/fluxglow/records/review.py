"""The parts that wait for an inspector."""

from fluxglow.domain.identity import Identity
from fluxglow.domain.result import Result
from fluxglow.records.blind import as_shown
from fluxglow.records.database import Database
from fluxglow.records.parts import last_run_of
from fluxglow.records.search import results_where


def queue_length(db: Database) -> int:
    return int(db.value("SELECT count(*) FROM review_queue"))


def waiting(db: Database, limit: int, after: int = 0) -> list[Result]:
    """Undecided `review` results whose part has not been run again, oldest first, as inspectors see them."""
    page = "SELECT sequence FROM review_queue WHERE sequence > ? ORDER BY sequence LIMIT ?"
    found = results_where(db, f"sequence IN ({page}) ORDER BY sequence", after, limit)
    return [as_shown(db, result) for result in found]


def waiting_run(db: Database, identity: Identity) -> Result | None:
    """That part's latest result, if it waits for an inspector."""
    queued = "sequence = ? AND sequence IN (SELECT sequence FROM review_queue)"
    return next(iter(results_where(db, queued, last_run_of(db, identity))), None)


def next_waiting(db: Database, sequence: int) -> Result | None:
    """The one after `sequence`, going round to the oldest, so that a part can be left for later."""
    found = waiting(db, 1, sequence) or waiting(db, 1)
    return next((result for result in found if result.sequence != sequence), None)
