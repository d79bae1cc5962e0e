"""Records for other programs: a table for spreadsheets, or JSON Lines."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.decisions import decision_in_force, decisions_json
from fluxglow.spreadsheet import write_csv

COLUMNS = (
    *("sequence", "time", "station", "part", "verdict", "reasons", "indications", "longest_mm", "deepest_mm"),
    *("decision", "inspector", "decided", "recipe", "revision", "model", "system_check", "simulated", "id"),
)


def with_decisions(db: Database, result: Result) -> dict[str, Any]:
    decisions = [json.loads(decision) for decision in decisions_json(db, result.sequence)]
    return result.model_dump(mode="json") | {"decisions": decisions}


def _row(db: Database, result: Result) -> list[object]:
    found, recipe = result.indications, result.recipe
    decision = decision_in_force(db, result.sequence)
    return [
        *(
            result.sequence,
            result.time,
            result.station,
            result.part,
            result.verdict,
            "; ".join(result.reasons),
        ),
        len(found),
        max((each.length_mm for each in found if each.length_mm), default=None),
        max((each.depth_mm for each in found if each.depth_mm), default=None),
        *((decision.disposition, decision.inspector, decision.time) if decision else (None, None, None)),
        *((recipe.part_number, recipe.revision) if recipe else (None, None)),
        *(result.model.sha256, result.system_check, result.simulated, result.id),
    ]


def export_csv(file: TextIO, db: Database, results: Iterable[Result]) -> None:
    write_csv(file, COLUMNS, (_row(db, result) for result in results))


def export_json(file: TextIO, db: Database, results: Iterable[Result]) -> None:
    file.writelines(json.dumps(with_decisions(db, result)) + "\n" for result in results)
