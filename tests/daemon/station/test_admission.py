"""What a station refuses to run with."""

import hashlib
import json
import zipfile
from datetime import UTC, datetime

import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.config import load_config
from fluxglow.errors import ModelError
from fluxglow.qualification import SUFFIX, Criterion, Qualification
from fluxglow.station.admission import model_to_start_with


@pytest.fixture
def measured_model(mfl_model, tmp_path):
    """The usual model, as if it had been trained on real scans."""
    with zipfile.ZipFile(mfl_model) as old, zipfile.ZipFile(tmp_path / "real.model", "w") as new:
        for name in old.namelist():
            data = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(data) | {"simulated": False}) if "manifest" in name else data
            )
    return tmp_path / "real.model"


def test_a_model_with_no_witness_needs_a_system_check_or_a_waiver(station, measured_model):
    def start_with(own, **tables):
        daemon = station(measured_model, station={"accept_simulated": False} | own, **tables)
        return model_to_start_with(load_config(daemon.config), None)

    with pytest.raises(ModelError, match=r"\[system_check\].*without_system_check"):
        start_with({})
    assert start_with({}, system_check={"panel": "PANEL"})
    assert start_with({"without_system_check": True}) and start_with({"accept_simulated": True})


def qualify(daemon, name, *, met):
    record = Qualification(
        time=datetime.now(UTC),
        approver="Level 3",
        software="0",
        model={"sha256": hashlib.sha256((daemon.folder / "live.model").read_bytes()).hexdigest()},
        recipe=load_recipe(daemon.folder / "tube.toml").reference,
        **dict.fromkeys(("data_sha256", "plan_sha256", "report_sha256"), "0"),
        simulated=True,
        criteria=[Criterion(name="wrong passes", required="0", measured="0" if met else "1", met=met)],
    )
    (daemon.folder / f"{name}{SUFFIX}").write_bytes(record.to_bytes())
    return record.reference


def test_the_qualification_in_force_is_shown_recorded_and_may_be_required(
    station, plant, mfl_model, sound_scan, cli
):
    daemon = station(mfl_model, station={"recipe": "tube.toml", "require_qualification": True})
    recipe = daemon.folder / "tube.toml"
    recipe.write_text('part_number = "T"\n')
    assert "no qualification in force" in cli("run", "--config", daemon.config, timeout=60).stderr
    reference = qualify(daemon, "first", met=True)
    daemon.start()
    plant.await_one("status", qualification=reference.model_dump())

    recipe.write_text('part_number = "T"\nrevision = "B"\n')
    assert "the recipe has changed" in plant.ask("reload")["message"]
    passed = daemon.inspect("A", sound_scan)
    assert (passed.verdict, passed.qualification) == ("pass", reference)

    recipe.write_text('part_number = "T"\n')
    qualify(daemon, "withdrawn", met=False)
    assert "fell short" in plant.ask("reload")["message"]
    assert [cause.code for cause in daemon.inspect("B", sound_scan).causes] == ["not_qualified"]
    (daemon.state / "qualifications" / f"{reference.id}{SUFFIX}").unlink()
    assert f"qualification {reference.id}: missing" in daemon.records("verify").stdout
