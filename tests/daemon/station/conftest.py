"""Most camera stations here use the MFL model: it is quick, and a station treats all frames alike."""

from contextlib import closing

import pytest

from fluxglow_training.demo.plc import Plc
from tests.support.broker import free_port


@pytest.fixture
def carousel(station, mfl_model, sound_scan):
    """`carousel(**tables)` gives a station on libgphoto2's virtual camera, and a PLC for it."""
    port = free_port()

    def make(**tables):
        tables = {"plc": {"port": port}} | tables
        daemon = station(mfl_model, source={"kind": "camera", "virtual_dir": "frames"}, **tables)
        daemon.show(sound_scan)
        return daemon, plc

    with closing(Plc(port)) as plc:
        yield make
