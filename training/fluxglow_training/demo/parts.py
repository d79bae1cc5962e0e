"""The demo's simulated blades, discs and tubes, and a small model for each."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from fluxglow.imaging.picture import png
from fluxglow.runtime.files import write_atomic
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.export import write_model
from fluxglow_training.fpi.thresholds import OperatingPoint
from fluxglow_training.fpi.train import train_fpi
from fluxglow_training.mfl.tube.physics import QUICK
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.mfl.tube.train import train_tubes
from fluxglow_training.simulate import fpi_parts, tubes

Condition = Literal["sound", "flawed", "incomplete", "spoiled"]

RECIPE_NUMBERS = {"blade": 1, "disc": 2}  # by which the PLC asks for each part number
SIZE, DISTRACTORS, SPECIMENS = (560, 374), 10, 16
# Both are well over the recipe's limit, since a model trained in seconds has wide intervals.
FLAWS = (
    tubes.Feature("crack", Shape("slot", 6, 0.5, 0.8 * tubes.WALL_MM), tubes.LANDMARKS_MM[1]),
    tubes.Feature("pit", Shape("round pit", 6, 6, 0.75 * tubes.WALL_MM), 780),
)


def train_part_number(folder: Path, kind: str) -> None:
    """Its recipe and its model, side by side."""
    fpi_parts.write_parts(
        folder / kind, 0, SPECIMENS, part=kind, size=SIZE, distractors=DISTRACTORS, jpeg=True
    )
    parts = load_fpi(folder / kind)
    # With no network, so that the demo needs no internet.
    trained = train_fpi(parts, 0, paper=False, point=OperatingPoint(review_rate=0.05))
    write_model(folder / "recipes" / f"{kind}.model", trained, parts, 0)
    recipe = f'part_number = "{kind.upper()}"\nnumber = {RECIPE_NUMBERS[kind]}\nmodel = "{kind}.model"\n'
    write_atomic(folder / "recipes" / f"{kind}.toml", recipe.encode())


def train_whole_tubes(folder: Path) -> None:
    tubes.write_dataset(folder / "tubes", 0, 12)
    scans = load_mfl(folder / "tubes")
    write_model(folder / "mfl-1.model", train_tubes(scans, 0, QUICK), scans, 0)


def photograph(rng: np.random.Generator, kind: str, condition: Condition) -> tuple[bytes, str]:
    """A JPEG, and what it shows."""
    design, cracks, truth = fpi_parts.DESIGNS[kind], int(condition == "flawed"), "sound"
    if condition == "incomplete" and kind == "blade":
        design, truth = replace(design, holes=()), "its cooling holes were never drilled"
    elif condition == "incomplete":
        design, truth = fpi_parts.DESIGNS["blade"], f"a blade, hung in a {kind}'s place"
    part = fpi_parts.render_part(rng, design, cracks=cracks, size=SIZE, distractors=DISTRACTORS)
    if condition == "spoiled":
        return cv2.imencode(".jpg", np.zeros_like(part.pixels, np.uint8))[1].tobytes(), "the UV lamp is off"
    return part.jpeg(), "".join(f"a {length:.1f} mm crack" for length in part.crack_lengths_mm) or truth


def tube(rng: np.random.Generator, condition: Condition) -> tuple[bytes, str]:
    """A PNG, and what it shows."""
    features, places, day, truth = tubes.landmarks(), tubes.pull(rng), tubes.USUAL_DAY, "sound"
    if condition == "flawed":
        flaw = replace(FLAWS[rng.integers(len(FLAWS))], sensor=rng.uniform(0, tubes.SENSORS - 1))
        features.append(flaw)
        truth = f"a {flaw.kind}, {flaw.shape.depth:.2f} mm deep, at {flaw.position_mm:g} mm"
    elif condition == "incomplete":
        places, truth = places[: len(places) // 2], "the probe stopped halfway"
    elif condition == "spoiled":
        day, truth = tubes.Day(magnet=0), "the magnet is missing"
    return png(tubes.render(rng, features, places, day)), truth
