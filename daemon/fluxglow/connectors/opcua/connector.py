"""Keeps the OPC UA server running in a process of its own, where it can delay no inspection.

The server calls the station's `Desk` over a private socket.
"""

import json
import logging
import subprocess
import time
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path

from fluxglow.connectors.opcua.config import OpcUaConfig
from fluxglow.connectors.opcua.desk import Desk
from fluxglow.domain.api import StationApi
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.events import PLC, EventLog
from fluxglow.domain.job import Job
from fluxglow.runtime.children import end, spawn
from fluxglow.runtime.extras import needing_extra

log = logging.getLogger(__name__)

RESTART_S = 2


def check_set_up(config: OpcUaConfig) -> set[str]:
    """Gives the thumbprints of the trusted certificates, or raises with the remedy."""
    with needing_extra("opcua", "[opcua]"):
        if not find_spec("asyncua"):
            raise ModuleNotFoundError(name="asyncua")
        from fluxglow.connectors.opcua import certificates
    if config.cert_file and config.key_file:
        certificates.read_pair(config.cert_file, config.key_file)
    return certificates.trusted_thumbprints(config)


class OpcUaConnector:
    def __init__(
        self,
        config: OpcUaConfig,
        name: str,
        state_dir: Path,
        station: StationApi,
        events: EventLog,
        *,
        fires: bool,
    ) -> None:
        trusted = check_set_up(config)
        self._set_up = json.dumps([config.model_dump(mode="json"), name, str(state_dir), sorted(trusted)])
        self._new_desk = partial(Desk, station, events, trusted, fires=fires)
        self._desk = self._new_desk()
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._closed = False
        if fires:
            events.subscribe(PLC, ["verdict"], lambda: None)  # the server asks several times a second

    def jobs(self) -> list[Job]:
        return [Job("opcua", self._step, vital=False)]

    def close(self) -> None:
        self._closed = True
        if self._child:
            end(self._child[0])

    def _step(self) -> None:
        try:
            if self._closed:
                raise EOFError
            if self._child is None:
                self._child = spawn("fluxglow.connectors.opcua.child")
                self._child[1].send_bytes(self._set_up.encode())
            if (link := self._child[1]).poll(5):
                link.send_bytes(json.dumps(self._serve(*json.loads(link.recv_bytes()))).encode())
        except (EOFError, OSError):
            if not self._closed:
                self._start_afresh()
            time.sleep(RESTART_S)

    def _serve(self, name: str, *arguments: object) -> dict[str, object]:
        try:
            return {"value": getattr(self._desk, name)(*arguments)}
        except Exception as error:  # the server waits for an answer, whatever has happened
            log.error(
                "OPC UA: %s failed: %s", name, error, exc_info=not isinstance(error, FluxglowError | OSError)
            )
            return {"error": str(error)}

    def _start_afresh(self) -> None:
        self._desk.keep_only([])
        self._desk.report("the OPC UA server has stopped, and is being restarted; see the log")
        if self._child:
            end(self._child[0])
            self._child[1].close()
        halted = self._desk.halted
        self._child, self._desk = None, self._new_desk()
        self._desk.halt(halted)
