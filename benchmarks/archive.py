"""The plant's archive: keeping up with 100 simulated stations, and finding a part or a lot.

$FLUXGLOW_ARCHIVE_RESULTS sets how many results the archive holds already. Ten million need about 20 GB.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from paho.mqtt.client import Client, MQTTMessage
from sqlalchemy import func, select, text

from benchmarks.measure import Row
from benchmarks.watch import STATIONS, Plant, _cpu_s, simulated_result
from fluxglow.connectors.mqtt.log_replies import replies_for
from fluxglow.connectors.mqtt.messages import topic
from fluxglow.domain.causes import PASSED
from fluxglow.domain.disposition import DispositionReason
from fluxglow.domain.history import LogEntry, LogPage
from fluxglow.fleet.archive.database import ArchiveDatabase
from fluxglow.fleet.archive.export import Wanted, exported
from fluxglow.fleet.archive.tables import dispositions, results
from fluxglow.records.database import chain
from fluxglow.records.dispositions import news_of
from tests.support.broker import Mosquitto, wait_for
from tests.support.postgres import Postgres

STORED = int(os.environ.get("FLUXGLOW_ARCHIVE_RESULTS", "10000000"))
ROUNDS, ROUNDS_A_SECOND = 100, 10  # each is one part at every station
LOT = 100  # parts


class LoggingPlant(Plant):
    """Its stations also publish dispositions, and answer `read_log`. Their logs are made beforehand."""

    def __init__(self, port: int) -> None:
        super().__init__(port, STATIONS)
        self._rounds, self._logs = 0, defaultdict(list)
        for name in self._clients:
            digest = ""
            for sequence in range(1, ROUNDS + 1):
                result = simulated_result(name, sequence, "pass")
                previous, digest = digest, chain(digest, recorded := result.model_dump_json())
                change = news_of(
                    result, DispositionReason("accepted", PASSED(result=sequence)), None
                ).model_dump_json()
                self._logs[name] += [
                    LogEntry(topic="result", text=recorded, previous=previous, digest=digest),
                    LogEntry(topic="disposition", text=change),
                ]

    def inspect(self) -> None:
        self._rounds += 1
        for name, client in self._clients.items():
            for entry in self._logs[name][2 * self._rounds - 2 : 2 * self._rounds]:
                client.publish(topic(name, entry.topic), entry.text, 1)
        self.serve()

    def _replay(self, client: Client, _data: object, message: MQTTMessage) -> None:
        name, command, head = message.topic.split("/")[1], json.loads(message.payload), 2 * self._rounds
        if command["command"] == "read_log":
            entries = self._logs[name][int(command["after"] or 0) : head]
            page = LogPage(after=command["after"], upto=str(head), head=str(head), entries=entries)
            for reply in replies_for(command["id"], page):
                client.publish(topic(name, "reply"), reply.model_dump_json(), 1)


def _fill(archive: ArchiveDatabase) -> None:
    """In SQL, which is quicker. Ids and parts are scattered, as they would be, over their indexes."""
    counted = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {STORED})"
    scattered = "CAST(CAST(i AS BIGINT) * 2654435761 % 4294967296 AS TEXT)"
    names = "id, station, time, sequence, part_key, identity, confirmed, json"
    values = f"""{scattered}, 'old-' || (i % {STATIONS}), '2026-01-01 00:00:00', i / {STATIONS} + 1,
        'old-' || {scattered} || '.', '', true, :json"""
    result = simulated_result("old", 1, "pass")
    change = news_of(result, DispositionReason("accepted", PASSED(result=1)), None)
    indexes = results.indexes | dispositions.indexes
    with archive.transaction() as db:
        for index in indexes:  # building them afterwards takes a fraction of the time
            index.drop(db)
    for table, more, stored in (
        (f"results ({names}, verdict, panel, lot_key)", f"'pass', false, 'l' || (i / {LOT})", result),
        (f"dispositions ({names}, result, disposition, why)", "'', 'accepted', ''", change),
    ):
        with archive.transaction() as db:
            sql = f"{counted} INSERT INTO {table} SELECT {values}, {more} FROM n"
            db.execute(text(sql), {"json": stored.model_dump_json()})
    with archive.transaction() as db:
        for index in indexes:
            index.create(db)
        db.execute(text("ANALYZE"))


def _find_ms(archive: ArchiveDatabase, wanted: Wanted, count: int) -> float:
    start = time.perf_counter()
    assert sum(each["disposition"] == "accepted" for each in exported(archive, wanted)) == count
    return 1000 * (time.perf_counter() - start)


def _measure(name: str, url: str, folder: Path) -> Iterator[Row]:
    def kept() -> int:
        with archive.transaction() as db:
            new = results.c.station.in_([f"sim-{number:03}" for number in range(STATIONS)])
            return db.scalar(select(func.count()).where(new, results.c.confirmed)) or 0

    with closing(ArchiveDatabase(url, create=True)) as archive:
        _fill(archive)
        broker, made = Mosquitto(folder).start(), STATIONS * ROUNDS
        watch = [sys.executable, "-m", "fluxglow", "watch", "--port", str(broker.port), "--database", url]
        with (folder / "log").open("w") as log:
            watcher = subprocess.Popen(watch, stdout=log)
        try:
            wait_for(lambda: "following" in (folder / "log").read_text())
            with LoggingPlant(broker.port) as plant:
                spent, start = _cpu_s(watcher), time.monotonic()
                for number in range(1, ROUNDS + 1):
                    plant.inspect()
                    plant.serve(start + number / ROUNDS_A_SECOND - time.monotonic())
                offered_s = time.monotonic() - start
                wait_for(lambda: plant.report() or plant.serve(0.5) or kept() == made)
                took_s, spent = time.monotonic() - start, _cpu_s(watcher) - spent
        finally:
            watcher.terminate()
            watcher.wait()
            broker.stop()
        work = f"{name} archive of {STORED:,} results"
        yield Row(f"{work}, all {made:,} new ones kept", took_s, "offered in", offered_s, "s", "no backlog")
        yield Row(
            f"{work}, for a second of watch's CPU", made / spent, "needed", 1000, "results", "over 1000"
        )
        numbers = random.Random(0).sample(range(LOT, STORED - LOT), 21)
        part_ms = [_find_ms(archive, Wanted(part=f"OLD-{n * 2654435761 % 2**32}."), 1) for n in numbers]
        lot_ms = [_find_ms(archive, Wanted(lot=f"L{n // LOT}"), LOT) for n in numbers]
        yield Row(f"{work}, a part", median(part_ms), "allowed", 100, "ms", "under 100 ms")
        yield Row(f"{work}, a lot of {LOT}", median(lot_ms), "allowed", 100, "ms", "under 100 ms")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from _measure("SQLite", f"sqlite:///{folder}/plant.db", Path(folder))
    with tempfile.TemporaryDirectory() as folder, closing(Postgres(durable=True).start()) as server:
        yield from _measure("PostgreSQL", server.url, Path(folder))
