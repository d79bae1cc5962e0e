import sqlite3

import pytest

from fluxglow.domain.decision import Proposal
from fluxglow.domain.events import BROKER, PLC
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.decisions import decide
from fluxglow.records.events import StoredEvents
from fluxglow.records.migrations import MIGRATIONS
from fluxglow.records.retention import prune
from fluxglow.records.search import Query, every, find, result_for
from fluxglow.records.verify import faults


def test_a_migration_keeps_the_records_and_a_copy_of_the_old_format(db, record):
    record(part="kept")
    later = [*MIGRATIONS, "ALTER TABLE parts ADD COLUMN lot TEXT"]
    assert Database(db.state_dir, steps=later).rows("SELECT lot FROM parts")  # in a reader's own copy
    assert result_for(Database(db.state_dir, write=True, steps=later), 1).part == "kept"
    with pytest.raises(RecordsError, match="newer than this version"):
        Database(db.state_dir, write=True)
    (db.state_dir / "old").mkdir()
    (db.state_dir / f"records.db.format{len(MIGRATIONS)}").rename(db.state_dir / "old" / "records.db")
    assert result_for(Database(db.state_dir / "old"), 1).part == "kept"


def test_a_failed_migration_changes_nothing(db, record):
    record()
    with pytest.raises(RecordsError, match="syntax"):
        Database(db.state_dir, write=True, steps=[*MIGRATIONS, "DROP TABLE owed; NONSENSE"])
    assert StoredEvents(Database(db.state_dir)).backlog(BROKER)[0] == 2


def test_results_cannot_be_changed_and_a_forced_change_shows(db, record):
    images = [record(verdict="fail") for _ in range(6)]
    with pytest.raises(sqlite3.IntegrityError, match="never changed"):
        db.write("UPDATE results SET verdict = 'pass'")
    assert list(faults(db)) == ["model 0: missing or altered"]

    db.rows("PRAGMA foreign_keys = OFF")
    db.write("DROP TRIGGER results_no_update")
    db.write("DROP TRIGGER results_no_delete")
    db.write("UPDATE results SET verdict = 'pass', json = replace(json, 'fail', 'pass') WHERE sequence = 1")
    db.write("UPDATE results SET verdict = 'pass' WHERE sequence = 2")
    db.write("DELETE FROM results WHERE sequence IN (3, 6)")
    images[4].write_bytes(b"another")
    found = "\n".join(faults(db))
    for fault in (
        "result 1: altered",
        "result 2: its columns",
        "3 to 3: missing",
        "result 5: image",
        "6: missing",
    ):
        assert fault in found


def test_retention_deletes_only_old_sent_passes_that_nobody_decided_on(db, record):
    images = {
        "old pass": record(),
        "fail": record(verdict="fail"),
        "review": record(verdict="review"),
        "unsent": record(),
        "decided": record(),
        "unknown to the PLC": record(plc_trigger=9),
        "recent": record(time="2027-03-01T00:00:00.000Z"),
        "after the last good check": record(),
    }
    decide(db, Proposal(result="id-5", inspector="ada", disposition="accept", marks=[]))
    events = StoredEvents(db)
    events.subscribe(BROKER, ["result"], print)
    events.subscribe(PLC, ["verdict"], print)
    events.ack(BROKER, *(event.number for event in events.pending(BROKER) if event.sequence != 4))
    assert not any(prune(db, before="2027-02-01", up_to=7))
    assert [name for name, path in images.items() if not path.exists()] == ["old pass"]
    assert not [fault for fault in faults(db) if fault.startswith("result")]


def test_search(db, record):
    for day, (part, verdict) in enumerate(
        [("SN-1", "pass"), ("sn-12", "fail"), ("SN%", "fail"), ("X' --", "pass")], 1
    ):
        record(part=part, verdict=verdict, time=f"2027-01-0{day}T00:00:00.000Z")
    for query, sequences in [
        (Query(), [1, 2, 3, 4]),
        (Query(part="SN-1"), [1, 2]),
        (Query(part="SN%"), [3]),
        (Query(part="x' "), [4]),
        (Query(part="sn", verdict="fail", since="2027-01-03"), [3]),
        (Query(until="2027-01-03", after_sequence=1), [2]),
        (Query(verdict="review"), []),
    ]:
        assert [result.sequence for result in every(db, query)] == sequences
        assert [result.sequence for result in find(db, query, 9)] == sequences[::-1]
    assert [result.sequence for result in find(db, Query(), 2, before=4)] == [3, 2]
