import csv
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from fluxglow.bundle.inspection import choose, in_order
from fluxglow.bundle.report import Report
from fluxglow.bundle.scans import RecordedScan, recorded_scans, runs_from
from fluxglow.bundle.sheet import gaps
from fluxglow.domain.causes import SUSPECT, UNUSABLE_IMAGE
from fluxglow.domain.disposition import prior_finding
from fluxglow.domain.errors import DataError
from fluxglow.domain.result import timestamp
from fluxglow.domain.tube_id import Place
from fluxglow.imaging.causes import COLUMNS_UNEXPLAINED, PASTE, READINGS_MISSING
from fluxglow.records.database import Database
from fluxglow.records.dispositions import suspect
from fluxglow.records.search import Query, every
from tests.support.pulls import BLOCKED, HX_1, JUMPED, LANDMARKS, LATE, enter, flaw, pull, rule, scene

LAST_YEAR = timestamp(datetime.now(UTC) - timedelta(days=365))


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path, write=True)) as database:
        yield database


def scans_of(source):
    if isinstance(source, Database):
        return list(recorded_scans(source, every(source, Query())))
    return [RecordedScan.model_validate_json(result.model_dump_json()) for result in source]


def report(source, earlier=None, until=None, **options):
    before = earlier and in_order(scans_of(earlier))
    return Report(choose(in_order(scans_of(source), until), earlier=before, **options), until)


def states(source, **options):
    return {tube.name: tube.state for tube in report(source, **options).tubes}


def only(source, **options):
    (tube,) = report(source, **options).tubes
    return tube


def test_gaps_are_found_on_square_and_triangular_pitches():
    square = {Place(row, column) for row in range(1, 6) for column in range(1, 6)}
    assert gaps([place for place in square if place.row != 3]) == {Place(3, c) for c in range(1, 6)}
    triangular = {place for place in square if sum(place) % 2 == 0}
    assert gaps(triangular - {Place(3, 3)}) == {Place(3, 3)}


def test_each_tube_gets_its_state():
    shown = [(), [flaw(20)], [flaw(40)], [flaw(60)], None, [JUMPED], [flaw(60), JUMPED], BLOCKED]
    pulls = [pull(f"R1C{column}", *found) for column, found in enumerate(shown, 1) if found is not None]
    expected = ["keep", "keep", "decide", "plug", "missing", "rescan", "plug", "restricted"]
    assert list(states(pulls).values()) == expected
    assert "700 of its 1200 mm" in report(pulls).tubes[-1].why


def test_a_file_that_was_cut_short_is_scanned_again_and_is_no_restricted_tube(db):
    result = enter(db, "R1C1", *BLOCKED, READINGS_MISSING(problem="is the file cut short?"))
    assert (only(db).state, only(db).why) == ("rescan", "spoiled pull: is the file cut short?")
    assert report(db).unsettled == 1
    rule(db, result, "accept")
    assert only(db).state == "restricted"


def test_the_report_names_an_unexplained_column_and_offers_the_client_no_table(db):
    table = 'columns = { readings = "Br_*", ignore = ["Temp"] }'
    unexplained = COLUMNS_UNEXPLAINED(columns="the column 'Temp'", table=table)
    refused = UNUSABLE_IMAGE(problem=f"the file has two series. {PASTE}: {table}")
    results = [enter(db, "R1C1", unexplained), enter(db, "R1C2", flaw(60), unexplained)]
    results += [enter(db, "R1C3", refused), enter(db, "R1C4", flaw(30), unexplained), enter(db, "R1C4")]
    for made in (report(db), report(results)):
        assert made.tubes[0].why == "spoiled pull: [columns] does not explain the column 'Temp'"
        assert made.tubes[1].why.endswith("a 60% pit")
        assert b"Br_*" not in made.page() + made.tube_table() + made.flaw_table()


def test_a_scanned_tube_that_the_list_lacks_is_warned_of():
    pulls = [pull("r1-c1-again"), pull("Stay-1"), pull("R10C2", flaw(60))]
    (warning,) = report(pulls, listed=["R01C01", "R01C02", "stay-1"]).warnings
    assert "not in the list of tubes: R10C02." in warning
    assert report(pulls).warnings == []


@pytest.mark.parametrize("by_name", [False, True])
def test_another_pull_mends_a_spoiled_one_but_does_not_undo_a_flaw(by_name):
    first = {"R1C1": JUMPED, "R1C2": flaw(60), "R1C3": flaw(40)}
    named = [(part, [found]) for part, found in first.items()] + [(f"{part}-again", []) for part in first]
    ordered = sorted(named, key=lambda each: f"{each[0]}.png") if by_name else named
    found = states([pull(part, *shown) for part, shown in ordered])
    assert found == {"R01C01": "keep", "R01C02": "plug", "R01C03": "decide"}


def test_a_rejection_of_the_first_run_stands_after_a_second(db):
    first, _ = enter(db, "R1C1"), enter(db, "R1C1")
    rule(db, first, "reject", note="a crack at the roll")
    assert (only(db).state, only(db).why) == ("plug", "rejected by ada: a crack at the roll")


def test_a_fail_is_overruled_only_where_the_records_say_so(db):
    failed, again = enter(db, "R03C07", flaw(70)), enter(db, "Row 3 Col 7 (2)")
    assert rule(db, again, "accept").shown == [failed.sequence]
    assert (only(db).state, only(db).worst.loss) == ("plug", 70)
    rule(db, failed, "accept", marks=[{"crack": False}], note="a magnet in the tube")
    assert (only(db).state, only(db).flaws) == ("keep", [])
    assert all(words in report(db).page().decode() for words in ("overruling it", "a magnet in the tube"))


def test_an_acceptance_answers_only_what_was_put_before_the_inspector(db):
    enter(db, "R1C1", flaw(35))
    rule(db, enter(db, "R1C1-again"), "accept")
    assert only(db).state == "keep"
    first, again = scans_of(db)
    unshown = again.model_copy(update={"decisions": [again.decision.model_copy(update={"shown": []})]})
    assert Report(choose([first, unshown])).tubes[0].state == "decide"


@pytest.mark.parametrize("found", [BLOCKED, BLOCKED[1:], [LATE], [UNUSABLE_IMAGE(problem="it is empty")]])
def test_no_acceptance_makes_an_unseen_tube_fit(db, found):
    rule(db, enter(db, "R1C1", *found), "accept", note="restricted")
    assert only(db).state == "restricted"


def test_pull_again_and_restricted(db):
    rule(db, enter(db, "R1C1", flaw(81), JUMPED), "pull_again")
    rule(db, enter(db, "R1C2", UNUSABLE_IMAGE(problem="it is empty")), "restricted")
    rule(db, enter(db, "R1C3", *BLOCKED), "pull_again")
    assert list(states(db).values()) == ["rescan", "restricted", "rescan"]
    assert report(db).tubes[0].worst.loss_class == "unknown"
    rule(db, enter(db, "R1C1"), "accept")
    assert (report(db).tubes[0].state, report(db).tubes[0].flaws) == ("keep", [])


def test_a_restriction_that_only_the_analyst_saw_stands_in_the_report_s_own_working(db):
    rule(db, enter(db, "R1C1", JUMPED), "restricted")
    assert prior_finding(runs_from(scans_of(db))).code == "undecided_before"
    enter(db, "R1C1")
    assert only(db).state == "decide"


@pytest.mark.parametrize("hot", ["-hot", ""])
def test_a_u_tube_needs_both_legs(hot):
    cold = {1: [], 2: BLOCKED, 3: None, 4: [JUMPED]}
    pulls = [pull(f"R1C{n}-cold", *found) for n, found in cold.items() if found is not None]
    pulls += [pull(f"R1C{n}{hot}") for n in cold]
    assert list(states(pulls).values()) == ["keep", "restricted", "missing", "rescan"]
    assert report(pulls).unscanned == ["R01C03 cold"]


def test_a_list_says_which_legs_are_due():
    pulls = [pull("R1C1-hot"), pull("R1C2"), pull("R1C3-A", JUMPED), pull("R1C3-B")]
    assert list(states(pulls).values()) == ["missing", "keep", "rescan"]
    assert list(states(pulls, listed=["R1C1-hot", "R1C2-cold"]).values()) == ["keep", "missing", "rescan"]


def test_one_file_cannot_stand_for_three_tubes():
    images = [{"view": 1, "name": "scan.png", "sha256": "a" * 64}]
    pulls = [pull(f"R1C{column}", images=images) for column in (1, 2, 3)]
    assert set(states(pulls).values()) == {"rescan"}
    assert set(states([*pulls, pull("R1C2"), pull("R1C3")]).values()) == {"keep"}


def test_the_greatest_wall_loss_is_the_greatest_whatever_its_verdict(db):
    result = enter(db, "R1C1", flaw(76), flaw(30, 600))
    marks = [{}, {"crack": True, "measured": {"depth_mm": 1.92, "length_mm": 11}}]
    drawn = {"view": 1, "points_px": [(3290, 7), (3310, 9)], "measured": {"depth_mm": 1}}
    rule(db, result, "reject", marks=marks, missed=[drawn])
    tube = only(db)
    assert (tube.worst.loss, tube.worst.loss_class, tube.worst.length_mm) == (96, "80% or more", 11)
    last = tube.flaws[-1]
    assert (last.position_mm, last.clock_deg, last.loss, last.landmark) == (800, 90, 50, "support 2")


def test_a_size_in_doubt_outranks_one_that_passes_and_is_shown_beside_one_that_does_not():
    assert only([pull("R1C1", flaw(20), flaw(8, 807, doubt="lopsided"))]).worst.loss_class == "unknown"
    tube = only([pull("R1C1", flaw(60), flaw(90, 807, doubt="lopsided"))])
    assert (tube.worst.loss, tube.perhaps_deeper.loss) == (60, 90)


def test_a_late_start_gives_no_false_place():
    assert only([pull("R1C1", flaw(60, -215), LATE)]).worst.position_mm is None
    placed = pull("R1C1", flaw(60, 805), LATE, scenes=[scene(LANDMARKS[2:])], software="0.3.0")
    assert (only([placed]).worst.position_mm, only([placed]).worst.landmark) == (805, "support")


def test_missing_tubes_come_from_the_list_and_the_earlier_inspection():
    earlier = [pull("R1C2"), pull("R1C3", flaw(70))]
    assert states([pull("R1C1")], earlier=earlier, listed=["r1c1", "R9C9", "stay-tube"]) == {
        **{"R01C01": "keep", "R01C02": "missing", "R01C03": "plugged"},
        **{"R09C09": "missing", "stay-tube": "missing"},
    }


def test_growth_pairs_like_flaws_by_their_position():
    earlier = pull("R1C1", flaw(10, 300), flaw(25, 600), flaw(15, 900), flaw(12, 1000, kind="thinning"))
    now = pull("R1C1", flaw(30, 304), flaw(27, 598), flaw(12, 750), flaw(30, 1002))
    tube = only([now], earlier=[earlier])
    assert [(each.growth, each.surely_grown, each.new) for each in tube.flaws] == [
        *((20, True, False), (2, False, False), (None, False, True), (None, False, True))
    ]
    assert [each.position_mm for each in tube.legs[0].not_found_again] == [900, 1000]


def test_todays_holds_are_not_applied_to_old_scans(db):
    old = [enter(db, f"R1C{column}", time=LAST_YEAR) for column in (1, 2, 3)]
    enter(db, "R1C1", flaw(30))
    enter(db, "R1C2", JUMPED)
    suspect(db, {old[2].sequence: SUSPECT(result=old[2].sequence)})
    assert list(states(db).values()) == ["decide", "rescan", "missing"]
    assert report(db).tubes[0].worst.new
    until = timestamp(datetime.now(UTC) - timedelta(days=300))
    assert set(states(db, until=until).values()) == {"keep"}
    assert "More has since been recorded about 3" in report(db, until=until).warnings[-1]


def test_a_wall_does_not_heal(db):
    earlier = [pull("R1C1", flaw(70), time=LAST_YEAR)]
    assert only([pull("R1C1")], earlier=earlier).state == "decide"
    rule(db, result := enter(db, "R1C1", assisted=True), "accept", in_set=True)
    assert "listed it for plugging" in only(db, earlier=earlier).why
    rule(db, result, "accept", note="the tube was replaced")
    assert only(db, earlier=earlier).state == "keep"


def test_a_file_with_only_some_of_a_tubes_runs_keeps_the_stations_word(db):
    first, _ = enter(db, "R1C1"), enter(db, "R1C1")
    rule(db, first, "reject")
    assert Report(choose(scans_of(db)[1:])).tubes[0].state == "plug"


@pytest.mark.parametrize(
    "other",
    [{"part": "SG2-R1C1"}, {"folder": "SG2"}, {"recipe": HX_1.model_copy(update={"part_number": "B"})}],
)
def test_two_bundles_are_mixed_only_by_name(other):
    one, two = pull("R1C1"), pull("R1C1", flaw(70)).model_copy(update=other)
    with pytest.raises(DataError, match="different bundles"):
        report([one, two])
    with pytest.raises(DataError, match="another bundle"):
        report([one], earlier=[two])
    assert only([one, two], names=["hx-1"]).state == "keep"
    assert only([one, two], names=["HX-1", report([two]).inspection.name]).state == "plug"


def test_earlier_flaws_that_are_not_there_put_the_comparison_in_doubt():
    earlier = [pull(f"R1C{column}", flaw(20)) for column in range(1, 7)]
    (warning,) = report([pull(each.part, flaw(20, 900)) for each in earlier], earlier=earlier).warnings
    assert "may be of another bundle" in warning


def test_a_note_leaves_room_for_the_figures_and_a_size_gives_both_ways():
    now = pull("R1C1", flaw(22, doubt="lopsided", length_mm=41.6, width_mm=351.4))
    page = report([now], earlier=[pull("R1C1", flaw(20))]).page().decode()
    assert all(text in page for text in ('<td colspan="8">lopsided', "41.6 \u00d7 351"))


def test_the_command_writes_the_page_and_the_tables(cli, tmp_path):
    pulls = [pull("R1C1", flaw(62), flaw(22, 700, doubt="lopsided")), pull("R2C2"), pull("=<b>x", flaw(10))]
    (tmp_path / "now.json").write_text("\r\n\r\n".join(each.model_dump_json() for each in pulls), "utf-16")
    (tmp_path / "before.json").write_text(pull("R1C1", flaw(31)).model_dump_json())
    (tmp_path / "tubes.csv").write_text("Bundle E-101\nTube;Remark\nR1C1;\nR2C2;\nR2C3;\n")
    words = ("now.json", "--earlier", "before.json", "--tubes", "tubes.csv", "--title", '"}</style>')
    done = cli("bundle", *words, "--out", "report", cwd=tmp_path)
    assert "2 tubes are fit for service, 1 to plug, 0 to decide, 0 to scan again and 1 missing" in done.stdout

    def rows(name, *columns):
        with (tmp_path / "report" / name).open(encoding="utf-8-sig") as file:
            return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]

    assert rows("flaws.csv", "tube", "class", "wall_loss_low", "growth_percent") == [
        ("R01C01", "60-79%", "57.0", "31.0"),
        ("R01C01", "unknown", "", ""),
        ("'=<b>x", "under 20%", "5.0", ""),
    ]
    assert rows("tube-states.csv", "action") == [("plug",), ("keep",), ("missing",), ("keep",)]
    page = (tmp_path / "report/bundle.html").read_text()
    front, rest = page.split("</section>")
    assert ("<b>x" in page, page.count("</style>")) == (False, 1)
    assert all(text in front for text in ("HX-1", "incomplete", "R01C01 (31% to 62%)", "Signature"))
    assert all(
        text in rest for text in ("Plugging list (1)", "62% (57 to 67)", "22%, in doubt", "<b>+31</b>")
    )


def test_a_file_that_holds_no_results_is_named(cli, tmp_path):
    (tmp_path / "now.json").write_text(pull("R1C1").model_dump_json() + "\n" + json.dumps({"part": "R1C2"}))
    done = cli("bundle", "now.json", "--out", "report", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "report").exists()) == (2, False)
    assert "now.json, line 2: is not a result" in done.stderr


def test_a_stations_records_make_a_report(cli, station, mfl_model, sound_scan, flawed_scan, tmp_path):
    daemon = station(mfl_model, system_check={"panel": "REFERENCE"}).start()
    for part, image in [("REFERENCE", flawed_scan), ("R1C1", flawed_scan), ("R1C3", sound_scan)]:
        daemon.inspect(part, image)
    done = cli("bundle", "--config", daemon.config, "--out", tmp_path / "report")
    # There is no baseline yet, so the sound tube cannot pass.
    assert done.stdout.splitlines()[:2] == [
        "0 tubes are fit for service, 1 to plug, 0 to decide, 1 to scan again and 1 missing.",
        "Plug: R01C01",
    ]
