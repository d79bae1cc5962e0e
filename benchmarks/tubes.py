"""Whole tubes: speed, and with `python -m benchmarks.tubes MODEL RECIPE DATASET...`, sizing and verdicts."""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, side_by_side
from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.artifacts.model import parse_model
from fluxglow.imaging.decode import decode
from fluxglow.imaging.picture import png
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.export import pack
from fluxglow_training.mfl.evaluate import evaluate_mfl
from fluxglow_training.mfl.tube.physics import QUICK
from fluxglow_training.mfl.tube.train import train_tubes
from fluxglow_training.simulate import tubes

SUPPORT_EVERY_MM, FLAW_EVERY_MM = 450, 1500


def _long_tube(length_mm: int) -> tuple[bytes, Recipe]:
    rng = np.random.default_rng(0)
    places = [*range(100, length_mm - SUPPORT_EVERY_MM, SUPPORT_EVERY_MM), length_mm - 100]
    flaws = [
        tubes.random_flaw(np.random.default_rng(n % 4), 780 + n * FLAW_EVERY_MM)
        for n in range(length_mm // FLAW_EVERY_MM)
    ]
    grid = tubes.render(
        rng, [*flaws, *tubes.landmarks(places)], tubes.pull(rng, length_mm=length_mm), length_mm=length_mm
    )
    tube = {"length_mm": length_mm, "landmarks_mm": places}
    return png(grid), Recipe.model_validate(
        {"part_number": "HX", "limits": {"depth_percent": 40}, "tube": tube}
    )


def speed(pipeline: InspectionPipeline) -> Iterator[Row]:
    (short, short_recipe), (long, long_recipe) = _long_tube(6000), _long_tube(60_000)
    six, sixty = (
        partial(pipeline.inspect, short, "", short_recipe),
        partial(pipeline.inspect, long, "", long_recipe),
    )
    ours, peer = side_by_side(six, partial(decode, short), clock=time.process_time)
    yield Row(
        "Inspect a 6 m tube, 32 sensors", ours, "decoding its PNG alone", peer, "ms of CPU", "under 200 ms"
    )
    ours, peer = side_by_side(sixty, six, rounds=3, clock=time.process_time)
    yield Row("Inspect a 60 m tube", ours, "a 6 m tube", peer, "ms of CPU", "at most 11 times as long")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        tubes.write_dataset(Path(folder), 0, 12)
        dataset = load_mfl(Path(folder))
        pipeline = InspectionPipeline(parse_model(pack(train_tubes(dataset, 0, QUICK), dataset, 0)))
    yield from speed(pipeline)


def accuracy(pipeline: InspectionPipeline, recipe: Recipe, folders: list[Path]) -> Iterator[str]:
    """A flaw that is missed, or not sized, counts as sized wrongly."""
    dataset = load_mfl(*folders)
    found, wall = evaluate_mfl(pipeline, dataset, recipe), dataset.wall_mm or np.nan
    if "depth" in found.sizing:
        true, said, low, high = np.array(found.sizing["depth"]).T / wall
        flaws = len(found.cracks)
        yield f"Of {flaws} depths, {np.sum(np.abs(said - true) <= 0.1) / flaws:.1%} are within 10% of wall"
        yield f"The intervals hold {np.sum((low <= true) & (true <= high)) / flaws:.1%}"
        yield f"They are {np.mean(high - low):.0%} of the wall wide; {len(found.false_calls)} false calls"
    verdicts: dict[int, Counter[str]] = {}
    for sample, image in zip(dataset.samples, found.images, strict=True):
        deepest = max((flaw.depth_mm or 0 for flaw in sample.flaws), default=-wall) / wall
        verdicts.setdefault(int(np.digitize(deepest + 1e-6, [0, 0.3, 0.4, 0.5])), Counter())[
            image.verdict
        ] += 1
    for band, name in enumerate(["No flaw", "Under 30%", "30 to 39%", "40 to 49%", "50% or more"]):
        if band in verdicts:
            yield f"{name}: {dict(verdicts[band])}"


if __name__ == "__main__":
    model, recipe, *folders = map(Path, sys.argv[1:])
    print(*accuracy(InspectionPipeline.load(model), load_recipe(recipe), folders), sep="\n")
