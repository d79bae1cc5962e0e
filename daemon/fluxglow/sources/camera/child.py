"""The camera's process: answers one call at a time, so that the station can kill it when one hangs."""

import json
import os
from multiprocessing.connection import Connection

import gphoto2 as gp

from fluxglow.children import link_to_station
from fluxglow.sources.camera.body import Body, explain
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.faults import CameraError


def serve(link: Connection) -> None:
    body = Body(CameraConfig.model_validate_json(link.recv_bytes()))
    calls = {"connect": body.connect, "poll": body.poll, "settle": body.settle, "expose": body.expose}
    while (call := link.recv_bytes().decode()) != "close":
        data = b""
        try:
            if call.startswith("download"):
                name, data = body.download(prefer_raw=call.endswith("raw"))
                answer = {"name": name}
            else:
                answer = calls[call]()
        except gp.GPhoto2Error as error:
            answer = {"error": explain(error)}
        except CameraError as error:
            answer = {"error": str(error)}
        link.send_bytes(json.dumps(answer).encode())
        link.send_bytes(data)
    body.close()


if __name__ == "__main__":
    try:
        serve(link_to_station())
    except (EOFError, ConnectionError):
        os._exit(0)
