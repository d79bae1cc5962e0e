"""The OPC UA server's process. `OpcUaConnector` starts it, and it ends with the station."""

import asyncio
import json
import logging
import os
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from asyncua import ua

from fluxglow.connectors.opcua.certificates import own_pair
from fluxglow.connectors.opcua.config import OpcUaConfig
from fluxglow.connectors.opcua.flat import FlatVariables
from fluxglow.connectors.opcua.models import import_models
from fluxglow.connectors.opcua.sessions import GuardedServer
from fluxglow.connectors.opcua.vision import VisionSystem
from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.children import link_to_station
from fluxglow.runtime.network import cannot_listen
from fluxglow.runtime.progress import say

BUSY_TICK_S, IDLE_TICK_S = 0.1, 0.5  # between updates for subscribers; a read is always of its own moment
RETRY_S = 2


async def serve(link: Connection) -> None:
    def call(*words: object) -> Any:
        try:
            link.send_bytes(json.dumps(words).encode())
            answer = json.loads(link.recv_bytes())
        except (EOFError, OSError):
            os._exit(0)  # the station has stopped
        if "error" in answer:
            raise ua.UaStatusCodeError(ua.StatusCodes.BadDeviceFailure)
        return answer["value"]

    table, name, state_dir, trusted = json.loads(link.recv_bytes())
    config = OpcUaConfig.model_validate(table)
    while True:  # under an alarm, so that a freed port needs no restart
        try:
            pair = own_pair(config, name, Path(state_dir))
            if not (fault := cannot_listen(str(config.host), config.port)):
                break
        except (FluxglowError, OSError) as error:
            fault = str(error)
        call("report", fault)
        await asyncio.sleep(RETRY_S)
    server = GuardedServer(set(trusted), Path(state_dir), call)
    await server.set_up(config.url, name, *pair)
    models = await import_models(server)
    flat, vision = await FlatVariables.add(server, models.own), await VisionSystem.add(server, models, call)

    async def refresh(client: int | None, read: set[ua.NodeId]) -> None:
        if client is None or read & {*flat.outputs, *vision.states}:
            now = call("read", client, bool(read & {flat.exposure, *vision.mode}))
            await flat.show(now)
            await vision.show(now)

    server.before_read = refresh
    server.after_write = lambda client, written: call("write", client, flat.named(written))
    async with server:
        call("report", None)
        say(f"the OPC UA server is at {config.url}")
        while True:
            clients = server.connected()
            try:
                call("keep_only", clients)
                news = call("news")
                await refresh(None, set())
                await vision.tell(news)
            except ua.UaStatusCodeError:  # the station has logged it
                await asyncio.sleep(RETRY_S)
            await asyncio.sleep(BUSY_TICK_S if clients else IDLE_TICK_S)


if __name__ == "__main__":
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # any stranger can make it log a traceback
    asyncio.run(serve(link_to_station()))
