"""The process facts that came with a run. They are on disk before its result, so a crash loses none."""

from fluxglow.domain.process import ProcessFacts
from fluxglow.records.database import Database

RECENT_PARTS = 20  # a line that has given facts with none of so many has stopped giving them


def add_facts(db: Database, part_id: str, facts: ProcessFacts) -> None:
    db.write("INSERT OR IGNORE INTO process_facts VALUES (?, ?)", part_id, facts.model_dump_json())


def facts_of(db: Database, part_id: str) -> list[ProcessFacts]:
    rows = db.rows("SELECT json FROM process_facts WHERE part_id = ? ORDER BY rowid", part_id)
    return [ProcessFacts.model_validate_json(row[0]) for row in rows]


def facts_are_usual(db: Database) -> bool:
    recent = "SELECT id FROM parts ORDER BY rowid DESC LIMIT ?"
    return bool(db.value(f"SELECT 1 FROM process_facts WHERE part_id IN ({recent})", RECENT_PARTS))


def picture_times(db: Database, part_id: str) -> list[str]:
    sql = "SELECT ifnull(taken, time) FROM parts JOIN shots ON part_id = id WHERE id = ?"
    return [row[0] for row in db.rows(sql, part_id)]
