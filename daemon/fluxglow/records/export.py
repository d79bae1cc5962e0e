"""Records for other programs: a table for spreadsheets, or JSON Lines."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.decisions import decision_in_force
from fluxglow.records.dispositions import fate_of
from fluxglow.records.search import decisions_on
from fluxglow.spreadsheet import write_csv

COLUMNS = (
    *("sequence", "time", "station", "part", "verdict", "reasons", "indications", "longest_mm", "deepest_mm"),
    *("decision", "inspector", "decided", "recipe", "revision", "model", "system_check", "simulated", "id"),
    *("disposition", "why", "causes", "qualification"),
)


def with_disposition(db: Database, result: Result) -> dict[str, Any]:
    """The result, led by its part's disposition now. That is null for the panel."""
    fate = fate_of(db, result)
    lead = {"disposition": fate and fate.disposition, "why": fate and fate.why.model_dump()}
    return lead | result.model_dump(mode="json")


def with_decisions(db: Database, result: Result) -> dict[str, Any]:
    decisions = [decision.model_dump(mode="json") for decision in decisions_on(db, result.sequence)]
    return with_disposition(db, result) | {"decisions": decisions}


def _row(db: Database, result: Result) -> list[object]:
    found, recipe = result.indications, result.recipe
    decision, fate = decision_in_force(db, result.sequence), fate_of(db, result)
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
    ]


def export_csv(file: TextIO, db: Database, results: Iterable[Result]) -> None:
    write_csv(file, COLUMNS, (_row(db, result) for result in results))


def export_json(file: TextIO, db: Database, results: Iterable[Result]) -> None:
    file.writelines(json.dumps(with_decisions(db, result)) + "\n" for result in results)
