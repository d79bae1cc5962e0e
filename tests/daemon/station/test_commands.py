"""MQTT commands: firing the camera, replays, and what is refused."""

import json

import psutil

from tests.support.broker import wait_for


def test_a_repeated_id_never_gives_the_result_of_another_part_number(station, plant, mfl_model, sound_scan):
    recipes = {"recipe": "recipes/A.toml", "recipes_dir": "recipes"}
    daemon = station(mfl_model, source={"kind": "camera", "virtual_dir": "frames"}, station=recipes)
    (daemon.folder / "recipes").mkdir()
    for name in "AB":
        (daemon.folder / "recipes" / f"{name}.toml").write_text(f'part_number = "PN-{name}"\n')
    daemon.show(sound_scan)
    daemon.start()
    plant.await_one("status", state="ready")

    def capture(**fields):
        plant.forget()
        return plant.ask("capture", id="SN-1 view 1", part="SN-1", **fields)

    first = capture(recipe="PN-A")["details"]["result"]
    assert capture(recipe="PN-B")["state"] == "refused"
    assert capture(recipe="pn-a")["details"] == capture()["details"] == {"result": first}


def test_a_command_fires_the_camera_once(station, plant, fpi_model, fpi_unseen, cli):
    daemon = station(fpi_model, source={"kind": "camera", "virtual_dir": "frames"})
    image = fpi_unseen / "plate-2-000.png"
    daemon.show(image)
    plant.send("capture", part="retained", retain=True)
    daemon.start()
    plant.await_one("status", state="ready")
    plant.send("capture", part="retained", retain=True)

    reply = plant.ask("capture", id="one", part="../SN #1/+")
    result = plant.await_one("result", id=reply["details"]["result"])
    offline = json.loads(cli("inspect", "--model", fpi_model, "--json", image).stdout)
    assert (result["part"], result["method"]) == ("../SN #1/+", "fpi")
    assert result["indications"] == offline["indications"] != []

    plant.send("capture", id="one", part="../SN #1/+")
    assert plant.await_one("reply", message="a repeat")["details"]["result"] == result["id"]
    plant.send("capture", id="one", part="another")
    plant.await_one("reply", id="one", state="refused")
    assert cli("send", "--config", daemon.config, "capture", "part=SN-2").returncode == 0
    assert [each.part for each in daemon.await_results(2)] == ["../SN #1/+", "SN-2"]

    (driver,) = psutil.Process(daemon.process.pid).children()
    driver.suspend()  # so that each part has left before its frame is taken
    for number in range(5):
        plant.await_one("reply", id=plant.send("capture", part=f"rushed {number}"))
    driver.resume()
    rushed = daemon.await_results(7)[2:]
    assert [each.part for each in rushed] == [f"rushed {number}" for number in range(5)]
    assert any("next shot was asked for" in each.reasons[0] and each.verdict == "review" for each in rushed)


def test_bad_commands_are_refused_and_a_gap_can_be_replayed(station, plant, mfl_model, sound_scan, cli):
    daemon = station(mfl_model, station={"models_dir": "."}).start()
    plant.await_one("status", state="ready")
    for command, fields, cause in [
        ("reload", {"expires": "2020-01-01T00:00:00Z"}, "expired"),
        ("reload", {"expires": "2999-01-01T00:00:00"}, "timezone"),
        ("reload", {"path": "/bin/sh"}, "unknown key"),
        ("format", {}, "does not match"),
        ("use_model", {"name": "../live.model"}, "plain name"),
        ("capture", {"part": "A"}, "folder"),
        ("replay", {"first": 1, "last": 5000}, "1000"),
        ("rollback", {}, "no earlier"),
    ]:
        reply = plant.ask(command, **fields)
        assert reply["state"] == "refused" and cause in reply["message"], reply
    plant.client.unsubscribe("fluxglow/#")
    plant.client.subscribe([("fluxglow/+/reply", 1), ("fluxglow/+/result", 1)])
    for payload in (b"\xff", b"[" * 4000, b" " * 5000):
        plant.client.publish("fluxglow/line-1/command", payload, 1)
    wait_for(lambda: len(plant.heard("reply", id=None, state="refused")) == 3)

    for number in range(3):
        daemon.drop(f"{number}.png", sound_scan)
    wait_for(lambda: len(plant.heard("result")) == 3 and not daemon.unsent())
    assert plant.ask("replay", id="again", first=2, last=9)["state"] == "done"
    wait_for(lambda: len(plant.heard("result")) == 5)
    assert plant.heard("result")[3:] == plant.heard("result")[1:3]
    plant.send("replay", id="again", first=2, last=9)
    plant.await_one("reply", id="again", state="refused")
    assert "KEY=VALUE" in cli("send", "--config", daemon.config, "replay", "1").stderr
