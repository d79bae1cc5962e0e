"""The camera's process: answers one call at a time, so that the station can kill it when one hangs."""

import json
import os
from contextlib import closing, suppress
from dataclasses import asdict
from multiprocessing.connection import Connection
from typing import Any

from fluxglow.imaging.handed import with_header
from fluxglow.runtime.children import link_to_station
from fluxglow.sources.camera.faults import CameraError, SetUpError
from fluxglow.sources.genicam.aravis import Device
from fluxglow.sources.genicam.config import GenICamConfig
from fluxglow.sources.genicam.features import identity, listing
from fluxglow.sources.genicam.pixels import unpack
from fluxglow.sources.genicam.shutter import Shutter


def _answer(link: Connection, fields: dict[str, Any], data: bytes = b"") -> None:
    link.send_bytes(json.dumps(fields).encode())
    link.send_bytes(data)


def _take_frames(link: Connection, shutter: Shutter) -> None:
    while (call := link.recv_bytes().decode()) != "close":
        if call == "poll":
            shutter.require_as_set()
            _answer(link, {})
            continue
        block = shutter.take()
        _answer(link, {})  # so the part may move
        if link.recv_bytes() != b"download":
            return
        pixels = unpack(block.data, shutter.pixel_format, block.size_px, block.padding)
        data, place = with_header(pixels, shutter.features.exposure)
        _answer(link, {"place": asdict(place), "change": shutter.features.change()}, data)


def serve(link: Connection) -> None:
    """Until the first fault. The station then starts another process, so no late frame is ever used."""
    config = GenICamConfig.model_validate_json(link.recv_bytes())
    if (call := link.recv_bytes().decode()) == "close":
        return
    with closing(Device(config.address, config.serial)) as device:
        state = identity(device)
        if call == "list":
            body = state | {
                "port": str(config.address or "USB"),
                "settings": listing(device, [*config.settings]),
            }
            _answer(link, {"bodies": [body]})
            return
        if config.serial not in (None, state["serial"]):
            raise SetUpError(f"the camera has serial number {state['serial']}, not {config.serial}")
        shutter = Shutter(device, config)
        _answer(link, {"state": state})
        _take_frames(link, shutter)


if __name__ == "__main__":
    station = link_to_station()
    with suppress(EOFError, ConnectionError):
        try:
            serve(station)
        except CameraError as error:
            _answer(station, {"error": str(error), "set_up": isinstance(error, SetUpError)})
    os._exit(0)
