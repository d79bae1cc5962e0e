"""Lots and development times, from a sidecar, `capture` and the PLC."""

import csv
import io
import json
import os
import shutil
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from fluxglow.acceptance.process import judge_process
from fluxglow.acceptance.recipe import parse_recipe
from fluxglow.connectors.modbus.part_ids import IdFormat, to_registers
from fluxglow.connectors.modbus.registers import FromPlc, PartFacts, ToPlc
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.process import facts_from
from fluxglow.sources.folder.facts import read_facts
from tests.daemon.station.test_threads import with_fault
from tests.support.broker import PATIENCE_S, wait_for
from tests.support.station import Daemon

PROCESS = "[process]\ndevelopment_minutes = [10, 240]\n"


def ago(minutes):
    return (
        (datetime.now(UTC) - timedelta(minutes=minutes)).astimezone(timezone(timedelta(hours=-7))).isoformat()
    )


def sidecar(minutes=30, lot="L-7", **more):
    return json.dumps({"lot": lot, "developed_at": ago(minutes), **more}).encode()


def codes(result):
    return [cause.code for cause in result.causes]


@pytest.mark.parametrize(
    ("developed_at", "pictures", "cause"),
    [
        ("2027-01-04T09:00Z", ["09:10:00", "13:00:00"], None),
        ("2027-01-04 10:00:00+01:00", ["09:09:59", "09:20:00"], ("underdeveloped", "image", 9.9)),
        ("2027-01-04t09:00z", ["12:00:00", "13:00:01"], ("overdeveloped", "image", 240.1)),
        ("2027-01-04T09:00-01:00", ["09:30:00"], ("clocks_disagree", "station", 30)),
        ("2027-01-04T09:00", ["09:30:00"], ("process_unreadable", "station", None)),
        ("0001-01-01T00:00+01:00", ["09:30:00"], ("process_unreadable", "station", None)),
        ("", ["09:30:00"], ("development_unknown", "station", None)),
    ],
)
def test_every_picture_is_held_to_the_recipes_times(tmp_path, developed_at, pictures, cause):
    recipe = parse_recipe(f'part_number = "P"\n{PROCESS}'.encode(), tmp_path / "p.toml")
    given, taken = (
        [facts_from([("lot", "7"), ("developed_at", developed_at)])],
        [f"2027-01-04T{each}Z" for each in pictures],
    )
    fields, holds = judge_process(given, taken, recipe)
    assert [(each.code, each.blames, each.parameters.get("minutes")) for each in holds] == [cause] * bool(
        cause
    )
    assert fields["lot"] == "7" and judge_process(given, taken, None) == (fields, [])


@pytest.mark.parametrize("unset", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"])
def test_a_time_that_was_never_set_is_a_fault_and_no_time(unset):
    facts = facts_from([("developed_at", unset)])
    assert facts.developed_at is None and "never set" in facts.fault


def test_a_range_that_is_backwards_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="the least and then the most"):
        parse_recipe(b'part_number = "P"\n[process]\ndevelopment_minutes = [240, 10]', tmp_path / "p.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_sidecar_is_read_as_it_was_saved(tmp_path, encoding):
    text = (
        '{"Lot": 7.10, "developedAt": "2027-01-04T10:00+01:00", "process": {"Prüfer": "Zoë"}, "gains": [1]}'
    )
    (file := tmp_path / "A.JSON").write_bytes(text.encode(encoding))
    facts = read_facts(file)
    assert (facts.lot, facts.developed_at, facts.others) == (
        "7.10",
        "2027-01-04T09:00:00.000Z",
        {"Prüfer": "Zoë"},
    )


@pytest.mark.parametrize(
    ("text", "lot", "others", "fault"),
    [
        ('[{"lot": "L-7"}]', "L-7", {}, None),
        ('[{"lot": "L-7"}, {"lot": "L-8"}]', "L-7", {}, "lot is given twice"),
        ('{"Lot Number": "L-7"}', "L-7", {}, None),
        ('{"lot": "L-7", "lotId": 12}', "L-7", {"lotId": "12"}, None),
        ('{"lot": "L-7", "penetrant": {"lot": "P1"}}', "L-7", {"penetrant_lot": "P1"}, None),
        ('{"developed_at": null, "Developer": {"lot_no": "D1"}}', None, {"Developer_lot_no": "D1"}, None),
        ('{"lot": "L-7", "a": {"bath": 1}, "b": {"bath": 2}}', "L-7", {"a_bath": "1", "b_bath": "2"}, None),
        ('{"developed_at": "1", "a": {"developed_at": "2"}}', None, {}, "developed_at is given twice"),
        ('{"lot": {"id": "L-7"}}', None, {}, "lot is not a single value"),
        ("{\u201clot\u201d: 7}", None, {}, "A.json is not JSON at line 1, column 2"),
    ],
)
def test_a_sidecars_lot_is_found_or_its_fault_told_whatever_its_layout(tmp_path, text, lot, others, fault):
    (tmp_path / "A.json").write_bytes(text.encode())
    facts = read_facts(tmp_path / "A.json")
    assert (facts.lot, facts.others, facts.fault) == (lot, others, fault)


def test_only_a_file_that_is_meant_to_give_facts_is_at_fault(tmp_path):
    def fault(text):
        (tmp_path / "A.json").write_text(text)
        return (facts := read_facts(tmp_path / "A.json")) and facts.fault

    assert fault('{"lot": "1", "LOT": "2"}') == "lot is given twice"
    assert "A.json is not JSON" in fault('{"lot": "1",}')
    assert [fault(text) for text in ('{"gain": 3}', "{", '["lot"]', "[" * 100_000)] == [None] * 4


def running(folder, mfl_model, patience_s):
    (folder / "recipes").mkdir()
    for name, rest in (("ONE", PROCESS), ("TWO", f"views = 2\n{PROCESS}"), ("FREE", "")):
        (folder / "recipes" / f"{name}.toml").write_text(f'part_number = "{name}"\n{rest}')
    source = {"patience_s": patience_s}
    daemon = Daemon(folder, mfl_model, None, station={"recipes_dir": "recipes"}, source=source)
    yield daemon.start()
    daemon.kill()
    assert "Traceback" not in daemon.log, daemon.log


@pytest.fixture(scope="module")
def line(tmp_path_factory, mfl_model):
    yield from running(tmp_path_factory.mktemp("lots"), mfl_model, 1.5)


@pytest.fixture
def patient_line(tmp_path, mfl_model):
    """It waits for a sidecar however slow the test is to write it."""
    yield from running(tmp_path, mfl_model, PATIENCE_S)


def run(line, *files):
    """Each is a name and its content. A number instead waits until so many of its views are in hand."""
    count = len(line.results())
    for each in files:
        if isinstance(each, int):
            wait_for(
                lambda n=each: (
                    len(line.query("SELECT 1 FROM shots JOIN parts ON part_id = id WHERE sequence IS NULL"))
                    == n
                )
            )
        else:
            line.drop(*each)
    return line.await_results(count + 1)[count]


def test_a_sidecar_serves_one_run_of_its_own_part(line, sound_scan):
    line.drop("FREE/A.json", sidecar(lot="another part number's"))
    stale = run(line, ("ONE/A.json", sidecar(38 * 60, penetrant_batch="=B7")), ("ONE/A.png", sound_scan))
    assert (stale.verdict, codes(stale), stale.lot) == ("review", ["overdeveloped"], "L-7")
    assert stale.process == {"penetrant_batch": "=B7"} and round(stale.development_minutes[0]) == 38 * 60
    assert codes(run(line, ("ONE/A.png", sound_scan))) == ["development_unknown"]
    assert run(line, ("ONE/A.json", sidecar()), ("ONE/A.png", sound_scan)).verdict == "pass"
    # This one has waited for longer than `patience_s`, and has had no result of its own.
    assert run(line, ("FREE/A.png", sound_scan)).lot == "another part number's"
    assert len(list(line.state.glob("images/*/*-sidecars/A.json"))) == 3
    rows = list(csv.DictReader(io.StringIO(line.records("export", "--lot", " l-7", "--part", "A").stdout)))
    assert [(row["lot"], row["process"]) for row in rows] == [("L-7", "penetrant_batch==B7"), ("L-7", "")]


def test_a_part_waits_for_a_sidecar_that_follows_it_even_through_a_crash(patient_line, sound_scan):
    line = patient_line
    assert run(line, ("ONE/B.png", sound_scan), 1, ("ONE/B.png.json", sidecar())).verdict == "pass"
    assert run(line, ("FREE/B.png", sound_scan), 1, ("FREE/B.json", b'{"lot": 8}')).lot == "8"
    count = len(line.results())
    line.drop("TWO/B.json", sidecar(lot="L-9"))
    line.drop("TWO/B_1.png", sound_scan)
    wait_for(lambda: not any((line.inbox / "TWO").iterdir()))
    line.kill()
    line.drop("TWO/B_2.png", sound_scan)
    result = line.start().await_results(count + 1)[count]
    assert (result.verdict, result.lot, len(result.images)) == ("pass", "L-9", 2)


def test_views_of_two_lots_are_held_and_a_sidecar_that_is_too_late_is_told_of(line, sound_scan):
    files = [(f"TWO/C_{n}.json", sidecar(lot=f"L{n}")) for n in (1, 2)]
    assert codes(run(line, *files, *((f"TWO/C_{n}.png", sound_scan) for n in (1, 2)))) == ["lots_differ"]
    assert run(line, ("FREE/D.png", sound_scan)).lot is None
    line.drop("FREE/D.json", sidecar())
    wait_for(lambda: "alarm process_facts: the process facts of D" in line.log)
    wait_for(lambda: not (line.inbox / "FREE/D.json").exists())


def test_capture_gives_the_facts(station, plant, mfl_model, sound_scan):
    daemon = station(
        mfl_model, source={"kind": "camera", "virtual_dir": "frames"}, station={"recipe": "p.toml"}
    )
    (daemon.folder / "p.toml").write_text(f'part_number = "P"\n{PROCESS}')
    daemon.show(sound_scan)
    daemon.start()
    plant.await_one("status", state="ready")
    assert "with a zone" in plant.ask("capture", part="A", developed_at="2027-01-04T09:30")["message"]
    plant.ask("capture", part="A", lot=17, developed_at=ago(11), process={"penetrant_batch": "B7"})
    result = plant.await_one("result", part="A")
    assert (result["verdict"], result["lot"], result["process"]) == ("pass", "17", {"penetrant_batch": "B7"})


def test_a_timer_that_has_stopped_does_not_hide_an_old_developer(carousel):
    daemon, plc = carousel(station={"recipe": "p.toml"})
    (daemon.folder / "p.toml").write_text(f'part_number = "P"\n{PROCESS}')
    daemon.start()
    plc.write(PartFacts.DEVELOPED_S_HIGH, 0, 20 * 60)
    for part, minutes in (("A", 22), ("B", 38 * 60)):
        plc.write(PartFacts.DEVELOPED_AT, *to_registers(ago(minutes)))
        plc.present(part)
        plc.collect()
    agreeing, stopped = daemon.await_results(2)
    assert (agreeing.verdict, codes(stopped)) == ("pass", ["process_unreadable"])


def test_the_plc_gives_the_facts_as_text_or_by_a_timer(carousel):
    daemon, plc = carousel(station={"recipe": "p.toml"})
    (daemon.folder / "p.toml").write_text(f'part_number = "P"\n{PROCESS}')
    daemon.start()
    plc.write(
        PartFacts.LOT, *(word for text in ("7", ago(20), "batch=B7; bath = 2") for word in to_registers(text))
    )
    plc.present("A")
    assert plc.collect().verdict == "pass"
    plc.write(PartFacts.DEVELOPED_S_HIGH, *divmod(38 * 3600, 0x10000))
    plc.present("B")
    plc.collect()
    siemens = IdFormat(capacity=62).to_registers
    plc.write(PartFacts.LOT, *siemens(""), *siemens(""), *siemens(""), 0, 700)
    plc.write(FromPlc.PART, *siemens("C"))
    plc.write(FromPlc.TRIGGER, 1, 99)
    plc.write(PartFacts.DEVELOPED_S_LOW, 701)  # a timer that runs on does not let the part go
    plc.wait("exposure", lambda out: out[ToPlc.EXPOSURE_COMPLETE])
    first, second, third = daemon.await_results(3)
    assert (first.lot, first.process) == ("7", {"batch": "B7", "bath": "2"})
    assert (codes(second), second.development_minutes) == (["overdeveloped"], (2280, 2280))
    assert (third.verdict, third.lot, third.development_minutes) == ("pass", None, (11.7, 11.7))


def test_inspect_times_a_picture_by_its_file(tmp_path, cli, mfl_model, sound_scan):
    (tmp_path / "p.toml").write_text(f'part_number = "P"\n{PROCESS}')
    images = [shutil.copy(sound_scan, tmp_path / f"{name}.png") for name in "ABC"]
    for name in "AB":
        (tmp_path / f"{name}.json").write_bytes(sidecar(1000))
    os.utime(images[0], (time.time() - 980 * 60,) * 2)
    done = cli("inspect", *images, "--model", mfl_model, "--recipe", tmp_path / "p.toml", "--json")
    found = [
        (each["lot"], [c["code"] for c in each["causes"]])
        for each in map(json.loads, done.stdout.splitlines())
    ]
    assert found == [("L-7", []), ("L-7", ["overdeveloped"]), (None, ["development_unknown"])]


def test_a_sidecar_that_comes_while_its_result_is_recorded_is_not_kept_for_the_next_run(
    station, mfl_model, sound_scan
):
    patch = """
import os, time, fluxglow.station.verdicts as verdicts, fluxglow.station.sink as sink
record, describe_late, asked = verdicts.Verdicts.record, sink.StationSink.describe_late, []
def slowly(*given):
    open(os.environ["RECORDING"], "w").close()
    while not asked: time.sleep(0.01)
    return record(*given)
def counted(*given):
    try: return describe_late(*given)
    finally: asked.append(1)
verdicts.Verdicts.record, sink.StationSink.describe_late = slowly, counted
"""
    daemon = station(mfl_model, source={"patience_s": 0.3})
    daemon.environment["RECORDING"] = str(recording := daemon.folder / "recording")
    daemon.start(program=with_fault(patch)).drop("A.png", sound_scan)
    wait_for(recording.exists)
    daemon.drop("A.json", sidecar())
    wait_for(lambda: "alarm process_facts: the process facts of A" in daemon.log)
    wait_for(lambda: not (daemon.inbox / "A.json").exists())
