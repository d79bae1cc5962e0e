"""What every camera must do: the EOS stand-in, libgphoto2's virtual camera and, if asked, a real body.

FLUXGLOW_CAMERA="Canon EOS 6D" runs it on the hardware.
"""

import os
from functools import partial
from types import SimpleNamespace

import pytest

from fluxglow.imaging.decode import decode
from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.camera.recovery import PartGoneError


@pytest.fixture(params=["eos", "virtual", "hardware"])
def rig(request, tmp_path, open_camera, grey):
    if request.param == "eos":
        return SimpleNamespace(open=open_camera, show=request.getfixturevalue("eos").show, speed="1/125")
    if request.param == "virtual":
        (tmp_path / "frames").mkdir()
        show = (tmp_path / "frames" / "scene.jpg").write_bytes
        show(grey(50))
        return SimpleNamespace(
            open=partial(open_camera, virtual_dir=tmp_path / "frames"), show=show, speed="0.0500s"
        )
    if "FLUXGLOW_CAMERA" not in os.environ:
        pytest.skip("needs a camera; set FLUXGLOW_CAMERA to its model name")
    return SimpleNamespace(
        open=partial(open_camera, model=os.environ["FLUXGLOW_CAMERA"], late_frame_s=2), show=None, speed="1/4"
    )


def test_it_tells_who_it_is(rig):
    camera = rig.open()
    camera.poll()
    assert all(camera.state[key] for key in ("model", "serial", "battery"))


def test_each_shot_is_whole_and_shows_the_scene_of_its_moment(rig, grey):
    camera = rig.open(settings={"shutterspeed": rig.speed})
    for level in range(10, 180, 5):  # past the 26 shots that the virtual camera holds
        if rig.show:
            rig.show(grey(level))
        camera.expose(lambda: True)
        name, data, _ = camera.download()
        pixels = decode(data, name).pixels
        assert pixels.mean() == pytest.approx(level, abs=1) if rig.show else pixels.size > 1e6


def test_a_longer_file_than_the_last_arrives_whole(rig, grey):
    if not rig.show:
        pytest.skip("a real scene cannot be chosen")
    camera = rig.open()
    for extra in (b"", b"x" * 500):
        rig.show(grey(50) + extra)
        camera.expose(lambda: True)
        assert camera.download().data.endswith(grey(50)[2:] + extra)


def test_a_label_that_is_not_on_offer_is_refused_with_the_choices(rig):
    with pytest.raises(CameraError, match=f"shutterspeed cannot be 1/7; choose from .*{rig.speed}"):
        rig.open(settings={"shutterspeed": "1/7"}).poll()


def test_an_unknown_setting_is_refused(rig):
    with pytest.raises(CameraError, match="no setting shutter"):
        rig.open(settings={"shutter": "1"}).poll()


def test_another_body_is_refused(rig):
    with pytest.raises(CameraError, match=r"serial number is .*, not 42"):
        rig.open(serial="42").poll()


def test_no_frame_is_taken_once_the_part_has_gone(rig):
    with pytest.raises(PartGoneError):
        rig.open().expose(lambda: False)
