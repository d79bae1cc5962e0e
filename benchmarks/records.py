"""The records at size: a start on a million results, the many runs of one id, and a restore."""

import io
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.console import fill
from benchmarks.measure import Row
from benchmarks.watch import simulated_result
from fluxglow.domain.source import Part, Shot
from fluxglow.records import journal
from fluxglow.records.backup import back_up, restore
from fluxglow.records.database import Database
from fluxglow.records.export import export_csv
from fluxglow.records.logbook import LOGBOOK
from fluxglow.records.search import Query, every
from fluxglow.records.verify import faults
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon

RUNS = 1000


def _cpu_ms(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return 1000 * (time.process_time() - start)


def _start_s(daemon: Daemon) -> float:
    start = time.perf_counter()
    daemon.start()
    taken = time.perf_counter() - start
    daemon.stop()
    return taken


def _starts(folder: Path) -> Row:
    run_fluxglow("simulate", "mfl", folder / "scans")
    run_fluxglow("train", "mfl", folder / "scans", "--out", model := folder / "mfl.model")
    empty, full = (Daemon(folder / name, model, None) for name in ("empty", "full"))
    _start_s(full)
    with closing(Database(full.state, write=True)) as db:
        fill(db)
    pairs = [(_start_s(full), _start_s(empty)) for _ in range(3)]
    ours, peer = map(min, zip(*pairs, strict=True))
    return Row("Station ready, with a million results", ours, "with none", peer, "s", "under 2 s")


def _record(db: Database, part_of: Callable[[int], str]) -> None:
    for sequence in range(1, RUNS + 1):
        own = {"id": str(uuid.uuid4()), "part": part_of(sequence), "images": []}
        result = simulated_result("line-1", sequence, "pass").model_copy(update=own)
        journal.accept(db, Shot(result.id, Part(result.id, result.time, result.part, None), 1), None)
        with db.transaction():
            journal.conclude(db, result, {})


def _read_all(db: Database) -> None:
    list(faults(db))
    export_csv(io.StringIO(), db, every(db, Query()))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, reading, writing = Path(name), {}, {}
        for kind, part_of in {"one": lambda _: "SN-1", "many": lambda n: f"SN-{n}"}.items():
            (state := folder / kind).mkdir()
            with closing(Database(state, write=True)) as db:
                back_up(db, folder / f"{kind} backup")
                writing[kind] = _cpu_ms(lambda db=db, part_of=part_of: _record(db, part_of))
                reading[kind] = _cpu_ms(lambda db=db: _read_all(db))
        work = f"Verifying and exporting {RUNS} runs of one id"
        yield Row(work, reading["one"], "of as many ids", reading["many"], "ms", "no slower")
        ours = _cpu_ms(lambda: restore(folder / "many backup", state, "line-1"))
        work = f"A restore that brings {RUNS} results back from the logbook"
        yield Row(work, ours, "recording them", writing["many"], "ms", "faster")
        sizes = [(state / file).stat().st_size / RUNS / 1000 for file in (LOGBOOK, "records.db")]
        yield Row("The logbook, for each result", sizes[0], "the database", sizes[1], "kB", "")
        shutil.rmtree(state)
        yield _starts(folder)
