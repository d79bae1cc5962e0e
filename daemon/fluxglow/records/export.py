"""Records for other programs: a table for spreadsheets, or JSON Lines."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from fluxglow.domain.disposition import DispositionReason
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.dispositions import Fates
from fluxglow.records.search import decisions_on
from fluxglow.records.trail import trail_of
from fluxglow.tables.spreadsheet import write_csv

COLUMNS = (
    *("sequence", "time", "station", "part", "verdict", "reasons", "indications", "longest_mm", "deepest_mm"),
    *("decision", "inspector", "decided", "recipe", "revision", "model", "system_check", "simulated", "id"),
    *("disposition", "why", "causes", "qualification", "folder", "software"),
    *("lot", "developed_at", "development_minutes", "process"),
)


def with_disposition(result: Result, fate: DispositionReason | None) -> dict[str, Any]:
    """The result, led by its part's disposition now. That is null for the panel."""
    lead = {"disposition": fate and fate.disposition, "why": fate and fate.why.model_dump()}
    return lead | result.model_dump(mode="json")


def with_decisions(db: Database, result: Result, fate: DispositionReason | None) -> dict[str, Any]:
    decisions = [decision.model_dump(mode="json") for decision in decisions_on(db, result.sequence)]
    trail = trail_of(db, result).model_dump(mode="json")
    return with_disposition(result, fate) | {"decisions": decisions, "trail": trail}


def _row(db: Database, result: Result, fate: DispositionReason | None) -> list[object]:
    found, recipe = result.indications, result.recipe
    decision = decision_in_force(db, result.sequence)
    return [
        *(result.sequence, result.time, result.station, result.part, result.verdict),
        "; ".join(result.reasons),
        len(found),
        max((each.length_mm for each in found if each.length_mm), default=None),
        max((each.depth_mm for each in found if each.depth_mm), default=None),
        *((decision.disposition, decision.inspector, decision.time) if decision else (None, None, None)),
        *((recipe.part_number, recipe.revision) if recipe else (None, None)),
        *(result.model.sha256, result.system_check, result.simulated, result.id),
        *((fate.disposition, fate.why.text) if fate else (None, None)),
        " ".join(cause.code for cause in result.causes),
        result.qualification.id if result.qualification else None,
        *(result.folder, result.software, result.lot, result.developed_at),
        result.development_minutes and result.development_minutes[1],
        "; ".join(f"{name}={value}" for name, value in result.process.items()),
    ]


def export_csv(file: TextIO, db: Database, results: Iterable[Result]) -> None:
    fate_of = Fates(db)
    write_csv(file, COLUMNS, (_row(db, result, fate_of(result)) for result in results))


def export_json(file: TextIO, db: Database, results: Iterable[Result]) -> None:
    fate_of = Fates(db)
    file.writelines(json.dumps(with_decisions(db, result, fate_of(result))) + "\n" for result in results)
