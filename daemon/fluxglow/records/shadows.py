"""What shadowed models made of the live model's images."""

import json
from dataclasses import dataclass

from fluxglow.domain.finding import Finding
from fluxglow.records.database import Database


@dataclass(frozen=True)
class ShadowComparison:
    model: str
    counts: list[tuple[str, str, int]]  # the live verdict, the candidate's, and how often
    differences: list[tuple[int, str, list[str]]]  # a result's sequence; the candidate's verdict and reasons


def add_shadow(db: Database, model: str, sequence: int, finding: Finding) -> None:
    sql = "INSERT OR IGNORE INTO shadows VALUES (?, ?, ?, ?)"
    db.write(sql, model, sequence, finding.verdict, json.dumps(finding.reasons))


def comparisons(db: Database) -> list[ShadowComparison]:
    joined = "FROM shadows AS s JOIN runs AS r USING (sequence) WHERE model = ?"
    counts = f"SELECT r.verdict, s.verdict, count(*) {joined} GROUP BY 1, 2"
    differing = f"SELECT sequence, s.verdict, reasons {joined} AND s.verdict != r.verdict"
    return [
        ShadowComparison(
            model,
            [tuple(row) for row in db.rows(counts, model)],
            [(sequence, verdict, json.loads(why)) for sequence, verdict, why in db.rows(differing, model)],
        )
        for (model,) in db.rows("SELECT DISTINCT model FROM shadows")
    ]
