"""Only a known person may loosen a station."""

import json

from fluxglow.connectors.mqtt.proof import KEY_FILE

LOOSENING = {
    "clear": {"operator": "anyone", "reason": "trust me", "results": "1"},
    "reconcile": {"operator": "anyone", "reason": "trust me", "hold": "A"},
    "readings": {"operator": "anyone", "uv_uw_cm2": 2400, "ambient_lux": 8},
    "reload": {"force": True},
    "use_model": {"name": "other.model"},
    "rollback": {},
}


def test_whoever_can_only_publish_cannot_loosen_a_station(station, plant, mfl_model):
    daemon = station(mfl_model).start()
    plant.await_one("status", state="ready")
    for key in (None, b"another station's key" * 2):
        for command, fields in LOOSENING.items():
            assert "needs proof" in plant.ask(command, key=key, **fields)["message"]
    assert not daemon.query("SELECT * FROM commands")
    harmless = {"reload": {}, "shadow": {}, "replay": {"first": 1, "last": 1}}
    assert {plant.ask(command, key=None, **fields)["state"] for command, fields in harmless.items()} == {
        "done"
    }


def test_send_proves_itself_and_an_overheard_proof_serves_nobody(station, plant, mfl_model, cli):
    daemon = station(mfl_model).start()
    daemon.stop()
    (daemon.state / KEY_FILE).unlink()
    send = ["send", "--config", daemon.config, "readings", "operator=Zoë", "uv_uw_cm2=1200"]
    assert "--key" in cli(*send).stderr
    plant.forget()
    daemon.start(own_key=True)
    plant.await_one("status", state="ready")
    assert cli(*send).returncode == 0
    assert (daemon.state / KEY_FILE).stat().st_mode & 0o007 == 0

    overheard = plant.await_one("command", operator="Zoë")
    for change, refusal in (
        ({}, "heard before"),
        ({"id": "new"}, "needs proof"),
        ({"operator": "x"}, "needs proof"),
    ):
        plant.forget()
        plant.client.publish("fluxglow/line-1/command", json.dumps(overheard | change), 1)
        assert refusal in plant.await_one("reply", state="refused")["message"]
