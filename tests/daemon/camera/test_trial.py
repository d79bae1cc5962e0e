"""`fluxglow camera`, and the measures of a trial shot."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from fluxglow.sources.camera.trial import measure_trial
from tests.support.cameras import Eos


def plate(blur=0.7, gain=1.0, noise=3):
    """Glowing marks on a dark, noisy ground."""
    rng, light = np.random.default_rng(0), np.zeros((600, 800), np.float32)
    for x, y, across, down in rng.integers((0, 0, -40, -40), (800, 600, 40, 40), (12, 4)).tolist():
        cv2.line(light, (x, y), (x + across, y + down), 200, 2)
    light = gain * (20 + cv2.GaussianBlur(light, (0, 0), blur)) + rng.normal(0, noise, light.shape)
    return cv2.imencode(".jpg", light.clip(0, 255).astype(np.uint8))[1].tobytes()


@pytest.mark.parametrize("noise", [0, 8])
def test_focus_falls_steadily_as_the_ring_is_turned_away(noise):
    focus = [measure_trial("a.jpg", plate(blur, noise=noise), []).focus for blur in (0.5, 0.8, 1.2, 2, 4, 8)]
    assert focus == sorted(set(focus), reverse=True)


def test_focus_does_not_follow_the_light_and_a_black_frame_has_none():
    def focus(**options):
        return measure_trial("a.jpg", plate(**options), []).focus

    assert focus(gain=0.25) == pytest.approx(focus(gain=1), rel=0.03)
    assert focus(gain=0.25) > focus(gain=1, blur=1.2)
    assert focus(gain=0) == focus(gain=0, noise=0) == 0


@pytest.mark.parametrize(
    ("gain", "advice"), [(1, ""), (0.1, "nothing in the frame is bright"), (14, "is white")]
)
def test_a_wrong_exposure_gets_advice(gain, advice):
    given = measure_trial("a.jpg", plate(gain=gain), []).advice
    assert len(given) == bool(advice) and advice in "".join(given)


def test_the_list_names_each_device_and_changes_nothing(eos, tmp_path, cli):
    Eos(tmp_path, address=2, model="Apple iPhone 5 (PTP mode)")
    before = eos["values"]
    listed = cli("camera").stdout
    assert "Canon EOS 6D at usb:001,004, serial 083024001234" in listed and "not a Canon EOS" in listed
    assert 'aperture = "4"\n      2.8 | 4 | 5.6 | 8 | 11\n' in listed
    assert eos["values"] == before
    eos.change(faults={"init": ["denied"]})
    assert "udev rule" in json.loads(cli("camera", "list", "--json").stdout.splitlines()[1])["problem"]


def test_a_running_station_takes_trial_shots_between_parts_and_records_none(eos, station, plant, mfl_model):
    eos.change(ignores=["iso"], values={"iso": "200"})
    eos.show(plate())
    source = {"kind": "camera", "late_frame_s": 0.1, "settings": {"iso": "400"}}
    daemon = station(mfl_model, environment=eos.environment, source=source).start()
    plant.await_one("status", state="ready")
    trial = plant.ask("trial_shot")["details"]
    assert Path(trial["file"]).read_bytes().endswith(plate()[2:]) and trial["focus"] > 0
    assert trial["advice"][0] == "the frame was taken at ISO 200, not the ISO 400 that was set"
    assert len(trial["advice"]) > 1  # the model has never seen such a picture
    assert daemon.results() == []

    eos.change(transfer_held=True)
    plant.await_one("reply", id=plant.send("capture", part="SN-1"), state="done")
    assert "busy with parts" in plant.ask("trial_shot")["message"]
    eos.change(transfer_held=False)
    (result,) = daemon.await_results(1)
    assert (result.verdict, result.causes[0].code, len(result.images)) == ("review", "wrong_exposure", 1)


def test_a_trial_shot_needs_no_configuration(eos, tmp_path, cli):
    eos.change(model="Canon EOS R8", values={"cameramodel": "Canon EOS R8"})
    eos.show(plate())
    trial = json.loads(cli("camera", "shot", "--set", "iso=400", "--out", tmp_path / "a", "--json").stdout)
    assert trial["settings"] == ["ISO 400", "1/125 s", "f/4"] and trial["focus"] > 0
    assert (tmp_path / "a.jpg").read_bytes().endswith(plate()[2:])
    Eos(tmp_path, address=5)
    assert "choose one with --serial" in cli("camera", "shot").stderr
