"""What the logbook gives back to a database that has been put back."""

import hashlib
import shutil
from contextlib import closing

import pytest

from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.decision import Proposal
from fluxglow.domain.events import BROKER, PLC
from fluxglow.domain.source import Part, Shot
from fluxglow.domain.system_check import Clearance
from fluxglow.records import journal
from fluxglow.records.archive import keep
from fluxglow.records.changes import Recipes, SetupRevision, add_revision
from fluxglow.records.database import DATABASE, Database
from fluxglow.records.decisions import decide
from fluxglow.records.dispositions import clear, current_disposition, disposition_at, replay_events, suspect
from fluxglow.records.epochs import current_epoch
from fluxglow.records.events import StoredEvents
from fluxglow.records.logbook import LOGBOOK, Logbook, Note
from fluxglow.records.losses import Losses, find_losses
from fluxglow.records.reconcile import hold_unknown
from fluxglow.records.search import image_paths, result_for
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
        return hold_unknown(db, find_losses(db), "line-1")


def test_a_crash_between_a_note_and_its_result_loses_nothing(db, record):
    record(plc_trigger=1)
    journal.accept(db, Shot("ticket", Part("in hand", "2027-01-04T09:30:00.000Z", "B", None), 1), None)
    note, epoch = Note(result="in hand", part="B", views=1, pictures={"digest": 1}), current_epoch(db)
    Logbook(db.state_dir).append([note], (epoch.id, epoch.commits + 1))
    assert find_losses(db) == Losses([], put_back=False, gap=False)
    assert start(db) == [] and journal.first_seen(db, "digest") is None
    assert StoredEvents(db).pending(PLC) and current_epoch(db).id == epoch.id


def test_a_fail_comes_back_once_with_its_picture_past_a_torn_note(db, record, put_back):
    record(plc_trigger=1)
    restore, epoch = put_back(), current_epoch(db)
    with (db.state_dir / LOGBOOK).open("ab") as torn:
        torn.write(b'\n{"result":"\0\0\0')
    image = record(verdict="fail")
    record()
    with restore() as old:
        assert [start(old) for _ in range(2)] == [["SN-2", "SN-3"], []]
        again = result_for(old, 2)
        assert (again.verdict, image_paths(old, again)) == ("review", {1: image})
        assert (again.epoch_start, again.epoch != epoch.id) == (2, True)
        assert not StoredEvents(old).pending(PLC)


def test_only_a_lost_acceptance_can_be_cleared(db, record, put_back):
    restore = put_back()
    for verdict in ("pass", "review", "fail"):
        record(verdict=verdict)
    with restore() as old:
        start(old)
        assert [disposition_at(old, each) for each in (1, 2, 3)] == ["held"] * 3
        assert [row[0] for row in old.rows("SELECT sequence FROM runs WHERE suspect")] == [1]
        clear(old, Clearance(operator="ada", reason="the plant has its pass", results="1"))
        assert current_disposition(old, "SN-1") == "accepted"


@pytest.mark.parametrize("ids_reused", [False, True])
def test_a_lost_rejection_holds_its_part_and_no_old_acceptance_is_sent(db, record, put_back, ids_reused):
    db.ids_reused = ids_reused
    record()
    restore = put_back()
    decide(db, Proposal(result="id-1", inspector="ada", disposition="reject", marks=[]))
    with restore() as old:
        assert start(old) == ["SN-1"] and disposition_at(old, 1) == "held"
        unsent = StoredEvents(old).unsent_dispositions()[BROKER]
        assert ['"disposition":"held"' in event.payload for event in unsent] == [True]


@pytest.mark.parametrize("loss", ["logbook", "seal"])
def test_with_a_gap_no_old_acceptance_is_vouched_for(db, record, loss, monkeypatch):
    monkeypatch.setattr("fluxglow.records.reconcile.RECALLED_AT_A_GAP", 1)
    record()
    record()
    events = StoredEvents(db)
    events.ack(BROKER, *(event.number for event in events.pending(BROKER)))
    for path in db.state_dir.glob(f"{loss}*"):
        path.unlink()
    assert find_losses(db).gap
    start(db)
    assert [disposition_at(db, each) for each in (1, 2)] == ["accepted", "held"]
    assert current_disposition(db, "SN-1") == "held"
    replay_events(db, BROKER, 1, 2)
    assert not [event for event in events.pending(BROKER) if '"disposition":"accepted"' in event.payload]


def test_a_clearance_answers_no_later_suspicion(db, record):
    record()
    suspect(db, {1: SHORTER_THAN_USUAL(samples=1, usual=2)})
    clear(db, Clearance(operator="ada", reason="a short tube", results="1"))
    suspect(db, {1: SHORTER_THAN_USUAL(samples=1, usual=3)})
    assert disposition_at(db, 1) == "accepted"
    suspect(db, {1: SUSPECT(result=1)})
    assert disposition_at(db, 1) == "held"
