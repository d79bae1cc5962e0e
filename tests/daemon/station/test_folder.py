"""The watched folder, through the real daemon and a real broker."""

import os
import shutil
import signal
from contextlib import closing

import cv2
import numpy as np
import pytest

from fluxglow.sources.folder import inbox
from fluxglow.sources.folder.config import FolderConfig
from tests.support.broker import wait_for
from tests.support.station import retaken


def test_files_are_stored_judged_and_published(station, plant, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model)
    daemon.drop("while down.PNG", sound_scan)
    daemon.start()
    daemon.drop("junk.png", b"not an image")
    daemon.drop("Tube #7 +é.png", flawed_scan)

    assert plant.await_one("result", part="while down")["verdict"] == "pass"
    assert plant.await_one("result", part="junk")["verdict"] == "review"
    heard = plant.await_one("result", part="Tube #7 +é")
    assert heard["verdict"] == "fail"
    assert heard["indications"][0]["depth_mm"] > 0
    assert heard in [result.model_dump(mode="json") for result in daemon.results()]
    (path,) = daemon.query("SELECT path FROM shots WHERE part_id = ?", heard["id"])[0]
    assert (daemon.state / path).read_bytes() == flawed_scan.read_bytes()
    assert [file for file in daemon.inbox.rglob("*") if file.is_file()] == []
    assert daemon.stop() == 0
    assert plant.await_one("status", state="stopped")


def test_untidy_inbox(station, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model).start()
    for clutter in ("Thumbs.db", ".DS_Store", "~lock.png", "late.png.tmp"):
        (daemon.inbox / clutter).write_bytes(retaken(sound_scan))
    (daemon.inbox / "link.png").symlink_to(sound_scan)
    (daemon.inbox / "notes.txt").write_text("hello")
    (daemon.inbox / os.fsdecode(b"caf\xe9.png")).write_bytes(retaken(sound_scan))
    data = flawed_scan.read_bytes()
    with (
        (daemon.inbox / "slow.png").open("wb", buffering=0) as copy,
        (daemon.inbox / "opened.png").open("wb") as opened,
    ):
        copy.write(data[:5000])
        daemon.await_results(3)  # longer than the station's patience with a file that nobody holds open
        copy.write(data[5000:])
        opened.write(retaken(flawed_scan))
    daemon.await_results(5)
    (daemon.inbox / "late.png.tmp").rename(daemon.inbox / "slow.png")

    results = daemon.await_results(6)
    assert [result.verdict for result in results if result.part == "slow"] == ["fail", "review"]
    others = {result.part: result.verdict for result in results if result.part != "slow"}
    assert others == {"caf\\udce9": "pass", "link": "review", "notes": "review", "opened": "fail"}
    assert sound_scan.exists()


def test_a_copy_is_left_until_its_writer_has_set_its_permissions(tmp_path, monkeypatch, sound_scan):
    watched = inbox.Inbox(FolderConfig.model_construct(path=tmp_path))
    monkeypatch.setattr(inbox, "GRACE_S", 600)
    whole = lambda: [path.name for path in watched.files() if watched.is_whole(path)]  # noqa: E731
    assert whole() == []
    shutil.copyfile(sound_scan, tmp_path / "copied.png")
    shutil.copyfile(sound_scan, tmp_path / ".coming").rename(tmp_path / "renamed.png")
    assert whole() == ["renamed.png"]
    monkeypatch.setattr(inbox, "GRACE_S", 0)
    assert whole() == ["copied.png", "renamed.png"]


def test_a_part_passes_only_with_all_its_views(station, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model, station={"recipe": "two.toml", "view_timeout_s": 4})
    (daemon.folder / "two.toml").write_text('part_number = "P-2"\nviews = 2\n')
    files = {"A_2": sound_scan, "B_1": sound_scan, "A_1": sound_scan, "C_1": sound_scan, "B_2": flawed_scan}
    for stem, image in files.items():
        daemon.drop(f"{stem}.png", image)
    daemon.start()

    results = {result.part: result for result in daemon.await_results(3)}
    assert {part: result.verdict for part, result in results.items()} == {
        "A": "pass",
        "B": "fail",
        "C": "review",
    }
    assert results["B"].indications[0].view == 2
    assert results["C"].reasons == ["view 2: no image was taken"]


def test_a_lost_share_raises_an_alarm_and_a_kill_sends_the_will(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    plant.await_one("status", state="ready")
    daemon.inbox.rename(daemon.folder / "unmounted")
    assert "mount" in plant.await_one("alarm", code="folder", active=True)["message"]
    plant.await_one("status", state="not_ready")
    daemon.inbox.mkdir()
    daemon.drop("back.png", sound_scan)
    assert plant.await_one("result", part="back")["verdict"] == "pass"
    wait_for(lambda: plant.heard("alarm", code="folder", active=False))
    daemon.stop(signal.SIGKILL)
    plant.await_one("status", state="offline")


def test_files_in_subfolders_are_taken(station, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    for number, folder in enumerate(["2027-01-04", "2027/01/05", ".hidden"]):
        (daemon.inbox / folder).mkdir(parents=True)
        daemon.drop(f"{folder}/{number}.png", sound_scan)
    assert {each.part: each.verdict for each in daemon.await_results(2)} == {"0": "pass", "1": "pass"}
    assert (daemon.inbox / ".hidden" / "2.png").exists()


def test_a_sidecar_is_kept_with_its_image_and_gives_no_result(station, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    sidecars = {
        "A.svg": b"<svg/>",
        "a.meta.xml": b"<a/>",
        "A.png.json": b"{}",
        "A.txt": b"gain=3\nspeed=0.5\n",
    }
    for name, data in sidecars.items():
        daemon.drop(name, data)
    daemon.drop("A.png", sound_scan)
    daemon.drop("alone.svg", b"<svg/>")
    results = daemon.await_results(2)
    assert [(each.part, each.verdict) for each in results] == [("A", "pass"), ("alone", "review")]
    wait_for(lambda: len(list(daemon.state.glob(f"images/*/{results[0].id}*/*"))) == len(sidecars))
    daemon.drop("A.csv", b"1,2,3,4,5,6,7,8\n" * 40 + b"1,2")  # a damaged scan is no sidecar
    assert daemon.await_results(3)[2].verdict == "review"


def test_another_rendering_of_a_take_is_a_sidecar_unless_it_shows_something(
    station, mfl_model, sound_scan, flawed_scan
):
    daemon, plot = station(mfl_model), np.random.default_rng(0).integers(0, 255, (90, 120, 3), np.uint8)
    daemon.drop("A.png", cv2.imencode(".png", plot)[1].tobytes())  # whole at once, so it would be taken first
    for part in "AB":
        pixels = cv2.imdecode(np.frombuffer(retaken(sound_scan), np.uint8), cv2.IMREAD_UNCHANGED)
        np.savetxt(daemon.inbox / f"{part}.csv", pixels, "%d", ",")
    daemon.drop("C.CR3", b"a RAW file, for a model that was not trained on those" * 9)
    daemon.drop("C.png", sound_scan)
    daemon.start()
    wait_for(lambda: len(list(daemon.state.glob("images/*/*-sidecars/[AC].*"))) == 2)
    daemon.await_results(3)
    daemon.drop("B.png", flawed_scan)
    results = sorted((each.part, each.verdict) for each in daemon.await_results(4))
    assert results == [("A", "pass"), ("B", "fail"), ("B", "pass"), ("C", "pass")]


@pytest.mark.parametrize("on_a_share", [False, True])
def test_past_days_folders_are_seldom_listed_but_still_watched(tmp_path, monkeypatch, on_a_share):
    day = tmp_path / "2027" / "01" / "04"
    day.mkdir(parents=True)
    for folder in (day, *day.parents[:2]):
        os.utime(folder, (0, 0))
    monkeypatch.setattr(inbox, "DORMANT_LOOK_S", 600)
    if on_a_share:
        monkeypatch.setattr(inbox.INotify, "add_watch", lambda *_: -1)
    with closing(inbox.Inbox(FolderConfig.model_construct(path=tmp_path))) as watched:
        assert watched.files() == []
        (day / "late.png").touch()
        if on_a_share:
            assert watched.files() == []
            monkeypatch.setattr(inbox, "DORMANT_LOOK_S", 0)
        assert watched.files() == [day / "late.png"]


def test_an_unmounted_share_does_not_look_ready(station, plant, mfl_model, sound_scan, cli):
    daemon = station(mfl_model).start()
    daemon.inspect("A", sound_scan)
    daemon.stop()
    share = daemon.inbox.rename(daemon.folder / "share")
    daemon.inbox.mkdir()  # the bare mount point
    assert "mount" in cli("check", "--config", daemon.config).stdout.partition("FAIL")[2]
    plant.forget()
    daemon.start()
    assert "mount" in plant.await_one("alarm", code="folder", active=True)["message"]
    assert not plant.heard("status", state="ready")
    share.replace(daemon.inbox)
    plant.await_one("status", state="ready")


def test_a_backlog_of_two_view_parts_is_taken_part_by_part(two_views):
    daemon = two_views()
    for view in (1, 2):
        for number in range(1010):
            (daemon.inbox / f"{number}_{view}.png").write_bytes(
                b"\x89PNG%d %dIEND\xaeB`\x82" % (number, view)
            )
    assert {len(each.images) for each in daemon.start().await_results(20)} == {2}


def test_what_cannot_be_copied_holds_up_no_scan(station, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    first = daemon.inspect("A", sound_scan)
    (daemon.inbox / ".fluxglow" / ".DS_Store").write_bytes(b"left by a file manager")
    with (daemon.inbox / "A.avi").open("wb") as film:
        film.truncate(100 << 20)
    wait_for((daemon.inbox / ".fluxglow-unread" / f"{first.id}-1" / "A.avi").exists)
    assert daemon.inspect("B", sound_scan).verdict == "pass"
    assert len(daemon.results()) == 2
