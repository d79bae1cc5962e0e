"""One history for each part, across the stations of a broker."""

import json
import shutil
from contextlib import closing

import pytest

from fluxglow.acceptance.recipe import parse_recipe
from fluxglow.connectors.peers.exchange import LATE_S, Exchange
from fluxglow.domain.decision import Proposal
from fluxglow.domain.history import HistoryPage, PeerFinding, PeerPictures
from fluxglow.domain.identity import Identity
from fluxglow.domain.source import Part, Shot
from fluxglow.domain.system_check import Clearance
from fluxglow.records import journal
from fluxglow.records.archive import keep
from fluxglow.records.database import Database
from fluxglow.records.decisions import DecisionError, decide
from fluxglow.records.dispositions import clear, current_disposition, suspect
from fluxglow.records.parts import objection_to, to_be_shown
from fluxglow.records.peers import StoredHistory, recalled_parts
from fluxglow.records.review import waiting
from fluxglow.station.causes import NO_SYSTEM_CHECK
from tests.daemon.console.support import indication
from tests.support.broker import wait_for
from tests.support.fixtures import ROOT, make_result


def await_retained(plant, count):
    """A station that stops gives the broker only a moment to take its findings."""
    wait_for(lambda: any(len(each["findings"]) == count for each in plant.heard("findings")))


def test_a_part_is_held_for_what_a_station_that_has_stopped_found_while_this_one_was_down(
    station, plant, cli, mfl_model, sound_scan, flawed_scan
):
    one, two = (station(mfl_model, station={"name": name}) for name in ("line-1", "line-2"))
    assert two.start().inspect("SN-1", sound_scan).verdict == "pass"
    assert "history  shared with" in cli("check", "--config", two.config).stdout
    two.stop()
    failed = one.start().inspect("SN-1", flawed_scan)
    one.inspect("SN-2", flawed_scan)
    await_retained(plant, 2)
    one.stop()
    two.start()
    recall = plant.await_one("disposition", station="line-2", disposition="held", previous="accepted")
    assert recall["why"]["text"] == f"line-1 failed this part in its result 1: {failed.reasons[0]}"
    assert plant.await_one("alarm", code="recalled")["parts"] == ["SN-1"]
    assert [cause.code for cause in two.inspect("sn-2", sound_scan).causes] == ["found_elsewhere"]
    assert two.inspect("SN-3", sound_scan).verdict == "pass"
    assert "yet to hear all that line-1 found" in plant.await_one("alarm", code="history")["message"]
    one.start()
    plant.await_one("alarm", code="history", active=False)


def test_a_station_that_has_lost_its_records_learns_its_own_findings_from_the_broker(
    station, plant, mfl_model, sound_scan, flawed_scan
):
    daemon = station(mfl_model).start()
    daemon.inspect("SN-1", flawed_scan)
    await_retained(plant, 1)
    daemon.stop()
    shutil.rmtree(daemon.state)
    daemon.start()
    wait_for(lambda: daemon.query("SELECT 1 FROM peer_findings"))
    assert "has since lost that record" in daemon.inspect("SN-1", sound_scan).reasons[0]


@pytest.mark.parametrize("released", [True, False], ids=["the ACL of 0.2", "today's ACL"])
def test_a_station_that_its_broker_keeps_from_the_others_works_and_says_so(
    released, tmp_path, broker, station, cli, mfl_model, sound_scan, flawed_scan
):
    lines = (ROOT / "deploy/mosquitto.acl").read_text().splitlines()
    kept = [line for line in lines if not (released and line.endswith(("/history", "/findings", "/ask")))]
    (tmp_path / "acl").write_text("\n".join(kept))
    broker.restart(f"acl_file {tmp_path / 'acl'}")
    one, two = (station(mfl_model, station={"name": n}, mqtt={"username": n}) for n in ("line-1", "line-2"))
    one.start().inspect("SN-1", flawed_scan)
    checked = cli("check", "--config", one.config).stdout
    assert ("ok    history  NOT shared" in checked) == released, checked
    wait_for(lambda: not one.unsent())
    if released:
        wait_for(lambda: "alarm history" in one.log and "allow them in its ACL" in one.log)
        assert one.inspect("SN-2", sound_scan).verdict == "pass"
    else:
        two.start().inspect("SN-1", sound_scan)
        wait_for(lambda: two.query("SELECT disposition FROM runs") == [("held",)])


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path, write=True)) as made:
        yield made


def record(db, sequence, pictures=None, **fields):
    result = make_result(sequence, **fields)
    journal.accept(db, Shot(result.id, Part(result.id, result.time, result.part, None), 1), None)
    with db.transaction():
        journal.conclude(db, result, {}, pictures)
    return result


def hear(db, name="a", **fields):
    finding = {"id": name, "kind": "failed", "sequence": 7, "part": "SN-1", "why": "a crack"} | fields
    StoredHistory(db).take([("line-9", HistoryPage(findings=[PeerFinding(**finding)]))], {})


def test_only_an_inspector_who_was_shown_a_recall_lifts_it(db):
    result = record(db, 1)
    accept = Proposal(result=result.id, inspector="ada", disposition="accept", marks=[], note="sound")
    hear(db, part="sn 01")
    suspect(db, {1: NO_SYSTEM_CHECK()})
    clear(db, Clearance(operator="op", reason="checked", results=["1"]))
    assert current_disposition(db, "SN-1") == "held" and waiting(db, 9) == [result]
    with pytest.raises(DecisionError, match="load the page again"):
        decide(db, accept)
    decide(db, accept.model_copy(update={"shown": to_be_shown(db, result)}))
    hear(db, part="sn 01")
    assert current_disposition(db, "SN-1") == "accepted"
    hear(db, "b", kind="rejected")
    assert current_disposition(db, "SN-1") == "held"


@pytest.mark.parametrize("check_fails_first", [True, False])
def test_clearing_a_suspect_part_does_not_lift_a_fail_under_a_near_spelling(db, check_fails_first):
    result = record(db, 1, part="SN-1")
    suspect(db, {1: NO_SYSTEM_CHECK()} if check_fails_first else {})
    record(db, 2, part="SN-1 (2)", verdict="fail")
    suspect(db, {1: NO_SYSTEM_CHECK()})
    clear(db, Clearance(operator="op", reason="checked", results=["1"]))
    assert current_disposition(db, "SN-1") == "held" and waiting(db, 9) == [result]
    shown = to_be_shown(db, result)
    assert recalled_parts(db) == ["SN-1"] and 2 in shown
    accept = {"inspector": "ada", "disposition": "accept", "marks": [], "note": "another part"}
    decide(db, Proposal(result=result.id, shown=shown, **accept))
    assert current_disposition(db, "SN-1") == "accepted" and not waiting(db, 9)


def test_a_stations_own_findings_that_it_still_has_hold_nothing_anew(db):
    result = record(db, 1, verdict="fail")
    said = {"result": result.id, "inspector": "ada", "marks": [], "note": "sound"}
    rejection = decide(db, Proposal(disposition="reject", **said))
    decide(db, Proposal(disposition="accept", supersedes=rejection.id, **said))
    for name in (result.id, rejection.id):
        hear(db, name, sequence=1)
    assert current_disposition(db, "SN-1") == "accepted"


def test_a_finding_holds_no_other_part_number_and_softens_no_rejection(db):
    recipe = {"part_number": "PN-1", "revision": "", "procedure": "", "sha256": ""}
    record(db, 1, recipe=recipe)
    record(db, 2, part="SN-2", verdict="fail")
    hear(db, part_number="PN-2")
    hear(db, "b", part="SN-2")
    assert [current_disposition(db, part) for part in ("SN-1", "SN-2")] == ["accepted", "rejected"]


def test_a_picture_that_is_heard_of_while_its_part_is_in_hand_does_not_release_it(db):
    StoredHistory(db).take([("line-9", HistoryPage(pictures=[PeerPictures(part="X", views={"ab": 1})]))], {})
    record(db, 1, {"ab": 1})
    assert current_disposition(db, "SN-1") == "held"


def test_where_ids_name_nests_no_finding_is_told_or_heeded(db):
    db.ids_reused = True
    record(db, 1, verdict="fail")
    record(db, 2)
    hear(db)
    assert current_disposition(db, "SN-1") == "accepted" and not StoredHistory(db).page("", 9999).findings


def test_a_long_history_comes_whole_in_small_pages_and_junk_changes_nothing(db, tmp_path):
    for sequence in range(1, 41):
        record(db, sequence, part=f"SN-{sequence}", verdict="fail")
    (tmp_path / "other").mkdir()
    with closing(Database(tmp_path / "other", write=True)) as other:
        ends = [Exchange(name, StoredHistory(each), 0, 1200) for name, each in (("a", db), ("b", other))]
        junk = [b"", b"[]", b"\xff", json.dumps({"findings": [{"part": "x" * 999}]}).encode()]
        ends[1].hear([(f"fluxglow/c/{level}", each) for each in junk for level in ("history", "ask")], 0)
        while said := [each for end in ends for each in end.due(1)]:
            assert all(len(each.payload) <= 1200 for each in said)
            for end in ends:
                end.hear([(each.topic, each.payload.encode()) for each in said], 1)
        assert other.value("SELECT count(*) FROM peer_findings") == 40
        assert ends[1].trouble(LATE_S + 2) is None


@pytest.mark.parametrize("serial", ["SN-42", "HPT42A", "42-XL"])
@pytest.mark.parametrize(
    "take",
    [
        *("{}_1", "{} v2", "{} - Kopie", "{}-retest", "{}.png", "{} 2", "Kopie von {}", "Copie (2) de {}"),
        *("\u526f\u672c{}", "retest_{}", "Copy of Kopie von {}_1"),
    ],
)
def test_a_second_take_is_held_at_any_station_whichever_name_failed(db, serial, take):
    def held(part):
        return objection_to(db, Identity.named(part)) is not None

    record(db, 1, part=f"A{serial}", verdict="fail")
    record(db, 2, part=take.format(f"B{serial}"), verdict="fail")
    hear(db, "c", part=f"C{serial}")
    hear(db, "d", part=take.format(f"D{serial}"))
    assert [held(each) for each in (take.format(f"A{serial}"), f"B{serial}")] == [True, True]
    assert [held(each) for each in (take.format(f"C{serial}"), f"D{serial}")] == [True, True]
    assert not any(held(line + other) for line in "ABCD" for other in ("SN-421", "HPT42B", "42-XS", "SN"))


def test_a_passed_part_that_was_wiped_is_held_under_another_name_and_at_another_station(db, tmp_path):
    recipe = parse_recipe(b'part_number = "P"\n[wipe]\nredevelop_minutes = 10\nmost = 1\n', tmp_path / "p")
    keep(db.state_dir, "recipe", recipe.source)
    passed = {"method": "fpi", "recipe": recipe.reference, "indications": [indication(verdict="pass")]}
    copy, result = record(db, 1, part="SN-1 (2)", **passed), record(db, 2, **passed)
    decide(db, Proposal(result=copy.id, inspector="bo", disposition="accept", marks=[{}]))
    wipe = {"disposition": "hold", "action": "wipe", "marks": [{"wiped": True}]}
    decide(db, Proposal(result=result.id, inspector="ada", **wipe))
    assert objection_to(db, Identity.named("SN-1 (3)")).code == "near_spelling"
    assert current_disposition(db, copy.part) == "held"
    history = StoredHistory(db)
    for told in (history.page("", 9999).findings, history.recent_findings(9)):
        assert [(each.part, each.kind, each.why) for each in told] == [("SN-1", "doubted", "ada wiped marks")]
