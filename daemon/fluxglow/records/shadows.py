"""What shadowed models made of the live model's images."""

import json
from collections import Counter
from dataclasses import dataclass

from fluxglow.domain.finding import Finding
from fluxglow.records.causes import own_verdict
from fluxglow.records.database import Database
from fluxglow.records.search import result_for


@dataclass(frozen=True)
class ShadowComparison:
    model: str
    counts: list[tuple[str, str, int]]  # the live verdict, the candidate's, and how often
    differences: list[tuple[int, str, list[str]]]  # a result's sequence; the candidate's verdict and reasons


def add_shadow(db: Database, model: str, sequence: int, finding: Finding) -> None:
    sql = "INSERT OR IGNORE INTO shadows VALUES (?, ?, ?, ?)"
    db.write(sql, model, sequence, finding.verdict, json.dumps(finding.reasons))


def _comparison(db: Database, model: str) -> ShadowComparison:
    """With the live model's own verdict: a hold by the station says nothing of either model."""
    counts, differences = Counter[tuple[str, str]](), []
    sql = "SELECT sequence, s.verdict, reasons, r.verdict FROM shadows AS s JOIN runs AS r USING (sequence)"
    for sequence, verdict, why, live in db.rows(f"{sql} WHERE s.model = ? ORDER BY sequence", model):
        live = own_verdict(result_for(db, sequence)) if live == "review" else live
        counts[live, verdict] += 1
        if live != verdict:
            differences.append((sequence, verdict, json.loads(why)))
    return ShadowComparison(model, [(*pair, count) for pair, count in sorted(counts.items())], differences)


def comparisons(db: Database) -> list[ShadowComparison]:
    return [_comparison(db, model) for (model,) in db.rows("SELECT DISTINCT model FROM shadows")]
