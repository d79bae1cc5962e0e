"""The plant's archive, on SQLite and on a real PostgreSQL."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest
from sqlalchemy import text

from fluxglow.connectors.mqtt.log_replies import replies_for
from fluxglow.connectors.mqtt.messages import Reply
from fluxglow.domain.decision import Proposal
from fluxglow.domain.history import LogEntry, LogPage
from fluxglow.fleet.archive.collector import OVERHEARD_S, Collector
from fluxglow.fleet.archive.database import ArchiveDatabase
from fluxglow.fleet.archive.export import Wanted, doubts_about, exported
from fluxglow.fleet.archive.store import Store
from fluxglow.records.database import DATABASE, Database, chain
from fluxglow.records.decisions import decide
from fluxglow.records.dispositions import announce_migrated, fate_of
from fluxglow.records.epochs import begin_epoch
from fluxglow.records.log_pages import log_page
from fluxglow.records.search import Query, every
from tests.daemon.connectors.test_peers import record
from tests.daemon.fleet.test_watch import watch  # noqa: F401
from tests.support.broker import wait_for
from tests.support.fixtures import ROOT, make_result
from tests.support.postgres import Postgres
from tests.support.station import retaken


@pytest.fixture(scope="module")
def postgres():
    with closing(Postgres().start()) as server:
        yield server


def rows(url, sql):
    with closing(ArchiveDatabase(url, create=True)) as archive, archive.transaction() as db:
        found = db.execute(text(sql))
        return [tuple(row) for row in found] if found.returns_rows else None


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/plant.db"
    given = request.getfixturevalue("postgres").url
    rows(given, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return given


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path, write=True)) as made:
        yield made


@pytest.fixture
def archive(url):
    with closing(ArchiveDatabase(url, create=True)) as made:
        yield made


def collect(archive, pages, collector=None, now=0):
    """Reads a station's log to its end, a few entries at a time."""
    collector = collector or Collector(Store(archive), print)
    pages = (lambda after, db=pages: log_page(db, after, 3000)) if isinstance(pages, Database) else pages
    collector.heard("line-1", "status", b"", now)
    while asked := list(collector.due(["line-1"], now := now + 2)):
        for name, request, cursor in asked:
            for reply in replies_for(request, pages(cursor)):
                collector.answered(name, reply, now)
    return collector


def test_all_is_kept_once_through_outages_and_a_restore(
    watch,  # noqa: F811
    postgres,
    broker,
    station,
    cli,
    tmp_path,
    mfl_model,
    sound_scan,
    flawed_scan,
):
    def archived(count):
        sql = "SELECT id FROM results WHERE confirmed"
        return wait_for(lambda: len(found := rows(url, sql)) >= count and sorted(each for (each,) in found))

    rows(url := postgres.url, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    one = station(mfl_model, system_check={"panel": "PANEL"}).start()
    two = station(mfl_model, station={"name": "line-2"}).start()
    made = [one.inspect("PANEL", flawed_scan), two.inspect("R01C01", sound_scan)]
    watcher = watch("--port", broker.port, "--database", url)
    archived(2)
    postgres.crash()
    made.append(two.inspect("R01C02", retaken(flawed_scan)))
    watcher.says("the archive cannot be written")
    postgres.start()
    assert two.records("backup", tmp_path / "backup").returncode == 0
    made.append(two.inspect("R01C03", sound_scan))
    archived(4)
    watcher.process.kill()
    two.stop()
    assert two.records("restore", tmp_path / "backup").returncode == 0
    made += [two.start().inspect("R01C05", retaken(sound_scan)), one.inspect("R01C04", flawed_scan)]
    watch("--port", broker.port, "--database", url)
    assert archived(6) == sorted(each.id for each in made)
    assert rows(url, "SELECT station, passed FROM checks") == [("line-1", False)]
    assert rows(url, "SELECT * FROM alerts") == []
    now = {"R01C01": "accepted", "R01C02": "rejected", "R01C03": "accepted", "R01C04": "rejected"}
    assert dict(rows(url, "SELECT part, disposition FROM parts")) == now | {"R01C05": "accepted"}
    (tmp_path / "all.jsonl").write_text(cli("archive", "--database", url).stdout)
    report = cli("bundle", tmp_path / "all.jsonl", "--out", tmp_path / "report")
    assert "Plug: R01C02, R01C04" in report.stdout, report.stdout + report.stderr


def test_two_watchers_and_a_second_reading_add_nothing(archive, url, db):
    for sequence in range(1, 21):
        result = record(db, sequence, part=f"SN-{sequence % 7}\0'; --", verdict="review")
    decision = decide(db, Proposal(result=result.id, inspector="ada", disposition="reject", marks=[]))
    first = collect(archive, db)
    record(db, 21)
    collect(archive, db)
    collect(archive, db, first, 100)
    rows(url, "UPDATE stations SET cursor = ''")
    collect(archive, db, first, 200)
    counts = (
        "SELECT (SELECT count(*) FROM results), (SELECT count(*) FROM dispositions), count(*) FROM alerts"
    )
    assert rows(url, counts) == [(21, db.value("SELECT count(*) FROM events WHERE topic = 'disposition'"), 0)]
    found = list(exported(archive, Wanted(part="sn-6")))
    assert [(each["sequence"], each["disposition"]) for each in found] == [
        (n, "rejected") for n in (6, 13, 20)
    ]
    assert found[-1]["decisions"] == [decision.model_dump(mode="json")]


@pytest.mark.parametrize("disguise", ["none", "a new chain", "a new chain and a restore"])
def test_a_rewritten_station_is_noticed_and_the_first_text_is_kept(archive, url, db, disguise):
    for sequence in (1, 2, 3):
        record(db, sequence, part=f"SN-{sequence}", verdict="fail")
    collector, digest = collect(archive, db), ""
    assert not collector.alarms("line-1")
    with closing(sqlite3.connect(db.path)) as forger, forger:
        forger.execute("DROP TRIGGER results_no_update")
        forger.execute("UPDATE results SET json = replace(json, 'fail', 'pass') WHERE sequence = 2")
        for sequence, json_text in forger.execute("SELECT sequence, json FROM results").fetchall():
            digest = chain(digest, json_text)
            if disguise != "none":
                forger.execute("UPDATE results SET digest = ? WHERE sequence = ?", (digest, sequence))
    if disguise == "none":  # which `records verify` finds, and the archive when it reads that result
        rows(url, "UPDATE stations SET cursor = ''")
    elif disguise.endswith("restore"):
        begin_epoch(db)
        record(db, 4)
    assert "rewritten" in collect(archive, db).alarms("line-1")
    assert "rewritten" in Collector(Store(archive), print).alarms("line-1")
    assert [each["verdict"] for each in exported(archive, Wanted(part="SN-2"))] == ["fail"]


def test_what_is_overheard_is_kept_until_the_log_confirms_it(archive, url, db):
    result, collector = record(db, 1), Collector(Store(archive), print)
    for payload in (result.model_copy(update={"abridged": True}).model_dump_json().encode(), b"{}"):
        collector.heard("line-1", "result", payload, 0)
    ((name, request, _),) = collector.due(["line-1"], OVERHEARD_S)
    collector.answered(name, Reply(id=request, state="refused", message="unknown command"), OVERHEARD_S)
    assert "0.2" in collector.alarms(name)["not_archived"]
    assert [(each["abridged"], each["disposition"]) for each in exported(archive, Wanted())] == [
        (True, "held")
    ]
    assert not collect(archive, db, collector, 100).alarms(name)
    assert [(each["abridged"], each["disposition"]) for each in exported(archive, Wanted())] == [
        (False, "accepted")
    ]


def test_a_lots_record_is_told_when_the_archive_is_behind_a_station(archive, url, db):
    def doubts():
        return " ".join(doubts_about(archive, [{"station": "line-1", "confirmed": True}]))

    store = Store(archive)
    store.add_page("line-1", LogPage(after=store.cursor("line-1"), upto="half", head="end"), [])
    assert "has yet to read all" in doubts()
    store.add_page("line-1", LogPage(after="half", upto="end", head="end"), [])
    assert doubts() == ""
    rows(url, "UPDATE stations SET read_at = '2026-06-15 12:00:00.000000'")
    assert "line-1 up to 2026-06-1" in doubts()


def test_a_lot_is_found_and_a_result_of_megabytes_comes_whole(archive):
    reasons = [str(hash(str(n))) for n in range(100_000)]
    texts = [
        json.dumps(make_result(n, reasons=reasons * (n == 2)).model_dump() | {"lot": f"L{n}"}) for n in (1, 2)
    ]
    entries = [LogEntry(topic="result", text=each, previous="", digest=chain("", each)) for each in texts]
    collect(archive, lambda after: LogPage(after=after, upto="end", head="end", entries=entries))
    assert [each["reasons"] for each in exported(archive, Wanted(lot="L2"))] == [reasons]


@pytest.mark.parametrize("stored", ["format1/state.tar.xz", "format2/station.tar.xz"])
def test_the_records_of_a_released_version_are_archived_whole(tmp_path, stored):
    with tarfile.open(ROOT / "tests/daemon/records" / stored) as packed:
        packed.extractall(tmp_path, filter="data")
    state = next(tmp_path.rglob(DATABASE)).parent
    with (
        closing(Database(state, write=True)) as db,
        closing(ArchiveDatabase(f"sqlite:///{tmp_path}/plant.db", create=True)) as archive,
    ):
        announce_migrated(db)
        assert not collect(archive, db).alarms("line-1")
        fates = {each.id: (fate := fate_of(db, each)) and fate.disposition for each in every(db, Query())}
        assert {each["id"]: each["disposition"] for each in exported(archive, Wanted())} == fates


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ("plant.db", "sqlite:///plant.db"),
        ("mysql://ada:secret@127.0.0.1/plant", "postgresql://"),
        ("sqlite:///no/such/plant.db", "unable to open"),
        (f"sqlite:///{DATABASE}", "is not an archive"),
    ],
)
def test_a_wrong_database_is_refused_by_name(cli, db, given, remedy):
    refused = cli("watch", "--database", given, "--port", 1, cwd=db.state_dir)
    assert refused.returncode == 2 and remedy in refused.stderr and "secret" not in refused.stderr


def test_the_manuals_queries_run(archive, url, db):
    record(db, 1, part="SN-1042")
    collect(archive, db)
    queries = [
        line for line in (ROOT / "docs/plant.md").read_text().splitlines() if line.startswith("SELECT")
    ]
    assert [rows(url, query)[0][:2] for query in queries] == [("line-1", "accepted"), ("line-1", "pass")]
