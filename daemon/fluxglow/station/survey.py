"""The site survey behind `fluxglow check`. Each trial says what it found, or raises with the remedy."""

import os
import socket
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from paho.mqtt.client import MQTTv5

from fluxglow.console.listener import check_certificate
from fluxglow.domain.result import timestamp
from fluxglow.errors import FluxglowError, SettingsError
from fluxglow.plant.broker import connected, publish, subscribe
from fluxglow.plant.messages import Reply, topic
from fluxglow.records.database import DATABASE, Database
from fluxglow.sources.camera.camera import Camera
from fluxglow.sources.camera.config import CameraConfig
from fluxglow.station.config import Config
from fluxglow.station.lock import is_running
from fluxglow.station.setup import model_in_service, read_recipes
from fluxglow.station.storage import free_mb, try_writing

# A board with no clock battery wakes up before the program that it runs was written.
EARLIEST = datetime(2026, 1, 1, tzinfo=UTC)


def _nearest(folder: Path) -> Path:
    """The survey makes no folders: run as root, it would make them with the wrong owner."""
    return next(each for each in (folder, *folder.parents) if each.exists())


def _records(config: Config) -> AbstractContextManager[Database | None]:
    state_dir = config.station.state_dir
    return closing(Database(state_dir)) if (state_dir / DATABASE).exists() else nullcontext()


def _model(config: Config) -> str:
    with _records(config) as db:
        inspector = model_in_service(config.station, db)
    model, manifest = inspector.model, inspector.model.manifest
    scale = f"{manifest.mm_per_px:g} mm a pixel" if manifest.mm_per_px else "no scale, so sizes are in pixels"
    with suppress(SettingsError):  # the recipes' own trial tells of that
        for recipe in read_recipes(config.station):
            if causes := inspector.misfits(recipe):
                raise FluxglowError(f"no {recipe.part_number} could pass: {causes[0].text}")
    return f"{manifest.method} {model.sha256[:12]}, {scale}{', simulated' if manifest.simulated else ''}"


def _recipes(config: Config) -> str:
    return (
        ", ".join(r.part_number for r in read_recipes(config.station))
        or "none, so every crack fails its part"
    )


def _source(config: Config) -> str:
    source, state_dir = config.source, config.station.state_dir
    if not isinstance(source, CameraConfig):
        folder = source.path if source.path.exists() else source.path.parent
        if not (folder.is_dir() and os.access(folder, os.R_OK | os.W_OK | os.X_OK)):
            raise FluxglowError(
                f"{source.path} must be a folder that this user can read and take files out of"
            )
        return str(source.path)
    if is_running(state_dir):
        return "not tried: the running station holds it, and its status tells how it is"
    with closing(Camera(source.model_copy(update={"power_cycle": []}), _nearest(state_dir))) as camera:
        camera.poll()
        found = camera.state | source.wanted
    return ("virtual, " if source.virtual_dir else "") + ", ".join(f"{k} {v}" for k, v in found.items())


def _broker(config: Config) -> str:
    name = config.station.name
    with connected(config.mqtt) as client:
        hello = Reply(id=None, state="done", message="fluxglow check")
        publish(client, topic(name, "reply"), hello.model_dump_json())
        subscribe(client, topic(name, "command"))
        version = "5" if client.protocol == MQTTv5 else "3.1.1, which cannot report a denied message"
    security = "TLS" if config.mqtt.encrypted else "unencrypted"
    return "{}:{}, {}, MQTT {}".format(*config.mqtt.address, security, version)


def _disk(config: Config) -> str:
    own = config.station
    folder = _nearest(own.state_dir)
    try:
        try_writing(folder)
    except OSError as error:
        raise FluxglowError(
            f"cannot write in {folder}: {error.strerror}; give it to the station's user"
        ) from None
    if (free := free_mb(folder)) < own.min_free_mb:
        raise FluxglowError(f"{free} MB is free in {folder}, under station.min_free_mb; free some space")
    return f"{free} MB free in {folder}"


def _clock(config: Config) -> str:
    now, latest = datetime.now(UTC), timestamp(EARLIEST)
    remedy = "set it, and run `timedatectl set-ntp true`"
    with _records(config) as db:
        latest = (db and db.value("SELECT max(time) FROM results")) or latest
    if timestamp(now + timedelta(minutes=1)) < latest:
        raise FluxglowError(f"it reads {timestamp(now)}, yet {latest} has been already; {remedy}")
    synchronised = ""
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        synchronised = subprocess.run(
            asked, capture_output=True, text=True, timeout=5, check=True
        ).stdout.strip()
    if synchronised == "no":
        raise FluxglowError(f"it is not synchronised, so commands may seem to have expired; {remedy}")
    return f"{timestamp(now)}, {'synchronised' if synchronised else 'not known to be synchronised'}"


def _ports(config: Config) -> str:
    if config.console:
        check_certificate(config.console)
    tables = {"plc": config.plc, "console": config.console}
    wanted = {name: (str(table.host), table.port) for name, table in tables.items() if table}
    for name, (host, port) in wanted.items() if not is_running(config.station.state_dir) else ():
        try:
            socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            ).close()
        except OSError as error:
            raise FluxglowError(
                f"cannot listen on {host}:{port} ({error.strerror}); change [{name}]"
            ) from None
    return ", ".join(f"{name} on {host}:{port}" for name, (host, port) in wanted.items()) or "none needed"


def trials(config: Config) -> dict[str, Callable[[Config], str]]:
    return {
        "model": _model,
        "recipes": _recipes,
        config.source.kind: _source,
        "broker": _broker,
        "disk": _disk,
        "clock": _clock,
        "ports": _ports,
    }
