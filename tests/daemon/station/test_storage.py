"""Backups, restores, and state folders that are damaged or go away."""

import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from fluxglow.records.backup import back_up
from fluxglow.records.database import CHECKED_AT_ONCE_BYTES, Database
from tests.support.broker import wait_for
from tests.support.station import retaken


def test_a_database_copied_over_the_records_forgets_no_failed_check(checked, plant, sound_scan, flawed_scan):
    daemon = checked()
    assert daemon.inspect("A", sound_scan).verdict == "pass"
    database, copy = daemon.state / "records.db", daemon.folder / "copy.db"
    with closing(sqlite3.connect(database)) as live, closing(sqlite3.connect(copy)) as backup:
        live.backup(backup)
    daemon.inspect("PANEL", sound_scan)
    assert daemon.stop() == 0
    assert not list(daemon.state.glob("records.db-*"))
    shutil.copy(copy, database)
    daemon.start()
    assert daemon.inspect("B", sound_scan).verdict == "review"
    assert plant.await_one("status", system_check="failed", suspects=1)


def test_a_backup_restores_with_its_images_and_a_check_is_then_due(checked, sound_scan, flawed_scan):
    daemon = checked()
    daemon.inspect("A", sound_scan)
    backup = daemon.folder / "backup"
    assert daemon.records("backup", backup).returncode == 0
    assert "in use" in daemon.records("backup", backup).stderr
    assert "running" in daemon.records("restore", backup).stderr
    daemon.inspect("after the backup", sound_scan)
    daemon.kill()  # which leaves a write-ahead log
    shutil.rmtree(daemon.state / "images")

    assert daemon.records("restore", backup).returncode == 0
    assert daemon.records("verify").returncode == 0
    assert [each.part for each in daemon.results()] == ["PANEL", "A", "after the backup"]
    with closing(sqlite3.connect(daemon.state / "replaced-1" / "records.db")) as replaced:
        assert replaced.execute("SELECT count(*) FROM results").fetchone() == (3,)
    daemon.start()
    assert "restored" in daemon.inspect("B", sound_scan).reasons[0]
    daemon.inspect("PANEL", flawed_scan)
    assert daemon.inspect("B", sound_scan).verdict == "pass"
    assert [each.epoch_start for each in daemon.results()] == [1, 1, 1, 4, 4, 4]


def test_nothing_is_published_once_the_state_folder_has_gone(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    plant.await_one("status", state="ready")
    shutil.rmtree(daemon.state)
    daemon.state.mkdir()
    daemon.drop("A.png", sound_scan)
    wait_for(lambda: plant.heard("result") or plant.heard("status", state="not_ready", fault="storage"))
    assert not plant.heard("result")
    daemon.stop()
    assert [each.part for each in daemon.start().await_results(1)] == ["A"]


def test_damaged_records_fail_the_check_and_stop_the_start(station, mfl_model, sound_scan, cli):
    daemon = station(mfl_model).start()
    daemon.inspect("A", sound_scan)
    daemon.stop()
    table = daemon.folder / "table.csv"
    small_disk = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))  # noqa: E731
    with closing(sqlite3.connect(daemon.state / "records.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'shots'").fetchone()
        cut = cli("records", "export", "--config", daemon.config, "--out", table, preexec_fn=small_disk)
    assert cut.returncode == 2 and not list(daemon.folder.glob("*table*"))

    with (daemon.state / "records.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    for command, code in {"check": 1, "run": 2}.items():
        done = cli(command, "--config", daemon.config, timeout=60)
        assert done.returncode == code and "restore" in done.stdout + done.stderr


def test_an_undeletable_image_raises_an_alarm_and_stops_no_other(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model, station={"keep_passed_days": 30}).start()
    first, second = (daemon.inspect(part, sound_scan) for part in "AB")
    wait_for(lambda: not daemon.unsent())  # an image is kept until the broker has its result
    daemon.stop()
    (stuck,) = daemon.state.glob(f"images/*/{first.id}*")
    stuck.unlink()
    stuck.mkdir()
    daemon.config.write_text(daemon.config.read_text().replace("days = 30", "days = 1e-9"))
    daemon.start()
    assert stuck.name in plant.await_one("alarm", code="retention", active=True)["message"]
    assert not list(daemon.state.glob(f"images/*/{second.id}*"))


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_restore_forgets_no_fail_and_no_picture(
    station, plant, mfl_model, sound_scan, flawed_scan, by_hand
):
    daemon, picture = station(mfl_model).start(), retaken(sound_scan)
    for part, image in {"good": sound_scan, "recalled": sound_scan, "failed": flawed_scan}.items():
        daemon.inspect(part, image)
    backup = daemon.folder / "backup"
    with closing(Database(daemon.state)) as db:
        back_up(db, backup)
    for part, image in {"recalled": flawed_scan, "new": flawed_scan, "seen": picture}.items():
        daemon.inspect(part, image)
    daemon.stop()
    (daemon.state / "records.db").write_bytes(bytes(8192))
    if by_hand:
        shutil.copy(backup / "records.db", daemon.state)
    else:
        for _ in range(2):  # as when the wrong backup is taken first
            assert "has happened since, to 3 runs" in daemon.records("restore", backup).stdout
    daemon.start().await_results(6)
    assert plant.await_one("disposition", part="recalled", disposition="rejected", previous="rejected")
    verdicts = {part: daemon.inspect(part, sound_scan).verdict for part in ("good", "recalled", "new")}
    assert verdicts == {"good": "pass", "recalled": "review", "new": "review"}
    assert daemon.inspect("cracked", picture).causes[0].parameters["part"] == "seen"


def test_a_state_folder_that_is_put_back_releases_nothing_until_it_is_reconciled(
    station, plant, mfl_model, sound_scan, flawed_scan, cli
):
    daemon = station(mfl_model, mqtt={"share_history": False}).start()  # or the broker would remind it
    for part in ("good", "recalled"):
        daemon.inspect(part, sound_scan)
    daemon.stop()
    shutil.copytree(daemon.state, daemon.folder / "copy")
    daemon.start()
    for part in ("recalled", "new"):
        daemon.inspect(part, flawed_scan)
    daemon.stop()
    shutil.rmtree(daemon.state)
    shutil.copytree(daemon.folder / "copy", daemon.state)
    for _ in range(2):  # a restart forgives nothing
        daemon.start()
        assert [cause.code for cause in daemon.inspect("new", sound_scan).causes] == ["records_incomplete"]
        daemon.stop()
    daemon.start()
    plant.await_listening()
    assert plant.await_one("alarm", code="records_incomplete", active=True)
    assert plant.await_one("disposition", part="good", disposition="held")

    fields = ["operator=ada", "reason=compared with the plant's archive", "hold=new,RECALLED"]
    assert cli("send", "--config", daemon.config, "reconcile", *fields).returncode == 0
    assert plant.await_one("disposition", part="good", previous="held")["why"]["code"] == "cleared"
    assert plant.heard("disposition", part="recalled")[-1]["disposition"] == "held"
    verdicts = {part: daemon.inspect(part, sound_scan).verdict for part in ("other", "recalled", "new")}
    assert verdicts == {"other": "pass", "recalled": "review", "new": "review"}
    assert daemon.records("verify").returncode == 0


def test_a_large_database_is_checked_while_the_station_runs(station, plant, mfl_model):
    daemon = station(mfl_model)
    daemon.state.mkdir()
    with closing(Database(daemon.state, write=True)) as db:
        db.write("CREATE TABLE ballast AS SELECT zeroblob(?)", CHECKED_AT_ONCE_BYTES)
        page = db.value("SELECT rootpage FROM sqlite_master WHERE name = 'ballast'")
    with (daemon.state / "records.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    daemon.start()
    assert "restore a backup" in plant.await_one("alarm", code="damaged")["message"]
    assert plant.await_one("status", state="not_ready", fault="storage")
