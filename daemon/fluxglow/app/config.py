"""A station's configuration file."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from fluxglow.connectors.modbus.config import PlcConfig
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.opcua.config import OpcUaConfig
from fluxglow.connectors.sparkplug.config import SparkplugConfig
from fluxglow.console.config import ConsoleConfig
from fluxglow.runtime.settings import read_settings
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.folder.config import FolderConfig
from fluxglow.sources.genicam.config import GenICamConfig
from fluxglow.station.config import StationTables


def _lower_kind(table: object) -> object:
    if isinstance(table, dict) and isinstance(table.get("kind"), str):
        return table | {"kind": table["kind"].strip().lower()}
    return table


class Config(StationTables):
    source: Annotated[
        FolderConfig | CameraConfig | GenICamConfig, Field(discriminator="kind"), BeforeValidator(_lower_kind)
    ]
    mqtt: MqttConfig | None = None
    plc: PlcConfig | None = None
    opcua: OpcUaConfig | None = None
    sparkplug: SparkplugConfig | None = None
    console: ConsoleConfig | None = None

    @property
    def fired_by_opcua(self) -> bool:
        """Only one PLC can know which part is before the camera."""
        return bool(self.opcua and not (self.opcua.read_only or self.plc or self.source.kind == "folder"))

    @model_validator(mode="after")
    def _coherent(self, info: ValidationInfo) -> Self:
        if self.sparkplug and not self.mqtt:
            raise ValueError("[sparkplug] needs the broker that an [mqtt] table names")
        if not isinstance(self.source, FolderConfig):
            return self
        if self.plc:
            raise ValueError('[plc] fires a camera, so it needs source.kind = "camera" or "genicam"')
        own, inbox = self.station, self.source.path.resolve()
        others = [(info.context or {}).get("folder"), own.state_dir, own.model, own.models_dir]
        others += [own.recipe, own.recipes_dir]
        if inbox.is_relative_to(own.state_dir.resolve()) or any(
            other.resolve().is_relative_to(inbox) for other in others if other
        ):
            raise ValueError(
                "source.path must be a folder of its own: the station takes every file out of it, "
                "and out of the folders in it"
            )
        return self


def load_config(path: Path) -> Config:
    return read_settings(path, Config)
