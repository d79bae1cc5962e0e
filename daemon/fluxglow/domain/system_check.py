"""A run of the known-defect panel, and what people enter about one."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fluxglow.domain.message import Message
from fluxglow.domain.result import Method
from fluxglow.domain.strict import Strict

CheckState = Literal["off", "good", "due", "failed"]
Reading = Annotated[float | None, Field(ge=0, le=1e6)]
Name = Annotated[str, Field(min_length=1, max_length=100)]


def model_reads_panel(method: Method) -> bool:
    """A reference tube is read by a model. A penetrant panel is compared with its baseline's picture."""
    return method == "mfl"


class Readings(Strict):
    """Entered before the known-defect panel is run. A camera is no calibrated meter."""

    operator: Name
    uv_uw_cm2: Reading = None
    ambient_lux: Reading = None
    meter: str = Field("", max_length=200, description="The meter's id and calibration due date")
    baseline: bool = Field(False, description="This run of the panel becomes the baseline for later ones")
    reason: str = Field("", max_length=500, description="Needed for a baseline that shows less than the last")


class SystemCheck(Message):
    id: str  # of the panel's result
    sequence: int
    time: str
    model: str
    readings: Readings | None
    faults: list[str]
    differences: list[str] = []  # how a new baseline fell short of the one before it
    ratios: dict[str, list[float]] = {}  # by measure, each known defect's as a share of the baseline's

    @property
    def passed(self) -> bool:
        return not self.faults

    @property
    def is_baseline(self) -> bool:
        return self.passed and self.readings is not None and self.readings.baseline


def listed(value: object) -> object:
    """A list may be typed with commas."""
    keys = value.split(",") if isinstance(value, str) else value
    return [str(key) for key in keys] if isinstance(keys, list) else keys


class Clearance(Strict):
    """A person's word that suspect parts are good, or that a doubt has been dealt with."""

    operator: Name
    reason: str = Field(min_length=1, max_length=2000)
    results: Annotated[list[str], BeforeValidator(listed)] = Field(
        min_length=1, max_length=1000, description="The results' sequence numbers or ids"
    )


class Cleared(Message):
    """Who cleared one suspect result, why and when."""

    operator: str
    reason: str
    time: str
