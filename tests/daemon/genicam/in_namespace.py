"""On Aravis's fake GigE camera, over the real protocol. `test_genicam.py` runs these."""

import json
from contextlib import closing

import httpx
import numpy as np
import pytest

from fluxglow.imaging.decode import decode
from fluxglow.sources.camera.faults import CameraError, SetUpError
from fluxglow.sources.genicam.camera import GenICamera
from fluxglow.sources.genicam.config import GenICamConfig
from fluxglow_training.demo.plc import Plc
from tests.support.broker import free_port, listening, wait_for
from tests.support.gige import GigE
from tests.support.station import Daemon

SCENE = np.random.default_rng(0).integers(0, 4096, (120, 160), np.uint16)
OFF, CONTINUOUS = 1, 2


@pytest.fixture
def gige(tmp_path):
    with closing(GigE(tmp_path)) as made:
        yield made


def opened(gige, tmp_path, **settings):
    table = gige.show(SCENE)
    table["settings"] = {name: value for name, value in (table["settings"] | settings).items() if value}
    return closing(GenICamera(GenICamConfig(**table, deadline_s=5), tmp_path))


def one_try(camera):
    """The part is held for one attempt, and no longer."""
    held = iter([True])
    camera.expose(lambda: next(held, False))
    return camera.download()


def test_it_sets_the_camera_by_hand_and_puts_right_what_changes(gige, tmp_path):
    gige["GainAuto"], gige["Gain"] = CONTINUOUS, 7
    with opened(gige, tmp_path, PixelFormat="Mono12") as camera:
        _, data, doubt = one_try(camera)
        assert np.array_equal(decode(data).pixels >> 4, SCENE) and doubt is None
        assert decode(data).exposure == {"shutter_s": 0.02} and (gige["GainAuto"], gige["Gain"]) == (OFF, 0)
        gige["ExposureTime"] = 40000
        camera.expose(lambda: True)
        assert camera.download().doubt is None and gige["ExposureTime"] == 20000
        gige.meddle = lambda _buffer: gige.__setitem__("Gain", 3)
        assert "GainRaw 3" in one_try(camera).doubt.text


def test_each_trigger_gets_its_own_frame_while_the_ids_wrap(gige, tmp_path):
    with opened(gige, tmp_path, AcquisitionFramePeriod=2000) as camera:
        for number in range(150):  # the fake camera counts from 65400
            gige.pixels = SCENE + number
            assert decode(one_try(camera).data).pixels[0, 0] == SCENE[0, 0] + number
    assert gige.frames == 151


@pytest.mark.parametrize("fault", ["lost packets", "an old frame", "another's frame"])
def test_a_frame_in_doubt_is_never_handed_over(gige, tmp_path, fault):
    with opened(gige, tmp_path) as camera:
        camera.poll()
        if fault == "lost packets":
            gige.lose(0.5)
        else:
            meddle, count = gige.backdate if fault == "an old frame" else gige.skip_an_id, gige.frames
            gige.meddle = lambda buffer: gige.frames == count + 1 and meddle(buffer)
        with pytest.raises(CameraError, match=r"was lost on the way|was released"):
            one_try(camera)
        gige.lose(0)
        assert np.array_equal(decode(one_try(camera).data).pixels, SCENE)


def test_a_camera_that_runs_free_is_refused(gige, tmp_path):
    gige.meddle = lambda _buffer: gige.__setitem__("TriggerMode", 0)
    with opened(gige, tmp_path) as camera, pytest.raises(SetUpError, match="nobody asked for"):
        camera.poll()


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"ExposureTime": None}, "give ExposureTime"),
        ({"PixelFormat": "Mono12p"}, "choose an unpacked one"),
        ({"PixelFormat": "mono8"}, "choose from"),
        ({"Gian": 3}, "no feature Gian"),
        ({"GainRaw": 99}, "cannot set GainRaw"),
    ],
)
def test_a_wrong_setting_is_named(gige, tmp_path, settings, remedy):
    with opened(gige, tmp_path, **settings) as camera, pytest.raises(SetUpError, match=remedy):
        camera.poll()


def test_the_camera_command_lists_it_and_sees_12_bits_clip(gige, tmp_path, cli, mfl_model):
    config = Daemon(tmp_path, mfl_model, None, source=gige.show(np.minimum(SCENE + 1000, 4095))).config
    listed = cli("camera", "--config", config).stdout
    assert "Aravis Fake at 127.0.0.1, serial GV01" in listed and "Mono12" in listed
    shot = cli("camera", "shot", "--config", config, "--set", "PixelFormat=Mono12", "--json")
    assert json.loads(shot.stdout)["clipped"] > 0.2, shot.stderr
    config.write_text(config.read_text().replace(', address = "127.0.0.1"', ""))
    assert "no such USB3 camera" in cli("camera", "--config", config).stderr


def test_a_carousel_gets_its_verdicts_and_a_frozen_or_lost_camera_passes_nothing(
    gige, tmp_path, cli, mfl_model, sound_scan, flawed_scan
):
    ports = {"plc": {"port": free_port()}, "console": {"port": free_port()}}
    daemon = Daemon(tmp_path, mfl_model, None, source=gige.show(sound_scan) | {"deadline_s": 5}, **ports)
    try:
        daemon.start()
        trial = json.loads(cli("send", "--config", daemon.config, "trial_shot").stdout)["details"]
        assert trial["settings"] == ["1/50 s"] and trial["file"].endswith("trial.tif")
        wait_for(lambda: listening(ports["console"]["port"]))
        assert httpx.get(f"http://127.0.0.1:{ports['console']['port']}/camera", timeout=30).status_code == 200
        with closing(Plc(ports["plc"]["port"])) as plc:
            for part, scan in (("A", sound_scan), ("B", flawed_scan), ("C", sound_scan), ("D", None)):
                gige.show(scan) if scan else gige.close()
                plc.present(part)
                plc.collect()
        told = [(each.verdict, each.causes[0].code if each.causes else "") for each in daemon.results()]
        assert [verdict for verdict, _ in told] == ["pass", "fail", "review", "review"]
        assert [code for _, code in told[2:]] == ["repeated_picture", "no_image"]
        assert daemon.records("verify").returncode == 0
    finally:
        daemon.kill()
