"""The records at size: a start and a shift's page on a million results, one id's many runs, and a restore."""

import io
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.console import APART_S, FIRST, fill
from benchmarks.measure import Row, side_by_side
from benchmarks.watch import simulated_result
from fluxglow.acceptance.causes import DOUBTFUL_INDICATION
from fluxglow.console.periods import instant
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import NOT_QUALIFIED
from fluxglow.domain.result import Verdict
from fluxglow.domain.scene import Scene
from fluxglow.domain.source import Part, Shot
from fluxglow.records import journal
from fluxglow.records.backup import back_up, restore
from fluxglow.records.database import Database
from fluxglow.records.export import export_csv
from fluxglow.records.logbook import LOGBOOK
from fluxglow.records.search import Query, every, last_sequence
from fluxglow.records.verify import faults
from tests.daemon.console.support import Booth
from tests.support.broker import free_port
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


def _blade(verdict: Verdict, *others: Cause) -> str:
    """A result as large as a real one: three views, with an outline of 300 corners in each."""
    turns = np.exp(2j * np.pi * np.arange(300) / 300)
    ring = [(round(2700 + 2000 * each.real), round(1800 + 900 * each.imag)) for each in turns]
    scenes = [Scene(view=view, size_px=(5472, 3648), outline_px=[ring]) for view in (1, 2, 3)]
    causes = [DOUBTFUL_INDICATION(rule="1.8 mm linear indication")] * (verdict != "pass") + [*others]
    own = {"lot": "L", "scenes": scenes, "causes": causes, "reasons": [cause.text for cause in causes]}
    return simulated_result("line-1", 1, verdict).model_copy(update=own).model_dump_json()


def _add_day(db: Database, day: date, *, assisted: bool) -> None:
    """One part in 12 has an indication, at any place. On an `assisted` day the others are held too."""
    sound = _blade("pass", *[NOT_QUALIFIED()] * assisted)
    db.write(
        """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 86399 / ?1)
        INSERT INTO results SELECT ?2 + n, printf('%036d', ?2 + n),
        strftime('%Y-%m-%dT%H:%M:%fZ', ?3 + n * ?1, 'unixepoch'), 'BL-' || (?2 + n),
        CASE WHEN n % 12 AND NOT ?6 THEN 'pass' ELSE 'review' END,
        json_set(CASE WHEN n % 12 THEN ?4 ELSE json_set(?5, '$.indications[0].x_px', 700 + n * 37 % 4000,
            '$.indications[0].y_px', 900 + n * 53 % 1800) END, '$.sequence', ?2 + n), '' FROM numbers""",
        *(APART_S, last := last_sequence(db), instant(day).timestamp(), sound, _blade("review"), assisted),
    )
    db.write(
        """INSERT INTO runs
        (sequence, first, part, time, verdict, panel, conclusive, would_pass, lot, oversight, disposition)
        SELECT sequence, sequence, lower(part), time, verdict, 0, 1, (sequence - ?1) % 12 > 0, ?2, ?3,
        CASE verdict WHEN 'pass' THEN 'accepted' ELSE 'held' END FROM results WHERE sequence > ?1""",
        *(last, str(day), "assisted" if assisted else None),
    )
    db.write(
        """INSERT INTO events (time, topic, sequence)
        SELECT time, 'result', sequence FROM runs WHERE sequence > ?""",
        last,
    )


def _shift_pages(daemon: Daemon) -> Iterator[Row]:
    usual, assisted = (FIRST.date() - timedelta(days) for days in (3, 2))
    pages = {
        "A shift's page": f"/shift?day={usual}&start=14:00",
        "A day's page": f"/shift?day={usual}",
        "A lot's page": f"/shift?lot={usual}",
        "A day's page, with every part held": f"/shift?day={assisted}",
        "A day's held parts": f"/shift/parts?day={usual}&disposition=held",
    }
    with closing(Database(daemon.state, write=True)) as db:
        for day in (usual, assisted):
            _add_day(db, day, assisted=day == assisted)
        scan = partial(db.rows, "SELECT json FROM results NOT INDEXED WHERE part = 'XY'")
        try:
            client = Booth(daemon).client()
            for work, path in pages.items():
                assert "/parts" in client.get(path).text
                ours, peer = side_by_side(lambda path=path: client.get(path).raise_for_status(), scan, 3)
                yield Row(f"{work}, at a million records", ours, "one table scan", peer, "ms", "under 1 s")
        finally:
            daemon.kill()


def _a_million(folder: Path) -> Iterator[Row]:
    run_fluxglow("simulate", "mfl", folder / "scans")
    run_fluxglow("train", "mfl", folder / "scans", "--out", model := folder / "mfl.model")
    empty, full = (Daemon(folder / name, model, None) for name in ("empty", "full"))
    _start_s(full)
    with closing(Database(full.state, write=True)) as db:
        fill(db)
    pairs = [(_start_s(full), _start_s(empty)) for _ in range(3)]
    ours, peer = map(min, zip(*pairs, strict=True))
    yield Row("Station ready, with a million results", ours, "with none", peer, "s", "under 2 s")
    yield from _shift_pages(Daemon(full.folder, model, None, console={"port": free_port()}))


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
        yield from _a_million(folder)
