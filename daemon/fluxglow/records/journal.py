"""A part's way through the records: accepted, its images stored, and then exactly one result."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath

from pydantic import TypeAdapter

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import PICTURE_ELSEWHERE
from fluxglow.domain.disposition import is_conclusive
from fluxglow.domain.events import TriggeredVerdict
from fluxglow.domain.identity import Identity, part_key, skeleton
from fluxglow.domain.result import Result
from fluxglow.domain.source import Part, Shot
from fluxglow.records.causes import is_panel, oversight_of, would_pass
from fluxglow.records.database import Database, chain
from fluxglow.records.dispositions import add_suspicion, reconsider
from fluxglow.records.events import StoredEvents
from fluxglow.records.logbook import Note
from fluxglow.records.parts import last_run_of, note_tails
from fluxglow.runtime.files import write_atomic

DIGEST_CHARS = 32  # 128 bits of a picture's hash tell it from every other
MODEL_CHARS = 12  # of a model's hash, as people see it. The migration to format 3 keeps as many
_PICTURES = TypeAdapter(dict[str, int])


def _stem(shot: Shot) -> Path:
    """Where its image goes, below the state folder. Nothing in it comes from a user."""
    return Path("images", shot.part.time[:10], f"{shot.part.id}-{shot.view}")


def sidecars_of(image: Path) -> Path:
    """The folder for the files that came with an image."""
    return image.with_name(f"{image.stem}-sidecars")


def accept(
    db: Database,
    shot: Shot,
    plc_trigger: int | None,
    plc_address: str | None = None,
    taken: str | None = None,
) -> None:
    part = shot.part
    with db.transaction():
        db.write(
            """INSERT INTO parts (id, time, part, recipe, folder, plc_trigger, plc_address, key)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
            plc_trigger = coalesce(excluded.plc_trigger, plc_trigger),
            plc_address = coalesce(excluded.plc_address, plc_address)""",
            *(part.id, part.time, part.part, part.recipe, part.folder),
            *(plc_trigger, plc_address, part_key(part.part)),
        )
        db.write(
            "INSERT INTO shots (ticket, part_id, view, plc_trigger, name, taken) VALUES (?, ?, ?, ?, ?, ?)",
            *(shot.ticket, part.id, shot.view, plc_trigger, shot.name, taken),
        )
        db.notes.append(Note(run=part.id, part=part.part, views=1))


def _shots(db: Database, where: str, *values: object) -> list[Shot]:
    sql = f"""SELECT id, time, part, recipe, folder, ticket, view, name, doubt
        FROM parts CROSS JOIN shots ON part_id = id WHERE {where} ORDER BY +shots.rowid"""
    return [
        Shot(row[5], Part(*row[:5]), row[6], row[7], row[8] and Cause.model_validate_json(row[8]))
        for row in db.rows(sql, *values)
    ]


def shot_for(db: Database, ticket: str) -> Shot | None:
    where = "id = (SELECT part_id FROM shots WHERE ticket = ?1) AND ticket = ?1"
    return next(iter(_shots(db, where, ticket)), None)


def latest_shots(db: Database, part: str) -> list[Shot]:
    """Those of the part's last result in each folder, and any that are in hand."""
    ids = """SELECT id FROM parts WHERE sequence IS NULL AND key = ?1 UNION ALL
        SELECT id FROM results WHERE sequence IN (SELECT max(sequence) FROM (
            SELECT sequence, folder FROM runs WHERE part = ?1 ORDER BY time DESC LIMIT 20) GROUP BY folder)"""
    return _shots(db, f"id IN ({ids})", part_key(part))


def is_in_hand(db: Database, part: str) -> bool:
    """A part with that id has been accepted, and has no result yet."""
    return bool(db.value("SELECT 1 FROM parts WHERE sequence IS NULL AND key = ?", part_key(part)))


def unfinished(db: Database) -> list[Shot]:
    return _shots(db, "sequence IS NULL")


def shots_triggered_as(db: Database, plc_trigger: int, waiting: Iterable[int]) -> list[Shot]:
    """Among the parts that have no result yet, or one of the `waiting` sequence numbers."""
    ids = f"""SELECT id FROM parts WHERE sequence IS NULL
        UNION ALL SELECT id FROM results WHERE sequence IN ({", ".join(map(str, waiting))})"""
    return _shots(db, f"id IN ({ids}) AND shots.plc_trigger = ?", plc_trigger)


def note_doubt(db: Database, shot: Shot, doubt: Cause) -> None:
    db.write("UPDATE shots SET doubt = ? WHERE ticket = ?", doubt.model_dump_json(), shot.ticket)


def store_image(db: Database, shot: Shot, data: bytes | None) -> Path | None:
    # The doubt goes first: an image found on disk after a crash is trusted unless one stands beside it.
    if shot.doubt:
        note_doubt(db, shot, shot.doubt)
    if data is None:
        return None
    suffix = PurePath(shot.name).suffix.lower()
    path = _stem(shot).with_suffix(suffix if re.fullmatch(r"\.[a-z0-9]{1,5}", suffix) else ".bin")
    db.require_in_place()
    write_atomic(db.state_dir / path, data)
    return path


def store_sidecar(db: Database, shot: Shot, name: str, data: bytes) -> None:
    write_atomic(sidecars_of(db.state_dir / _stem(shot)) / name, data)


def stored_image(db: Database, shot: Shot) -> Path | None:
    """The image of an unfinished shot, if it reached the disk."""
    stem = db.state_dir / _stem(shot)
    return next(stem.parent.glob(f"{stem.name}.*"), None)


def doubts_on(db: Database, part_id: str) -> dict[int, Cause]:
    """By view, why an image may show another part, or is lacking."""
    return {shot.view: shot.doubt for shot in _shots(db, "id = ?", part_id) if shot.doubt}


def count_recovery(db: Database, shot: Shot) -> int:
    """How many starts, with this one, have found the shot unfinished."""
    sql = "UPDATE shots SET recoveries = recoveries + 1 WHERE ticket = ? RETURNING recoveries"
    return int(db.write(sql, shot.ticket))


def accepted_after(db: Database, later_id: str, earlier_id: str) -> bool:
    sql = "SELECT (SELECT rowid FROM parts WHERE id = ?) > (SELECT rowid FROM parts WHERE id = ?)"
    return bool(db.value(sql, later_id, earlier_id))


def note_pictures(db: Database, part: str, views: Mapping[str, int]) -> None:
    """`views` are by digest."""
    for digest, view in views.items():
        db.write("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?)", digest, part, view)


def first_seen(db: Database, digest: str) -> tuple[str, int] | None:
    """The id of the part, and the view, that a picture was first recorded as."""
    found = db.rows("SELECT part, view FROM pictures WHERE digest = ?", digest[:DIGEST_CHARS])
    return (found[0][0], found[0][1]) if found else None


def _add_run(db: Database, result: Result, continues: int | None) -> None:
    panel = is_panel(result)
    last = None if panel else continues or last_run_of(db, Identity.of(result))
    first = db.value("SELECT first FROM runs WHERE sequence = ? AND NOT panel", last) or result.sequence
    db.write(
        """INSERT INTO runs
        (sequence, first, part, skeleton, folder, time, verdict, panel, conclusive, recipe, lot,
        model, oversight, would_pass) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        *(result.sequence, first, part_key(result.part), skeleton(result.part), result.folder),
        *(result.time, result.verdict, panel, is_conclusive(result)),
        *(result.part_number, result.lot and part_key(result.lot)),
        *(result.model.sha256[:MODEL_CHARS], None if panel else oversight_of(result), would_pass(result)),
    )
    note_tails(db, result.part)
    for code in () if panel else {cause.code for cause in result.causes}:
        db.write("INSERT INTO cause_tallies VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", code)


def conclude(
    db: Database,
    result: Result,
    paths: Mapping[int, Path],
    pictures: Mapping[str, int] | None = None,
    *,
    continues: int | None = None,
) -> None:
    """Record a result and all that follows from it, inside the transaction that chose its sequence number.

    `pictures` gives the view of each digest. `continues` is an earlier run of the part, where ids are reused.
    """
    json, sequence = result.model_dump_json(), result.sequence
    previous = db.value("SELECT digest FROM results WHERE sequence = ?", sequence - 1) or ""
    db.write(
        "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(sequence, result.id, result.time, result.part, result.verdict, json, chain(previous, json)),
    )
    sql = "UPDATE parts SET sequence = ? WHERE id = ? RETURNING plc_trigger, plc_address"
    trigger, address = next(iter(db.rows(sql, sequence, result.id)), (None, None))
    for view, path in paths.items():
        db.write("UPDATE shots SET path = ? WHERE part_id = ? AND view = ?", str(path), result.id, view)
    _add_run(db, result, continues)
    pictures = {digest[:DIGEST_CHARS]: view for digest, view in (pictures or {}).items()}
    db.write(
        "UPDATE runs SET pictures = ? WHERE sequence = ?", _PICTURES.dump_json(pictures).decode(), sequence
    )
    # Another station may have told of a picture while this part was in hand.
    elsewhere = next(filter(None, (first_seen(db, digest) for digest in pictures)), None)
    note_pictures(db, result.part, pictures)
    events = StoredEvents(db)
    events.append("result", sequence, json)
    if trigger:
        told = TriggeredVerdict(
            trigger_id=trigger, sequence=sequence, verdict=result.verdict, part=result.part, address=address
        )
        events.append("verdict", sequence, told.model_dump_json())
    if elsewhere and not is_panel(result):
        add_suspicion(db, sequence, PICTURE_ELSEWHERE(other=elsewhere[0]))
    note = Note(result=result.id, part=result.part, views=max(len(result.images), 1), pictures=pictures)
    if is_panel(result):
        db.notes.append(note.model_copy(update={"panel": True}))
        return
    reconsider(db, result, note)
