"""Forms that are sent again because their answer was lost. What they ask for has been done, and stands."""

from fluxglow.domain.decision import Proposal
from fluxglow.domain.result import Result
from fluxglow.domain.system_check import Clearance
from fluxglow.records.database import Database
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.dispositions import recalls_of


def is_decided(db: Database, result: Result, proposal: Proposal) -> bool:
    latest, said = decision_in_force(db, result.sequence), proposal.model_dump()
    if latest and latest.action == "first_look":  # which is what a blind acceptance may be recorded as
        latest = latest.model_copy(update={"disposition": "accept", "action": None})
    return latest is not None and latest.model_dump(include=set(said)) == said


def is_cleared(db: Database, result: Result, clearance: Clearance) -> bool:
    cleared = next((recall.cleared for recall in reversed(recalls_of(db, result.sequence))), None)
    return cleared is not None and (cleared.operator, cleared.reason) == (
        clearance.operator,
        clearance.reason,
    )
