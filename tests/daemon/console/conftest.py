import shutil
from contextlib import closing

import pytest

from fluxglow.domain.scene import Scene
from fluxglow.records.database import Database
from tests.daemon.console.support import PLATE, Booth, indication
from tests.support.broker import PATIENCE_S, Mosquitto, free_port
from tests.support.station import Daemon

# Chromium would start processes for these with each window or page, at half the cost of a test.
UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,SpareRendererForSitePerProcess,RenderDocument"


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
def booth(tmp_path_factory, mfl_model):
    """Shared, so a test looks only at the parts that it brought."""
    yield from _booth(tmp_path_factory.mktemp("booth"), mfl_model)


@pytest.fixture
def cracked(booth):
    """A new part with indications."""
    scene = Scene(size_px=PLATE.shape[::-1], mm_per_px=0.05)
    return booth.record([PLATE], [indication(), indication(300, 200)], scenes=[scene])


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
        yield playwright.chromium.launch(executable_path=program, args=[f"--disable-features={UNUSED}"])


@pytest.fixture
def page(chromium, booth):
    """Logged in as ada. No script may fail, break the Content-Security-Policy, or fetch from another host."""
    context = chromium.new_context(viewport={"width": 1366, "height": 768}, has_touch=True)
    context.clock.install()
    cookies = booth.client("ada").cookies
    context.add_cookies([{"name": name, "value": value, "url": booth.url} for name, value in cookies.items()])
    context.set_default_timeout(PATIENCE_S * 1000)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("dialog", lambda dialog: faults.append(dialog.message))
    tab.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    tab.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    yield tab
    context.close()
    assert not faults
