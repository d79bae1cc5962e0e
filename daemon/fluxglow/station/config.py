"""The `[station]` and `[system_check]` tables."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from fluxglow.domain.commands import NAME
from fluxglow.domain.result import Method
from fluxglow.domain.strict import Strict
from fluxglow.methods.mfl.bounds import AMPLITUDE_TOLERANCE
from fluxglow.runtime.settings import RelativePath

# Penetrant systems are checked daily. A probe is checked against its reference tube every four hours.
INTERVAL_HOURS: dict[Method, float] = {"fpi": 24, "mfl": 4}

Switch = Annotated[bool, Field(strict=True)]


class StationConfig(Strict):
    name: str = Field(pattern=NAME)
    """Letters, digits, `.`, `_` and `-`. It names the MQTT topics, so no two stations may share it."""
    model: RelativePath | None = None
    """A file from `fluxglow train`, for the parts whose recipe names no model of its own."""
    state_dir: RelativePath
    """The folder for the records. It must be on a local disk."""
    accept_simulated: Switch = False
    """For trials: allow a model trained on simulated data, no system check and no qualification."""
    without_system_check: Switch = False
    """Run with no system check, even with a model whose images cannot show a dead system."""
    require_qualification: Switch | None = None
    """Unset, a model with no qualification works assisted. `true` refuses it, and `false` lets it release
    parts."""
    reuse_part_ids: Switch = False
    """Ids name nests or lots, so results with one id are of different parts."""
    recipe: RelativePath | None = None
    """The recipe for parts that name none. Without one, every crack fails the part."""
    recipes_dir: RelativePath | None = None
    """Recipes that a command or a subfolder names by part number, or a PLC by `number`."""
    models_dir: RelativePath | None = None
    """The only folder from which a command may load a model."""
    view_timeout_s: float = Field(300, gt=0)
    """How long a part waits for its next view before it gets `review`."""
    # A command's `expires` is by the sender's clock, which may be ahead of ours by any amount. This is long
    # enough for an exposure and its transfer, and shorter than any sender would give up in.
    capture_hold_s: float = Field(3, gt=0, le=3600)
    """How long the sender of a `capture` command is trusted to hold the part."""
    min_free_mb: int = Field(500, ge=0)
    """With less free space, the station is not ready."""
    keep_passed_days: float | None = Field(None, gt=0, le=36500)
    """After this, the images of passed parts are deleted. By default they are kept for ever."""
    models_in_memory: int = Field(12, ge=2, le=1000)
    """How many models stay loaded. Any other is loaded when its part comes."""

    @model_validator(mode="after")
    def _can_get_a_model(self) -> Self:
        if not (self.model or self.recipe or self.recipes_dir):
            raise ValueError("give a model, or recipes that name their own")
        return self

    @property
    def assists(self) -> bool:
        """With no qualification in force, every pass waits for an inspector."""
        return not self.accept_simulated if self.require_qualification is None else self.require_qualification


class SystemCheckConfig(Strict):
    panel: str = Field(min_length=1)
    """The part id under which the known-defect panel or the reference tube is run."""
    interval_hours: float | None = Field(None, gt=0, le=8784)
    """How long a good check lasts: by default 24 for FPI, and 4 for MFL."""
    size_tolerance: float = Field(0.3, gt=0, lt=1)
    """The share by which each defect's length, and its depth for MFL, may differ from the baseline's."""
    # The sizes that a model clears allow for a loss of this much signal, and no more.
    amplitude_tolerance: float = Field(AMPLITUDE_TOLERANCE, gt=0, le=AMPLITUDE_TOLERANCE)
    """The same for an MFL signal's height. It may be lowered, but not raised."""
    # For a penetrant panel, in linear light. Two good runs of one panel differ by up to a fifth.
    brightness_tolerance: float = Field(0.35, gt=0, le=0.5)
    """The share of its brightness that a penetrant panel's defect may lose; at most 0.5."""
    position_px: float = Field(100, gt=0)
    """How far from its baseline position a defect may lie."""
    min_uv_uw_cm2: float = Field(1000, gt=0)
    """The least reading of the UV-A meter, for FPI."""
    max_ambient_lux: float = Field(20, gt=0)
    """The most that the ambient light meter may read, for FPI."""

    def interval_for(self, method: Method) -> float:
        """In hours."""
        return self.interval_hours or INTERVAL_HOURS[method]


class StationTables(Strict):
    station: StationConfig
    system_check: SystemCheckConfig | None = None
