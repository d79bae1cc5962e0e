"""Is it this part's picture, and this part's recipe?"""

import itertools
import time

import cv2
import numpy as np
import pytest
from pymodbus.client import ModbusTcpClient

from fluxglow.connectors.modbus.part_ids import to_registers
from fluxglow.connectors.modbus.registers import FromPlc, Refusal, ToPlc
from fluxglow_training.demo.plc import Plc
from tests.support.broker import free_port, wait_for
from tests.support.cameras import Eos
from tests.support.station import retaken


def codes(result):
    return [cause.code for cause in result.causes]


def test_a_picture_passes_once(station, mfl_model, sound_scan):
    daemon, data = station(mfl_model), sound_scan.read_bytes()
    for part in "ABCDE":
        daemon.drop(f"{part}.png", data)
    assert [each.verdict for each in daemon.start().await_results(5)] == ["pass", *["review"] * 4]
    daemon.kill()
    daemon.start()
    pixels = cv2.imread(str(sound_scan), cv2.IMREAD_UNCHANGED)
    resaved = cv2.imencode(".png", pixels, [cv2.IMWRITE_PNG_COMPRESSION, 0])[1].tobytes()
    again = daemon.inspect("F", resaved)
    assert (again.verdict, again.causes[0].parameters["part"]) == ("review", "A")
    assert daemon.inspect("G", retaken(sound_scan)).verdict == "pass"


def test_one_picture_is_not_two_views(two_views, sound_scan):
    daemon, first, second = two_views(), retaken(sound_scan), retaken(sound_scan)
    for stem, image in {"A_1": first, "A_2": first, "B_1": second, "C_1": second, "C_2": sound_scan}.items():
        daemon.drop(f"{stem}.png", image)
    results = daemon.start().await_results(2)  # B still waits for its second view
    assert [(each.part, each.verdict) for each in results] == [("A", "review"), ("C", "review")]
    assert [codes(each) for each in results] == [["repeated_picture"]] * 2


def test_a_cameras_repeated_frame_is_known_after_a_restart(station, plant, mfl_model, tmp_path):
    eos = Eos(tmp_path)
    eos.show(cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1].tobytes())
    eos.change(repeats=1)
    daemon = station(mfl_model, environment=eos.environment, source={"kind": "camera", "check_clock": False})
    for count, part in enumerate("AB", 1):
        plant.forget()
        daemon.start()
        plant.await_one("status", state="ready")
        plant.ask("capture", part=part)
        daemon.await_results(count)
        daemon.stop()
    assert ["repeated_picture" in codes(each) for each in daemon.results()] == [False, True]


def test_a_part_that_failed_does_not_pass_by_being_run_again(station, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model).start()
    assert daemon.inspect("Öse-1", flawed_scan).verdict == "fail"
    for _ in range(2):
        again = daemon.inspect("öSE-1", sound_scan)
        assert again.verdict == "review" and "result 1" in again.reasons[0]
    assert daemon.inspect("smudged", b"\x89PNG and no more IEND\xaeB`\x82").verdict == "review"
    assert daemon.inspect("smudged", sound_scan).verdict == "pass"


def test_ids_may_be_reused_if_the_configuration_says_so(station, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model, station={"reuse_part_ids": True}).start()
    assert [daemon.inspect("nest 1", image).verdict for image in (flawed_scan, sound_scan)] == [
        "fail",
        "pass",
    ]


def test_a_view_that_the_recipe_lacks_still_belongs_to_its_part(two_views, plant, sound_scan, flawed_scan):
    daemon = two_views(reuse_part_ids=True)
    for stem in ("A_0", "A_1", "A_2", "B_1", "B_2", "B_3", "C_1", "C_2"):
        daemon.drop(f"{stem}.png", flawed_scan if stem in ("A_0", "B_3") else sound_scan)
    results = daemon.start().await_results(3)
    assert [(each.part, each.verdict) for each in results] == [("A", "fail"), ("B", "fail"), ("C", "pass")]
    daemon.drop("C_3.png", flawed_scan)  # too late to stop the pass, so the part is recalled
    assert plant.await_one("disposition", part="C", disposition="rejected", previous="accepted")


def test_a_recipe_that_gains_a_view_in_mid_part_gives_one_result(two_views, plant, sound_scan, flawed_scan):
    daemon = two_views().start()
    plant.await_one("status", state="ready")
    daemon.drop("B_1.png", sound_scan)
    wait_for(lambda: daemon.query("SELECT * FROM shots"))
    (daemon.folder / "two.toml").write_text('part_number = "P-2"\nviews = 3\n')
    plant.ask("reload")
    daemon.drop("B_2.png", sound_scan)
    time.sleep(2.5)  # longer than a whole part waits for a further view
    daemon.drop("B_3.png", flawed_scan)
    (result,) = daemon.await_results(1)
    assert (result.verdict, len(result.images)) == ("fail", 3)


def test_a_plcs_recipe_number_is_never_taken_for_a_part_number(carousel):
    daemon, plc = carousel(station={"recipes_dir": "recipes"})
    (daemon.folder / "recipes").mkdir()
    for name, keys in {"a": '"12"', "b": '"DISC"\nnumber = 12', "c": '"13"'}.items():
        (daemon.folder / "recipes" / f"{name}.toml").write_text(f"part_number = {keys}\n")
    daemon.start()
    plc.present("A", 1, 12)
    assert daemon.await_results(1)[0].recipe.part_number == "DISC"
    assert plc.trigger("B", 1, 13) == Refusal.BAD_RECIPE


@pytest.mark.parametrize("reader", ["another client", "the PLC, connected anew"])
def test_only_the_connection_that_raised_a_trigger_can_hold_its_part(carousel, reader):
    port = free_port()
    daemon, _ = carousel(plc={"port": port})
    daemon.start()
    plc, other = Plc(port), Plc(port)
    plc.wait("ready", lambda out: out[ToPlc.READY])
    plc.write(FromPlc.PART, *to_registers("moved on"))
    plc.write(FromPlc.TRIGGER, 1, 1, 1, 0)
    if reader != "another client":
        plc.close()
    other.wait("exposure", lambda out: out[ToPlc.EXPOSURE_COMPLETE])
    other.write(FromPlc.TRIGGER, 0)
    assert daemon.await_results(1)[0].verdict == "review"
    plc.close()
    other.close()


def test_an_id_sent_low_byte_first_is_refused_and_a_siemens_string_is_read(carousel):
    daemon, plc = carousel()
    daemon.start()
    plc.wait("ready", lambda out: out[ToPlc.READY])
    plc.write(FromPlc.PART, *(word >> 8 | word << 8 & 0xFFFF for word in to_registers("SN-1042")))
    plc.write(FromPlc.TRIGGER, 1, 1, 1, 0)
    assert plc.read()[ToPlc.TRIGGER_REFUSED] == Refusal.BAD_PART_ID
    plc.write(FromPlc.TRIGGER, 0)
    plc.write(FromPlc.PART, 20 << 8 | 7, *to_registers("SN-1042 was longer")[:31])
    plc.write(FromPlc.TRIGGER, 1, 2, 1, 0)
    out = plc.wait("result", lambda out: out[ToPlc.RESULT_VALID] or out[ToPlc.TRIGGER_REFUSED])
    assert [each.part for each in daemon.results()] == ["SN-1042"]
    assert [out[ToPlc.PART + n] for n in range(5)] == [20 << 8 | 7, *to_registers("SN-1042")[:4]]


def test_a_scan_much_shorter_than_the_usual_does_not_pass(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    pixels = cv2.imread(str(sound_scan), cv2.IMREAD_UNCHANGED)

    def scan(take, copies):
        return cv2.imencode(".png", cv2.hconcat([pixels + take, pixels[::-1, ::-1]][:copies]))[1].tobytes()

    assert daemon.inspect("first", scan(9, 1)).verdict == "pass"  # nothing says yet that it is short
    assert daemon.inspect("whole", scan(8, 2)).verdict == "pass"
    for take in range(5):  # however often it happens, it does not become the usual
        assert codes(daemon.inspect(f"cut {take}", scan(take, 1))) == ["shorter_than_usual"]
    assert daemon.inspect("whole too", scan(7, 2)).verdict == "pass"
    assert (
        plant.await_one("disposition", part="first", disposition="held")["why"]["code"]
        == "shorter_than_usual"
    )
    assert daemon.inspect("first", scan(6, 2)).verdict == "pass"


def test_a_part_waits_for_a_view_too_many_as_long_as_its_views_take(two_views, sound_scan, flawed_scan):
    daemon = two_views().start()
    daemon.drop("B_1.png", sound_scan)
    wait_for(lambda: daemon.query("SELECT * FROM shots"))
    time.sleep(4)
    daemon.drop("B_2.png", sound_scan)
    time.sleep(2)
    daemon.drop("B_3.png", flawed_scan)
    assert daemon.await_results(1)[0].verdict == "fail"


def test_a_part_waits_for_a_view_too_many_that_is_still_being_written(two_views, sound_scan, flawed_scan):
    daemon = two_views().start()
    cracked = flawed_scan.read_bytes()
    with (daemon.inbox / "B_3.png").open("wb", buffering=0) as slow:
        slow.write(cracked[:100])
        daemon.drop("C_0.csv", b"gain,3\n")  # a sidecar, which holds nothing up
        for stem in ("B_1", "B_2", "C_1", "C_2"):
            daemon.drop(f"{stem}.png", sound_scan)
        daemon.await_results(1)
        slow.write(cracked[100:])
    assert [(each.part, each.verdict) for each in daemon.await_results(2)] == [("C", "pass"), ("B", "fail")]


def test_the_usual_length_outlasts_a_failed_check_and_short_scans(checked, sound_scan, flawed_scan):
    daemon, takes = checked(), itertools.count(1)

    def inspect(part, image, copies):
        pixels = cv2.imread(str(image), cv2.IMREAD_UNCHANGED) + next(takes)
        joined = cv2.hconcat([pixels, pixels[::-1, ::-1]][:copies])
        return daemon.inspect(part, cv2.imencode(".png", joined)[1].tobytes())

    for part in "ABC":
        inspect(part, sound_scan, 2)
    daemon.inspect("PANEL", sound_scan)  # which holds all three
    daemon.inspect("PANEL", flawed_scan)
    for _ in range(5):
        assert codes(inspect("cut", sound_scan, 1)) == ["shorter_than_usual"]
        assert inspect("only its flaw", flawed_scan, 1).verdict == "fail"
    assert inspect("cut", sound_scan, 2).verdict == "pass"
    assert codes(inspect("cut too", sound_scan, 1)) == ["shorter_than_usual"]


def dispositions(daemon):
    return [row[0] for row in daemon.query("SELECT disposition FROM runs ORDER BY sequence")]


def test_a_failed_part_does_not_pass_under_another_spelling(station, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model).start()
    daemon.inspect("SN-1", flawed_scan)
    for unseen in "\r\t\xa0\u200b\ufeff":
        again = daemon.inspect(f"SN-1{unseen}", sound_scan)
        assert (again.part, codes(again)) == ("SN-1", ["failed_before"])
    for spelling in ("SN-1 (2)", "SN-1 - Copy", "sn01"):
        assert codes(daemon.inspect(spelling, sound_scan)) == ["near_spelling"]
    assert [daemon.inspect(part, sound_scan).verdict for part in ("SN-2", "SN-2 (2)", "\u200b")] == [
        "pass"
    ] * 3


def test_a_fail_recalls_what_was_accepted_under_nearly_its_name(station, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model).start()
    pairs = [("SN-6", "SN-6 (2)"), ("SN-7", "retest/SN-7"), ("SN-8 v2", "SN-8"), ("HX-A/T1", "HX-B/T1")]
    for first, second in [*pairs, ("Kopie von SN-9", "SN-9"), ("SN-5", "Copia de SN-5")]:
        daemon.inspect(first, sound_scan)
        daemon.inspect(second, flawed_scan)
    assert dispositions(daemon)[::2] == ["held", "held", "held", "accepted", "held", "held"]


def test_the_copy_of_a_view_is_that_view(two_views, sound_scan, flawed_scan):
    daemon = two_views()
    daemon.drop("A_1.png", sound_scan)
    daemon.drop("A_2 (2).png", flawed_scan)
    assert [(each.part, each.verdict) for each in daemon.start().await_results(1)] == [("A", "fail")]


def test_a_subfolder_chooses_a_recipe_or_keeps_its_parts_apart(
    station, plant, mfl_model, sound_scan, flawed_scan
):
    daemon, junk = station(mfl_model, station={"recipes_dir": "recipes"}), b"\x89PNG IEND\xaeB`\x82"
    (daemon.folder / "recipes").mkdir()
    for number in ("PN-1", "PN-2"):
        (daemon.folder / "recipes" / f"{number}.toml").write_text(
            f"part_number = '{number}'\nid_pattern = '\\d+'"
        )
    daemon.start()
    story = [
        ("PN-1/0000", flawed_scan, "rejected"),
        ("2027-01-04/pn-2/0000", sound_scan, "accepted"),
        ("PN-2/no digits", sound_scan, "held"),
        ("HX-A/R01C01", junk, "held"),
        ("HX-B/R01C01", sound_scan, "accepted"),
        ("HX-A/R01C02", flawed_scan, "rejected"),
        ("HX-B/R01C02", sound_scan, "held"),  # nothing says that it is another tube
        ("2027-01-04/R01C03", junk, "accepted"),
        ("2027-01-05/R01C03", sound_scan, "accepted"),
    ]
    results = [daemon.inspect(name, image) for name, image, _ in story]
    assert dispositions(daemon) == [disposition for *_, disposition in story]
    assert [(each.part_number, each.folder) for each in results[1:4]] == [
        ("PN-2", ""),
        ("PN-2", ""),
        (None, "HX-A"),
    ]
    assert (codes(results[2]), codes(results[6])) == (["id_off_pattern"], ["near_spelling"])
    assert plant.await_one("disposition", part="0000", part_number="PN-2")["previous"] is None


def test_the_plc_is_not_told_one_parts_disposition_for_anothers(carousel, flawed_scan):
    daemon, plc = carousel(station={"recipes_dir": "recipes"})
    (daemon.folder / "recipes").mkdir()
    for number in (1, 2):
        (daemon.folder / "recipes" / f"{number}.toml").write_text(
            f'part_number = "PN-{number}"\nnumber = {number}'
        )
    daemon.start()
    plc.present("0000", 1, 2)
    plc.collect()
    assert plc.disposition("0000") == "accepted"
    daemon.show(flawed_scan)
    plc.present("0000", 1, 1)
    plc.collect()
    answers = []
    for recipe in range(4):
        plc.write(FromPlc.ASKED_RECIPE, recipe)
        answers.append(plc.disposition("0000"))
    assert answers == ["held", "rejected", "accepted", None]


def test_only_the_plc_that_triggered_acknowledges_a_verdict(carousel):
    port = free_port()
    daemon, _ = carousel(plc={"port": port})
    daemon.start()
    plc, panel, stranger = Plc(port), Plc(port), Plc(port)
    stranger._client = ModbusTcpClient("127.0.0.1", port=port, source_address=("127.0.0.2", 0))
    plc.present("A")
    plc.wait("result", lambda out: out[ToPlc.RESULT_VALID])
    for other in (panel, stranger):
        other.write(FromPlc.RESULT_ACK, 1, plc.trigger_id)
    plc.write(FromPlc.VIEW, 1)  # no write of the PLC's own takes up another's acknowledgement
    assert plc.read()[ToPlc.RESULT_VALID]
    daemon.kill()
    for each in (plc, panel, stranger):
        each.close()
    daemon.start()
    stranger.wait("result", lambda out: out[ToPlc.RESULT_VALID])
    stranger.write(FromPlc.RESULT_ACK, 1, plc.trigger_id)
    assert stranger.read()[ToPlc.RESULT_VALID] and plc.collect().part == "A"
    plc.close()
    stranger.close()
