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
    """The one camera that may be used. With two cameras on one host, each station needs it."""
    deadline_s: float = Field(15, gt=0, le=120)
    """The time allowed for each call to the camera, on top of twice the exposure."""
    power_cycle: list[str] = []
    """A program and its arguments. It must switch the camera off and on, and wait until it is up."""
    settings: dict[str, Label] = {}
    """gphoto2's settings and their labels, as the training images were taken with."""

    @property
    def is_virtual(self) -> bool:
        return False

    @property
    def wanted(self) -> dict[str, str]:
        return self.settings


class CameraConfig(TriggeredConfig):
    kind: Literal["camera"] = "camera"
    model: str | None = None
    """Any other body is refused. By default it is `Canon EOS 6D`, or any if `serial` is given."""
    # An EOS announces a frame about 1 s after its exposure ends.
    late_frame_s: float = Field(2, ge=0.1, le=60)
    """How long to listen for a second frame. Shorten it only to a time within which your body offers
    every frame."""
    check_clock: bool = True
    """Refuse a frame whose EXIF time is not that of its shot."""
    virtual_dir: RelativePath | None = None
    """Use libgphoto2's virtual camera, which "photographs" the one `.jpg` file in this folder."""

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
