"""A state folder that the first release wrote opens whole."""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from fluxglow.domain.events import BROKER, PLC
from fluxglow.domain.identity import Identity
from fluxglow.records.causes import other_reasons
from fluxglow.records.counts import tallies
from fluxglow.records.database import Database
from fluxglow.records.dispositions import fate_of, suspects
from fluxglow.records.events import StoredEvents
from fluxglow.records.migrations import MIGRATIONS
from fluxglow.records.parts import objection_to
from fluxglow.records.review import queue_length
from fluxglow.records.search import Query, every, image_paths, result_for
from fluxglow.records.verify import faults
from fluxglow.retraining.dataset import export_dataset
from fluxglow_training.demo.plc import Plc
from tests.support.broker import free_port

STORY = [
    ("PANEL", None),  # the baseline
    ("good", "passed"),
    ("recalled", "rejected"),  # passed, and then rejected by an inspector
    ("PANEL", None),
    ("suspect", "suspect"),
    ("PANEL", None),  # failed
    ("unchecked", "awaits_inspector"),
    ("PANEL", None),
    ("Ölrohr", "rejected"),  # failed, and rejected with its measured sizes
    ("ölrohr", "rejected"),  # and passed when it was run again
    ("half", "failed"),  # only its second view came; from here on the broker was down
    ("doubtful", "accepted"),
    ("unsent", "passed"),  # from here on the PLC took no verdict
    ("cracked", "failed"),
]


def unpack(folder):
    with tarfile.open(Path(__file__).parent / "format1" / "state.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "state"


def stored(path):
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        texts = [
            db.execute(f"SELECT json, digest FROM {name}").fetchall() for name in ("results", "decisions")
        ]
        return db.execute("PRAGMA user_version").fetchone()[0], texts


def assert_whole(db):
    assert [
        (each.part, (fate := fate_of(db, each)) and fate.why.code) for each in every(db, Query())
    ] == STORY
    assert list(faults(db)) == []
    assert [each.part for each in suspects(db, 9)] == ["suspect"]
    counts = {"pass": 5, "fail": 3, "review": 2, "accepted": 3, "rejected": 4, "held": 2}
    assert tallies(db, counts) == counts and queue_length(db) == 1
    unsent = [(event.topic, event.sequence) for event in StoredEvents(db).pending(BROKER)]
    assert unsent == [*(("result", sequence) for sequence in range(11, 15)), ("decision", 12)]
    assert [event.sequence for event in StoredEvents(db).pending(PLC)] == [13, 14]


@pytest.mark.parametrize("write", [False, True], ids=["a reader", "the station"])
def test_it_opens_whole_and_a_reader_changes_nothing(tmp_path, write):
    state = unpack(tmp_path)
    _, texts = stored(state / "records.db")
    with closing(Database(state, write=write)) as db:
        assert_whole(db)
        half = result_for(db, 11)
        assert (other_reasons(half, 1), other_reasons(half, 2)) == (["view 1: no image was taken"], [])
        export_dataset(db, tmp_path / "labelled")
    assert "Ölrohr" in (tmp_path / "labelled" / "labels.csv").read_text()
    assert stored(state / "records.db") == (len(MIGRATIONS) if write else 1, texts)
    assert not write or stored(state / "records.db.format1") == (1, texts)


def test_reused_ids_stay_separate_parts(tmp_path):
    with closing(Database(unpack(tmp_path), write=True, ids_reused=True)) as db:
        assert [fate_of(db, result_for(db, key)).disposition for key in (9, 10)] == ["rejected", "accepted"]


KILLED_AT_A_STATEMENT = """
import itertools, os, pathlib, sqlite3, sys
from fluxglow.records.database import Database

def dying(*arguments, connect=sqlite3.connect, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")  # so that the unfinished work reaches the disk
    connection.set_trace_callback(lambda _: next(statements) == last and os.kill(os.getpid(), 9))
    return connection

sqlite3.connect, statements = dying, itertools.count()
for last in (10, 20, 35, 50, 65, 80):
    if not os.fork():
        Database(pathlib.Path(sys.argv[1]), write=True)
        os._exit(0)
    print(os.wait()[1], flush=True)
"""


def test_a_migration_that_is_killed_is_done_again(tmp_path):
    state = unpack(tmp_path)
    before = stored(state / "records.db")
    done = subprocess.run(
        [sys.executable, "-c", KILLED_AT_A_STATEMENT, state], capture_output=True, check=True
    )
    assert done.stdout.split() == [b"9"] * 6
    assert stored(state / "records.db") == before
    with closing(Database(state, write=True)) as db:
        assert_whole(db)


def test_the_station_goes_on_where_the_old_one_stopped(station, plant, mfl_model, cli):
    port = free_port()
    daemon = station(
        mfl_model,
        source={"kind": "camera", "virtual_dir": "frames"},
        plc={"port": port},
        system_check={"panel": "PANEL"},
        station={"recipes_dir": "recipes", "view_timeout_s": 0.1},
    )
    (model,) = unpack(daemon.folder).glob("models/*")
    shutil.copy(model, daemon.folder / "live.model")
    with closing(Database(daemon.state)) as db:
        panel, sound = (image_paths(db, result_for(db, key))[1] for key in (1, 2))
    daemon.show(panel)
    assert "ok    records  14 results" in cli("check", "--config", daemon.config).stdout
    assert stored(daemon.state / "records.db")[0] == 1

    daemon.start()
    with closing(Plc(port)) as plc:
        told = [plc.collect() for _ in range(3)]
        assert [(each.part, each.verdict) for each in told] == [
            ("unsent", "pass"),
            ("cracked", "fail"),
            ("unfinished", "review"),
        ]
        plc.present("PANEL")  # against a baseline that was recorded without amplitudes
        plc.collect()
        daemon.show(sound)
        for part, verdict in {"new": "pass", "cracked": "review"}.items():
            plc.present(part)
            assert plc.collect().verdict == verdict
    assert plant.await_one("result", sequence=11) == json.loads(
        stored(daemon.state / "records.db")[1][0][10][0]
    )
    assert plant.await_one("decision", sequence=12)
    assert daemon.records("verify").returncode == 0
    assert daemon.query("SELECT scan_px FROM runs WHERE sequence = 2")[0][0]  # a witness of the usual length
    # The plant is told of the parts that it has yet to hear of, and of passes that no longer hold.
    for part, disposition in {"unsent": "accepted", "cracked": "rejected", "suspect": "held"}.items():
        assert plant.await_one("disposition", part=part, disposition=disposition)
    plant.ask("replay", first=2, last=2)
    assert plant.await_one("disposition", part="good", disposition="accepted")


def test_an_undecided_indication_stands_whatever_else_held_its_part(tmp_path):
    state = unpack(tmp_path)
    with closing(sqlite3.connect(state / "records.db")) as old, old:
        old.execute("DROP TRIGGER results_no_update")
        old.execute(
            """UPDATE results SET verdict = 'review',
            json = json_insert(json, '$.reasons[#]', 'no system check has been made') WHERE sequence = 14"""
        )
    with closing(Database(state)) as db:
        assert objection_to(db, Identity.of(result_for(db, 14))).code == "undecided_before"
        assert objection_to(db, Identity.of(result_for(db, 7))) is None
