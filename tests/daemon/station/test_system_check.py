import json
import shutil
import time

import pytest

from fluxglow.connectors.modbus.part_ids import to_registers
from fluxglow.connectors.modbus.registers import FromPlc
from fluxglow.domain.result import Indication
from fluxglow.domain.system_check import Readings
from fluxglow.station.config import SystemCheckConfig
from fluxglow.station.panel import compare_defects, reading_faults
from tests.support.broker import wait_for

LIMITS = SystemCheckConfig(panel="PANEL")


def defect(x, length):
    return Indication(x_px=x, y_px=0, box_px=(x, 0, 1, 1), score=1, length_px=length, width_px=2)


@pytest.mark.parametrize(
    ("found", "fault"),
    [
        ([defect(520, 24), defect(10, 45), defect(900, 5)], None),
        ([defect(0, 50)], "(500, 0) was not found"),
        ([defect(0, 50), defect(900, 20)], "(500, 0) was not found"),
        ([defect(0, 30), defect(500, 20)], "60% of its baseline length"),
    ],
)
def test_each_known_defect_must_show_in_its_place_at_its_size(found, fault):
    faults = compare_defects(found, [defect(0, 50), defect(500, 20)], LIMITS).faults
    assert [fault in each for each in faults] == ([True] if fault else [])


@pytest.mark.parametrize(
    ("gain", "fails"), [(0.7, True), (0.84, True), (0.9, False), (1.1, False), (1.2, True)]
)
def test_a_weak_magnet_fails_the_check_though_every_size_reads_the_same(gain, fails):
    known = defect(0, 50).model_copy(update={"amplitude": 2000})
    faults = compare_defects([known.model_copy(update={"amplitude": 2000 * gain})], [known], LIMITS).faults
    assert ["amplitude" in fault for fault in faults] == [True] * fails


def test_a_probe_is_checked_every_four_hours_and_no_looser_than_its_sizes_allow():
    assert (LIMITS.interval_for("mfl"), LIMITS.interval_for("fpi")) == (4, 24)
    with pytest.raises(ValueError, match="amplitude_tolerance"):
        SystemCheckConfig(panel="PANEL", amplitude_tolerance=0.3)


@pytest.mark.parametrize(
    ("uv", "ambient", "fault"),
    [(1000, 20, None), (999, 5, "UV-A is 999"), (3000, 21, "21 lx"), (None, 5, "no UV")],
)
def test_penetrant_needs_readings_within_limits(uv, ambient, fault):
    faults = reading_faults(Readings(operator="op", uv_uw_cm2=uv, ambient_lux=ambient), "fpi", LIMITS)
    assert [fault in each for each in faults] == ([True] if fault else [])


def test_nothing_passes_without_a_good_check_in_force(
    station, plant, mfl_model, sound_scan, flawed_scan, cli
):
    daemon = station(mfl_model, system_check={"panel": "PANEL"}).start()
    plant.await_one("status", system_check="due")
    sent = []

    def run(part, image):
        sent.append(part)
        daemon.drop(f"{part}.png", image)
        return plant.await_one("result", sequence=len(sent))

    assert run("early", sound_scan)["reasons"] == ["no system check has been made"]
    run("panel", flawed_scan)
    assert "no baseline" in run("unproven", sound_scan)["reasons"][0]
    plant.ask("readings", operator="op", baseline=True)
    panel = run("panel", flawed_scan)
    good = run("good", sound_scan)
    assert (good["verdict"], good["system_check"]) == ("pass", panel["id"])

    assert run("panel", sound_scan)["verdict"] == "review"  # the probe no longer sees the panel's defect
    assert plant.await_one("alarm", code="system_check", parts=["good"])
    assert run("late", sound_scan)["verdict"] == "review"
    assert run("cracked", flawed_scan)["verdict"] == "fail"
    listed = cli("records", "list", "--config", daemon.config, "--since-check").stdout
    assert [line.split()[2:4] for line in listed.splitlines()] == [
        ["held", "good"],
        ["panel", "panel"],
        ["held", "late"],
        ["rejected", "cracked"],
    ]
    run("panel", flawed_scan)
    assert run("again", sound_scan)["verdict"] == "pass"
    panels = cli("records", "list", "--config", daemon.config, "--part", "panel").stdout.splitlines()
    assert [line.endswith("[a good system check]") for line in panels] == [False, True, False, True]

    daemon.stop()
    daemon.config.write_text(daemon.config.read_text().replace('"PANEL"', '"PANEL", interval_hours = 1e-6'))
    daemon.start()
    assert "overdue" in run("overdue", sound_scan)["reasons"][0]


def test_a_part_begun_before_the_check_in_force_does_not_pass(
    station, plant, mfl_model, sound_scan, flawed_scan
):
    daemon = station(mfl_model, system_check={"panel": "PANEL"}, station={"recipe": "two.toml"})
    (daemon.folder / "two.toml").write_text('part_number = "P"\nviews = 2\n')
    daemon.start()
    plant.await_one("status", state="ready")
    plant.ask("readings", operator="op", baseline=True)
    for count, stem in enumerate(["X_1", "PANEL", "X_2", "Y_1", "Y_2"], 1):
        daemon.drop(f"{stem}.png", flawed_scan if stem == "PANEL" else sound_scan)
        wait_for(lambda count=count: len(daemon.query("SELECT * FROM shots")) == count)
    assert [(each.part, each.verdict) for each in daemon.await_results(3)[1:]] == [
        ("X", "review"),
        ("Y", "pass"),
    ]


def test_a_panel_that_may_have_moved_is_no_good_check(carousel, plant, flawed_scan, sound_scan):
    daemon, plc = carousel(system_check={"panel": "PANEL"})
    daemon.show(flawed_scan)
    daemon.start()
    plant.await_one("status", state="ready")
    plant.ask("readings", operator="op", baseline=True)
    plc.write(FromPlc.PART, *to_registers("PANEL"))
    plc.write(FromPlc.TRIGGER, 1, 99, 1, 0)  # and falls silent
    assert daemon.await_results(1)[0].indications
    plc.write(FromPlc.TRIGGER, 0)
    daemon.show(sound_scan)
    plc.present("next")
    after = daemon.await_results(2)[1]
    assert after.verdict == "review" and "may show another part" in after.reasons[0]


def suspects_listed(daemon):
    return [
        json.loads(line)["part"]
        for line in daemon.records("list", "--since-check", "--json").stdout.splitlines()
    ]


def test_parts_passed_before_a_failed_check_stay_suspect(checked, plant, sound_scan, flawed_scan):
    daemon = checked(station={"keep_passed_days": 1e-9})
    for part in "ABC":
        assert daemon.inspect(part, sound_scan).verdict == "pass"
    daemon.inspect("PANEL", sound_scan)
    daemon.inspect("PANEL", flawed_scan)
    assert suspects_listed(daemon) == ["A", "B", "C"]
    assert plant.await_one("disposition", part="C", disposition="held")["why"]["code"] == "suspect"
    assert plant.await_one("alarm", code="suspects", active=True)["parts"] == ["A", "B", "C"]

    assert daemon.inspect("A", sound_scan).verdict == "pass"
    assert "reason" in plant.ask("clear", operator="ada", results="3")["message"]
    assert plant.ask("clear", operator="ada", reason="seen again by hand", results="3")["state"] == "done"
    assert plant.await_one("status", suspects=1, dispositions={"accepted": 2, "rejected": 0, "held": 1})
    assert "not suspect" in plant.ask("clear", operator="ada", reason="twice", results="3")["message"]
    daemon.inspect("PANEL", flawed_scan)
    assert suspects_listed(daemon) == ["C"]
    kept = "SELECT name FROM shots WHERE pruned IS NULL AND name != 'PANEL.png'"
    wait_for(lambda: daemon.query(kept) == [("C.png",)], lambda: daemon.query(kept))


def test_a_clearance_answers_one_failed_check_and_not_the_next(checked, plant, sound_scan):
    daemon, disposition = checked(), "SELECT disposition FROM runs WHERE sequence = 2"
    assert daemon.inspect("A", sound_scan).verdict == "pass"
    for _ in range(2):
        daemon.inspect("PANEL", sound_scan)
        assert daemon.query(disposition) == [("held",)]
        assert plant.ask("clear", operator="ada", reason="the wrong tube", results="2")["state"] == "done"
        assert daemon.query(disposition) == [("accepted",)]


def test_a_failed_check_asks_a_person_for_the_parts_that_the_records_have_lost(
    checked, plant, sound_scan, flawed_scan, tmp_path
):
    daemon, word = checked(), {"operator": "ada", "reason": "compared with the archive"}
    daemon.stop()
    shutil.copytree(daemon.state, tmp_path / "copy")
    assert daemon.start().inspect("lost", sound_scan).verdict == "pass"
    plant.await_one("disposition", part="lost", disposition="accepted")
    daemon.stop()
    shutil.rmtree(daemon.state)
    shutil.copytree(tmp_path / "copy", daemon.state)
    plant.forget()
    daemon.start()
    plant.await_one("alarm", code="records_incomplete", active=True)
    assert plant.ask("reconcile", **word)["state"] == "done"

    daemon.inspect("PANEL", sound_scan)
    daemon.inspect("PANEL", flawed_scan)
    assert [cause.code for cause in daemon.inspect("A", sound_scan).causes] == ["records_incomplete"]
    assert plant.ask("reconcile", hold="lost", **word)["state"] == "done"
    plant.await_one("disposition", part="lost", disposition="held")

    daemon.inspect("PANEL", sound_scan)  # a good check now lies between this one and the lost time
    daemon.inspect("PANEL", flawed_scan)
    assert daemon.inspect("B", sound_scan).verdict == "pass"


def test_the_baselines_own_file_makes_no_failed_check_good(checked, sound_scan, flawed_scan):
    daemon = checked()
    daemon.inspect("PANEL", sound_scan)
    daemon.inspect("PANEL", flawed_scan.read_bytes())
    assert daemon.inspect("A", sound_scan).verdict == "review"


def test_a_panel_that_waited_in_the_inbox_is_as_old_as_its_file(checked, sound_scan, flawed_scan):
    daemon = checked()
    daemon.stop()
    daemon.drop("PANEL.png", flawed_scan)
    daemon.drop("A.png", sound_scan)
    daemon.config.write_text(daemon.config.read_text().replace('"PANEL"', '"PANEL", interval_hours = 3e-4'))
    time.sleep(1.1)
    assert "overdue" in daemon.start().await_results(3)[2].reasons[0]


def test_a_baseline_that_shows_less_needs_a_reason(checked, plant, sound_scan, mfl_unseen):
    daemon, degraded = checked(), mfl_unseen / "scan003.png"
    assert daemon.inspect("A", sound_scan).verdict == "pass"
    plant.ask("readings", operator="op", baseline=True)
    daemon.inspect("PANEL", degraded)
    assert daemon.inspect("B", sound_scan).verdict == "review"
    plant.ask("readings", operator="ada", baseline=True, reason="a new reference tube")
    daemon.inspect("PANEL", degraded)
    assert daemon.inspect("C", sound_scan).verdict == "pass"
    assert suspects_listed(daemon) == ["A", "C"]
    readings = json.loads(daemon.records("show", 6).stdout)["check"]["readings"]
    assert (readings["operator"], readings["reason"]) == ("ada", "a new reference tube")


def test_panels_are_not_production_and_held_parts_are_not_drift(checked, plant, sound_scan, mfl_unseen):
    daemon = checked()
    daemon.inspect("PANEL", sound_scan)
    for number in range(24):
        daemon.drop(f"{number}.png", mfl_unseen / f"scan{1 + 8 * (number % 4):03}.png")
    daemon.await_results(26)
    assert daemon.query("SELECT count(*) FROM review_queue") == [(24,)]
    assert "review rate" not in daemon.log
    daemon.inspect("PANEL", mfl_unseen / "scan002.png")  # so that a status is sent at once
    assert plant.await_one("status", sequence=27)["counts"] == {"pass": 0, "fail": 0, "review": 24}
