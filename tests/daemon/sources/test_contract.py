"""What every source does, on a real station with no connectors."""

import threading
from contextlib import closing

import numpy as np
import pytest

from fluxglow.app.config import load_config
from fluxglow.app.wiring import new_source
from fluxglow.domain.errors import FluxglowError, RefusedError
from fluxglow.domain.health import Fault
from fluxglow.domain.source import Part, Request, Shot
from fluxglow.imaging.decode import read_frame
from fluxglow.records.database import Database
from fluxglow.runtime.workers import Worker
from fluxglow.station.station import Station
from tests.support.broker import PATIENCE_S, wait_for
from tests.support.gige import IN_NAMESPACE, GigE
from tests.support.station import Daemon

TABLES = {"folder": {}, "camera": {"kind": "camera", "virtual_dir": "frames"}}
KINDS = ["genicam"] if IN_NAMESPACE else list(TABLES)


class Hand:
    """Holds a part until it is released."""

    def __init__(self):
        self.released = threading.Event()

    def part_there(self):
        return not self.released.is_set()

    def release(self, fault):
        self.released.set()

    def confirm(self):
        return None


@pytest.fixture(params=KINDS)
def files(request, tmp_path, mfl_model, sound_scan):
    if request.param == "genicam":
        with closing(GigE(tmp_path)) as camera:
            yield Daemon(tmp_path, mfl_model, 1, source=camera.show(sound_scan))
        return
    made = Daemon(tmp_path, mfl_model, 1, source=TABLES[request.param])
    made.show(sound_scan)
    yield made


@pytest.fixture
def source(files):
    with closing(new_source(load_config(files.config))) as made:
        yield made


def test_check_tells_what_it_found_and_changes_nothing(files, source):
    before = sorted(files.inbox.iterdir())
    assert source.check()
    assert sorted(files.inbox.iterdir()) == before and not files.state.exists()


def test_check_names_a_remedy_when_the_source_is_not_there(files):
    text = (
        files.config.read_text().replace('"inbox"', '"no/such"').replace('"frames"', '"frames", serial = "7"')
    )
    files.config.write_text(text.replace('"127.0.0.1"', '"127.0.0.2"'))
    with closing(new_source(load_config(files.config))) as source, pytest.raises(FluxglowError):
        source.check()


def test_it_promises_no_image_that_it_does_not_have(source):
    assert source.recover([Shot("lost", Part("id", "2027-01-04T09:30:00.000Z", "A", None), 1)]) == set()
    with pytest.raises(RefusedError):
        source.trigger(Request("early", "A"), Hand())


def test_it_reports_ready_and_gives_each_parts_own_bytes_once(files, source, sound_scan):
    files.state.mkdir()
    with closing(Database(files.state, write=True)) as db:
        station = Station(load_config(files.config), db, source)
        assert station.health.fault is Fault.SOURCE
        workers = [Worker(station.jobs[0]), Worker(station.start_source())]
        for worker in workers:
            worker.start()
        try:
            wait_for(lambda: station.health.fault is Fault.NONE)
            if source.traits.triggered:
                station.trigger(Request("ticket", "A"), hand := Hand())
                assert hand.released.wait(PATIENCE_S)
            else:
                files.drop("A.png", sound_scan)
            wait_for(lambda: station.disposition("A") == "accepted")
        finally:
            for worker in workers:
                worker.end(PATIENCE_S)
    assert [each.part for each in files.results()] == ["A"]
    (stored,) = files.state.glob("images/*/*")
    assert np.array_equal(read_frame(stored).pixels, read_frame(sound_scan).pixels)
    assert stored.suffix == ".tif" or stored.read_bytes() == sound_scan.read_bytes()
