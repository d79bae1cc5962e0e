"""A real station's console: its pages at a million records, 20 MP frames, and what it costs when idle."""

import io
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil
import tifffile

from benchmarks.measure import Row, peak_mb, side_by_side
from benchmarks.watch import simulated_result
from fluxglow.imaging.decode import decode
from fluxglow.records.database import Database
from tests.daemon.console.support import Booth, indication
from tests.support.broker import Mosquitto, free_port
from tests.support.dng import dng
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon

RECORDS = 1_000_000
APART_S = 10
IDLE_S = 20
LIMIT_MB = 250
FIRST = datetime.now(UTC) - timedelta(seconds=RECORDS * APART_S)
MIDDLE = (FIRST + timedelta(days=50)).date()
PAGES = {
    "the front page": "/",
    "the review queue": "/review",
    "metrics": "/metrics",
    "search, one part": "/search?part=SN-0500000",
    "search, no such part": "/search?part=XY",
    "search, a prefix that all share": "/search?part=SN",
    "search, that prefix and one day": f"/search?part=SN&since={MIDDLE}&until={MIDDLE}",
    "search, that prefix up to a day": f"/search?part=SN&until={MIDDLE}",
    "search, a verdict": "/search?verdict=pass",
    "search, a disposition": "/search?disposition=accepted",
    "search, one day": f"/search?since={MIDDLE}&until={MIDDLE}",
    "search, a verdict since a day": f"/search?verdict=fail&since={MIDDLE}",
}


def fill(db: Database) -> None:
    """Rows of the real size, in lots of a day's work. They are not chained, which no page reads."""
    db.rows("PRAGMA synchronous = OFF")
    db.write(
        """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1)
        INSERT INTO results SELECT n, printf('%036d', n),
        strftime('%Y-%m-%dT%H:%M:%fZ', ?2 + n * ?3, 'unixepoch'),
        printf('SN-%07d', n), CASE n % 25 WHEN 0 THEN 'review' WHEN 1 THEN 'fail' ELSE 'pass' END,
        json_set(?4, '$.sequence', n, '$.lot', 'L' || (n / 8640)), printf('%064d', n) FROM numbers""",
        *(RECORDS, FIRST.timestamp(), APART_S, simulated_result("line-1", 1, "pass").model_dump_json()),
    )
    db.write(
        """INSERT INTO runs
        (sequence, first, part, skeleton, time, verdict, panel, conclusive, would_pass, lot, disposition)
        SELECT sequence, sequence, lower(part), 'sn' || sequence, time, verdict, 0, 1, verdict = 'pass',
        'l' || (sequence / 8640),
        CASE verdict WHEN 'pass' THEN 'accepted' WHEN 'fail' THEN 'rejected' ELSE 'held' END FROM results"""
    )
    db.write("INSERT INTO events (time, topic, sequence) SELECT time, 'result', sequence FROM runs")
    db.write("UPDATE cursors SET number = ?", RECORDS)  # the broker has had them all
    db.write("INSERT OR IGNORE INTO review_queue SELECT sequence FROM runs WHERE verdict = 'review'")


def _pages(booth: Booth, db: Database) -> Iterator[Row]:
    client = booth.client()
    scan = partial(db.rows, "SELECT json FROM results NOT INDEXED WHERE part = 'XY'")
    for work, path in PAGES.items():
        ours, peer = side_by_side(lambda path=path: client.get(path).raise_for_status(), scan, 3)
        yield Row(f"Console at a million records: {work}", ours, "one table scan", peer, "ms", "under 200 ms")


def _frames() -> Iterator[tuple[str, bytes]]:
    """Noise, which makes the largest files and pictures."""
    pixels = np.random.default_rng(0).integers(200, 600, (3648, 5472, 3), np.uint16)
    yield "JPEG", cv2.imencode(".jpg", (pixels >> 2).astype(np.uint8))[1].tobytes()
    yield "RAW", dng(pixels / np.float32(4000), compressed=True)
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric="rgb", compression="zlib", compressionargs={"level": 1})
    yield "16-bit TIFF", file.getvalue()
    yield "16-bit PNG", cv2.imencode(".png", pixels)[1].tobytes()


def _frame(booth: Booth, kind: str, file: bytes) -> Iterator[Row]:
    result = booth.record([file], [indication(500 * n, 999) for n in range(1, 11)])
    client, base = booth.client(), f"/parts/{result.id}"
    start = time.perf_counter()
    for path in ("", "/views/1.png", *(f"/indications/{n + 1}.png" for n in range(len(result.indications)))):
        client.get(base + path).raise_for_status()
    opening = (time.perf_counter() - start) * 1000
    window = f"{base}/views/1/detail.png?x=0&y=0&contrast=4&"
    for size in ("width=5472&height=3648", "width=4096&height=3648"):
        client.get(window + size).raise_for_status()
    zoomed = window + "width=1400&height=800"
    zoom, peer = side_by_side(lambda: client.get(zoomed).raise_for_status(), partial(decode, file), 3)
    yield Row(
        f"Console, 20 MP {kind}: page, overview and 10 crops", opening, "decode", peer, "ms", "under 2 s"
    )
    yield Row("Console, the same at full resolution, 1400x800", zoom, "decode", peer, "ms", "under 300 ms")


def _idle(station: psutil.Process, console: psutil.Process) -> Iterator[Row]:
    before = [sum(process.cpu_times()[:2]) for process in (console, station)]
    time.sleep(IDLE_S)
    ours, peer = (
        100 * (sum(p.cpu_times()[:2]) - was) / IDLE_S
        for p, was in zip((console, station), before, strict=True)
    )
    yield Row("Console, idle", ours, "the station", peer, "% of a core", "near 0")
    ours, peer = (process.memory_info().rss / 2**20 for process in (console, station))
    yield Row("Console, idle memory", ours, "the station", peer, "MB", "")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), Path(name, "mfl.model")
        run_fluxglow("simulate", "mfl", folder / "scans")
        run_fluxglow("train", "mfl", folder / "scans", "--out", model)
        broker = Mosquitto(folder).start()
        daemon = Daemon(folder / "station", model, broker.port, console={"port": free_port()})
        try:
            daemon.state.mkdir()
            with closing(Database(daemon.state, write=True)) as db:
                fill(db)
                booth, station = Booth(daemon), psutil.Process(daemon.process.pid)
                (console,) = station.children()
                yield from _idle(station, console)
                yield from _pages(booth, db)
                for kind, file in _frames():
                    yield from _frame(booth, kind, file)
                    peak = peak_mb(console.pid)
                    yield Row("Console, peak memory so far", peak, "limit", LIMIT_MB, "MB", "1 or more")
        finally:
            daemon.kill()
            broker.stop()
