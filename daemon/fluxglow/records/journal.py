"""A part's way through the records: accepted, its images stored, and then exactly one result."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from fluxglow.domain.result import Result
from fluxglow.files import write_atomic
from fluxglow.records import outbox
from fluxglow.records.database import Database, chain


@dataclass(frozen=True)
class Part:
    id: str
    time: str
    part: str
    recipe: str | None  # its SHA-256


@dataclass(frozen=True)
class Shot:
    """One view of an accepted part."""

    ticket: str
    part: Part
    view: int
    name: str = ""
    doubt: str | None = None

    @property
    def stem(self) -> Path:
        """Where its image goes, below the state folder. Nothing in it comes from a user."""
        return Path("images", self.part.time[:10], f"{self.part.id}-{self.view}")


def accept(db: Database, shot: Shot, plc_trigger: int | None) -> None:
    part = shot.part
    with db.transaction():
        db.write(
            """INSERT INTO parts (id, time, part, recipe, plc_trigger) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET plc_trigger = coalesce(excluded.plc_trigger, plc_trigger)""",
            *(part.id, part.time, part.part, part.recipe, plc_trigger),
        )
        db.write(
            "INSERT INTO shots (ticket, part_id, view, plc_trigger, name) VALUES (?, ?, ?, ?, ?)",
            *(shot.ticket, part.id, shot.view, plc_trigger, shot.name),
        )


def _shots(db: Database, where: str, *values: object) -> list[Shot]:
    sql = f"""SELECT id, time, part, recipe, ticket, view, name, doubt
        FROM parts JOIN shots ON part_id = id WHERE {where} ORDER BY time, shots.rowid"""
    return [Shot(row[4], Part(*row[:4]), *row[5:]) for row in db.rows(sql, *values)]


def shot_for(db: Database, ticket: str) -> Shot | None:
    return next(iter(_shots(db, "ticket = ?", ticket)), None)


def unfinished(db: Database) -> list[Shot]:
    return _shots(db, "sequence IS NULL")


def store_image(db: Database, shot: Shot, data: bytes | None) -> Path | None:
    # The doubt goes first: an image found on disk after a crash is trusted unless one stands beside it.
    if shot.doubt:
        db.write("UPDATE shots SET doubt = ? WHERE ticket = ?", shot.doubt, shot.ticket)
    if data is None:
        return None
    suffix = PurePath(shot.name).suffix.lower()
    path = shot.stem.with_suffix(suffix if re.fullmatch(r"\.[a-z0-9]{1,5}", suffix) else ".bin")
    write_atomic(db.state_dir / path, data)
    return path


def stored_image(db: Database, shot: Shot) -> Path | None:
    """The image of an unfinished shot, if it reached the disk."""
    return next((db.state_dir / shot.stem.parent).glob(f"{shot.stem.name}.*"), None)


def doubts_on(db: Database, part_id: str) -> dict[int, str]:
    """By view, why an image may show another part, or is lacking."""
    sql = "SELECT view, doubt FROM shots WHERE part_id = ? AND doubt IS NOT NULL"
    return {row["view"]: row["doubt"] for row in db.rows(sql, part_id)}


def count_recovery(db: Database, shot: Shot) -> int:
    """How many starts, with this one, have found the shot unfinished."""
    sql = "UPDATE shots SET recoveries = recoveries + 1 WHERE ticket = ? RETURNING recoveries"
    return int(db.value(sql, shot.ticket))


def accepted_after(db: Database, later_id: str, earlier_id: str) -> bool:
    sql = "SELECT (SELECT rowid FROM parts WHERE id = ?) > (SELECT rowid FROM parts WHERE id = ?)"
    return bool(db.value(sql, later_id, earlier_id))


def last_sequence(db: Database) -> int:
    return int(db.value("SELECT max(sequence) FROM results") or 0)


def conclude(db: Database, result: Result, paths: dict[int, Path]) -> None:
    """Record and queue a result, inside the transaction that chose its sequence number."""
    json = result.model_dump_json()
    previous = db.value("SELECT digest FROM results WHERE sequence = ?", result.sequence - 1) or ""
    db.write(
        "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(result.sequence, result.id, result.time, result.part, result.verdict, json, chain(previous, json)),
    )
    db.write("UPDATE parts SET sequence = ? WHERE id = ?", result.sequence, result.id)
    for view, path in paths.items():
        db.write("UPDATE shots SET path = ? WHERE part_id = ? AND view = ?", str(path), result.id, view)
    outbox.post(db, "result", result.sequence, json)
