"""Three real stations on one broker, which are cut off and killed while wiped parts go from line to line.

The archive is cut off with the first station, and must end with all their records, once.

python -m tests.soak --plant --parts 3000 --kills 30
"""

import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing

from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.database import Database
from fluxglow.records.peers import StoredHistory
from fluxglow.records.verify import faults
from fluxglow.runtime.progress import track
from tests.support.broker import Cable, Mosquitto, wait_for
from tests.support.station import Daemon, retaken

PARTITION_EVERY = 10  # parts


def _are_level(daemons):
    with ExitStack() as stack:
        logs = {
            each.folder.name: StoredHistory(stack.enter_context(closing(Database(each.state))))
            for each in daemons
        }
        heads = {name: log.head() for name, log in logs.items()}
        return all(log.cursors() | {name: heads[name]} == heads for name, log in logs.items())


def _audit(daemons, fed, doubtful, counts):
    for daemon in daemons:
        daemon.await_results(fed[daemon])
    wait_for(lambda: _are_level(daemons), lambda: [daemon.log[-1000:] for daemon in daemons])
    for daemon in daemons:
        sql = "SELECT results.part, results.verdict, disposition FROM runs JOIN results USING (sequence)"
        for part, verdict, disposition in daemon.query(sql):
            assert (disposition == "accepted") != (part in doubtful), (daemon.folder.name, part, disposition)
            counts["accepted"] += disposition == "accepted"
            counts["recalled"] += verdict == "pass" and disposition == "held"
            counts["held at once"] += verdict == "review"
        with closing(Database(daemon.state)) as db:
            assert list(faults(db)) == []
        assert "Traceback" not in daemon.log, daemon.log


def _audit_archive(daemons, path):
    def archived(table):
        with closing(sqlite3.connect(path)) as db:
            return sorted(row[0] for row in db.execute(f"SELECT {table}"))

    for table, sql in (
        ("results", "SELECT json FROM results"),
        ("dispositions", "SELECT payload FROM events WHERE topic = 'disposition'"),
    ):
        recorded = sorted(text for daemon in daemons for (text,) in daemon.query(sql))
        wait_for(lambda: archived(f"json FROM {table} WHERE confirmed") == recorded, table)  # noqa: B023
    assert archived("text FROM alerts") == []


def soak_plant(folder, model, images, *, parts, kills, seed=0):
    """Raises unless, in the end, every sound part is accepted, and no cracked one is, at any station."""
    rng, pipeline, counts = random.Random(seed), InspectionPipeline.load(model), Counter()
    verdicts = {image: pipeline.inspect_file(image).verdict for image in images}
    sound, cracked = ([image for image in images if verdicts[image] == each] for each in ("pass", "fail"))
    fed, doubtful, kill_at = Counter(), set(), set(rng.sample(range(parts), kills))

    def feed(daemon, part, data):
        daemon.drop(f"{part}.png", data)
        fed[daemon] += 1
        daemon.await_results(fed[daemon])

    with ExitStack() as stack:
        broker = Mosquitto(folder).start()
        stack.callback(broker.stop)
        cables = [stack.enter_context(closing(Cable(broker.port))) for _ in range(3)]
        daemons = [
            Daemon(folder / f"line-{n}", model, cable.port, station={"name": f"line-{n}"})
            for n, cable in enumerate(cables, 1)
        ]
        watch = ["watch", "--port", str(cables[0].port), "--database", f"sqlite:///{folder}/plant.db"]
        with (folder / "watch.log").open("w") as log:
            watcher = stack.enter_context(
                subprocess.Popen([sys.executable, "-m", "fluxglow", *watch], stdout=log)
            )
        stack.callback(watcher.kill)
        wait_for(lambda: "following" in (folder / "watch.log").read_text())
        for daemon in daemons:
            stack.callback(daemon.kill)
            daemon.start()
        for number in track(range(parts), "Soaking"):
            if number % PARTITION_EVERY == PARTITION_EVERY - 1:
                for cable, cut in zip(cables, rng.sample([True, False, rng.random() < 0.3], 3), strict=True):
                    cable.cut(cut)
                counts["partitions"] += 1
            (one, other), part = rng.sample(daemons, 2), f"SN-{number}"
            story = rng.choice(["sound", "sound", "wiped", "wiped", "one picture"])
            feed(one, part, data := retaken(rng.choice(cracked if story == "wiped" else sound)))
            if number in kill_at:
                victim = rng.choice([one, other])
                victim.kill()
                victim.start()
                counts["kills"] += 1
            if story == "one picture":
                feed(other, f"other {number}", data)
                # The first is recalled too, unless the second knew of it.
                doubtful |= {f"other {number}", *[part] * (other.results()[-1].verdict == "pass")}
            else:
                feed(other, part, retaken(rng.choice(sound)))
                doubtful |= {part} if story == "wiped" else set()
            counts[story] += 1
        for cable in cables:
            cable.cut(False)
        _audit(daemons, fed, doubtful, counts)
        _audit_archive(daemons, folder / "plant.db")
    return dict(counts)
