"""What a station refuses to run with."""

import pytest

from fluxglow.app.config import load_config
from fluxglow.domain.errors import ModelError
from fluxglow.station.admission import model_to_start_with


def test_a_model_with_no_witness_needs_a_system_check_or_a_waiver(station, measured_model):
    def start_with(own, **tables):
        daemon = station(measured_model, station={"accept_simulated": False} | own, **tables)
        return model_to_start_with(load_config(daemon.config), None)

    with pytest.raises(ModelError, match=r"\[system_check\].*without_system_check"):
        start_with({})
    assert start_with({}, system_check={"panel": "PANEL"})
    assert start_with({"without_system_check": True}) and start_with({"accept_simulated": True})
