"""The console's process. `ConsoleHost` starts it, and it ends with the station."""

import asyncio
import socket
import time
from contextlib import suppress

import cv2
import uvicorn

from fluxglow.console.app import create_app
from fluxglow.console.caller import Caller, SilentStationError
from fluxglow.console.listener import check_certificate, listen
from fluxglow.console.served import Served
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.database import Database
from fluxglow.runtime.allocator import give_back_large_blocks
from fluxglow.runtime.children import link_to_station

RETRY_S = 2
MAX_CONNECTIONS = 200


class Server(uvicorn.Server):
    async def main_loop(self) -> None:
        # Uvicorn's own loop wakes ten times a second, which would be all of an idle console's work.
        while not await self.on_tick(0):
            await asyncio.sleep(1)


def new_server(config: Served, db: Database, station: Caller) -> Server:
    settings = uvicorn.Config(
        create_app(config, db, station),
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=2,
        ssl_certfile=config.console.cert_file,
        ssl_keyfile=config.console.key_file,
    )
    return Server(settings)


def _open(config: Served, station: Caller) -> tuple[Database, socket.socket]:
    """Keeps trying, under an alarm, so that a freed port or a mended certificate needs no restart."""
    while True:
        try:
            check_certificate(config.console)
            return Database(config.station.state_dir), listen(config.console)
        except FluxglowError as error:
            with suppress(SilentStationError):
                station.call("report", str(error))
        time.sleep(RETRY_S)


def main() -> None:
    link = link_to_station()
    config, station = Served.model_validate_json(link.recv_bytes()), Caller(link)
    cv2.setNumThreads(1)
    give_back_large_blocks()
    db, listener = _open(config, station)
    server = new_server(config, db, station)
    with suppress(SilentStationError):
        station.call("report", None)
    server.run([listener])


if __name__ == "__main__":
    with suppress(EOFError):  # the station stopped while this was starting
        main()
