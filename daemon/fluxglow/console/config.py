"""The `[console]` table."""

from fluxglow.plant.config import Port
from fluxglow.settings import Strict


class ConsoleConfig(Strict):
    host: str = "127.0.0.1"
    port: Port = 8080
