"""Are the records whole and unaltered?"""

import sqlite3
from collections.abc import Iterator

from pydantic import ValidationError

from fluxglow.domain.result import Result
from fluxglow.records.archive import Kind, archived, intact, qualification_intact
from fluxglow.records.database import Database, chain
from fluxglow.records.dispositions import Fates, disposition_at
from fluxglow.records.search import last_sequence
from fluxglow.runtime.progress import track


def _walk(db: Database, table: str) -> Iterator[sqlite3.Row]:
    at = 0
    while rows := db.rows(f"SELECT rowid AS at, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 500", at):
        yield from rows
        at = rows[-1]["at"]


def _chain_faults(db: Database, table: str, noun: str) -> Iterator[str]:
    at, digest = 0, ""
    for row in _walk(db, table):
        if row["at"] != at + 1:
            yield f"{noun} {at + 1} to {row['at'] - 1}: missing"
        elif row["digest"] != chain(digest, row["json"]):
            yield f"{noun} {row['at']}: altered since it was recorded"
        at, digest = row["at"], row["digest"]


def _image_faults(db: Database, result: Result) -> Iterator[str]:
    shots = {row["view"]: row for row in db.rows("SELECT * FROM shots WHERE part_id = ?", result.id)}
    for image in result.images:
        shot = shots.get(image.view)
        if image.sha256 is None or (shot and shot["pruned"] and result.verdict == "pass"):
            continue
        path = shot and shot["path"]
        if not path or not intact(db.state_dir / path, image.sha256):
            yield f"result {result.sequence}: image {path or image.view} is missing or altered"


def faults(db: Database) -> Iterator[str]:
    yield from (f"database: {row[0]}" for row in db.rows("PRAGMA integrity_check") if row[0] != "ok")
    yield from _chain_faults(db, "results", "result")
    yield from _chain_faults(db, "decisions", "decision")
    # The chain cannot show that its own end was cut off.
    for row in db.rows(
        "SELECT sequence FROM parts WHERE sequence > (SELECT ifnull(max(sequence), 0) FROM results)"
    ):
        yield f"result {row[0]}: missing"
    used: set[tuple[Kind, str]] = set()
    qualifications: set[str] = set()
    fate_of = Fates(db)
    for row in track(_walk(db, "results"), "Verifying", last_sequence(db)):
        try:
            result = Result.model_validate_json(row["json"])
        except ValidationError:
            yield f"result {row['sequence']}: unreadable"
            continue
        if any(row[key] != getattr(result, key) for key in ("sequence", "id", "time", "part", "verdict")):
            yield f"result {row['sequence']}: its columns disagree with its text"
        fate = fate_of(result)
        if (fate and fate.disposition) != disposition_at(db, result.sequence):
            yield f"result {result.sequence}: its disposition does not follow from its part's history"
        yield from _image_faults(db, result)
        if result.model.sha256:
            used.add(("model", result.model.sha256))
        if result.recipe:
            used.add(("recipe", result.recipe.sha256))
        if result.qualification:
            qualifications.add(result.qualification.id)
    for kind, sha256 in sorted(used):
        if not intact(archived(db.state_dir, kind, sha256), sha256):
            yield f"{kind} {sha256}: missing or altered"
    for name in sorted(qualifications):
        if not qualification_intact(db.state_dir, name):
            yield f"qualification {name}: missing or altered"
