"""One station, many part numbers, each with a model of its own."""

import gc
import json
import shutil
import weakref
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from fluxglow.acceptance.recipe import parse_recipe
from fluxglow.app.config import load_config
from fluxglow.artifacts.qualification import SUFFIX
from fluxglow.domain.errors import ModelError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records.database import Database
from fluxglow.station.models import Models
from fluxglow.station.setup import Setups
from tests.daemon.console.support import Booth, post_decision
from tests.daemon.station.test_changes import sha256
from tests.daemon.station.test_qualifications import qualify
from tests.support.broker import free_port, wait_for


def tagged(model, path, tag):
    """The same model under another hash: a zip's comment."""
    path.write_bytes(model.read_bytes()[:-2] + bytes([len(tag), 0]) + tag.encode())
    return sha256(path)


@pytest.fixture
def mixed(station, mfl_model):
    """`mixed(count)` gives a station with no model but those of PN-1, PN-2 and so on, and their hashes."""

    def make(count, tables=None, **own):
        own |= {"model": None, "recipes_dir": "recipes", "models_dir": "."}
        daemon = station(mfl_model, station=own, **tables or {})
        daemon.recipes = daemon.folder / "recipes"
        daemon.recipes.mkdir()
        hashes = {}
        for n in range(1, count + 1):
            (daemon.recipes / f"pn{n}.toml").write_text(f'part_number = "PN-{n}"\nmodel = "pn{n}.model"\n')
            hashes[f"PN-{n}"] = tagged(mfl_model, daemon.recipes / f"pn{n}.model", str(n))
        return daemon, hashes

    return make


def codes(result):
    return [cause.code for cause in result.causes]


def test_each_part_is_judged_by_its_own_model_in_any_order(mixed, plant, sound_scan, cli):
    daemon, hashes = mixed(5, models_in_memory=2)
    assert "PN-5 (model" in cli("check", "--config", daemon.config).stdout
    daemon.start()
    for take, n in enumerate([1, 5, 2, 4, 1, 3, 5]):
        result = daemon.inspect(f"PN-{n}/SN-{take}", sound_scan)
        assert (result.verdict, result.model.sha256) == ("pass", hashes[f"PN-{n}"])
    stray = daemon.inspect("SN-9", sound_scan)
    assert (stray.verdict, codes(stray), stray.model.sha256) == ("review", ["no_model"], "")
    assert {key: each["model"] for key, each in plant.await_one("status")["recipes"].items()} == hashes
    assert daemon.records("verify").returncode == 0 and "7 the same" in daemon.records("replay").stdout
    offline = cli("inspect", sound_scan, "--recipe", daemon.recipes / "pn2.toml", "--json").stdout
    assert json.loads(offline)["model"]["sha256"] == hashes["PN-2"]

    models = Models(load_config(daemon.config))
    for each in hashes.values():
        models.get(each)
    assert [bool(models.in_memory(each)) for each in hashes.values()] == [False] * 3 + [True] * 2


def test_a_model_that_is_dropped_frees_its_memory_at_once(fpi_model, mfl_model):
    gc.disable()
    try:
        for path in (fpi_model, mfl_model):
            graphs = [weakref.ref(each) for each in InspectionPipeline.load(path).model.graphs.values()]
            assert graphs and not any(each() for each in graphs)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("views = 2\nlimits = { linear_mm = 50 }", True),
        ("views = 2\none_scale = true\nlimits = { linear_mm = 50 }", False),
        ("limits = { linear_mm = 50 }", False),
        ("views = 2", False),  # every crack fails, at any scale
    ],
)
def test_one_scale_sizes_several_views_only_if_the_recipe_says_so(fpi_model, fpi_unseen, text, held):
    pipeline = InspectionPipeline.load(fpi_model)
    recipe = parse_recipe(f'part_number = "A"\n{text}'.encode(), Path("a.toml"))
    cracked = pipeline.inspect_file(fpi_unseen / "plate-2-000.png", recipe)
    assert cracked.indications and ("scale_unconfirmed" in codes(cracked)) == held


def test_a_broken_recipe_holds_its_own_parts_alone(mixed, plant, sound_scan, flawed_scan, fpi_model):
    daemon, _ = mixed(6)
    (daemon.recipes / "pn2.model").write_bytes(b"cut short")
    (daemon.recipes / "pn3.toml").write_text('part_number = "PN-3"\nmodle = "pn3.model"\n')
    shutil.copy(fpi_model, daemon.recipes / "pn4.model")
    (daemon.recipes / "PN-7.toml").write_text("no TOML at all")
    daemon.start()

    def held():
        results = {n: daemon.inspect(f"PN-{n}/SN-1", sound_scan) for n in range(1, 8)}
        assert all(codes(each) in ([], ["recipe_broken"]) for each in results.values())
        return [n for n, each in results.items() if each.verdict != "pass"]

    assert held() == [2, 3, 4, 7]
    assert "modle: unknown key" in plant.await_one("alarm", code="recipes")["message"]
    (daemon.recipes / "pn3.toml").write_text('part_number = "PN-3"\nmodel = "pn3.model"\n')
    (daemon.recipes / "pn5.toml").write_text("part_number = PN-5")
    (daemon.recipes / "pn6 - Copy.toml").write_text('part_number = "pn-6"\nrevision = "B"\n')
    assert "all else has been taken up" in plant.ask("reload")["message"]
    assert held() == [2, 4, 5, 6, 7]
    assert daemon.inspect("PN-5/SN-2", flawed_scan).verdict == "fail"  # by the last good recipe


def test_a_model_for_another_wall_is_refused_for_its_own_recipe_alone(mixed, station, mfl_model):
    def setups(daemon):
        config = load_config(daemon.config)
        config.station.state_dir.mkdir()
        with closing(Database(config.station.state_dir, write=True)) as db:
            return Setups(config, db, Mock()).current

    daemon, hashes = mixed(2)
    recipe = daemon.recipes / "pn2.toml"
    recipe.write_text(recipe.read_text() + "[tube]\nwall_mm = 2.77\n")
    sound, refused = setups(daemon).services.values()
    assert (sound.model, sound.fault, refused.model) == (hashes["PN-1"], None, "")
    assert "has a wall of 2.77 mm" in refused.fault
    with pytest.raises(ModelError, match=r"has a wall of 2\.77 mm"):
        setups(station(mfl_model, station={"recipe": str(recipe)}))


def test_an_unqualified_recipe_holds_its_own_parts_alone(mixed, plant, sound_scan):
    daemon, _ = mixed(2, require_qualification=True)
    qualify(daemon, "recipes/pn1", met=True, model="recipes/pn1.model", recipe="recipes/pn1.toml")
    daemon.start()
    assert [codes(daemon.inspect(f"PN-{n}/SN-1", sound_scan)) for n in (1, 2)] == [[], ["not_qualified"]]
    assert "For PN-2, " in plant.await_one("status", assisted=True)["assisted_why"]
    assert "no qualification" in plant.ask("use_model", name="live.model", recipe="PN-1")["message"]


@pytest.mark.parametrize("met", [True, False])
def test_a_damaged_record_that_the_station_has_seen_whole_costs_its_own_recipe_alone(
    mixed, plant, sound_scan, met
):
    daemon, _ = mixed(2, require_qualification=True)

    def trial(n, met):
        own = f"recipes/pn{n}"
        made = qualify(daemon, own, met=met, model=f"{own}.model", recipe=f"{own}.toml")
        return (daemon.folder / f"{own}{SUFFIX}").rename(daemon.folder / f"{own}-{made.id[:8]}{SUFFIX}")

    def causes():
        return [codes(daemon.inspect(f"PN-{n}/SN-1", sound_scan)) for n in (1, 2)]

    _, damaged = trial(1, True), trial(2, True)
    damaged = damaged if met else trial(2, False)
    daemon.start().stop()
    damaged.write_bytes(damaged.read_bytes()[:200])
    plant.forget()
    daemon.start()
    why = plant.await_one("status", state="ready", assisted=True)["assisted_why"]
    assert (damaged.name if met else "fell short") in why
    assert plant.ask("reload")["state"] == "done" and causes() == [[], ["not_qualified"]]

    damaged.rename(daemon.recipes / f"pn2-0123abcd{SUFFIX}")  # now it may be any recipe's failed trial
    assert plant.ask("reload")["state"] == "refused" and causes() == [["not_qualified"]] * 2


def test_models_are_reloaded_shadowed_and_rolled_back_by_part_number(mixed, plant, mfl_model, sound_scan):
    daemon, first = mixed(2)
    daemon.start()

    def in_service():
        return {number: daemon.inspect(f"{number}/A", sound_scan).model.sha256 for number in first}

    assert in_service() == first
    second = {f"PN-{n}": tagged(mfl_model, daemon.recipes / f"pn{n}.model", f"new {n}") for n in (1, 2)}
    plant.ask("reload")
    third = tagged(mfl_model, daemon.folder / "third.model", "third")
    assert "say which" in plant.ask("use_model", name="third.model")["message"]
    assert plant.ask("shadow", name="third.model", recipe="pn-2")["details"]["shadow"] == third
    assert in_service() == second
    assert wait_for(lambda: daemon.query("SELECT model, sequence FROM shadows")) == [(third, 4)]

    plant.ask("use_model", name="third.model", recipe="PN-1")
    assert in_service() == second | {"PN-1": third}
    for _ in range(2):
        plant.ask("rollback", recipe="PN-1")
    assert "no earlier" in plant.ask("rollback", recipe="PN-1")["message"]
    daemon.kill()
    daemon.start()
    assert in_service() == second | {"PN-1": first["PN-1"]}


def test_a_part_numbers_new_model_is_tried_on_its_own_images_alone(mixed, plant, sound_scan):
    daemon, hashes = mixed(2)
    shutil.copy(daemon.recipes / "pn1.model", daemon.recipes / "pn2.model")
    assert daemon.start().inspect("PN-1/A", sound_scan).verdict == "pass"
    plant.await_one("status", state="ready")
    other_probe = shutil.copy(Path(__file__).parents[1] / "mfl/tube/stored.zip", daemon.recipes / "pn2.model")
    assert plant.ask("reload")["state"] == "done"
    assert daemon.inspect("PN-2/B", sound_scan).model.sha256 == sha256(other_probe)
    shutil.copy(other_probe, daemon.folder)
    assert "latest images" in plant.ask("use_model", name="pn2.model", recipe="PN-1")["message"]
    assert daemon.inspect("PN-1/C", sound_scan).model.sha256 == hashes["PN-1"]


def test_two_recipes_in_service_under_one_number_pass_nothing(mixed, plant, sound_scan):
    daemon, _ = mixed(3)

    def renumber(*numbers):
        for n, number in enumerate(numbers, 1):
            text = f'part_number = "PN-{n}"\nmodel = "pn{n}.model"\nnumber = {number}\n'
            (daemon.recipes / f"pn{n}.toml").write_text(text)

    def causes():
        return [codes(daemon.inspect(f"PN-{n}/A", sound_scan)) for n in (1, 2, 3)]

    renumber(1, 2, 3)
    daemon.start()
    plant.await_one("status", state="ready")
    renumber(2, 1, 3)
    plant.ask("reload")
    plant.ask("rollback", recipe="PN-1")
    assert causes() == [["recipe_broken"], ["recipe_broken"], []]
    assert "both have number 1" in plant.await_one("alarm", code="recipes")["message"]
    plant.ask("rollback", recipe="PN-2")
    assert causes() == [[], [], []]


def test_pictures_are_collected_and_exported_by_part_number(mixed, sound_scan, tmp_path):
    daemon, _ = mixed(1, {"console": {"port": free_port()}})
    (daemon.recipes / "new.toml").write_text('part_number = "NEW"\n')
    booth = Booth(daemon)
    client, results = (
        booth.client("ada"),
        [daemon.inspect(f"{name}/A", sound_scan) for name in ("PN-1", "NEW")],
    )
    assert codes(results[1]) == ["no_model"] and client.get(f"/parts/{results[1].id}").status_code == 200
    for result in results:
        assert post_decision(client, result, "accept", no_other_cracks="on").status_code == 303
    assert "--recipe" in daemon.records("dataset", tmp_path / "all").stderr
    assert "Wrote 1 images" in daemon.records("dataset", tmp_path / "new", "--recipe", "new").stdout
    assert results[1].id in (tmp_path / "new" / "labels.csv").read_text()
