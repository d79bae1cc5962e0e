"""What the logbook gives back to a database that has been put back."""

import shutil
from contextlib import closing

import pytest

from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.decision import Proposal
from fluxglow.domain.events import PLC
from fluxglow.domain.source import Part, Shot
from fluxglow.domain.system_check import Clearance
from fluxglow.records import journal
from fluxglow.records.database import DATABASE, Database
from fluxglow.records.decisions import decide
from fluxglow.records.dispositions import clear, disposition_at, suspect
from fluxglow.records.events import StoredEvents
from fluxglow.records.logbook import LOGBOOK, Note, add_note
from fluxglow.records.losses import Losses, make_good
from fluxglow.records.seal import seal_of
from fluxglow.station.causes import SHORTER_THAN_USUAL


def copy_of(db, *, ids_reused=False):
    (folder := db.state_dir / "copy").mkdir()
    db.copy_to(folder / DATABASE)
    return closing(Database(folder, write=True, ids_reused=ids_reused))


def test_a_crash_between_a_note_and_its_result_loses_nothing(db, record):
    record(plc_trigger=1)
    journal.accept(db, Shot("ticket", Part("in hand", "2027-01-04T09:30:00.000Z", "B", None), 1), None)
    add_note(
        db.state_dir, Note(result="in hand", part="B", views=1, pictures={"digest": 1}, against="a crack")
    )
    assert make_good(db, db.state_dir) == Losses([], all_known=True)
    assert (journal.first_seen(db, "digest"), seal_of(db.state_dir)) == (None, None)
    assert StoredEvents(db).pending(PLC)


def test_a_fail_is_held_once_past_a_torn_note_and_old_verdicts_are_dropped(db, record):
    record(plc_trigger=1)
    with copy_of(db) as old:
        with (db.state_dir / LOGBOOK).open("ab") as torn:
            torn.write(b'\n{"result":"\0\0\0')
        record(verdict="fail")
        record()
        assert [make_good(old, db.state_dir).held for _ in range(2)] == [["SN-2"], []]
        assert seal_of(db.state_dir) and not StoredEvents(old).pending(PLC)


@pytest.mark.parametrize("ids_reused", [False, True])
def test_a_lost_rejection_holds_its_part(db, record, ids_reused):
    db.ids_reused = ids_reused
    record()
    with copy_of(db, ids_reused=ids_reused) as old:
        decide(db, Proposal(result="id-1", inspector="ada", disposition="reject", marks=[]))
        assert make_good(old, db.state_dir).held == ["SN-1"]
        assert not ids_reused or disposition_at(old, 1) == "held"


def test_a_backup_on_a_new_disk_is_known_to_be_without_its_logbook(db, record, tmp_path):
    record()
    shutil.move(db.state_dir / LOGBOOK, tmp_path / "gone")
    assert not make_good(db, db.state_dir).all_known


def test_a_clearance_answers_no_later_suspicion(db, record):
    record()
    suspect(db, {1: SHORTER_THAN_USUAL(samples=1, usual=2)})
    clear(db, Clearance(operator="ada", reason="a short tube", results="1"))
    suspect(db, {1: SHORTER_THAN_USUAL(samples=1, usual=3)})
    assert disposition_at(db, 1) == "accepted"
    suspect(db, {1: SUSPECT(result=1)})
    assert disposition_at(db, 1) == "held"
