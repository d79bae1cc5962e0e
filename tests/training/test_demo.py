def test_the_demo_runs_both_stations_and_ends_by_itself(cli):
    done = cli("demo", "--parts", 6)
    assert done.returncode == 0, done.stderr
    for station in ("fpi-1", "mfl-1"):
        verdicts = [line.split()[2] for line in done.stdout.splitlines() if line.startswith(station)]
        assert len(verdicts) == 6 and set(verdicts) == {"PASS", "FAIL", "REVIEW"}
        assert "PASS" not in (verdicts[n] for n in (0, 2, 3, 5))  # flawed, incomplete, flawed and spoiled
    carousel = [line for line in done.stdout.splitlines() if line.startswith("fpi-1")]
    assert [line.split()[1][:4] for line in carousel[:4]] == ["BLAD", "DISC", "DISC", "BLAD"]
    assert "the part looks like BLADE, and not like DISC" in carousel[2]
