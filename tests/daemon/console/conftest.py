import shutil
from contextlib import closing

import pytest

from fluxglow.records.database import Database
from tests.daemon.console.support import Booth
from tests.support.broker import PATIENCE_S, Mosquitto, free_port
from tests.support.station import Daemon


def _booth(folder, model):
    broker = Mosquitto(folder).start()
    daemon = Daemon(folder, model, broker.port, console={"port": free_port()})
    try:
        booth = Booth(daemon)
        booth.broker = broker
        yield booth
    finally:
        daemon.kill()
        broker.stop()
    assert "Traceback" not in daemon.log, daemon.log


@pytest.fixture(scope="session")
def fpi_booth(tmp_path_factory, fpi_model):
    """Shared, so a test looks only at the parts that it brought."""
    yield from _booth(tmp_path_factory.mktemp("fpi-booth"), fpi_model)


@pytest.fixture(scope="session")
def mfl_booth(tmp_path_factory, mfl_model):
    yield from _booth(tmp_path_factory.mktemp("mfl-booth"), mfl_model)


@pytest.fixture
def cracked(fpi_booth, fpi_data):
    """A new part with indications."""
    result = fpi_booth.inspect(fpi_data / "plate-1-000.png")
    assert result.indications
    return result


@pytest.fixture
def db(tmp_path):
    (tmp_path / "state").mkdir()
    with closing(Database(tmp_path / "state", write=True)) as database:
        yield database


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "chromium is not installed; `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(chromium):
    """No script may fail, break the Content-Security-Policy, or fetch from another host."""
    context = chromium.new_context(viewport={"width": 1366, "height": 768})
    context.set_default_timeout(PATIENCE_S * 1000)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: faults.append(dialog.message))
    tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    yield tab
    context.close()
    assert not faults
