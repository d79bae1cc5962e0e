"""Where half the wall can be lost in a tube that passes.

`python -m benchmarks.tube_limits MODEL RECIPE DATA/mfl-tubes OUT SEED`, with the `OUT` of `odd_tubes`.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.odd_flaws import COUNTS_PER_MT, STEEL, WALL, Outline, solved
from benchmarks.odd_tubes import ROUND_MM, SENSORS, Bench, Placed, library
from fluxglow.acceptance.recipe import load_recipe
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.mfl.tube.leakage import Leakage, solve_bore
from fluxglow_training.mfl.tube.shapes import Shape, Wall

MIDDLE_MM, LIFT_OFF_MM = 600, 0.55
BORE = Wall(WALL, ROUND_MM + 2 * math.pi * LIFT_OFF_MM, curved=True)


def _thinning(span: float) -> Leakage:
    shape = Shape("gradual", math.inf, span, WALL / 2)
    return Leakage(shape, BORE, solve_bore(shape, BORE, STEEL))


def scans(bench: Bench, out: Path, seed: int) -> Iterator[tuple[str, list[Frame]]]:
    def scan(flaws: list[Placed], by_hand: bool, skip: float = 0, ring: Leakage | None = None) -> Frame:
        places, day = bench.pull(by_hand)
        places = places[np.abs(places - MIDDLE_MM) >= skip / 2]
        field = bench.field(places, flaws)
        if ring:
            field += COUNTS_PER_MT * ring.radial(
                places - bench.rng.uniform(300, 900), np.zeros(1), LIFT_OFF_MM
            )
        return Frame(bench.tubes.scan(field, **day))

    half, rng = [flaw for flaw in library(out, seed) if flaw.depth == WALL / 2], bench.rng
    for ring, span in ((_thinning(span), span) for span in (30, 100, 600, 850, 1000, 1200, 1600)):
        yield f"Thinning over {span} mm", [scan([], n % 2 == 0, ring=ring) for n in range(20)]
    for width in (0.01, 0.02, 0.04):
        crack = solved(
            "", Outline("crack", 8, width, lambda x, y: 1 - np.abs(y) + 0 * x, (3, 24)), WALL / 2, "outer"
        )
        pulls = [scan([(crack, MIDDLE_MM, rng.uniform(0, SENSORS))], n % 2 == 0) for n in range(20)]
        yield f"A pointed crack {width} mm wide", pulls
    for at in (1, 2, 6):
        yield f"A flaw {at} mm from the end", [scan([(flaw, at, 9)], by_hand=False) for flaw in half]
    for skip, by_hand in ((8, False), (15, False), (15, True), (40, True), (80, True)):
        pulls = [scan([(flaw, MIDDLE_MM, 9)], by_hand, skip) for flaw in half]
        yield f"A flaw in a skip of {skip} mm, {'by hand' if by_hand else 'steadily'}", pulls


if __name__ == "__main__":
    model, recipe_file, data, solved_in = map(Path, sys.argv[1:5])
    pipeline, recipe, seed = InspectionPipeline.load(model), load_recipe(recipe_file), int(sys.argv[5])
    for name, frames in scans(Bench(data, seed), solved_in, seed):
        passes = sum(pipeline.inspect_frame(frame, recipe).verdict == "pass" for frame in frames)
        print(f"{name}: {passes} of {len(frames)} pass")
