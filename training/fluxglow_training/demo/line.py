"""Feeds simulated parts to both stations, and prints what a subscriber hears."""

import itertools
import json
import os
import queue
import secrets
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from fluxglow.connectors.mqtt.broker import connected
from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.console.users import add_user
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Result
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import say
from fluxglow_training.demo.broker import embedded_broker, free_ports
from fluxglow_training.demo.parts import (
    RECIPE_NUMBERS,
    Condition,
    photograph,
    train_part_number,
    train_whole_tubes,
    tube,
)
from fluxglow_training.demo.plc import Plc
from fluxglow_training.demo.stations import running

PATIENCE_S = 90
PACE_S = 1.5
# The parts come round in this order. Each is drawn anew, and no model has seen it.
STORY: tuple[Condition, ...] = ("flawed", "sound", "incomplete", "flawed", "sound", "spoiled")
# The carousel's part numbers do too, out of step with that, so that each meets every condition.
KINDS = ("blade", "disc", "disc", "blade", "blade")
Heard = queue.SimpleQueue[tuple[str, dict[str, Any]]]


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
        where = f", at {found.position_mm:.0f} mm" if found.position_mm else ""
        print(
            f"{'':25} measured:  {found.kind}, {found.length_mm:.2f} x {found.width_mm:.2f} mm{depth}{where}"
        )
    print(f"{'':25} simulated: {truth}", flush=True)


def run_demo(folder: Path, parts: int | None) -> None:
    os.environ.setdefault("XDG_CACHE_HOME", str(folder))  # for solved fields, since the demo keeps nothing
    say(
        "Simulating blades, discs and tubes, and training a small model for each. This takes a minute or two."
    )
    carousel = [delayed(train_part_number)(folder, kind) for kind in RECIPE_NUMBERS]
    Parallel(3)([delayed(train_whole_tubes)(folder), *carousel])
    rng = np.random.default_rng(1)
    scene, inbox = folder / "scene" / "part.jpg", folder / "inbox"
    write_atomic(scene, photograph(rng, "blade", "spoiled")[0])
    inbox.mkdir()
    broker, modbus, *consoles = free_ports(4)
    own_keys = {
        "fpi-1": f'recipes_dir = "recipes"\n\n[source]\nkind = "camera"\nvirtual_dir = "scene"\n\n'
        f"[plc]\nport = {modbus}",
        "mfl-1": 'model = "mfl-1.model"\nrecipe = "tubes/recipe.toml"\n\n'
        '[source]\nkind = "folder"\npath = "inbox"',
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
        for (name, own), console in zip(own_keys.items(), consoles, strict=True):
            add_user(folder / name, "inspector", password)
            stack.enter_context(running(folder, name, own, broker, console))
            _await(heard, folder, "status", station=name, state="ready")
            say(f"{name} is ready; its console is at http://127.0.0.1:{console}")
        say(f"To decide on parts there, log in as inspector, with the password {password}")
        say(f"The broker is on 127.0.0.1:{broker}. A subscriber hears these simulated parts:")
        plc = stack.enter_context(closing(Plc(modbus)))
        for number, condition in itertools.islice(enumerate(itertools.cycle(STORY), 1), parts):
            kind = KINDS[(number - 1) % len(KINDS)]
            data, truth = photograph(rng, kind, condition)
            write_atomic(scene, data)
            plc.present(f"{kind.upper()}-{number:03}", recipe=RECIPE_NUMBERS[kind])
            _show(_await(heard, folder, "result", part=plc.collect().part), truth)
            data, truth = tube(rng, condition)
            write_atomic(inbox / f"TUBE-{number:03}.png", data)
            _show(_await(heard, folder, "result", part=f"TUBE-{number:03}"), truth)
            time.sleep(0 if parts else PACE_S)
