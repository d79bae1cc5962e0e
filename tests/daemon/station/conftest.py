"""Most camera stations here use the MFL model: it is quick, and a station treats all frames alike."""

import json
import zipfile
from contextlib import closing

import pytest

from fluxglow_training.demo.plc import Plc
from tests.support.broker import free_port


@pytest.fixture
def measured(tmp_path):
    """Gives a copy of a model, as if it had been trained on real images."""

    def copy(model):
        with zipfile.ZipFile(model) as old, zipfile.ZipFile(tmp_path / "real.model", "w") as new:
            for name in old.namelist():
                data = old.read(name)
                new.writestr(
                    name, json.dumps(json.loads(data) | {"simulated": False}) if "manifest" in name else data
                )
        return tmp_path / "real.model"

    return copy


@pytest.fixture
def measured_model(measured, mfl_model):
    return measured(mfl_model)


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


@pytest.fixture
def two_views(station, mfl_model):
    """`two_views(**keys)` gives a folder station whose recipe, two.toml, has two views."""

    def make(**keys):
        daemon = station(mfl_model, station={"recipe": "two.toml"} | keys)
        (daemon.folder / "two.toml").write_text('part_number = "P-2"\nviews = 2\n')
        return daemon

    return make


@pytest.fixture
def checked(station, plant, mfl_model, flawed_scan):
    """`checked(**tables)` gives a running station, with a clock of its own, whose baseline is result 1."""

    def make(**tables):
        daemon = station(mfl_model, system_check={"panel": "PANEL"}, **tables).set_clock(0).start()
        plant.await_one("status", state="ready")
        plant.ask("readings", operator="op", baseline=True)
        daemon.inspect("PANEL", flawed_scan)
        return daemon

    return make
