"""Round the loop: a new false call is reviewed, exported and trained on, and the model is swapped in."""

import hashlib
import json

import cv2
import numpy as np

from fluxglow.imaging.picture import png
from fluxglow.tables.spreadsheet import write_csv
from fluxglow_training.simulate.fpi import render_plate
from tests.daemon.console.support import Booth, post_decision
from tests.support.broker import free_port
from tests.support.fpi import SMALL


def plate_with_orange_fibres(seed):
    """A sound plate. The fibres are simulated cracks in another colour, so any good detector calls them."""
    plate = render_plate(np.random.default_rng([7, seed]), cracks=5, **SMALL)
    pixels, near = plate.pixels.copy(), cv2.dilate(plate.mask.view(np.uint8), np.ones((11, 11))) > 0
    glow = pixels[near, 1] - np.median(pixels[..., 1])
    pixels[near, 0] = np.clip(pixels[near, 0] + 1.2 * glow, 0, 65535)
    return png(pixels)


def write_fibre_plates(folder, seeds, like):
    folder.mkdir()
    for seed in seeds:
        (folder / f"{seed}.png").write_bytes(plate_with_orange_fibres(seed))
    with (folder / "labels.csv").open("w", newline="") as file:
        write_csv(
            file, ["image", "mask", "specimen"], [(f"{seed}.png", "none", f"fibres-{seed}") for seed in seeds]
        )
    (folder / "dataset.toml").write_bytes((like / "dataset.toml").read_bytes())
    return folder


def test_a_new_false_call_is_trained_away(cli, station, plant, fpi_model, fpi_data, fpi_unseen, tmp_path):
    daemon = station(fpi_model, console={"port": free_port()}, station={"models_dir": tmp_path})
    booth = Booth(daemon)
    # A part's id is its specimen's name, which decides the folds, so it must not be random.
    *seen, unreviewed = [booth.inspect(plate_with_orange_fibres(seed), f"SEEN-{seed}") for seed in range(9)]
    held = [result for result in seen if result.indications]
    assert len(held) >= 6

    inspector = booth.client("ada")
    for result in held:
        marks = {f"mark{number + 1}": "not" for number in range(len(result.indications))}
        assert post_decision(inspector, result, "accept", **marks).status_code == 303
    reviewed = tmp_path / "reviewed"
    assert (
        f"Wrote {len(held)} images" in cli("records", "dataset", "--config", daemon.config, reviewed).stdout
    )
    assert unreviewed.part not in (reviewed / "labels.csv").read_text()

    new = tmp_path / "new.model"
    trained = cli("train", "fpi", fpi_data, reviewed, "--backbone", "none", "--out", new)
    assert trained.returncode == 0, trained.stderr
    fresh = write_fibre_plates(tmp_path / "fresh", range(100, 106), fpi_data)
    evaluated = cli("evaluate", new, fresh, fpi_unseen, "--against", fpi_model, "--json")
    against = json.loads(evaluated.stdout)["against"]
    measures = against["measures"]
    print(f"Reviewed {len(held)} plates:", measures)  # docs/figures.md quotes this
    assert measures["false calls"]["new"] <= measures["false calls"]["old"] / 2
    assert (evaluated.returncode, against["reasons"]) == (0, [])

    def false_calls():
        results = [booth.inspect(image) for image in sorted(fresh.glob("*.png"))]
        return sum(len(result.indications) for result in results), {result.model.sha256 for result in results}

    before, _ = false_calls()
    assert plant.ask("use_model", name=new.name)["state"] == "done"
    after, models = false_calls()
    assert models == {hashlib.sha256(new.read_bytes()).hexdigest()}
    assert after <= before / 2
    assert cli("records", "verify", "--config", daemon.config).returncode == 0
