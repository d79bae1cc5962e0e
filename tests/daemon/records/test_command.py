import csv
import json


def test_a_stations_records_from_the_command_line(
    station, mfl_model, fpi_model, sound_scan, flawed_scan, cli
):
    daemon = station(mfl_model)
    records = lambda *words: cli("records", words[0], "--config", daemon.config, *words[1:])  # noqa: E731
    assert "holds no records" in records("list").stderr
    daemon.drop("=SUM(A1) é.png", sound_scan)
    daemon.drop("\x1b[2Jcracked.png", flawed_scan)
    daemon.start().await_results(2)

    listed = records("list", "--verdict", "FAIL", "--since", "2020-01-01").stdout
    assert len(listed.splitlines()) == 1 and "\x1b" not in listed
    assert "year first" in records("list", "--since", "01/02/2027").stderr
    (image,) = json.loads(records("show", 2).stdout)["files"]

    table = daemon.folder / "out.csv"
    records("export", "--out", table)
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert (rows[0]["part"], rows[1]["verdict"]) == ("'=SUM(A1) é", "fail") and float(
        rows[1]["deepest_mm"]
    ) > 0
    assert records("export", "--out", table).returncode == 2
    assert json.loads(records("export", "--format", "json").stdout.splitlines()[0])["part"] == "=SUM(A1) é"

    (daemon.folder / "live.model").unlink()  # replay needs only the state folder
    assert "2 the same, 0 different" in records("replay").stdout
    other = records("replay", 1, "--model", fpi_model)
    assert other.returncode == 1 and "-> review" in other.stdout
    assert records("verify").returncode == 0
    (daemon.state / image).write_bytes(sound_scan.read_bytes())
    assert records("verify").returncode == 1
    assert "altered" in records("replay", 2).stdout
