"""The one place that knows the kinds of source and connector."""

from collections.abc import Iterator

from fluxglow.app.config import Config
from fluxglow.connectors.mqtt.connector import MqttConnector
from fluxglow.connectors.mqtt.desk import CommandDesk
from fluxglow.connectors.mqtt.local import LocalConnector
from fluxglow.connectors.mqtt.proof import own_key
from fluxglow.connectors.opcua.connector import OpcUaConnector
from fluxglow.connectors.peers.connector import PeersConnector
from fluxglow.console.host import ConsoleHost
from fluxglow.console.served import Served
from fluxglow.domain.api import Connector, StationApi
from fluxglow.domain.events import EventLog
from fluxglow.domain.source import Source
from fluxglow.sources.camera.camera import Camera
from fluxglow.sources.camera.source import CameraSource
from fluxglow.sources.folder.config import FolderConfig
from fluxglow.sources.folder.source import FolderSource
from fluxglow.sources.genicam.camera import GenICamera
from fluxglow.sources.genicam.config import GenICamConfig


def new_source(config: Config) -> Source:
    if isinstance(config.source, FolderConfig):
        return FolderSource(config.source, config.station.state_dir)
    if isinstance(config.source, GenICamConfig):
        return CameraSource(config.source, config.station.state_dir, GenICamera)
    return CameraSource(config.source, config.station.state_dir, Camera)


def new_connectors(config: Config, station: StationApi, events: EventLog) -> Iterator[Connector]:
    own = config.station
    if config.console:
        camera = config.source.kind != "folder"
        served = Served(station=own, console=config.console, camera=camera, system_check=config.system_check)
        yield ConsoleHost(served, station)
    if config.plc:
        from fluxglow.connectors.modbus.server import ModbusConnector  # slow to import

        yield ModbusConnector(config.plc, station, events)
    if config.opcua:
        yield OpcUaConnector(
            config.opcua, own.name, own.state_dir, station, events, fires=config.fired_by_opcua
        )
    if config.sparkplug and config.mqtt:
        from fluxglow.connectors.sparkplug.connector import SparkplugConnector  # slow to import

        yield SparkplugConnector(config.sparkplug, config.mqtt, own.name, station, own.state_dir)
    if config.mqtt and config.mqtt.share_history:
        yield PeersConnector(config.mqtt, own.name, station, events)
    # Where a PLC moves the parts, nobody else can know which one is before the camera.
    hold_s = None if config.plc or config.fired_by_opcua else own.capture_hold_s
    desk = CommandDesk(own.name, station, hold_s, own_key(own.state_dir))
    if config.mqtt:
        yield MqttConnector(config.mqtt, own.name, station, events, desk)
    else:
        yield LocalConnector(own.state_dir, desk)
