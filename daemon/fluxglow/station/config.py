"""A station's configuration file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from fluxglow.console.config import ConsoleConfig
from fluxglow.plant.config import MqttConfig, PlcConfig
from fluxglow.plant.messages import NAME
from fluxglow.settings import RelativePath, Strict, read_settings
from fluxglow.sources.camera.config import CameraConfig


class StationConfig(Strict):
    name: str = Field(pattern=NAME)
    model: RelativePath
    state_dir: RelativePath
    accept_simulated: bool = Field(False, strict=True)
    recipe: RelativePath | None = None  # for parts that name none
    recipes_dir: RelativePath | None = None
    models_dir: RelativePath | None = None  # the only place from which a command may load a model
    view_timeout_s: float = Field(300, gt=0)
    min_free_mb: int = Field(500, ge=0)
    keep_passed_days: float | None = Field(None, gt=0, le=36500)


class FolderConfig(Strict):
    kind: Literal["folder"] = "folder"
    path: RelativePath
    settle_s: float = Field(2, gt=0)
    patience_s: float = Field(15, gt=0)


class SystemCheckConfig(Strict):
    panel: str = Field(min_length=1)  # the part id under which the known-defect panel is run
    interval_hours: float = Field(24, gt=0, le=8784)
    size_tolerance: float = Field(0.3, gt=0, lt=1)
    position_px: float = Field(100, gt=0)
    min_uv_uw_cm2: float = Field(1000, gt=0)
    max_ambient_lux: float = Field(20, gt=0)


def _lower_kind(table: object) -> object:
    if isinstance(table, dict) and isinstance(table.get("kind"), str):
        return table | {"kind": table["kind"].strip().lower()}
    return table


class Config(Strict):
    station: StationConfig
    source: Annotated[FolderConfig | CameraConfig, Field(discriminator="kind"), BeforeValidator(_lower_kind)]
    mqtt: MqttConfig
    plc: PlcConfig | None = None
    console: ConsoleConfig | None = None
    system_check: SystemCheckConfig | None = None

    @property
    def virtual(self) -> bool:
        return isinstance(self.source, CameraConfig) and self.source.virtual_dir is not None

    @model_validator(mode="after")
    def _coherent(self, info: ValidationInfo) -> Self:
        if not isinstance(self.source, FolderConfig):
            return self
        if self.plc:
            raise ValueError('[plc] fires a camera, so it needs source.kind = "camera"')
        own, inbox = self.station, self.source.path.resolve()
        others = [(info.context or {}).get("folder"), own.model.parent, own.models_dir, own.recipes_dir]
        others += [own.recipe.parent if own.recipe else None]
        if inbox.is_relative_to(own.state_dir.resolve()) or inbox in [f.resolve() for f in others if f]:
            raise ValueError(
                "source.path must be a folder of its own: the station takes every file out of it"
            )
        return self


def load_config(path: Path) -> Config:
    return read_settings(path, Config)
