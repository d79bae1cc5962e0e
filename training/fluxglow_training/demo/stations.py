"""The demo's two stations: small simulated models, and the real daemon for each."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fluxglow.children import end
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.export import write_model
from fluxglow_training.fpi.train import train_fpi
from fluxglow_training.mfl.train import train_mfl
from fluxglow_training.simulate import fpi, mfl

PLATE_SIZE = (640, 480)
DISTRACTORS = 30

CONFIG = """\
[station]
name = "{name}"
model = "{name}.model"
state_dir = "{name}"
accept_simulated = true
min_free_mb = 50

[source]
{source}

[mqtt]
port = {broker}

[console]
port = {console}
"""


def train_plates(folder: Path) -> None:
    fpi.write_dataset(folder / "plates", 0, 40, size=PLATE_SIZE, distractors=DISTRACTORS, jpeg=True)
    plates = load_fpi(folder / "plates")
    write_model(folder / "fpi-1.model", train_fpi(plates, 0, paper=False), plates, 0)


def train_scans(folder: Path) -> None:
    mfl.write_dataset(folder / "scans", 0, 100)
    scans = load_mfl(folder / "scans")
    write_model(folder / "mfl-1.model", train_mfl(scans, 0, paper=False), scans, 0)


@contextmanager
def running(
    folder: Path, name: str, source: str, broker: int, console: int
) -> Iterator[subprocess.Popen[bytes]]:
    config = folder / f"{name}.toml"
    config.write_text(CONFIG.format(name=name, source=source, broker=broker, console=console))
    with (folder / f"{name}.log").open("w") as log:
        command = [sys.executable, "-m", "fluxglow", "run", "--config", str(config)]
        process = subprocess.Popen(command, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        end(process, grace_s=20)
