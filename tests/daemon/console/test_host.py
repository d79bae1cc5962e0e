"""The console's process beside the station's."""

import json
import socket
import ssl
import subprocess
from multiprocessing import Pipe

import psutil
import pytest
from pydantic import ValidationError

from fluxglow.console.caller import Caller, SilentStationError
from fluxglow.console.config import ConsoleConfig
from tests.daemon.console.support import PASSWORD, Booth, await_console
from tests.support.broker import free_port, wait_for


def test_no_trouble_of_the_console_stops_the_line(station, plant, mfl_model, mfl_data):
    def passes_a_part(name):
        daemon.drop(f"{name}.png", mfl_data / "scan001.png")
        return plant.await_one("result", part=name)["verdict"] == "pass"

    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        daemon = station(mfl_model, console={"port": port}).start()
        assert "already in use" in plant.await_one("alarm", code="console", active=True)["message"]
        assert passes_a_part("no-port")
    await_console(daemon)
    plant.await_one("alarm", code="console", active=False)
    (console,) = psutil.Process(daemon.process.pid).children()
    assert console.nice() > psutil.Process(daemon.process.pid).nice()
    console.suspend()
    assert passes_a_part("frozen")
    console.kill()
    assert passes_a_part("killed")
    wait_for(lambda: daemon.log.count("the console is at") == 2, "a new console")
    (console,) = psutil.Process(daemon.process.pid).children()
    assert daemon.stop() == 0
    assert not console.is_running()


def test_an_exposed_console_needs_tls_and_a_login_for_everything(
    station, plant, mfl_model, mfl_data, tmp_path
):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=booth -addext"
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), names, "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    table = {"port": free_port(), "names": ["127.0.0.1", "booth.invalid"], "cert_file": cert, "key_file": key}
    daemon = station(mfl_model, console=table, system_check={"panel": "PANEL"})
    pem = key.read_text()
    key.write_text("not a key")
    daemon.start()
    assert "PEM certificate" in plant.await_one("alarm", code="console", active=True)["message"]
    key.write_text(pem)
    booth = Booth(daemon, ssl.create_default_context(cafile=cert))
    result, stranger = booth.inspect(mfl_data / "scan000.png"), booth.client()
    part = f"/parts/{result.id}"
    for path in (
        "/",
        "/review",
        "/search",
        "/check",
        part,
        f"{part}/record",
        f"{part}/views/1.png",
        f"{part}/indications/1.png",
    ):
        answer = stranger.get(path)
        assert (answer.status_code, answer.headers["location"]) == (303, f"/login?next={path}")
        assert "line-1" not in answer.text
    codes = [
        stranger.get("/metrics", auth=auth).status_code for auth in (None, ("ada", "x"), ("ada", PASSWORD))
    ]
    assert codes == [401, 401, 200]
    assert stranger.get("/login", headers={"Host": "booth.invalid"}).status_code == 200
    assert stranger.get("/login", headers={"Host": "other.invalid"}).status_code == 400

    ada = booth.client("ada")
    assert all(cookie.secure for cookie in ada.cookies.jar)
    readings = {"csrf": ada.csrf, "uv": "1450", "ambient": "3,5", "meter": "UV-7", "baseline": "on"}
    assert "Now run the panel" in ada.post("/check", data=readings, follow_redirects=True).text
    booth.inspect(mfl_data / "scan000.png", "PANEL")
    record = ada.get(f"/parts/{booth.inspect(mfl_data / 'scan001.png').id}/record").text
    assert all(text in record for text in ("Passed", "1450 µW", "3.5 lx", "by ada", "UV-7"))


@pytest.mark.parametrize("table", [{"host": "0.0.0.0"}, {"names": ["booth"]}, {"key_file": "key.pem"}])
def test_other_hosts_are_never_served_without_tls(table):
    with pytest.raises(ValidationError, match="cert_file"):
        ConsoleConfig(**table)


def test_a_late_answer_is_not_taken_for_the_next():
    ours, stations = Pipe()
    caller = Caller(ours)
    with pytest.raises(SilentStationError):
        caller.call("first", patience_s=0)
    for value in ("late", "wanted"):
        stations.send_bytes(json.dumps({"value": value}).encode())
    assert caller.call("second") == "wanted"
