"""The `[source]` table of a camera station."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fluxglow.settings import RelativePath, Strict

# What makes one shot like the next. Autofocus fails on a dark plate, and can lock the body up.
EOS_SETTINGS = {
    "autoexposuremode": "Manual",
    "focusmode": "Manual",
    "drivemode": "Single",
    "capturetarget": "Internal RAM",
}

Label = Annotated[str, BeforeValidator(lambda value: f"{value:g}" if type(value) in (int, float) else value)]


class CameraConfig(Strict):
    kind: Literal["camera"] = "camera"
    model: str = "Canon EOS 6D"
    serial: str | None = None
    settings: dict[str, Label] = {}
    deadline_s: float = Field(15, gt=0, le=120)
    power_cycle: list[str] = []
    virtual_dir: RelativePath | None = None

    @property
    def wanted(self) -> dict[str, str]:
        """Every widget that is set on connecting, and read back before each shot."""
        return ({"capturetarget": "Internal RAM"} if self.virtual_dir else EOS_SETTINGS) | self.settings
