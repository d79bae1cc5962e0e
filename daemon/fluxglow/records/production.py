"""What was run in a shift, a day or a lot. The cost grows with that, and not with the size of the records."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, get_args

from fluxglow.domain.causes import BLIND_LOOK, NOT_QUALIFIED
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.result import Result, Verdict
from fluxglow.records.blind import awaits_look
from fluxglow.records.database import Database
from fluxglow.records.search import Query, matching_sql, results_where

BATCH = 100  # results in memory at once
_LISTED = "SELECT value FROM json_each(?)"
_ASSISTED = f"[{NOT_QUALIFIED().model_dump_json()}]"


class RunSummary(NamedTuple):
    sequence: int
    first: int  # the sequence number of its part's first run, which names the part
    time: str
    verdict: Verdict
    disposition: Disposition  # its part's, now
    part_number: str  # empty with no recipe
    lot: str  # as `part_key` folds it
    would_pass: bool  # it passed, or is held only so that an inspector may check the machine
    has_indications: bool
    hidden: bool  # it waits for a blind look, so nothing else here tells what the machine made of it
    holds: dict[str, str]  # the sentences of what held it, then or later, by their causes' codes


def part_counts(db: Database, query: Query) -> dict[str, int]:
    """The parts that have a matching run, by their disposition now."""
    matching, values = matching_sql(db, query)
    sql = f"SELECT disposition, count(DISTINCT first) FROM runs WHERE sequence IN ({matching}) GROUP BY 1"
    return dict.fromkeys(get_args(Disposition), 0) | dict(map(tuple, db.rows(sql, *values)))


def parts_of_recipe(db: Database, part_number: str, limit: int, *, decided: bool) -> list[int]:
    """Each part's last run, or last decided one, among that part number's latest runs. Newest first."""
    sql = """SELECT max(sequence) FROM (SELECT sequence, first FROM runs INDEXED BY runs_by_part_number
            WHERE recipe = ? AND NOT panel ORDER BY sequence DESC LIMIT ?) AS lately
        WHERE NOT ? OR EXISTS (SELECT 1 FROM decisions WHERE sequence = lately.sequence)
        GROUP BY first ORDER BY 1 DESC"""
    return [row[0] for row in db.rows(sql, part_number, limit, decided)]


@lru_cache(64)
def _sentences(causes: str | None) -> dict[str, str]:
    return {cause["code"]: cause["text"] for cause in json.loads(causes or "[]")}


def run_summaries(db: Database, query: Query, limit: int) -> list[RunSummary]:
    """Of the latest matches, oldest first."""
    matching, values = matching_sql(db, query)
    # Most results are of sound parts, and are never parsed: their empty list of indications is found as
    # text, and one that is held in assisted running has that as its only cause.
    sql = f"""SELECT sequence, first, runs.time, runs.verdict, disposition,
            ifnull(recipe, ''), ifnull(lot, ''), would_pass, NOT instr(json, '"indications":[]'),
            CASE WHEN runs.verdict != 'review' THEN NULL WHEN would_pass AND oversight = 'assisted' THEN ?
                ELSE ifnull(causes, json_extract(json, '$.causes')) END,
            (SELECT group_concat(cause) FROM suspicions WHERE sequence = runs.sequence
                AND (runs.verdict = 'pass' OR EXISTS (SELECT 1 FROM decisions WHERE sequence = runs.sequence
                    AND json_extract(decisions.json, '$.disposition') = 'accept')))
        FROM runs JOIN results USING (sequence)
        WHERE sequence IN ({matching} ORDER BY +sequence DESC LIMIT ?) ORDER BY sequence"""
    summaries = []
    for *fields, own, later in db.rows(sql, _ASSISTED, *values, limit):
        run = RunSummary._make([*fields, False, _sentences(own) | _sentences(later and f"[{later}]")])
        summaries.append(_as_shown(db, run) if BLIND_LOOK.code in run.holds else run)
    return summaries


def _as_shown(db: Database, run: RunSummary) -> RunSummary:
    if awaits_look(db, run.sequence):
        holds = {BLIND_LOOK.code: run.holds[BLIND_LOOK.code]}
        return run._replace(hidden=True, would_pass=False, has_indications=False, holds=holds)
    if not run.would_pass:  # it would have been held anyway
        del run.holds[BLIND_LOOK.code]
    return run


def results_numbered(db: Database, sequences: list[int]) -> list[Result]:
    """Oldest first."""
    return results_where(db, f"sequence IN ({_LISTED}) ORDER BY sequence", json.dumps(sequences))


def results_to_map(db: Database, sequences: list[int]) -> Iterator[Result]:
    """Oldest first, and without the scenes of views that show nothing, whose outlines are slow to read."""
    shown = "SELECT json_extract(value, '$.view') FROM json_each(json_extract(results.json, '$.indications'))"
    sql = f"""SELECT json_set(results.json, '$.scenes', (SELECT json_group_array(json(value))
            FROM json_each(json_extract(results.json, '$.scenes'))
            WHERE json_extract(value, '$.view') IN ({shown})))
        FROM results WHERE sequence IN ({_LISTED}) ORDER BY sequence"""
    for start in range(0, len(sequences), BATCH):
        yield from (
            Result.model_validate_json(row[0])
            for row in db.rows(sql, json.dumps(sequences[start : start + BATCH]))
        )
