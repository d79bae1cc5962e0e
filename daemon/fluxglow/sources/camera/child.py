"""The camera's process: answers one call at a time, so that the station can kill it when one hangs."""

import json
import os
from multiprocessing.connection import Connection
from typing import Any

import gphoto2 as gp

from fluxglow.runtime.children import link_to_station
from fluxglow.sources.camera.body import Body, VirtualBody
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.driver import DriverLog
from fluxglow.sources.camera.faults import CameraError, SetUpError
from fluxglow.sources.camera.finding import list_bodies


def serve(link: Connection) -> None:
    def answer(fields: dict[str, Any], data: bytes = b"") -> None:
        link.send_bytes(json.dumps(fields).encode())
        link.send_bytes(data)

    def refuse(error: CameraError) -> None:
        answer({"error": str(error), "set_up": isinstance(error, SetUpError)})

    config, log = CameraConfig.model_validate_json(link.recv_bytes()), DriverLog()
    body = None
    while (call := link.recv_bytes().decode()) != "close":
        if not call.startswith("download"):  # which may have to explain a failure of the exposure's
            log.clear()
        try:
            if call == "list":
                answer({"bodies": list_bodies(config, log)})
            elif body is None:  # the call is `connect`
                body = (
                    VirtualBody(config, log, config.virtual_dir) if config.virtual_dir else Body(config, log)
                )
                answer(body.identity())
            elif call == "expose":
                body.expose(answer)
            elif call.startswith("download"):
                name, data = body.download(prefer_raw=call.endswith("raw"))
                answer({"name": name}, data)
            else:
                answer(body.settle() if call == "settle" else body.report())
        except gp.GPhoto2Error as error:
            refuse(log.explain(error))
        except CameraError as error:
            refuse(error)
    if body:
        body.close()


if __name__ == "__main__":
    try:
        serve(link_to_station())
    except (EOFError, ConnectionError):
        os._exit(0)
