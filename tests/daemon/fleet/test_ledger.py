import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.domain.errors import FluxglowError
from fluxglow.fleet import ledger as watch_ledger
from fluxglow.fleet.file import ResultFile
from fluxglow.fleet.ledger import HeardResult, HeardStatus, Ledger
from fluxglow.fleet.replays import MAX_OUTSTANDING, PATIENCE_S, Replays


def result(sequence, life=1):
    return HeardResult(
        id=f"{life}-{sequence}", station="a", sequence=sequence, time=f"{life} {sequence:09}", verdict="pass"
    )


def status(station, sequence, time="1 999999999", retained=False, **fields):
    station.hear_status(HeardStatus(state="ready", sequence=sequence, time=time, **fields), retained=retained)


def following(*sequences, **options):
    ledger = Ledger(**options)
    station = ledger.station("a")
    return ledger, station, [ledger.is_new(station, result(sequence)) for sequence in sequences]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 40), min_size=1), st.sampled_from([3, 1000]))
def test_in_any_order_each_result_is_new_once_and_the_gaps_are_exact(sequences, capacity):
    _, station, new = following(*sequences, from_start=True, capacity=capacity)
    assert new == [sequence not in sequences[:index] for index, sequence in enumerate(sequences)]
    assert [n for gap in station.gaps.ranges for n in gap] == sorted(
        set(range(1, max(sequences))) - {*sequences}
    )
    assert station.resets == 0


def test_following_starts_with_what_is_unsent_and_a_status_shows_a_gap_at_the_tail():
    _, station, _ = following()
    status(station, 500, backlog=2)
    assert station.gaps.count == 0
    status(station, 503)
    assert station.gaps.ranges == [range(499, 504)]


def test_a_stale_or_overtaken_status_is_no_reset():
    _, station, _ = following(1, 2, 3)
    status(station, 2, time="1 000000002")
    status(station, 1, time="1 000000001", retained=True)
    assert station.resets == 0


@pytest.mark.parametrize("life", [0, 2], ids=["clock behind", "clock ahead"])
@pytest.mark.parametrize("told", [True, False])
def test_reset_records_are_followed_from_one(life, told):
    ledger, station, _ = following(1, 2, 3, 4)
    status(station, 4)
    if told:
        status(station, 0, time=f"{life} 0")
    assert ledger.is_new(station, result(3, life))
    status(station, 3, time=f"{life} 1")
    assert (station.resets, station.gaps.ranges) == (1, [range(1, 3)])


def test_restored_records_repeat_nothing():
    ledger, station, _ = following(1, 2, 3)
    new = [ledger.is_new(station, each) for each in (result(3, 2), result(1), result(2))]
    assert (new, station.gaps.count) == ([True, False, False], 0)


def test_memory_is_bounded_and_no_gap_is_forgotten():
    ledger, station, _ = following(*range(1, 1000, 2), 2**61)
    assert len(station.gaps.ranges) <= watch_ledger.MAX_GAPS
    assert all(sequence in station.gaps for sequence in range(2, 1002, 2))
    status(station, 2**61, alarms={str(code): "x" * 1000 for code in range(100)})
    assert len(station.alarms) == watch_ledger.MAX_ALARMS
    assert [ledger.station(str(name)) for name in range(watch_ledger.MAX_STATIONS)][-1] is None


def test_replays_are_paced_and_neither_a_lost_result_nor_a_deaf_station_blocks_the_rest():
    ledger = Ledger(from_start=True)
    replays = Replays(ledger)
    for name in "abcdefgh":
        status(ledger.station(name), 250)
    asked = {name: set() for name in "abcdefgh"}
    assert not list(replays.due(0))
    for now in range(1, 10 * PATIENCE_S):
        requests = list(replays.due(now))
        assert sum(len(numbers) for _, numbers in requests) <= MAX_OUTSTANDING
        for name, numbers in requests:
            asked[name].update(numbers)
    assert all(numbers == set(range(1, 251)) for numbers in asked.values())


@pytest.mark.parametrize(
    ("tail", "kept"), [('{"schema":1,"id":"x', 1), (json.dumps(result(2).model_dump()), 2)]
)
def test_a_file_is_mended_after_a_crash(tmp_path, tail, kept):
    path = tmp_path / "results.jsonl"
    path.write_text(f"\ufeff{result(1).model_dump_json()}\r\n\n{tail}")
    file = ResultFile(path)
    assert len(list(file.earlier())) == kept
    file.append(result(3).model_dump_json().encode() + b"\n")
    assert len(list(file.earlier())) == kept + 1
    with pytest.raises(FluxglowError, match="another"):
        ResultFile(path)


@pytest.mark.parametrize("text", ["my notes", "a,b\n1,2\n", '{"other": 1}'])
def test_another_kind_of_file_is_left_alone(tmp_path, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(FluxglowError, match="line 1 is not a result"):
        list(ResultFile(tmp_path / "file").earlier())
    assert (tmp_path / "file").read_text() == text


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.sampled_from(["part"] * 5 + ["restore", "cut off", "back", "restart"]), max_size=60),
    st.randoms(),
)
def test_whatever_is_restored_while_it_is_cut_off_it_gets_every_result(story, chance):
    records, epoch, kept, ledger, hears = [], ("first", 1), [], Ledger(from_start=True), True

    def hear(heard):
        if ledger.is_new(ledger.station("a"), heard):
            kept.append(heard)

    def catch_up():
        for _ in range(len(story) + 2):  # a status, and the replays that it leads to
            station = ledger.station("a")
            status(station, len(records), "", epoch=epoch[0], epoch_start=epoch[1])
            for sequence in [each for gap in station.gaps.ranges for each in gap]:
                hear(records[sequence - 1])

    for step, event in enumerate(story):
        if event == "part":
            own = {"id": f"id {step}", "epoch": epoch[0], "epoch_start": epoch[1], "time": ""}
            records.append(result(len(records) + 1).model_copy(update=own))
            if hears:
                hear(records[-1])
        elif event == "restore":
            del records[chance.randint(0, len(records)) :]
            epoch = (f"epoch {step}", len(records) + 1)
        elif event == "restart":  # the watcher does, from its file
            ledger = Ledger(from_start=True)
            for each in kept:
                ledger.is_new(ledger.station("a"), each)
        else:
            hears = event == "back"
            if hears and chance.random() < 0.5:
                catch_up()
    catch_up()
    ids = [each.id for each in kept]
    assert {each.id for each in records} <= set(ids) and len(ids) == len(set(ids))
    assert ledger.station("a").gaps.count == 0
