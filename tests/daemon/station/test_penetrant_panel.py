"""A penetrant panel is judged against its own baseline picture, whatever part the models know."""

import cv2
import numpy as np
import pytest

from fluxglow.domain.frame import Frame
from fluxglow.imaging.decode import decode
from fluxglow.imaging.picture import png
from fluxglow.methods.fpi.panel import PanelPicture
from fluxglow.station.config import SystemCheckConfig
from fluxglow.station.panel import compare_pictures
from fluxglow_training.simulate.panel import render_panel
from tests.daemon.station.test_part_numbers import codes

LIMITS = SystemCheckConfig(panel="PANEL")


def panel(day, serial=0, **options):
    return render_panel(np.random.default_rng([serial, day]), serial=serial, **options)


@pytest.mark.parametrize("jpeg", [False, True], ids=["linear", "JPEG"])
@pytest.mark.parametrize(
    ("options", "spoil", "fault"),
    [
        ({}, None, None),
        ({"brightness": 0.3}, None, "of its baseline brightness"),
        ({"cracks": 4}, None, "was not found"),
        ({"serial": 1}, None, "was not found"),
        ({}, lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3), "check the focus"),
        ({}, lambda pixels: cv2.add(pixels, np.full_like(pixels, 1500)), "check the wash"),
        ({}, lambda pixels: pixels * 0, "was not found"),
    ],
    ids=["good", "dim", "a crack lost", "another panel", "defocused", "unwashed", "black"],
)
def test_each_defect_must_show_as_it_did(jpeg, options, spoil, fault):
    def picture(plate):
        return PanelPicture(decode(plate.jpeg(), "a.jpg") if jpeg else Frame(plate.pixels))

    today = panel(2, **options)
    today.pixels[:] = spoil(today.pixels) if spoil else today.pixels
    compared = compare_pictures(picture(panel(0)), picture(today), picture(panel(1)), LIMITS)
    faults = compared.faults
    if not spoil and options.keys() <= {"brightness"}:
        assert np.median(compared.ratios["brightness"]) == pytest.approx(
            options.get("brightness", 1), rel=0.25
        )
    assert any(fault in each for each in faults) if fault else not faults, faults


def drawn(*, lamp=1.0, weakest=0.15, cracks=1.0, dirt=None):
    """Three cracks, each fainter than the last, and perhaps a line of `dirt`: its colour and its width."""
    scene = np.full((200, 300, 3), (200, 300, 450), np.float32)
    for x, share in ((60, 1), (140, 0.5), (220, weakest)):
        colour = np.multiply((0.45, 1, 0.12), 20_000 * share * cracks) + scene[0, 0]
        cv2.line(scene, (x, 60), (x + x // 10, 140), colour, 2)
    if dirt:
        cv2.line(scene, (100, 30), (200, 20), dirt[0], dirt[1])
    return PanelPicture(Frame((lamp * cv2.GaussianBlur(scene, (0, 0), 1)).astype(np.uint16)))


@pytest.mark.parametrize("dirt", [((9000, 20_000, 8000), 2), ((1700, 3500, 850), 8)], ids=["lint", "smear"])
def test_dirt_in_the_baseline_counts_only_if_it_is_seen_twice(dirt):
    assert len(drawn(dirt=dirt).defects()) == 4
    assert not compare_pictures(drawn(dirt=dirt), drawn(), None, LIMITS).faults
    assert compare_pictures(drawn(dirt=dirt), drawn(), drawn(dirt=dirt), LIMITS).faults


@pytest.mark.parametrize(
    ("today", "fault"),
    [
        ({"weakest": 0}, "was not found"),
        ({"cracks": 0.5, "lamp": 1.4}, "of its baseline brightness"),
        ({"lamp": 0.6}, "check the lamp"),
    ],
)
def test_a_loss_fails_the_first_check_after_the_baseline(today, fault):
    assert fault in compare_pictures(drawn(), drawn(**today), None, LIMITS).faults[0]


def test_one_check_serves_every_recipe_and_outlasts_a_change_of_model(
    station, plant, blade_model, fpi_model, fpi_unseen
):
    own = {"recipes_dir": "recipes", "models_dir": "."}
    daemon = station(blade_model, station=own, system_check={"panel": "PANEL"})
    (daemon.folder / "recipes").mkdir()
    (daemon.folder / "recipes" / "plate.toml").write_text('part_number = "PLATE"\nmodel = "plate.model"')
    (daemon.folder / "recipes" / "plate.model").write_bytes(fpi_model.read_bytes())
    daemon.start()
    plant.await_one("status", state="ready")

    def check(day, baseline=False, **options):
        plant.ask("readings", operator="op", uv_uw_cm2=2400, ambient_lux=5, baseline=baseline)
        return daemon.inspect("PANEL", png(panel(day, **options).pixels))

    def blames_station(name):
        result = daemon.inspect(name, fpi_unseen / "plate-2-003.png")
        return [cause.code for cause in result.causes if cause.code.startswith(("system", "no_system"))]

    assert blames_station("PLATE/1") == ["no_system_check"]
    first = check(0, baseline=True)
    assert codes(first) == ["system_check_panel"] and len(first.indications) >= 5
    check(1)
    assert blames_station("PLATE/2") == blames_station("3") == []
    # The blades' model is loaded already, which does not show that it suits plates.
    assert "cannot use" in plant.ask("use_model", name="live.model", recipe="PLATE")["message"]
    (daemon.folder / "recipes" / "plate.model").write_bytes(fpi_model.read_bytes()[:-2] + b"\x01\x00b")
    assert plant.ask("reload")["state"] == "done" and blames_station("PLATE/4") == []
    check(2, brightness=0.3)
    assert blames_station("PLATE/5") == ["system_check_failed"]
    assert daemon.records("verify").returncode == 0


def test_a_penetrant_station_needs_a_system_check(station, fpi_model, measured, cli):
    daemon = station(measured(fpi_model), station={"accept_simulated": False})
    assert "add a [system_check] table" in cli("run", "--config", daemon.config, timeout=60).stderr
