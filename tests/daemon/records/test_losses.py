"""What the logbook gives back to a database that has been put back."""

import hashlib
import shutil
from contextlib import closing

import pytest

from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.commands import new_command
from fluxglow.domain.decision import Proposal
from fluxglow.domain.events import BROKER, PLC
from fluxglow.domain.identity import Identity
from fluxglow.domain.source import Part, Shot
from fluxglow.domain.system_check import Clearance
from fluxglow.records import journal
from fluxglow.records.archive import keep
from fluxglow.records.changes import Recipes, SetupRevision, add_revision
from fluxglow.records.database import DATABASE, Database
from fluxglow.records.decisions import decide
from fluxglow.records.dispositions import clear, current_disposition, disposition_at, replay_events, suspect
from fluxglow.records.epochs import current_epoch, open_gap
from fluxglow.records.events import StoredEvents
from fluxglow.records.logbook import LOGBOOK
from fluxglow.records.losses import catch_up
from fluxglow.records.parts import objection_to
from fluxglow.records.reconcile import hold_unknown, reconcile
from fluxglow.records.search import image_paths, last_sequence, result_for
from fluxglow.station.causes import SHORTER_THAN_USUAL


@pytest.fixture(autouse=True)
def in_service(db, mfl_model):
    keep(db.state_dir, "model", data := mfl_model.read_bytes())
    model, none = hashlib.sha256(data).hexdigest(), Recipes(default=None, hashes={})
    add_revision(db, SetupRevision(model=model, recipes=none, model_file=model, recipe_files=none))


@pytest.fixture
def put_back(db):
    """Call it to make a backup, and call what it gives to get the database as it then was."""

    def back_up():
        db.copy_to(db.state_dir / "copy")

        def restore():
            db.close()
            shutil.copy(db.state_dir / "copy", db.state_dir / DATABASE)
            return closing(Database(db.state_dir, write=True, ids_reused=db.ids_reused))

        return restore

    return back_up


def start(db):
    with db.transaction():
        return hold_unknown(db, catch_up(db), "line-1")


def dump(db):
    """But for the name of its last transaction, and what has been said again."""
    tables = ("results", "runs", "parts", "shots", "decisions", "suspicions", "review_queue", "tallies")
    return {table: list(map(tuple, db.rows(f"SELECT * FROM {table}"))) for table in (*tables, "pictures")}


def test_a_transaction_that_a_crash_cut_off_is_finished(db, record, put_back):
    record(plc_trigger=1)
    restore, epoch = put_back(), current_epoch(db)
    decide(db, Proposal(result="id-1", inspector="ada", disposition="reject", marks=[]))
    with restore() as old:
        assert start(old) == [] and disposition_at(old, 1) == "rejected"
        assert StoredEvents(old).pending(PLC) and current_epoch(old) == epoch


@pytest.mark.parametrize("ids_reused", [False, True])
def test_everything_comes_back_past_a_torn_entry_however_often(db, record, put_back, ids_reused):
    db.ids_reused = ids_reused
    record(plc_trigger=1)
    restore, epoch = put_back(), current_epoch(db)
    with (db.state_dir / LOGBOOK).open("ab") as torn:
        torn.write(b'\n0123{"after":"\0\0\0')
    image = record(verdict="fail")
    record()
    suspect(db, {3: SUSPECT(result=3)})
    decide(db, Proposal(result="id-1", inspector="ada", disposition="reject", marks=[]))
    journal.accept(db, Shot("ticket", Part("in hand", "2027-01-04T09:30:00.000Z", "B", None), 1), None)
    events = StoredEvents(db)
    events.ack(BROKER, *(event.number for event in events.pending(BROKER)))
    before = dump(db)
    for _ in range(2):
        with restore() as old:
            assert start(old) == [] and dump(old) == before
            assert image_paths(old, result_for(old, 2)) == {1: image}
            assert current_epoch(old).id != epoch.id and not StoredEvents(old).pending(PLC)
            told = {
                event.payload.count('"accepted","previous"') for event in StoredEvents(old).pending(BROKER)
            }
            assert told == {0}


def test_a_database_that_is_deleted_comes_back(db, record):
    record(verdict="fail")
    record()
    before = dump(db)
    db.close()
    for path in db.state_dir.glob(f"{DATABASE}*"):
        path.unlink()
    with closing(Database(db.state_dir, write=True)) as new:
        assert start(new) == [] and dump(new) == before


@pytest.mark.parametrize("ids_reused", [False, True])
def test_if_an_entry_is_damaged_every_part_of_the_lost_time_is_held(db, record, put_back, ids_reused):
    db.ids_reused = ids_reused
    record()
    record()
    restore = put_back()
    record(part="new", verdict="fail")
    decide(db, Proposal(result="id-2", inspector="ada", disposition="reject", marks=[]))
    logbook = db.state_dir / LOGBOOK
    logbook.write_bytes(logbook.read_bytes().replace(b'"fail"', b'"pass"'))
    with restore() as old:
        assert start(old) == ["new", "SN-2"] and start(old) == [] and last_sequence(old) == 4
        assert [current_disposition(old, each) for each in ("SN-1", "SN-2", "new")] == [
            "accepted",
            *["held"] * 2,
        ]
        unsent = StoredEvents(old).unsent_dispositions()[BROKER]
        assert ['"disposition":"held"' in event.payload for event in unsent] == [False, True, True]


def test_reconciling_holds_whatever_an_id_may_name(db, record):
    record(part="SN-0042")
    record(part="other", verdict="review")
    events = StoredEvents(db)
    events.ack(BROKER, *(event.number for event in events.pending(BROKER)))
    (db.state_dir / LOGBOOK).unlink()
    start(db)
    assert {event.sequence for event in events.pending(BROKER)} == {1, 2}
    reconcile(db, new_command("reconcile", {"operator": "ada", "reason": "r", "hold": ["sn 42"]}), "line-1")
    assert current_disposition(db, "SN-0042") == "held"
    assert objection_to(db, Identity.named("SN-42", "a part number that the records lack"))


@pytest.mark.parametrize("loss", ["logbook", "seal"])
def test_with_a_gap_no_old_acceptance_is_vouched_for(db, record, loss, monkeypatch):
    monkeypatch.setattr("fluxglow.records.reconcile.RECALLED_AT_A_GAP", 1)
    record()
    record()
    events = StoredEvents(db)
    events.ack(BROKER, *(event.number for event in events.pending(BROKER)))
    for path in db.state_dir.glob(f"{loss}*"):
        path.unlink()
    start(db)
    assert open_gap(db) is not None
    assert [disposition_at(db, each) for each in (1, 2)] == ["accepted", "held"]
    assert current_disposition(db, "SN-1") == "held"
    replay_events(db, BROKER, 1, 2)
    assert not [event for event in events.pending(BROKER) if '"disposition":"accepted"' in event.payload]


def test_records_that_are_deleted_with_their_logbook_leave_a_gap(db, record):
    record(verdict="fail")
    db.close()
    for name in (DATABASE, LOGBOOK):
        (db.state_dir / name).unlink()
    with closing(Database(db.state_dir, write=True)) as empty:
        start(empty)
        assert open_gap(empty) is not None


def test_a_clearance_answers_no_later_suspicion(db, record):
    record()
    suspect(db, {1: SHORTER_THAN_USUAL(samples=1, usual=2)})
    clear(db, Clearance(operator="ada", reason="a short tube", results="1"))
    suspect(db, {1: SHORTER_THAN_USUAL(samples=1, usual=3)})
    assert disposition_at(db, 1) == "accepted"
    suspect(db, {1: SUSPECT(result=1)})
    assert disposition_at(db, 1) == "held"
