"""The `[source]` table of a camera station."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fluxglow.domain.strict import Strict
from fluxglow.runtime.settings import RelativePath

# What makes one shot like the next. Autofocus fails on a dark plate, and can lock the body up.
EOS_SETTINGS = {
    "autoexposuremode": "Manual",
    "focusmode": "Manual",
    "drivemode": "Single",
    "capturetarget": "Internal RAM",
}

DEFAULT_MODEL = "Canon EOS 6D"


def _digits(value: object) -> object:
    return str(value) if type(value) is int else value


Label = Annotated[str, BeforeValidator(lambda value: f"{value:g}" if type(value) in (int, float) else value)]


class TriggeredConfig(Strict):
    """The keys that every kind of camera has."""

    serial: Annotated[str | None, BeforeValidator(_digits)] = None
    deadline_s: float = Field(15, gt=0, le=120)
    power_cycle: list[str] = []
    settings: dict[str, Label] = {}

    @property
    def is_virtual(self) -> bool:
        return False

    @property
    def wanted(self) -> dict[str, str]:
        return self.settings


class CameraConfig(TriggeredConfig):
    kind: Literal["camera"] = "camera"
    model: str | None = None
    # An EOS announces a frame about 1 s after its exposure ends.
    late_frame_s: float = Field(2, ge=0.1, le=60)
    check_clock: bool = True
    virtual_dir: RelativePath | None = None

    @property
    def is_virtual(self) -> bool:
        return self.virtual_dir is not None

    @property
    def required_model(self) -> str | None:
        """A serial number is enough to name a body."""
        if self.virtual_dir:
            return None
        return self.model or (None if self.serial else DEFAULT_MODEL)

    @property
    def wanted(self) -> dict[str, str]:
        """Every widget that is set on connecting, and read back before each shot."""
        return ({"capturetarget": "Internal RAM"} if self.virtual_dir else EOS_SETTINGS) | self.settings
