"""The carousel on 20 MP compressed RAW, from the PLC's trigger to the broker."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from benchmarks.measure import Row, peak_mb
from fluxglow_training.demo.plc import Plc
from fluxglow_training.simulate.fpi import render_plate
from tests.support.broker import Mosquitto, Subscriber, free_port
from tests.support.dng import dng
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon

FULL = (5472, 3648)
PLATES, FRAMES, AHEAD = 4, 30, 4


def _plate(folder: Path, number: int, cracks: int) -> Path:
    plate = render_plate(np.random.default_rng(number), cracks=cracks, size=FULL, distractors=300)
    cv2.imwrite(str(folder / f"{number}.png"), plate.mask * np.uint8(255))
    (path := folder / f"{number}.dng").write_bytes(dng(plate.pixels / np.float32(65535), compressed=True))
    return path


def _model(folder: Path) -> Path:
    labels = [f"{_plate(folder, number, 20).name},{number}.png,{number}" for number in range(PLATES)]
    (folder / "labels.csv").write_text("\n".join(["image,mask,specimen", *labels]))
    (folder / "dataset.toml").write_text("simulated = true")
    done = run_fluxglow("train", "fpi", folder, "--out", folder / "raw.model")
    assert done.returncode == 0, done.stderr
    return folder / "raw.model"


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        model, broker = _model(folder), Mosquitto(folder).start()
        source = {"kind": "camera", "virtual_dir": "frames"}
        daemon = Daemon(folder / "station", model, broker.port, source=source, plc={"port": port})
        try:
            daemon.show(_plate(folder, 100, 3))
            with closing(Subscriber(broker.port)) as plant, closing(Plc(port)) as plc:
                daemon.start()
                plant.await_one("status", state="ready")
                start = time.perf_counter()
                for number in range(FRAMES):
                    plc.present(f"SN-{number}")
                    if number >= AHEAD:
                        plc.collect()
                plant.await_one("result", sequence=FRAMES)
                ours = (time.perf_counter() - start) / FRAMES * 1000
            assert all(result.indications for result in daemon.results()), "a refused frame is quick"
            station = psutil.Process(daemon.process.pid)
            memory = sum(peak_mb(each.pid) for each in (station, *station.children()))
        finally:
            daemon.kill()
            broker.stop()
    work = f"Carousel, a 20 MP compressed DNG from trigger to broker ({1000 / ours:.1f} a second)"
    yield Row(work, ours, "limit", 1000 / 3, "ms", "1 or more")
    yield Row(
        "Carousel on compressed DNG, peak memory with the camera", memory, "limit", 600, "MB", "1 or more"
    )
