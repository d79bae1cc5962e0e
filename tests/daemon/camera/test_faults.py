"""The failures that EOS users report, and the steps by which the camera recovers."""

import os
import sys

import pytest

from fluxglow.imaging.decode import decode
from fluxglow.sources.camera.camera import PartGoneError
from fluxglow.sources.camera.faults import CameraError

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
        ({"model": "Canon EOS 5D Mark III"}, "is a Canon EOS 5D Mark III, not the Canon EOS 6D"),
        ({"on": False}, "no camera was found"),
        ({"faults": {"init": [CLAIMED] * 9}}, "gvfs"),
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
    eos.change(faults={"capture": ["late"]})
    assert shoot(open_camera())[0] == "capt0020.JPG"


def test_a_frame_that_nobody_asked_for_is_thrown_away(eos, open_camera):
    camera = open_camera()
    camera.poll()
    eos.change(pressed=True)
    assert shoot(camera)[0] == "capt0020.JPG"


@pytest.mark.parametrize(
    ("habit", "message"), [("lags", "earlier part"), ("repeats", "previous frame again")]
)
def test_a_stale_frame_is_refused(eos, open_camera, habit, message):
    camera = open_camera()
    eos.change(repeats=habit == "repeats")
    shoot(camera)
    eos.change(**{habit: True})
    with pytest.raises(CameraError, match=message):
        shoot(camera)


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


def test_the_virtual_driver_is_refused_unless_it_was_configured(open_camera, monkeypatch):
    monkeypatch.setenv("VCAMERADIR", "")
    with pytest.raises(CameraError, match="virtual_dir"):
        open_camera()
