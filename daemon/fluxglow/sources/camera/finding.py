"""Finding a station's own body among the devices on the bus, and listing them all."""

import time
from contextlib import closing
from typing import Any

import gphoto2 as gp

from fluxglow.sources.camera.config import CameraConfig
from fluxglow.sources.camera.driver import UNLISTED, CameraConnection, DriverLog, detect
from fluxglow.sources.camera.faults import CameraError, ClaimedError, SetUpError
from fluxglow.sources.camera.labels import same_model

# A neighbouring station that is looking for its own camera holds ours for a moment.
CLAIM_PAUSE_S = 2
LISTED_SETTINGS = (
    *("autoexposuremode", "focusmode", "drivemode", "capturetarget", "imageformat"),
    *("iso", "shutterspeed", "aperture", "whitebalance", "picturestyle"),
)


def _open(port: str, log: DriverLog) -> CameraConnection:
    log.clear()
    try:
        return CameraConnection(port)
    except gp.GPhoto2Error as error:
        raise log.explain(error, opening=True) from None


def _may_be_eos(name: str) -> bool:
    return name.startswith("Canon") or name == UNLISTED


def _objection(body: CameraConnection, config: CameraConfig) -> str | None:
    model = config.required_model
    if model and not any(same_model(model, name) for name in body.names):
        return f"the camera is a {body.model}, not the {model} that source.model names"
    if config.serial and config.serial.lstrip("0") != body.serial.lstrip("0"):
        return f"the camera's serial number is {body.serial}, not {config.serial}"
    return None


def _open_if_own(port: str, config: CameraConfig, log: DriverLog) -> CameraConnection:
    body = _open(port, log)
    if objection := _objection(body, config):
        body.close()
        raise CameraError(objection)
    return body


def open_own(config: CameraConfig, log: DriverLog) -> CameraConnection:
    """A serial number can be read only from an open body, so each likely one is opened in turn."""
    devices, model = detect(), config.required_model
    named = [port for name, port in devices if model and same_model(name, model)]
    others = [
        port for name, port in devices if port not in named and (_may_be_eos(name) or config.virtual_dir)
    ]
    ports = named + others if config.serial else named or others
    if not ports:
        seen = f" (only {', '.join(name for name, _ in devices)})" if devices else ""
        raise CameraError(f"no camera was found{seen}; check its power and cable")
    if len(ports) > 1 and not config.serial:
        raise SetUpError(
            f"{len(ports)} cameras could be this station's; set source.serial to the number on its label"
        )
    problems: dict[str, CameraError] = {}
    for again in (False, True):
        held = [port for port in ports if isinstance(problems.get(port), ClaimedError)]
        time.sleep(CLAIM_PAUSE_S if held and len(devices) > 1 else 0)
        for port in held if again else ports:
            try:
                return _open_if_own(port, config, log)
            except CameraError as error:
                problems[port] = error
    if len(problems) == 1:
        raise problems[ports[0]]
    kind = SetUpError if any(isinstance(each, SetUpError) for each in problems.values()) else CameraError
    each_one = "; ".join(f"at {port}, {problem}" for port, problem in problems.items())
    raise kind(f"camera {config.serial} was not found: {each_one}")


def _describe(body: CameraConnection) -> dict[str, Any]:
    values = {name: body.read(name) for name in LISTED_SETTINGS}
    settings = {name: {"value": now, "choices": body.choices(name)} for name, now in values.items() if now}
    return {
        "model": body.model,
        "serial": body.serial,
        "lens": body.read("lensname"),
        "battery": body.read("batterylevel"),
        "settings": settings,
    }


def list_bodies(config: CameraConfig, log: DriverLog) -> list[dict[str, Any]]:
    """Changes no setting. A device that is no EOS, such as a phone, is named but not opened."""
    bodies = []
    for name, port in detect():
        entry: dict[str, Any] = {"model": name, "port": port}
        try:
            if not (_may_be_eos(name) or config.virtual_dir):
                raise CameraError("it is not a Canon EOS")
            with closing(_open(port, log)) as body:
                entry |= _describe(body)
        except CameraError as error:
            entry["problem"] = str(error)
        bodies.append(entry)
    return bodies
