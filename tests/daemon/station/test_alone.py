"""A station with no [mqtt] table, as on a contractor's laptop."""

import json

from fluxglow.connectors.mqtt.local import ask_locally
from fluxglow.domain.commands import new_command
from tests.support.station import Daemon


def test_a_station_needs_no_broker(tmp_path, cli, mfl_model, sound_scan):
    daemon = Daemon(tmp_path / "laptop", mfl_model, None)
    checked = cli("check", "--config", daemon.config)
    assert "ok    broker   none" in checked.stdout, checked.stdout
    try:
        assert daemon.start().inspect("T-1", sound_scan).verdict == "pass"
        sent = cli("send", "--config", daemon.config, "reload", "force=true")
        assert json.loads(sent.stdout)["details"]["sequence"] == 1, sent.stderr
        assert (
            "records export" in cli("send", "--config", daemon.config, "replay", "first=1", "last=1").stdout
        )
        assert "needs this station's key" in ask_locally(daemon.state, new_command("reload", {}), 30).message
        assert "alarm" not in daemon.log and daemon.stop() == 0
    finally:
        daemon.kill()
    assert "not running on this host" in cli("send", "--config", daemon.config, "reload").stderr
