"""The tables of the station's configuration that its console needs."""

from fluxglow.console.config import ConsoleConfig
from fluxglow.domain.message import Message
from fluxglow.station.config import StationConfig, SystemCheckConfig


class Served(Message):
    station: StationConfig
    console: ConsoleConfig
    camera: bool = False  # its source is one
    system_check: SystemCheckConfig | None = None
