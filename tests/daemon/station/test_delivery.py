"""Results reach the broker, or stay pending, whatever the broker and the disk do."""

import subprocess
from contextlib import closing

import pytest

from tests.support.broker import Subscriber, wait_for


def sent_all(daemon):
    return wait_for(lambda: not daemon.unsent(), lambda: daemon.log)


def test_results_wait_out_a_broker_that_is_down_and_one_that_denies_them(
    station, broker, mfl_model, sound_scan
):
    broker.stop()
    daemon = station(mfl_model).start()
    for number in range(15):
        daemon.drop(f"{number}.png", sound_scan)
    daemon.await_results(15)
    acl = broker.folder / "acl"
    acl.write_text("topic deny fluxglow/+/result\ntopic readwrite #\n")
    broker.start(f"acl_file {acl}")
    with closing(Subscriber(broker.port)) as plant:
        wait_for(lambda: any("Not authorized" in str(s.get("alarms")) for s in plant.heard("status")))
        assert [event.topic for event in daemon.unsent()].count("result") == 15
        daemon.kill()
        broker.restart()
        wait_for(lambda: plant.subscribed == 2)
        daemon.start()
        sent_all(daemon)
        wait_for(lambda: [result["sequence"] for result in plant.heard("result")] == list(range(1, 16)))


@pytest.mark.parametrize("limit", ["max_packet_size 1100", "message_size_limit 1000"])
def test_an_oversize_result_is_kept_and_blocks_no_other(
    station, broker, mfl_model, sound_scan, flawed_scan, limit
):
    broker.restart(limit)
    daemon = station(mfl_model)
    daemon.drop("large" * 45 + ".png", flawed_scan)
    daemon.drop("small.png", sound_scan)
    with closing(Subscriber(broker.port)) as plant:
        daemon.start()
        plant.await_one("result", part="small")
        assert "result 1 is kept" in plant.await_one("alarm", code="undelivered")["message"]
        wait_for(lambda: [event.sequence for event in daemon.unsent() if event.topic == "result"] == [1])
        broker.restart()
        wait_for(lambda: plant.subscribed == 2 and "alarm broker is over" in daemon.log)
        wait_for(lambda: plant.send("replay", first=1, last=1) and plant.heard("result", sequence=1))


def test_a_station_that_cannot_write_is_not_ready_and_loses_nothing(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model).start()
    plant.await_one("status", state="ready")
    daemon.fill_disk()
    for number in range(3):
        daemon.drop(f"{number}.png", sound_scan)
    assert "storage" in plant.await_one("status", state="not_ready", fault="storage")["alarms"]
    assert plant.heard("result") == []
    daemon.fill_disk(False)
    assert [(result.part, result.verdict) for result in daemon.await_results(3)] == [
        (n, "pass") for n in "012"
    ]
    plant.await_one("alarm", code="storage", active=False)


def test_a_really_full_disk(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model, station={"min_free_mb": 0})
    daemon.state.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", daemon.state], check=False
    ).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        daemon.start()
        with pytest.raises(OSError, match="No space"):
            (daemon.state / "ballast").write_bytes(bytes(16 << 20))
        daemon.drop("A.png", sound_scan)
        plant.await_one("alarm", code="storage", active=True)
        (daemon.state / "ballast").unlink()
        assert plant.await_one("result", part="A")["verdict"] == "pass"
    finally:
        daemon.kill()
        subprocess.run(["umount", "--lazy", daemon.state], check=True)


def test_two_stations_of_one_name_raise_an_alarm(station, mfl_model):
    twins = [station(mfl_model).start() for _ in range(2)]
    wait_for(lambda: any("another station the same name" in twin.log for twin in twins))
