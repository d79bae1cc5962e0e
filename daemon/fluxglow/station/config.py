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
    model: RelativePath | None = None  # for the parts whose recipe names none
    state_dir: RelativePath
    accept_simulated: Switch = False
    without_system_check: Switch = False  # even with a model whose images cannot show a dead system
    require_qualification: Switch | None = None  # true refuses a model that has none; see `assists`
    reuse_part_ids: Switch = False  # an id names a nest or a lot, so its earlier results are of other parts
    recipe: RelativePath | None = None  # for parts that name none
    recipes_dir: RelativePath | None = None
    models_dir: RelativePath | None = None  # the only place from which a command may load a model
    view_timeout_s: float = Field(300, gt=0)
    # A command's `expires` is by the sender's clock, which may be ahead of ours by any amount. This is long
    # enough for an exposure and its transfer, and shorter than any sender would give up in.
    capture_hold_s: float = Field(3, gt=0, le=3600)
    min_free_mb: int = Field(500, ge=0)
    keep_passed_days: float | None = Field(None, gt=0, le=36500)
    models_in_memory: int = Field(12, ge=2, le=1000)  # any other is loaded when its part comes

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
    panel: str = Field(min_length=1)  # the part id under which the known-defect panel is run
    interval_hours: float | None = Field(None, gt=0, le=8784)
    size_tolerance: float = Field(0.3, gt=0, lt=1)
    # The sizes that a model clears allow for a loss of this much signal, and no more.
    amplitude_tolerance: float = Field(AMPLITUDE_TOLERANCE, gt=0, le=AMPLITUDE_TOLERANCE)
    # For a penetrant panel, in linear light. Two good runs of one panel differ by up to a fifth.
    brightness_tolerance: float = Field(0.35, gt=0, le=0.5)
    position_px: float = Field(100, gt=0)
    min_uv_uw_cm2: float = Field(1000, gt=0)
    max_ambient_lux: float = Field(20, gt=0)

    def interval_for(self, method: Method) -> float:
        """In hours."""
        return self.interval_hours or INTERVAL_HOURS[method]


class StationTables(Strict):
    station: StationConfig
    system_check: SystemCheckConfig | None = None
