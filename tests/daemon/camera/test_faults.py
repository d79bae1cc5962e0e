"""The failures that EOS users report, and the steps by which the camera recovers."""

import os
import sys
from pathlib import Path

import gphoto2
import pytest

from fluxglow.imaging.decode import decode
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.driver import FRAME_OFFERED
from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.camera.recovery import PartGoneError

BUSY, IO, CLAIMED = -110, -7, -53


def shoot(camera):
    camera.expose(lambda: True)
    return camera.download()


def test_settings_are_set_and_put_back_when_somebody_turns_a_wheel(eos, open_camera):
    camera = open_camera(serial="083024001234", settings={"iso": 400, "aperture": "f/8"})
    camera.poll()
    eos.change(values={"iso": "800"})
    shoot(camera)
    wanted = {"iso": "400", "aperture": "8", "drivemode": "Single", "capturetarget": "Internal RAM"}
    assert wanted.items() <= eos["values"].items()
    assert eos["locale"] == "C.UTF-8"
    assert eos["files"] == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": {"autoexposuremode": "P"}}, "reads back as P, not Manual; turn the mode dial"),
        ({"values": {"focusmode": "One Shot"}}, "switch on the lens"),
        ({"model": "Canon EOS R8", "values": {"cameramodel": ""}}, "is a Canon EOS R8, not the Canon EOS 6D"),
        ({"on": False}, "no camera was found"),
        ({"faults": {"init": [CLAIMED] * 9}}, "gvfs"),
        ({"faults": {"init": ["denied"] * 9}}, "may not open the camera; install the udev rule"),
        ({"faults": {"init": [IO] * 9}}, "could not be opened; check the udev rule"),
        ({"faults": {"capture": ["Full-Press failed: mirror up"] * 9}}, r"mirror up \(gphoto2 error -1"),
        ({"faults": {"capture": [BUSY] * 99}}, "stays busy"),
    ],
)
def test_a_lasting_fault_is_named_and_takes_no_frame(eos, open_camera, change, message):
    eos.change(**change)
    with pytest.raises(CameraError, match=message):
        shoot(open_camera())
    assert eos["exposures"] == 0


@pytest.mark.parametrize(
    ("offered", "asked"), [("RAW + L", "RAW + Large Fine JPEG"), ("Large Fine JPEG", "L")]
)
def test_renamed_choices(eos, open_camera, offered, asked):
    eos.change(choices={"imageformat": ["RAW", offered]}, values={"imageformat": "RAW"})
    open_camera(settings={"imageformat": asked}).poll()
    assert eos["values"]["imageformat"] == offered


@pytest.mark.parametrize(
    ("change", "connections"),
    [
        ({"faults": {"capture": [BUSY, BUSY]}}, 1),
        ({"faults": {"file_get": [IO]}}, 1),
        ({"faults": {"capture": ["hang"]}}, 2),
        ({"faults": {"config": ["crash"]}}, 2),
        ({"address": 5}, 2),  # unplugged, and back under a new USB address
    ],
)
def test_a_passing_fault_costs_no_frame(eos, open_camera, change, connections):
    camera = open_camera(deadline_s=3)
    camera.poll()
    eos.change(**change)
    assert decode(shoot(camera)[1]).pixels.mean() == pytest.approx(50, abs=1)
    assert (eos["connections"], eos["exposures"]) == (connections, 1)


def test_a_sleeping_body_is_woken_by_the_power_cycle_command_once(eos, open_camera):
    switch = "import sys; _, p, *s = sys.argv; t = open(p).read(); open(p, 'w').write(t.replace(*s))"
    camera = open_camera(
        power_cycle=[sys.executable, "-c", switch, str(eos.path), '"on": false', '"on": true']
    )
    camera.poll()
    assert eos["keep_awake"] > 0
    eos.change(on=False)
    assert shoot(camera)[0] == "capt0010.JPG"
    eos.change(on=False)
    with pytest.raises(CameraError, match="no camera"):
        camera.poll()


def test_recovery_never_exposes_a_part_that_has_left(eos, open_camera):
    eos.change(faults={"capture": [IO]})
    with pytest.raises(PartGoneError):
        open_camera().expose(iter([True, False]).__next__)
    assert eos["exposures"] == 0


def test_a_failed_download_is_not_mended_by_a_new_exposure(eos, open_camera):
    eos.change(faults={"file_get": [IO, IO]})
    with pytest.raises(CameraError, match="transfer failed"):
        shoot(open_camera())
    assert eos["exposures"] == 1


@pytest.mark.parametrize(("raw", "suffix"), [(True, "0.CR2"), (False, "1.JPG")])
def test_of_a_pair_the_models_half_is_taken_and_the_other_is_not_the_next_shot(eos, open_camera, raw, suffix):
    camera = open_camera(raw=raw, settings={"imageformat": "RAW + L"})
    assert [shoot(camera)[0] for _ in range(2)] == [f"capt001{suffix}", f"capt002{suffix}"]
    assert eos["files"] == {}


def test_the_late_frame_of_a_failed_shot_is_not_taken_for_the_next(eos, open_camera):
    eos.change(faults={"capture": ["late"]}, announce_s=0.9)
    assert shoot(open_camera(late_frame_s=1))[0] == "capt0020.JPG"


def test_a_frame_that_nobody_asked_for_is_thrown_away(eos, open_camera):
    camera = open_camera()
    camera.poll()
    eos.press()
    assert shoot(camera)[0] == "capt0020.JPG"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lags": 0.1}, "more than one frame"),
        ({"lags": 8, "announce_s": 3600}, r"from \d+ s before this shot"),  # the true frame never comes
        ({"lags": 500, "announce_s": 3600}, "may show another part"),
        ({"no_exif": True}, "no time in its EXIF"),
    ],
)
def test_even_the_first_frame_is_refused_unless_it_is_known_to_be_this_shots(
    eos, open_camera, change, message
):
    eos.change(**change)
    with pytest.raises(CameraError, match=message):
        shoot(open_camera())


@pytest.mark.parametrize("tells_its_time", [True, False])
def test_setting_the_bodys_clock_costs_one_frame(eos, open_camera, tells_its_time):
    eos.change(values={} if tells_its_time else {"datetime": ""})
    camera = open_camera()
    shoot(camera)
    eos.change(clock_fast_s=eos["clock_fast_s"] + 200)
    with pytest.raises(CameraError, match="s after this shot"):
        shoot(camera)
    assert shoot(camera).name == "capt0030.JPG"


def test_the_clock_of_an_idle_body_is_read_afresh(eos, open_camera, monkeypatch):
    camera = open_camera()
    camera.poll()
    camera.poll()
    assert eos["connections"] == 1
    monkeypatch.setattr("fluxglow.sources.camera.camera.CLOCK_LIFE_S", 0)
    camera.poll()
    assert eos["connections"] == 2


def test_half_a_pair_is_refused_lest_the_other_half_release_the_next_part(eos, open_camera):
    eos.change(pair_gap_s=3600)
    with pytest.raises(CameraError, match="only half"):
        shoot(open_camera(raw=True, settings={"imageformat": "RAW + L"}))


@pytest.mark.parametrize("form", ["L", "RAW + L"])
def test_an_earlier_parts_frame_is_refused_though_the_true_one_comes_a_second_later(
    eos, open_camera, grey, form
):
    camera = open_camera(late_frame_s=CameraConfig().late_frame_s, settings={"imageformat": form})
    eos.change(lags=True, announce_s=1)
    with pytest.raises(CameraError, match="earlier part"):
        shoot(camera)
    eos.change(lags=False, announce_s=0)
    eos.show(grey(90))
    assert decode(shoot(camera)[1]).pixels.mean() == pytest.approx(90, abs=1)


def test_the_wait_for_a_late_frame_grows_with_the_exposure(eos, open_camera):
    camera = open_camera(settings={"shutterspeed": "1"})
    eos.change(lags=True, announce_s=1.5)
    with pytest.raises(CameraError, match="earlier part"):
        shoot(camera)


def test_the_wait_for_a_late_frame_grows_on_a_slow_body(eos, open_camera):
    camera = open_camera()
    eos.change(announce_s=1)
    shoot(camera)
    eos.change(lags=True, announce_s=0.8)
    with pytest.raises(CameraError, match="earlier part"):
        shoot(camera)


def test_the_part_is_released_when_the_frame_is_offered_and_before_it_is_downloaded(eos, open_camera):
    camera = open_camera()
    eos.change(transfer_held=True, announce_s=0.3)
    camera.expose(lambda: True)
    assert eos["exposures"] == 1 and eos["coming"] == []
    eos.change(transfer_held=False)
    assert camera.download()[0] == "capt0010.JPG"


@pytest.mark.parametrize("code", [IO, BUSY])
def test_a_transfer_that_breaks_after_the_release_takes_no_second_frame(eos, open_camera, code):
    camera = open_camera()
    eos.change(transfer_held=True, faults={"transfer": [code]})
    camera.expose(lambda: True)
    with pytest.raises(CameraError, match=f"error {code}"):
        camera.download()
    assert eos["exposures"] == 1


def test_the_bundled_driver_still_logs_the_line_that_releases_the_part():
    (driver,) = Path(gphoto2.__file__).parent.rglob("ptp2.so")
    assert FRAME_OFFERED.encode() in driver.read_bytes()


@pytest.mark.parametrize(
    ("name", "label", "message"),
    [
        ("iso", "400", "ISO 200, not the ISO 400"),
        ("shutterspeed", "1/4", "1/125 s"),
        ("aperture", "8", "f/4"),
    ],
)
def test_a_setting_that_reads_back_but_did_not_take_shows_in_the_frame(
    eos, open_camera, name, label, message
):
    eos.change(ignores=[name], values={"iso": "200"})
    camera = open_camera(settings={name: label})
    assert f"taken at {message}" in shoot(camera).doubt.text
    eos.change(ignores=[])
    assert shoot(camera).doubt is None


def test_a_frame_that_does_not_record_a_setting_is_in_doubt(eos, open_camera):
    eos.change(ignores=["aperture"], values={"aperture": "implicit auto"})  # as when a lens loses contact
    assert "does not record, not the f/8" in shoot(open_camera(settings={"aperture": "8"})).doubt.text


def test_a_dial_that_only_reads_as_manual_shows_in_the_frame(eos, open_camera):
    eos.change(ignores=["autoexposuremode"], values={"autoexposuremode": "P"})
    assert "an automatic exposure" in shoot(open_camera()).doubt.text


def test_bracketing_and_the_automatic_picture_style_are_switched_off_unless_asked_for(eos, open_camera):
    eos.change(values={"aeb": "+/- 1"})
    camera = open_camera()
    camera.poll()
    assert (eos["values"]["aeb"], eos["values"]["picturestyle"]) == ("off", "Neutral")
    eos.change(values={"picturestyle": "Auto"})
    camera.poll()
    assert eos["values"]["picturestyle"] == "Standard"
    camera.close()
    open_camera(settings={"picturestyle": "Auto"}).poll()
    assert eos["values"]["picturestyle"] == "Auto"


def test_libgphoto2_stuck_in_c_is_killed_and_the_next_shot_works(tmp_path, open_camera, grey):
    (tmp_path / "frames").mkdir()
    scene = tmp_path / "frames" / "scene.jpg"
    scene.write_bytes(grey(50))
    camera = open_camera(virtual_dir=scene.parent, deadline_s=2)
    camera.expose(lambda: True)
    scene.unlink()
    os.mkfifo(scene)
    with pytest.raises(CameraError, match="did not answer within 2 s"):
        camera.download()
    scene.unlink()
    scene.write_bytes(grey(90))
    assert shoot(camera)[1] == grey(90)


def test_the_real_drivers_own_reason_for_a_failure_is_heard(tmp_path, open_camera):
    (tmp_path / "frames").mkdir()
    with pytest.raises(CameraError, match="PTP Store Not Available"):
        open_camera(virtual_dir=tmp_path / "frames").expose(lambda: True)


def test_the_virtual_driver_is_refused_unless_it_was_configured(open_camera, monkeypatch):
    monkeypatch.setenv("VCAMERADIR", "")
    with pytest.raises(CameraError, match="virtual_dir"):
        open_camera()


@pytest.mark.parametrize(
    ("name", "label"), [("iso", "Auto"), ("whitebalance", "Auto"), ("whitebalance", "AWB White")]
)
def test_a_setting_that_would_hide_a_fading_lamp_is_refused(eos, open_camera, name, label):
    camera = open_camera()
    camera.poll()
    eos.change(values={name: label})
    with pytest.raises(CameraError, match=f"give {name} a fixed value"):
        camera.expose(lambda: True)
    assert eos["exposures"] == 0
    open_camera(settings={"iso": "400", "imageformat": "RAW"}).poll()


def test_the_shipped_driver_logs_the_line_that_releases_a_part():
    (driver,) = Path(gphoto2.__file__).parent.rglob("ptp2.so")
    assert FRAME_OFFERED.encode() in driver.read_bytes()
