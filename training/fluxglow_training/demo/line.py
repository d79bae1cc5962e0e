"""Feeds simulated parts to both stations, and prints what a subscriber hears."""

import itertools
import json
import queue
import secrets
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from joblib import Parallel, delayed

from fluxglow.connectors.mqtt.broker import connected
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.console.users import add_user
from fluxglow.domain.result import Result
from fluxglow.errors import FluxglowError
from fluxglow.files import write_atomic
from fluxglow.imaging.picture import png
from fluxglow.progress import say
from fluxglow_training.demo.broker import embedded_broker, free_ports
from fluxglow_training.demo.plc import Plc
from fluxglow_training.demo.stations import DISTRACTORS, PLATE_SIZE, running, train_plates, train_scans
from fluxglow_training.simulate import fpi, mfl

PATIENCE_S = 90
PACE_S = 1.5
# The parts come round in this order. Their cracks are drawn at random, and no model has seen them.
STORY = ("cracked", "sound", "sound", "cracked", "sound", "spoiled")
Heard = queue.SimpleQueue[tuple[str, dict[str, Any]]]


def _plate(rng: np.random.Generator, kind: str) -> tuple[bytes, str]:
    plate = fpi.render_plate(rng, cracks=int(kind == "cracked"), size=PLATE_SIZE, distractors=DISTRACTORS)
    if kind == "spoiled":
        return cv2.imencode(".jpg", np.zeros_like(plate.pixels, np.uint8))[1].tobytes(), "the UV lamp is off"
    return plate.jpeg(), "".join(f"a {length:.1f} mm crack" for length in plate.crack_lengths_mm) or "sound"


def _scan(rng: np.random.Generator, kind: str) -> tuple[bytes, str]:
    slots = [mfl.random_slot(rng)] if kind == "cracked" else []
    field = mfl.render(rng, slots)
    truth = (
        "".join(f"{s.length_mm:.2f} x {s.width_mm:.2f} mm, {s.depth_mm:.2f} mm deep" for s in slots)
        or "sound"
    )
    if kind == "spoiled":
        field[40], truth = 0, "one sensor is dead"
    return png(field), truth


def _await(heard: Heard, folder: Path, level: str, **fields: str) -> dict[str, Any]:
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            topic, message = heard.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            logs = "\n".join(log.read_text()[-2000:] for log in folder.glob("*.log"))
            raise FluxglowError(f"no {level} came from the stations. Their logs end:\n{logs}") from None
        if topic.endswith(level) and fields.items() <= message.items():
            return message


def _show(message: dict[str, Any], truth: str) -> None:
    result = Result.model_validate(message)
    print(
        f"{result.station}  {result.part:10} {result.verdict.upper():6}  {'; '.join(result.reasons)}".rstrip()
    )
    for found in result.indications:
        depth = f", {found.depth_mm:.2f} mm deep" if found.depth_mm else ""
        print(f"{'':25} measured:  {found.length_mm:.2f} x {found.width_mm:.2f} mm{depth}")
    print(f"{'':25} simulated: {truth}", flush=True)


def run_demo(folder: Path, parts: int | None) -> None:
    say("Simulating plates and tubes, and training a small model for each...")
    Parallel(2)(delayed(train)(folder) for train in (train_plates, train_scans))
    rng = np.random.default_rng(1)
    scene, inbox = folder / "scene" / "plate.jpg", folder / "inbox"
    write_atomic(scene, _plate(rng, "spoiled")[0])
    inbox.mkdir()
    broker, modbus, *consoles = free_ports(4)
    sources = {
        "fpi-1": f'kind = "camera"\nvirtual_dir = "scene"\n\n[plc]\nport = {modbus}',
        "mfl-1": 'kind = "folder"\npath = "inbox"',
    }
    password = secrets.token_urlsafe(9)
    heard: Heard = queue.SimpleQueue()
    with ExitStack() as stack:
        stack.enter_context(embedded_broker(folder, broker))
        client = stack.enter_context(connected(MqttConfig(port=broker)))
        client.on_message = lambda _client, _data, message: heard.put(
            (message.topic, json.loads(message.payload))
        )
        client.subscribe([("fluxglow/+/result", 1), ("fluxglow/+/status", 1)])
        for (name, source), console in zip(sources.items(), consoles, strict=True):
            add_user(folder / name, "inspector", password)
            stack.enter_context(running(folder, name, source, broker, console))
            _await(heard, folder, "status", station=name, state="ready")
            say(f"{name} is ready; its console is at http://127.0.0.1:{console}")
        say(f"To decide on parts there, log in as inspector, with the password {password}")
        say(f"The broker is on 127.0.0.1:{broker}. A subscriber hears these simulated parts:")
        plc = stack.enter_context(closing(Plc(modbus)))
        for number, kind in itertools.islice(enumerate(itertools.cycle(STORY), 1), parts):
            data, truth = _plate(rng, kind)
            write_atomic(scene, data)
            plc.present(f"PLATE-{number:03}")
            _show(_await(heard, folder, "result", part=plc.collect().part), truth)
            data, truth = _scan(rng, kind)
            write_atomic(inbox / f"TUBE-{number:03}.png", data)
            _show(_await(heard, folder, "result", part=f"TUBE-{number:03}"), truth)
            time.sleep(0 if parts else PACE_S)
