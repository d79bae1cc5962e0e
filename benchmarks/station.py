"""The real daemon with mosquitto: carousel throughput, latency from a folder, and its cost at rest."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.fpi import full_size_models
from benchmarks.measure import Row, peak_mb
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.runtime.files import write_atomic
from fluxglow_training.demo.plc import Plc
from tests.support.broker import Mosquitto, Subscriber, free_port
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon, retaken

FRAMES = 100
SCANS = 1000


def _started(daemon: Daemon, plant: Subscriber) -> float:
    """Seconds until its status says ready."""
    plant.messages.clear()
    start = time.perf_counter()
    daemon.start(wait=False)
    plant.await_one("status", state="ready")
    return time.perf_counter() - start


def _idle_percent(daemon: Daemon) -> float:
    station = psutil.Process(daemon.process.pid)
    family = [station, *station.children()]
    time.sleep(3)
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    time.sleep(30)
    return (sum(sum(each.cpu_times()[:2]) for each in family) - before) / 30 * 100


def _carousel(folder: Path, model: Path, image: Path, broker: Mosquitto, plant: Subscriber) -> Iterator[Row]:
    port = free_port()
    source = {"kind": "camera", "virtual_dir": "frames"}
    daemon = Daemon(
        folder / "carousel",
        model,
        broker.port,
        source=source,
        plc={"port": port},
        console={"port": free_port()},
    )
    daemon.show(image)
    try:
        yield Row("Camera station, start to ready", _started(daemon, plant), "limit", 2, "s", "1 or more")
        yield Row(
            "Camera station with PLC and console, idle",
            _idle_percent(daemon),
            "limit",
            1,
            "% of a core",
            "1 or more",
        )
        with closing(Plc(port)) as plc:
            start = time.perf_counter()
            for number in range(FRAMES):
                plc.present(f"SN-{number}")
                if number >= 8:
                    plc.collect()
            plant.await_one("result", sequence=FRAMES)
            ours = (time.perf_counter() - start) / FRAMES * 1000
        assert all(result.measures for result in daemon.results()), "a refused frame is quick"
        memory = sum(
            peak_mb(each.pid) for each in (daemon.process, *psutil.Process(daemon.process.pid).children())
        )
    finally:
        daemon.kill()
    pipeline, start = InspectionPipeline.load(model), time.perf_counter()
    for _ in range(20):
        write_atomic(folder / "copy.jpg", image.read_bytes())
        pipeline.inspect_file(image)
    peer = (time.perf_counter() - start) / 20 * 1000
    work = f"Carousel, a 20 MP JPEG from trigger to broker ({1000 / ours:.1f} a second)"
    yield Row(work, ours, "storing and inspecting alone, in turn", peer, "ms", "4.5 a second")
    yield Row("Carousel, peak memory with camera and console", memory, "limit", 600, "MB", "1 or more")


def _large_files(folder: Path, model: Path, image: Path, broker: Mosquitto) -> Iterator[Row]:
    daemon = Daemon(folder / "tiff", model, broker.port)
    for number in range(8):
        os.link(image, daemon.inbox / f"{number}.tif")
    try:
        assert all(result.measures for result in daemon.start().await_results(8))
        yield Row(
            "Folder of 20 MP 16-bit TIFFs, peak memory",
            peak_mb(daemon.process.pid),
            "limit",
            600,
            "MB",
            "1 or more",
        )
    finally:
        daemon.kill()


def _scans(folder: Path, broker: Mosquitto, plant: Subscriber) -> Iterator[Row]:
    run_fluxglow("simulate", "mfl", folder / "scans")
    run_fluxglow("train", "mfl", folder / "scans", "--out", folder / "mfl.model")
    files = sorted((folder / "scans").glob("*.png"))
    scans = [retaken(files[number % len(files)]) for number in range(SCANS)]
    daemon, heard = Daemon(folder / "folder", folder / "mfl.model", broker.port), threading.Semaphore(0)
    plant.client.message_callback_add("fluxglow/+/result", lambda *_: heard.release())
    try:
        yield Row("Folder station, start to ready", _started(daemon, plant), "limit", 2, "s", "1 or more")
        yield Row("Folder station, idle", _idle_percent(daemon), "limit", 1, "% of a core", "1 or more")
        spent = []
        for number, scan in enumerate(scans):
            start = time.perf_counter()
            (daemon.inbox / f"{number}.png").write_bytes(scan)
            assert heard.acquire(timeout=30)
            spent.append((time.perf_counter() - start) * 1000)
            time.sleep(0.02)
    finally:
        daemon.kill()
    work = f"MFL, file to subscriber, 99th percentile (median {np.median(spent):.0f} ms)"
    yield Row(work, float(np.percentile(spent, 99)), "limit", 50, "ms", "1 or more")


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        models = full_size_models(folder)
        broker = Mosquitto(folder).start()
        try:
            with closing(Subscriber(broker.port)) as plant:
                yield from _carousel(folder, models["jpg"], folder / "part.jpg", broker, plant)
                yield from _large_files(folder, models["tif"], folder / "part.tif", broker)
                yield from _scans(folder, broker, plant)
        finally:
            broker.stop()
