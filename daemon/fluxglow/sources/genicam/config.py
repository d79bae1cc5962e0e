"""The `[source]` table of a station with an industrial camera."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from fluxglow.sources.camera.config import TriggeredConfig

# One frame for each software trigger, and no other.
TRIGGERED = {
    "AcquisitionMode": "Continuous",
    "TriggerSelector": "FrameStart",
    "TriggerMode": "On",
    "TriggerSource": "Software",
}
# Each would make up for a fading lamp, and so hide it.
AUTOMATIC = ("ExposureAuto", "GainAuto", "BalanceWhiteAuto", "BlackLevelAuto")
# Each feature under its standard name, and then its older one. An exposure is in microseconds.
EXPOSURE, GAIN = ("ExposureTime", "ExposureTimeAbs"), ("Gain", "GainRaw")


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool | int | float) else value


class GenICamConfig(TriggeredConfig):
    kind: Literal["genicam"] = "genicam"
    address: IPv4Address | None = None
    """A GigE camera's IPv4 address, which should be fixed. With none, the camera is on USB3."""
    settings: dict[str, Annotated[str, BeforeValidator(_as_text)]] = {}
    """GenICam features and their values, set in this order. `ExposureTime` is required."""

    @model_validator(mode="after")
    def _steady(self) -> Self:
        given = {name.lower(): value for name, value in self.settings.items()}
        for name, value in (TRIGGERED | dict.fromkeys(AUTOMATIC, "Off")).items():
            if given.get(name.lower(), value) != value:
                raise ValueError(f"the station keeps {name} at {value}; take it out of the settings")
        return self
