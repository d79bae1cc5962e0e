"""Setting a camera up so that one scene always gives one picture, and seeing that it stays so."""

import math
from contextlib import suppress
from typing import Any

from fluxglow.domain.frame import Exposure
from fluxglow.sources.camera.faults import CameraError, SetUpError
from fluxglow.sources.genicam.aravis import Device
from fluxglow.sources.genicam.config import AUTOMATIC, EXPOSURE, GAIN, TRIGGERED

TOLERANCE = 0.02  # a camera rounds an exposure to whole rows, and a gain to its own steps
BASE_ISO = 100  # at a gain of 0 dB, so that a model can note the gain as it does a DSLR's ISO
SHOWN = ("PixelFormat", "Width", "Height", *EXPOSURE, *GAIN, *AUTOMATIC)


def _first(device: Device, names: tuple[str, ...]) -> str | None:
    return next(filter(device.has, names), None)


def identity(device: Device) -> dict[str, str]:
    maker, model, serial = (
        device.read(name) if (name := _first(device, names)) else ""
        for names in (("DeviceVendorName",), ("DeviceModelName",), ("DeviceSerialNumber", "DeviceID"))
    )
    return {"model": f"{maker} {model}".strip(), "serial": serial}


def listing(device: Device, more: list[str]) -> dict[str, Any]:
    spelt = device.names()
    more = [spelt.get(name.lower(), name) for name in more]
    names = [
        name for name in dict.fromkeys([*SHOWN, *more]) if device.has(name) and not device.is_command(name)
    ]
    return {name: {"value": device.read(name), "choices": device.choices(name)} for name in names}


def _agree(one: str, other: str) -> bool:
    with suppress(ValueError):
        return math.isclose(float(one), float(other), rel_tol=TOLERANCE)
    return one == other


def _set(device: Device, name: str, value: str) -> None:
    if not device.has(name):
        raise SetUpError(f"the camera has no feature {name} just now; check its spelling, and the order")
    if device.is_command(name):
        device.execute(name)
        return
    if (choices := device.choices(name)) and value not in choices:
        raise SetUpError(f"the camera's {name} cannot be {value}; choose from {', '.join(choices)}")
    try:
        if device.read(name) != value:  # many a feature cannot be written, and need not be
            device.write(name, value)
    except CameraError as error:
        raise SetUpError(f"cannot set {name} to {value} ({error})") from None
    if not _agree(taken := device.read(name), value):
        raise SetUpError(f"the camera has set {name} to {taken}, not {value}; give a value that it can take")


class Features:
    def __init__(self, device: Device, settings: dict[str, str]) -> None:
        """An exposure or gain that is not set would be whatever an automatic mode last chose."""
        self._device = device
        exposure, gain = _first(device, EXPOSURE), _first(device, GAIN)
        spelt = device.names() | {name.lower(): exposure or name for name in EXPOSURE}
        given = {spelt.get(name.lower(), name): value for name, value in settings.items()}
        if exposure is None or exposure not in given:
            raise SetUpError("give ExposureTime, in microseconds, under [source.settings]")
        device.execute("AcquisitionStop")
        if device.has("TLParamsLocked"):
            _set(device, "TLParamsLocked", "0")
        # A user set replaces every other feature, and an automatic mode locks the one that it controls.
        wanted = {name: given.pop(name) for name in list(given) if name.startswith("UserSet")}
        wanted |= {name: "Off" for name in AUTOMATIC if device.has(name)} | given | TRIGGERED
        for name, value in wanted.items():
            _set(device, name, value)
        if gain and not given.keys() & set(GAIN):
            _set(device, gain, device.least(gain))
        names = [name for name in dict.fromkeys([*wanted, *SHOWN]) if device.has(name)]
        self.held = {name: device.read(name) for name in names if not device.is_command(name)}
        self.exposure: Exposure = {"shutter_s": float(self.held[exposure]) / 1e6}
        if gain == "Gain":  # which is in decibels. The older feature has no unit
            self.exposure["iso"] = BASE_ISO * 10 ** (float(self.held[gain]) / 20)

    def change(self) -> tuple[str, str] | None:
        """The first feature that is no longer as it was set: as it is, and as it was."""
        for name, value in self.held.items():
            if (now := self._device.read(name)) != value:
                return f"{name} {now}", f"{name} {value}"
        return None
