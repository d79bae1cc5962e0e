import csv
import json

import pytest

from fluxglow.bundle.scans import Scan, latest_inspection
from fluxglow.bundle.sheet import Place, gaps, parse_id
from fluxglow.bundle.tubes import assess
from fluxglow.errors import DataError
from tests.support.fixtures import make_result

WALL_MM = 2


def flaw(loss, at=300, **fields):
    depth = loss / 100 * WALL_MM
    verdict = "fail" if loss > 45 else "review" if loss > 35 else "pass"
    return {
        **{
            "x_px": 4 * at,
            "y_px": 3,
            "box_px": (4 * at, 0, 9, 9),
            "score": 0.9,
            "length_px": 3,
            "width_px": 2,
        },
        **{"depth_mm": depth, "depth_percent": loss, "intervals_mm": {"depth": (depth - 0.1, depth + 0.1)}},
        **{"position_mm": at, "clock_deg": 34, "kind": "pit", "side": "outer", "verdict": verdict},
        **fields,
    }


def scan(part, *flaws, spoiled=False, decision=None, **more):
    held = [each["verdict"] for each in flaws if each["verdict"] != "pass"]
    codes = ["doubtful_indication"] * len(held) + ["unusable_image"] * spoiled
    verdict = "fail" if "fail" in held else "review" if codes else "pass"
    causes = [{"code": code, "text": code} for code in codes]
    result = make_result(part=part, verdict=verdict, indications=flaws, causes=causes, reasons=codes)
    decided = result.model_dump(include={"id", "station", "time", "sequence", "part", "verdict"})
    decided |= {"result": result.id, "inspector": "inspector-1", "marks": [{}] * len(flaws)}
    return Scan.model_validate(
        result.model_dump() | {"decisions": [decided | decision] if decision else []} | more
    )


def actions(scans, earlier=(), listed=None):
    return {tube.name: tube.action for tube in assess(scans, earlier, listed)}


@pytest.mark.parametrize("part", ["R03C12", "r3c12", "R3-C12", "Row 3 Col 12", "SG1_R03C12_again"])
def test_a_place_is_read_however_it_is_typed(part):
    assert parse_id(part)[1] == Place(3, 12)


@pytest.mark.parametrize("part", ["TUBE-7", "CAR3C12", "R9999C1"])
def test_other_ids_have_no_place(part):
    assert parse_id(part)[1] is None


def test_gaps_are_found_on_square_and_triangular_pitches():
    square = {Place(row, column) for row in range(1, 6) for column in range(1, 6)}
    assert gaps([place for place in square if place.row != 3]) == {Place(3, c) for c in range(1, 6)}
    triangular = {place for place in square if sum(place) % 2 == 0}
    assert gaps(triangular - {Place(3, 3)}) == {Place(3, 3)}


def test_each_tube_gets_its_action():
    scans = [scan("R1C1"), scan("R1C2", flaw(20)), scan("R1C3", flaw(40)), scan("R1C4", flaw(60))]
    scans += [
        scan("R1C6", spoiled=True),
        scan("R1C7", flaw(60), spoiled=True),
        scan("R1C8", disposition="held"),
    ]
    assert list(actions(scans).values()) == [
        "keep",
        "keep",
        "decide",
        "plug",
        "missing",
        "rescan",
        "plug",
        "rescan",
    ]


def test_a_rescan_mends_a_spoiled_scan_but_does_not_undo_a_flaw():
    first = [scan("R1C1", spoiled=True), scan("R1C2", flaw(60)), scan("R1C3", flaw(40))]
    again = [scan(f"r1c{column}-again") for column in (1, 2, 3)]
    assert actions([*first, *again]) == {"R01C01": "keep", "R01C02": "plug", "R01C03": "decide"}


def test_an_inspectors_word_goes_before_the_models():
    sizes = {"length_mm": 2, "width_mm": 2, "depth_mm": 1.3}
    cleared = scan("R1C1", flaw(60), decision={"disposition": "accept", "marks": [{"crack": False}]})
    deeper = scan("R1C2", flaw(20), decision={"disposition": "reject", "marks": [{"measured": sizes}]})
    one, other = assess([cleared, deeper], [], None)
    assert (one.action, one.flaws) == ("keep", [])
    assert (other.action, other.worst.loss, other.worst.loss_class) == ("plug", 65, "60-79%")


def test_missing_tubes_come_from_the_list_and_the_earlier_inspection():
    earlier = [scan("R1C2"), scan("R1C3", flaw(70))]
    assert actions([scan("R1C1")], earlier, ["r1c1", "R9C9", "stay-tube"]) == {
        **{"R01C01": "keep", "R01C02": "missing", "R01C03": "plugged"},
        **{"R09C09": "missing", "stay-tube": "missing"},
    }


def test_growth_pairs_flaws_by_their_position():
    earlier = scan("R1C1", flaw(10, 300), flaw(25, 600), flaw(15, 900))
    (tube,) = assess([scan("R1C1", flaw(30, 304), flaw(27, 598), flaw(12, 750))], [earlier], None)
    assert [(each.growth, each.surely_grown, each.new) for each in tube.flaws] == [
        *((20, True, False), (2, False, False), (None, False, True))
    ]
    assert [each.position_mm for each in tube.not_found_again] == [900]


def test_a_wall_does_not_heal():
    assert actions([scan("R1C1")], [scan("R1C1", flaw(70))]) == {"R01C01": "decide"}


def test_a_pass_at_the_last_outage_does_not_stand_for_this_one():
    days = {"R1C1": "2025-03-01", "R1C2": "2025-03-20", "r1c2": "2026-09-01"}
    scans = [scan(part, time=f"{day}T08:00:00Z") for part, day in days.items()]
    earlier, now = latest_inspection(scans, None)
    assert actions(now, earlier) == {"R01C01": "missing", "R01C02": "keep"}
    assert latest_inspection(scans, "2025-03-10") == (scans[:1], scans[1:])


def test_a_flaw_is_named_by_its_landmark_and_a_size_in_doubt_outranks_one_that_passes():
    marks = [{"kind": "support", "x_px": 4 * mm, "position_mm": mm} for mm in (800, 400)]
    flaws = flaw(25, 600), flaw(8, 807, doubt="lopsided", verdict="review")
    (tube,) = assess([scan("R1C1", *flaws, scenes=[{"size_px": (4800, 32), "landmarks": marks}])], [], None)
    assert [each.landmark for each in tube.flaws] == ["", "support 2"]
    assert tube.worst.loss_class == "unknown"


def test_two_bundles_are_not_mixed():
    with pytest.raises(DataError, match="different bundles"):
        assess([scan("SG1-R1C1"), scan("SG2-R1C1")], [], None)


def test_the_command_writes_the_page_and_the_table(cli, tmp_path):
    scans = [scan("R1C1", flaw(62), flaw(22, 700, doubt="lopsided")), scan("R2C2"), scan("=<b>x", flaw(10))]
    (tmp_path / "now.json").write_text(
        "\r\n\r\n".join(each.model_dump_json(exclude_unset=True) for each in scans)
    )
    (tmp_path / "before.json").write_text(scan("R1C1", flaw(31)).model_dump_json(exclude_unset=True))
    (tmp_path / "tubes.csv").write_text("Bundle E-101\nTube;Remark\nR1C1;\nR2C2;\nR2C3;\n")
    words = ("now.json", "--earlier", "before.json", "--tubes", "tubes.csv", "--out", "report")
    done = cli("bundle", *words, cwd=tmp_path)
    assert "2 tubes are fit for service, 1 to plug, 0 to decide, 0 to scan again and 1 missing" in done.stdout
    with (tmp_path / "report/flaws.csv").open(encoding="utf-8-sig") as file:
        rows = [
            (r["tube"], r["class"], r["wall_loss_low"], r["growth_percent"]) for r in csv.DictReader(file)
        ]
    assert rows == [
        ("R01C01", "60-79%", "57.0", "31.0"),
        ("R01C01", "unknown", "", ""),
        ("'=<b>x", "under 20%", "5.0", ""),
    ]
    page = (tmp_path / "report/bundle.html").read_text()
    assert "<b>x" not in page
    assert all(
        text in page for text in ("Plugging list (1)", "62% (57 to 67)", "22%, in doubt", "<b>+31</b>")
    )


def test_a_file_that_holds_no_results_is_named(cli, tmp_path):
    (tmp_path / "now.json").write_text(scan("R1C1").model_dump_json() + "\n" + json.dumps({"part": "R1C2"}))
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
