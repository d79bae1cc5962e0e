"""What was run in a shift, a day or a lot. The cost grows with that, and not with the size of the records."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, get_args

from fluxglow.domain.causes import BLIND_LOOK
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.result import Result, Verdict
from fluxglow.records.blind import awaits_look
from fluxglow.records.database import Database
from fluxglow.records.search import Query, matching_sql, results_where

BATCH = 100  # results in memory at once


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


def run_summaries(db: Database, query: Query, limit: int) -> list[RunSummary]:
    """Of the latest matches, oldest first."""
    matching, values = matching_sql(db, query)
    # To look for the empty list as text spares parsing the results of sound parts, which are most.
    sql = f"""SELECT sequence, first, runs.time, runs.verdict, disposition,
            ifnull(recipe, ''), ifnull(lot, ''), would_pass, NOT instr(json, '"indications":[]'),
            CASE WHEN runs.verdict = 'review' THEN ifnull(causes, json_extract(json, '$.causes')) END,
            (SELECT group_concat(cause) FROM suspicions WHERE sequence = runs.sequence
                AND (runs.verdict = 'pass' OR EXISTS (SELECT 1 FROM decisions WHERE sequence = runs.sequence
                    AND json_extract(decisions.json, '$.disposition') = 'accept')))
        FROM runs JOIN results USING (sequence)
        WHERE sequence IN ({matching} ORDER BY +sequence DESC LIMIT ?) ORDER BY sequence"""
    summaries = []
    for *fields, own, later in db.rows(sql, *values, limit):
        causes = (json.loads(own) if own else []) + (json.loads(f"[{later}]") if later else [])
        run = RunSummary._make([*fields, False, {cause["code"]: cause["text"] for cause in causes}])
        summaries.append(_as_shown(db, run) if BLIND_LOOK.code in run.holds else run)
    return summaries


def _as_shown(db: Database, run: RunSummary) -> RunSummary:
    if awaits_look(db, run.sequence):
        holds = {BLIND_LOOK.code: run.holds[BLIND_LOOK.code]}
        return run._replace(hidden=True, would_pass=False, has_indications=False, holds=holds)
    if not run.would_pass:  # it would have been held anyway
        del run.holds[BLIND_LOOK.code]
    return run


def results_numbered(db: Database, sequences: list[int]) -> Iterator[Result]:
    """`sequences` are in rising order."""
    left = iter(sequences)
    while batch := list(islice(left, BATCH)):
        yield from results_where(db, f"sequence IN ({', '.join('?' * len(batch))}) ORDER BY sequence", *batch)
