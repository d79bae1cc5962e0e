"""Telling bodies apart, and working with what real ones offer."""

import pytest

from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.camera.labels import battery_is_low, same_model
from tests.support.cameras import Eos

SETTINGS = {
    "imageformat": "L",
    "iso": "400",
    "shutterspeed": "1/125",
    "aperture": "8",
    "whitebalance": "Daylight",
}


@pytest.fixture
def twin(tmp_path, eos, grey):
    """A second 6D, which the driver finds first."""
    body = Eos(tmp_path, address=3)
    body.change(values={"eosserialnumber": "555"})
    body.show(grey(90))
    return body


def test_two_stations_each_take_their_own_camera(eos, twin, open_camera):
    for serial, body in ((83024001234, eos), ("555", twin)):
        camera = open_camera(serial=serial, settings={"iso": "400"} if body is eos else {})
        camera.expose(lambda: True)
        assert camera.download()[1].endswith(body.scene.read_bytes()[2:])
    assert (eos["exposures"], twin["exposures"], twin["values"]["iso"]) == (1, 1, "200")


def test_a_camera_that_a_neighbour_holds_for_a_moment_is_waited_for(eos, twin, open_camera, tmp_path):
    eos.change(faults={"init": [-53] * 3})
    open_camera(serial="083024001234", power_cycle=["touch", str(tmp_path / "cycled")]).poll()
    assert not (tmp_path / "cycled").exists()


def test_a_camera_that_is_off_is_not_replaced_by_its_neighbour(eos, twin, open_camera):
    eos.change(on=False)
    with pytest.raises(CameraError, match="serial number is 555, not 083024001234"):
        open_camera(serial="083024001234").expose(lambda: True)
    assert twin["exposures"] == 0


@pytest.mark.parametrize(
    ("config", "message"),
    [({}, "2 cameras could be"), ({"serial": "555", "settings": {"iso": 7}}, "cannot be 7")],
)
def test_a_mistake_in_the_set_up_cycles_no_power(twin, open_camera, tmp_path, config, message):
    with pytest.raises(CameraError, match=message):
        open_camera(power_cycle=["touch", str(tmp_path / "cycled")], **config).poll()
    assert not (tmp_path / "cycled").exists()


def test_a_phone_on_the_bus_is_left_alone(tmp_path, eos, open_camera):
    phone = Eos(tmp_path, address=2, model="Apple iPhone 5 (PTP mode)")
    open_camera().poll()
    assert (phone["connections"], eos["connections"]) == (0, 1)


@pytest.mark.parametrize("driver_says", ["Canon EOS R6m2", "USB PTP Class Camera"])
def test_a_body_may_be_named_as_its_badge_reads(eos, open_camera, driver_says):
    eos.change(model=driver_says, values={"cameramodel": "Canon EOS R6m2"})
    open_camera(model="EOS R6 Mark II").poll()
    assert not same_model("Canon EOS R6", "Canon EOS R6m2")
    assert not same_model("Canon EOS 5D Mark II", "Canon EOS 5D Mark III")


def test_a_low_battery_in_each_bodys_spelling():
    assert all(map(battery_is_low, ["Low", "0%", "9%", "24%", "25%"]))
    assert not any(map(battery_is_low, ["26%", "50%", "100%", "", "Unknown value"]))


@pytest.mark.parametrize(
    ("name", "as_recorded"),
    [
        ("canon-eos-r50", None),
        ("canon-eos-r6-markIII", "switch on the lens"),
        *(
            (name, "mode dial to M")
            for name in ("canon-eos6d", "canon-eos90d", "canon-eos-r6", "canon-eos-r1")
        ),
    ],
)
def test_a_real_bodys_widgets_work_or_say_what_to_turn(
    tmp_path, eos, grey, open_camera, reference_data, name, as_recorded
):
    body = Eos(tmp_path, dump=reference_data("camera-dumps") / f"{name}.txt")
    body.change(model=body["values"]["cameramodel"])
    if as_recorded:
        with pytest.raises(CameraError, match=as_recorded):
            open_camera(model=body["model"], settings=SETTINGS).poll()
        body.change(values={"autoexposuremode": "Manual", "focusmode": "Manual", "iso": "400"})
    # The lists that were recorded in another mode have no exposure settings to choose from.
    settings = {key: label for key, label in SETTINGS.items() if label in body["choices"].get(key, [])}
    camera = open_camera(model=body["model"], settings=settings | {"imageformat": "L"})
    camera.expose(lambda: True)
    assert camera.download()[0].endswith(".JPG")
    assert (body["values"]["drivemode"], body["values"]["aeb"]) == ("Single", "off")
    assert body["values"].get("picturestyle") != "Auto"
    assert camera.battery_low == (name == "canon-eos-r6-markIII")
