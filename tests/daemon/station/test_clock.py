"""A wall clock that is wrong, or jumps, passes nothing and deletes nothing."""

import time
from datetime import UTC, datetime, timedelta

import psutil

from tests.support.broker import wait_for

HOUR = 3600


def test_a_slow_clock_does_not_lengthen_a_capture(station, plant, mfl_model, sound_scan):
    source = {"kind": "camera", "virtual_dir": "frames"}
    daemon = station(mfl_model, source=source, station={"capture_hold_s": None}).set_clock(-60)
    daemon.show(sound_scan)
    daemon.start()
    plant.await_one("status", state="ready")
    (driver,) = psutil.Process(daemon.process.pid).children()
    driver.suspend()
    plant.send("capture", part="moved on", expires=(datetime.now(UTC) + timedelta(seconds=2)).isoformat())
    plant.await_one("reply", state="accepted")
    time.sleep(3.2)
    driver.resume()
    assert daemon.await_results(1)[0].verdict == "review"


def test_readings_serve_one_check_whatever_the_clock_does(station, plant, mfl_model, mfl_unseen, sound_scan):
    daemon = station(mfl_model, system_check={"panel": "PANEL"}).set_clock(8 * HOUR).start()
    plant.await_one("status", state="ready")
    later = (datetime.now(UTC) + timedelta(hours=9)).isoformat()
    assert plant.ask("readings", operator="op", baseline=True, expires=later)["state"] == "done"
    daemon.set_clock(0)
    daemon.inspect("PANEL", mfl_unseen / "scan002.png")
    daemon.inspect("PANEL", mfl_unseen / "scan003.png")  # it shows another defect than the baseline's
    assert daemon.inspect("A", sound_scan).verdict == "review"


def test_setting_the_clock_back_does_not_prolong_a_check(station, plant, mfl_model, flawed_scan, sound_scan):
    daemon = station(mfl_model, system_check={"panel": "PANEL", "interval_hours": 2 / HOUR})
    daemon.set_clock(0).start()
    plant.await_one("status", state="ready")
    plant.ask("readings", operator="op", baseline=True)
    daemon.inspect("PANEL", flawed_scan)
    daemon.set_clock(-120)
    time.sleep(2)
    assert "overdue" in daemon.inspect("A", sound_scan).reasons[0]


def test_a_start_with_the_clock_years_ahead_deletes_nothing(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model, station={"keep_passed_days": 30}).start()
    daemon.inspect("A", sound_scan)
    plant.await_one("result", part="A")
    daemon.stop()
    daemon.set_clock(5 * 8760 * HOUR).start()
    daemon.inspect("B", sound_scan)
    wait_for(lambda: plant.heard("result", part="B"))
    time.sleep(0.5)
    daemon.stop()
    assert len(list(daemon.state.glob("images/*/*.png"))) == 2
