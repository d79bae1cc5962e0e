"""A model earns the right to accept parts, and keeps it only while it finds what it found."""

import hashlib
import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.config import load_config
from fluxglow.artifacts.qualification import GOLDEN, SUFFIX, Criterion, Qualification, read_qualifications
from fluxglow.domain.finding import Finding
from fluxglow.domain.software import SOFTWARE
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.database import Database
from fluxglow.records.shadows import ShadowComparison, add_shadow, comparisons
from fluxglow.station.qualifications import Qualifications
from fluxglow.station.recipe_files import own_models, read_recipes
from tests.daemon.console.support import Booth, post_decision
from tests.support.broker import free_port
from tests.support.fixtures import run_fluxglow
from tests.support.station import Daemon

REAL = {"accept_simulated": False, "without_system_check": True, "recipe": "tube.toml"}


def qualify(daemon, name, *, met, simulated=True, model="live.model", recipe="tube.toml"):
    record = Qualification(
        time=datetime.now(UTC),
        approver="Level 3",
        software=SOFTWARE,
        model={"sha256": hashlib.sha256((daemon.folder / model).read_bytes()).hexdigest()},
        recipe=load_recipe(daemon.folder / recipe).reference,
        **dict.fromkeys(("data_sha256", "plan_sha256", "report_sha256"), "0"),
        simulated=simulated,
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
    plant.await_one("status", qualification=reference.model_dump(), assisted=False)

    recipe.write_text('part_number = "T"\nrevision = "B"\n')
    assert "the recipe has changed" in plant.ask("reload")["message"]
    passed = daemon.inspect("A", sound_scan)
    assert (passed.verdict, passed.qualification, passed.software) == ("pass", reference, SOFTWARE)

    recipe.write_text('part_number = "T"\n')
    qualify(daemon, "withdrawn", met=False)
    assert "fell short" in plant.ask("reload")["message"]
    assert [cause.code for cause in daemon.inspect("B", sound_scan).causes] == ["not_qualified"]
    (daemon.folder / f"withdrawn{SUFFIX}").unlink()
    assert "fell short" in plant.ask("reload")["message"]
    (daemon.state / "qualifications" / f"{reference.id}{SUFFIX}").unlink()
    assert f"qualification {reference.id}: missing" in daemon.records("verify").stdout


def test_with_no_qualification_every_pass_waits_for_an_inspector(
    station, plant, measured_model, sound_scan, flawed_scan, cli
):
    daemon = station(measured_model, station=REAL, console={"port": free_port()})
    (daemon.folder / "tube.toml").write_text('part_number = "T"\n')
    assert "assisted for T" in cli("check", "--config", daemon.config).stdout
    booth = Booth(daemon)
    assert "fluxglow qualify" in plant.await_one("status", assisted=True)["assisted_why"]
    assert booth.inspect(flawed_scan).verdict == "fail"
    held, client = booth.inspect(sound_scan, "A"), booth.client("ada")
    assert (held.verdict, [cause.code for cause in held.causes]) == ("review", ["not_qualified"])
    pages = ["/", "/review", "/search", "/check", f"/parts/{held.id}", f"/parts/{held.id}/record"]
    assert all("ASSISTED" in client.get(page).text for page in pages)
    assert post_decision(client, held, "accept").status_code == 303
    assert plant.await_one("disposition", part="A", disposition="accepted")["why"]["code"] == "accepted"
    report = daemon.records("agreement").stdout
    assert "Assisted running of T" in report and "flaw: 0 of 1 (95% bounds: 0% to 97.5" in report
    with closing(Database(daemon.state, write=True)) as db:
        add_shadow(db, "candidate", held.sequence, Finding("pass", []))
        assert comparisons(db) == [ShadowComparison("candidate", [("pass", "pass", 1)], [])]

    qualify(daemon, "on simulated scans", met=True)
    plant.ask("reload")
    assert booth.inspect(sound_scan).verdict == "review"
    qualify(daemon, "on real scans", met=True, simulated=False)
    plant.ask("reload")
    assert booth.inspect(sound_scan).verdict == "pass" and "ASSISTED" not in client.get("/").text


def test_a_record_that_cannot_be_read_suspends_the_others_and_hides_no_failure(
    station, plant, measured_model, sound_scan, cli
):
    daemon = station(measured_model, station=REAL)
    (daemon.folder / "tube.toml").write_text('part_number = "T"\n')
    qualify(daemon, "first", met=True, simulated=False)
    daemon.start()
    plant.await_one("status", state="ready", assisted=False)

    def verdict_after_reload(state):
        assert plant.ask("reload")["state"] == state
        return daemon.inspect(f"SN-{len(daemon.results())}", sound_scan).verdict

    (cut := daemon.folder / f"cut{SUFFIX}").write_text("{")
    assert verdict_after_reload("refused") == "review"
    assert cut.name in plant.await_one("status", assisted=True)["assisted_why"]
    assert cli("check", "--config", daemon.config).returncode == 1
    cut.unlink()
    assert verdict_after_reload("done") == "pass"
    cut.write_text("{")
    qualify(daemon, "failed", met=False)
    assert verdict_after_reload("refused") == "review"
    for each in (cut, daemon.folder / f"failed{SUFFIX}"):
        each.unlink()
    assert verdict_after_reload("done") == "review"


def test_the_records_beside_a_recipes_own_model_count(tmp_path, mfl_model, mfl_pipeline):
    files = Daemon(tmp_path, mfl_model, 1, station={"recipe": "tube.toml"})
    (tmp_path / "tube.toml").write_text('part_number = "T"\nmodel = "own/t.model"\n')
    (tmp_path / "own").mkdir()
    reference = qualify(files, "own/first", met=True)
    assert standing(files, mfl_pipeline).reference == reference
    qualify(files, "copied", met=True)
    qualify(files, "own/failed", met=False)
    assert "fell short" in standing(files, mfl_pipeline)


def test_a_station_may_be_told_to_need_none(station, measured_model, sound_scan):
    daemon = station(measured_model, station=REAL | {"require_qualification": False, "recipe": None})
    assert daemon.start().inspect("A", sound_scan).verdict == "pass"


def trial(files, data, least_flaws):
    plan = files.folder / "plan.toml"
    plan.write_text(
        f'approver = "Level 3"\nmin_flaws = {least_flaws}\nmin_sound_parts = 1\nmax_wrong_passes = 0\n'
        "max_held_up_percent = 100\n"
    )
    given = ["--recipe", files.folder / "tube.toml", "--plan", plan]
    return run_fluxglow("qualify", files.folder / "live.model", data, *given).returncode


@pytest.fixture
def qualified(built_once, tmp_path, mfl_model, mfl_unseen):
    """A station's files, with all that `fluxglow qualify` has written beside its model."""

    def build(folder):
        files = Daemon(folder, mfl_model, 1)
        (folder / "tube.toml").write_text('part_number = "T"\n')
        assert trial(files, mfl_unseen, 1) == 0

    return Daemon(shutil.copytree(built_once("qualified", build), tmp_path / "copy"), mfl_model, 1)


def standing(files, pipeline):
    config = load_config(files.config).station
    records = Qualifications(config, None, own_models(read_recipes(config)))
    return records.standing(
        pipeline.model.sha256, load_recipe(files.folder / "tube.toml"), lambda _: pipeline
    )


def test_deleting_a_failed_trials_record_brings_no_success_back(qualified, mfl_pipeline, mfl_unseen):
    before = set(qualified.folder.glob(f"*{SUFFIX}"))
    assert standing(qualified, mfl_pipeline).qualified
    assert trial(qualified, mfl_unseen, 1000) == 1
    for failed in set(qualified.folder.glob(f"*{SUFFIX}")) - before:
        failed.unlink()
    assert "fell short" in standing(qualified, mfl_pipeline)
    assert trial(qualified, mfl_unseen, 1) == 0
    assert standing(qualified, mfl_pipeline).qualified


class Upgraded(InspectionPipeline):
    """The same model, under software that changes what is found."""

    def __init__(self, model, change):
        super().__init__(model)
        self._change = change

    def judge(self, seen, recipe, view):
        seen.indications[:] = self._change(seen.indications)
        return super().judge(seen, recipe, view)


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda found: found, True),
        (lambda found: [], False),
        (lambda found: [each.model_copy(update={"depth_mm": 0.9 * each.depth_mm}) for each in found], False),
        (lambda found: [each.model_copy(update={"certain": False}) for each in found], False),
    ],
    ids=["the same", "blind", "shallower", "more lenient"],
)
def test_an_upgrade_keeps_a_qualification_only_with_the_same_findings(
    qualified, mfl_pipeline, monkeypatch, change, kept
):
    monkeypatch.setattr("fluxglow.station.qualifications.SOFTWARE", "99")
    found = standing(qualified, Upgraded(mfl_pipeline.model, change))
    assert found == read_qualifications(qualified.folder)[0] if kept else "in golden image" in found


def test_with_no_golden_image_a_qualification_holds_on_its_own_version_alone(
    qualified, mfl_pipeline, monkeypatch
):
    shutil.rmtree(qualified.folder / GOLDEN)
    assert standing(qualified, mfl_pipeline).qualified
    monkeypatch.setattr("fluxglow.station.qualifications.SOFTWARE", "99")
    assert "no golden image" in standing(qualified, mfl_pipeline)
