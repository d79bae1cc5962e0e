"""A lot's record from one station's records."""

from collections.abc import Sequence
from functools import cache, partial

from fluxglow.audit.lot import LotRecord, LotRun
from fluxglow.records.blind import as_shown
from fluxglow.records.database import Database
from fluxglow.records.dispositions import Fates, vouched_disposition
from fluxglow.records.epochs import open_gap
from fluxglow.records.lots import lotless_among, runs_of_lot
from fluxglow.records.oversight import open_misses
from fluxglow.records.search import decisions_on, result_for
from fluxglow.records.system_checks import check_for

INCOMPLETE = "The station's records have been put back, and may lack results. Nobody has reconciled them yet."


def lot_record(db: Database, station: str, lot: str, serials: Sequence[str] | None = None) -> LotRecord:
    fate_of, check, runs = Fates(db), cache(partial(check_for, db)), []
    for result, first in runs_of_lot(db, lot):
        if fate := fate_of(result):
            # An acceptance from before a loss of records may have been withdrawn in it.
            doubted = fate.disposition == "accepted" and vouched_disposition(db, result.sequence) == "held"
            own = {
                "disposition": "held" if doubted else fate.disposition,
                "why": None if doubted else fate.why,
                "decisions": decisions_on(db, result.sequence),
                "check": result.system_check and check(result.system_check),
                "series": first,
            }
            runs.append(LotRun.model_validate(vars(as_shown(db, result)) | own))
    doubts = [INCOMPLETE] * (open_gap(db) is not None)
    indicted = {result_for(db, sequence).model for sequence in open_misses(db)}
    unseen = (
        run for run in runs if run.verdict == "pass" and run.disposition == "accepted" and not run.decisions
    )
    if risky := dict.fromkeys(run.part for run in unseen if run.model in indicted):
        doubts.append(f"Passed by a model whose missed crack nobody has answered for: {', '.join(risky)}.")
    return LotRecord(lot, runs, f"the records of {station}", doubts, serials, lotless_among(db, lot))
