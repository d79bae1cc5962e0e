"""The PLC handshake, from a real Modbus client to libgphoto2's virtual camera."""

from contextlib import closing

import pytest
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from fluxglow.connectors.handshake import MAX_WAITING_RESULTS
from fluxglow.connectors.modbus.part_ids import IdFormat, to_registers
from fluxglow.connectors.modbus.registers import FromPlc, Refusal, ToPlc
from fluxglow.domain.health import Fault
from fluxglow_training.demo.plc import Plc, Verdict
from tests.support.broker import free_port, wait_for
from tests.support.cameras import Eos


def test_the_carousel_runs_ahead_and_each_verdict_finds_its_part(carousel, plant, sound_scan, flawed_scan):
    daemon, plc = carousel(station={"recipes_dir": "recipes"})
    (daemon.folder / "recipes").mkdir()
    (daemon.folder / "recipes" / "disc.toml").write_text('part_number = "DISC"\nnumber = 7\nviews = 2\n')
    daemon.start()
    shots = [
        ("A", 1, 0, sound_scan),
        ("Bé", 1, 0, flawed_scan),
        ("C", 1, 7, sound_scan),
        ("C", 2, 7, sound_scan),
    ]
    shots += [("D", 2, 7, sound_scan)]
    shots += [("D", 1, 7, sound_scan), ("D", 1, 7, sound_scan), ("D", 2, 7, flawed_scan)]
    for part, view, recipe, image in shots:
        daemon.show(image)
        plc.present(part, view, recipe)
        wait_for(lambda: len(list(daemon.state.glob("images/*/[!.]*"))) == plc.trigger_id)

    assert [plc.collect() for _ in range(6)] == [
        Verdict(1, "A", "pass", 1),
        Verdict(2, "Bé", "fail", 2),
        Verdict(4, "C", "pass", 3),
        Verdict(5, "D", "review", 4),  # a stray second view, which the next run's first may not complete
        Verdict(6, "D", "review", 5),  # its first view was asked for again, so that run is incomplete
        Verdict(8, "D", "fail", 6),
    ]
    assert plant.await_one("result", part="C")["recipe"]["part_number"] == "DISC"
    assert plc.read()[ToPlc.VERDICT] == 0
    assert "PLC" in plant.ask("capture", part="intruder")["message"]
    beat = plc.read()[ToPlc.HEARTBEAT]
    plc.wait("heartbeat", lambda out: out[ToPlc.HEARTBEAT] > beat)


def test_a_careless_plc_gets_no_verdict_on_the_wrong_part(carousel):
    daemon, plc = carousel()
    daemon.start()
    plc.present("first")

    def refusal(*asked):
        answer = plc.trigger(*asked)
        plc.write(FromPlc.TRIGGER, 0)
        return answer

    assert refusal("") == Refusal.BAD_PART_ID
    assert refusal("X", 2) == Refusal.BAD_VIEW
    assert refusal("X", 1, 9) == Refusal.BAD_RECIPE
    plc.trigger_id = 0  # a rebooted PLC counts from 1 again, while that id's verdict still waits
    assert refusal("second") == Refusal.BAD_TRIGGER_ID
    plc.trigger_id = 0  # even a nest's number, used as the part's id, may be the same
    assert refusal("first") == Refusal.BAD_TRIGGER_ID

    plc.write(FromPlc.PART, *to_registers("second"))
    plc.write(FromPlc.TRIGGER, 1, 50, 1, 0)  # and lets go without waiting for the exposure
    plc.write(FromPlc.TRIGGER, 0)
    assert daemon.await_results(2)[1].verdict == "review"

    plc.wait("result", lambda out: out[ToPlc.RESULT_VALID])
    plc.write(FromPlc.RESULT_ACK, 1, 50)
    assert plc.read()[ToPlc.RESULT_ID] == 1
    plc.write(FromPlc.RESULT_ACK, 1, 1)
    assert plc.read()[ToPlc.RESULT_VALID] == 0  # the next verdict waits for the acknowledgement to fall
    plc.write(FromPlc.RESULT_ACK, 0)
    assert plc.collect() == Verdict(50, "second", "review", 2)

    plc.write(ToPlc.VERDICT, 1)
    assert plc.read()[ToPlc.VERDICT] == 0


def test_a_trigger_held_through_a_crash_gives_one_result(carousel):
    daemon, plc = carousel()
    daemon.start()
    plc.wait("ready", lambda out: out[ToPlc.READY])
    plc.write(FromPlc.PART, *to_registers("held"))
    plc.write(FromPlc.TRIGGER, 1, 1, 1, 0)
    daemon.kill()
    plc.close()
    daemon.start()

    daemon.await_results(1)
    plc.present("held")
    assert plc.collect() == Verdict(1, "held", "review", 1)
    plc.present("next")
    assert plc.collect() == Verdict(2, "next", "pass", 2)


def test_a_plc_that_falls_silent_may_have_moved_the_part(carousel):
    daemon, plc = carousel()
    daemon.start()
    plc.write(FromPlc.PART, *to_registers("left"))
    plc.write(FromPlc.TRIGGER, 1, 1, 1, 0)
    (result,) = daemon.await_results(1)
    assert result.verdict == "review" and "PLC" in result.reasons[0]


def test_a_plc_that_takes_no_verdicts_is_stopped(carousel, plant):
    daemon, plc = carousel()
    daemon.start()
    for number in range(MAX_WAITING_RESULTS):
        plc.present(f"SN-{number}")
    assert not plc.wait("fault", lambda out: out[ToPlc.FAULT] == Fault.RESULTS_WAITING)[ToPlc.READY]
    assert wait_for(lambda: [s for s in plant.heard("status", state="not_ready") if s["sequence"]])
    assert plc.trigger("one more") == Refusal.NOT_READY
    plc.write(FromPlc.TRIGGER, 0)
    assert plc.collect().part == "SN-0"
    assert plc.read()[ToPlc.READY]


def test_only_listed_peers_are_served(carousel):
    port = free_port()
    carousel(plc={"port": port, "peers": ["127.0.0.2"]})[0].start()
    with pytest.raises((ModbusException, ConnectionError)):
        Plc(port, 5).read()
    with ModbusTcpClient("127.0.0.1", port=port, source_address=("127.0.0.2", 0)) as listed:
        assert not listed.read_holding_registers(100).isError()
        assert listed.write_coil(0, True).isError()


def test_a_camera_fault_stops_ready_and_ends_in_review(station, plant, mfl_model, tmp_path):
    eos, port = Eos(tmp_path), free_port()
    eos.change(values={"batterylevel": "Low"})
    daemon = station(
        mfl_model, environment=eos.environment, source={"kind": "camera"}, plc={"port": port}
    ).start()
    plant.await_one("alarm", code="battery", active=True)
    eos.change(on=False)
    plc = Plc(port)
    plc.present("unseen")
    assert plc.collect().verdict == "review"
    assert "no camera was found" in daemon.results()[0].reasons[0]
    assert plc.wait("fault", lambda out: not out[ToPlc.READY])[ToPlc.FAULT] == Fault.SOURCE
    plant.await_one("alarm", code="camera", active=True)
    eos.change(on=True)
    plc.wait("ready", lambda out: out[ToPlc.READY])
    plc.close()


def test_a_plc_can_ask_for_a_disposition_and_is_not_given_a_recalled_pass(carousel, sound_scan, flawed_scan):
    daemon, plc = carousel()
    daemon.start()
    plc.present("A")
    plc.collect()
    plc.present("B")
    daemon.await_results(2)
    daemon.show(flawed_scan)
    plc.present("B")  # while its pass still waits
    daemon.await_results(3)
    assert [plc.disposition(part) for part in "aBC"] == ["accepted", "rejected", None]
    assert [plc.collect().verdict for _ in range(2)] == ["fail", "fail"]


def test_a_plc_may_say_that_it_reads_on_a_second_connection_and_low_byte_first(carousel):
    port = free_port()
    daemon, _ = carousel(plc={"port": port, "split_connections": True, "byte_order": "low_first"})
    daemon.start()
    with closing(Plc(port)) as writer, closing(Plc(port)) as reader:
        reader.wait("ready", lambda out: out[ToPlc.READY])
        writer.write(FromPlc.PART, *IdFormat("low_first").to_registers("SN-1042"))
        writer.write(FromPlc.TRIGGER, 1, 1, 1, 0)
        out = reader.wait("result", lambda out: out[ToPlc.RESULT_VALID])
    assert (out[ToPlc.VERDICT], out[ToPlc.PART]) == (1, int.from_bytes(b"NS"))
    assert daemon.results()[0].part == "SN-1042"
