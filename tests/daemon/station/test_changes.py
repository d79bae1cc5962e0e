"""Swapping, shadowing and rolling back models and recipes."""

import hashlib
import shutil
import signal

from tests.support.broker import wait_for


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def retagged(model, path):
    """The same model under another hash: a zip's comment."""
    path.write_bytes(model.read_bytes()[:-2] + b"\x03\x00new")
    return path


def test_a_model_is_verified_shadowed_swapped_and_rolled_back(
    station, plant, mfl_model, fpi_model, sound_scan, cli
):
    daemon = station(mfl_model, station={"models_dir": "."}).start()
    new = retagged(mfl_model, daemon.folder / "new.model")
    (daemon.folder / "cut.model").write_bytes(mfl_model.read_bytes()[:1000])
    shutil.copy(fpi_model, daemon.folder / "plates.model")
    plant.await_one("status", state="ready")

    def model_used(part):
        daemon.drop(f"{part}.png", sound_scan)
        return plant.await_one("result", part=part)["model"]["sha256"]

    for name, cause in {"cut.model": "not a whole", "plates.model": "not for MFL", "none": "No such"}.items():
        assert cause in plant.ask("use_model", name=name)["message"]
    assert plant.ask("shadow", name="new.model")["details"]["shadow"] == sha256(new)
    assert model_used("shadowed") == sha256(mfl_model)
    wait_for(lambda: daemon.query("SELECT * FROM shadows"))
    assert "live pass    candidate pass    1" in cli("records", "shadow", "--config", daemon.config).stdout

    assert plant.ask("use_model", name="new.model")["state"] == "done"
    assert model_used("swapped") == sha256(new)
    new_hash = sha256(new)
    new.unlink()
    assert new_hash[:12] in cli("check", "--config", daemon.config).stdout
    daemon.kill()
    daemon.start()
    assert model_used("restarted") == new_hash
    assert plant.ask("rollback")["state"] == "done"
    assert model_used("undone") == sha256(mfl_model)
    daemon.kill()
    (daemon.state / "models" / f"{new_hash}.model").unlink()
    assert "shadow model is left out" in daemon.start().log


def test_a_changed_recipe_is_taken_up_unless_it_is_wrong(station, plant, mfl_model, sound_scan):
    daemon = station(mfl_model, station={"recipe": "tube.toml", "recipes_dir": "recipes"})
    (daemon.folder / "recipes").mkdir()
    recipe = daemon.folder / "tube.toml"
    recipe.write_text('part_number = "T"\nrevision = "A"\n')
    daemon.start()
    plant.await_one("status", state="ready")

    def revision_used(part):
        daemon.drop(f"{part}.png", sound_scan)
        return plant.await_one("result", part=part)["recipe"]["revision"]

    recipe.write_text('part_number = "T"\nrevisoin = "B"\n')
    assert "revisoin: unknown key" in plant.ask("reload")["message"]
    assert revision_used("one") == "A"
    recipe.write_text('part_number = "T"\nrevision = "B"\n')
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in daemon.log)
    assert revision_used("two") == "B"
    plant.ask("rollback")
    (daemon.folder / "recipes" / "other.toml").write_text('part_number = "U"\n')
    assert plant.ask("reload")["details"]["recipes"] == [
        "T",
        "U",
    ]  # T's file is unchanged: its rollback stands
    assert revision_used("three") == "A"


def test_a_refused_model_stays_refused_at_the_next_start(
    station, plant, mfl_model, fpi_model, sound_scan, cli
):
    daemon = station(mfl_model).start()
    plant.await_one("status", state="ready")
    shutil.copy(fpi_model, daemon.folder / "live.model")
    assert plant.ask("reload")["state"] == "refused"
    daemon.stop()
    daemon.start()
    assert daemon.inspect("A", sound_scan).model.sha256 == sha256(mfl_model)
    assert "not for MFL" in plant.await_one("alarm", code="model", active=True)["message"]
    assert "FAIL  model" in cli("check", "--config", daemon.config).stdout
    assert plant.ask("reload", force=True)["details"]["model"] == sha256(fpi_model)
    plant.await_one("alarm", code="model", active=False)
