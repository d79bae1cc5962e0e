"""A start, from each state in which a crash can leave the records and the inbox."""

from contextlib import closing

from fluxglow.domain.result import timestamp
from fluxglow.domain.source import Part, Shot
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.runtime.files import write_atomic
from tests.support.broker import wait_for
from tests.support.station import retaken


def claim(daemon, ticket, image):
    write_atomic(daemon.folder / ticket / f"{ticket}.png", retaken(image))
    (daemon.inbox / ".fluxglow").mkdir(exist_ok=True)
    (daemon.folder / ticket).rename(daemon.inbox / ".fluxglow" / ticket)


def test_every_interrupted_part_gets_one_result(station, mfl_model, sound_scan):
    daemon = station(mfl_model)
    daemon.state.mkdir()
    with closing(Database(daemon.state, write=True)) as db:
        for name in ("accepted", "stored", "unreachable", "poison"):
            shot = Shot(name, Part(name, timestamp(), name, None), 1, f"{name}.png")
            journal.accept(db, shot, None)
            if name in ("stored", "poison"):
                journal.store_image(db, shot, retaken(sound_scan))
        for _ in range(3):
            journal.count_recovery(db, shot)
    for name in ("claimed", "accepted", "stored"):
        claim(daemon, name, sound_scan)

    results = {result.part: result for result in daemon.start().await_results(5)}
    assert [results[name].verdict for name in ("claimed", "accepted", "stored")] == ["pass"] * 3
    assert "before the image was stored" in results["unreachable"].reasons[0]
    assert "crashed again and again" in results["poison"].reasons[0] and results["poison"].images[0].sha256

    claim(daemon, "unreachable", sound_scan)  # its share is back: the only copy of the image must be kept
    wait_for(lambda: (daemon.inbox / ".fluxglow-unread" / "unreachable-1" / "unreachable.png").exists())
    assert len(daemon.results()) == 5


def test_retention_waits_for_a_good_system_check(station, plant, mfl_model, sound_scan, flawed_scan):
    daemon = station(mfl_model, system_check={"panel": "PANEL"}, station={"keep_passed_days": 1e-9}).start()
    plant.await_one("status", state="ready")
    plant.ask("readings", operator="op", baseline=True)
    for sequence, part in enumerate(["PANEL", "cleared", "PANEL", "in doubt"], 1):
        daemon.drop(f"{part}.png", flawed_scan if part == "PANEL" else sound_scan)
        plant.await_one("result", sequence=sequence)
    daemon.stop()
    daemon.start()
    pruned = "SELECT name FROM shots WHERE pruned IS NOT NULL"
    assert wait_for(lambda: daemon.query(pruned)) == [("cleared.png",)]
    assert len(list(daemon.state.glob("images/*/*.png"))) == 3
