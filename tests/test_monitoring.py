"""The alert rules and the dashboard, with a real Prometheus that scrapes a running station."""

import json
import re
import subprocess

import httpx
import pytest

from tests.support.broker import free_port, listening, wait_for
from tests.support.fixtures import ROOT

RULES, DASHBOARD = (ROOT / "deploy" / "monitoring" / name for name in ("alerts.yml", "dashboard.json"))


def promtool(*words):
    done = subprocess.run(["promtool", *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def filled(expression, station, span):
    return expression.replace("$station", station).replace("$__range", span)


def test_each_rule_fires_for_a_station_in_trouble_and_none_for_a_well_one():
    promtool("check", "rules", RULES)
    promtool("test", "rules", ROOT / "tests" / "support" / "alerts_test.yml")


def test_the_dashboard_counts_a_cause_that_has_come_up_for_the_first_time(tmp_path):
    """Its counter starts at 1 or more, in which `increase` alone sees nothing."""
    (panel,) = [each for each in json.loads(DASHBOARD.read_text())["panels"] if each["type"] == "bargauge"]
    values = {
        'fluxglow_ready{station="a"}': "1x20",
        'fluxglow_causes_total{station="a",code="new"}': "_x15 2x5",
        'fluxglow_causes_total{station="a",code="old"}': "90x15 93x4",
    }
    asked = {
        "expr": f"round({filled(panel['targets'][0]['expr'], 'a', '10m')})",
        "eval_time": "20m",
        "exp_samples": [{"labels": '{code="new"}', "value": 2}, {"labels": '{code="old"}', "value": 3}],
    }
    series = [{"series": name, "values": each} for name, each in values.items()]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [asked]}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")


@pytest.fixture
def query(tmp_path, station, broker, mfl_model, flawed_scan):
    """Asks Prometheus about a station that has held a part, and has an alarm."""
    console, port = free_port(), free_port()
    broker.stop()
    daemon = station(mfl_model, console={"port": console}).start()
    daemon.drop("A.png", flawed_scan)
    daemon.await_results(1)
    job = {"job_name": "fluxglow", "static_configs": [{"targets": [f"127.0.0.1:{console}"]}]}
    config = {"global": {"scrape_interval": "2s"}, "rule_files": [str(RULES)], "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    options = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/series"]
    command = ["prometheus", *options, f"--web.listen-address=127.0.0.1:{port}", "--log.level=error"]

    def ask(expression):
        answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}, timeout=60)
        assert answer.status_code in (200, 503), answer.text  # the latter while it starts
        return answer.is_success and answer.json()["data"]["result"]

    with subprocess.Popen(command) as prometheus:
        try:
            wait_for(lambda: listening(port) and ask("rate(fluxglow_ready[1m])"), "two scrapes")
            yield ask
        finally:
            prometheus.kill()


def test_every_metric_that_they_name_exists_and_every_panel_has_data(query):
    named = set(re.findall(r"fluxglow_\w+", RULES.read_text() + DASHBOARD.read_text()))
    assert len(named) > 10 and [name for name in named if not query(name)] == []
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        answers = [query(filled(target["expr"], "line-1", "1h")) for target in panel["targets"]]
        assert any(answers), panel["title"]
