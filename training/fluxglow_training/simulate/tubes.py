"""Simulated scans of whole tubes, from this project's own field solver.

The fields of flaws and landmarks are solved one at a time and added. The probe's speed moves the readings
and does not change the field, a weak magnet only scales it, and the noise is white.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.imaging.picture import png
from fluxglow.methods.mfl.tube.settings import Probe
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import track
from fluxglow_training.mfl.tube.leakage import Leakage
from fluxglow_training.mfl.tube.library import cache_folder, solve_all
from fluxglow_training.mfl.tube.rig import Rig
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.mfl.tube.solver import Floats, Steel

DEFAULT_COUNT = 24
TUBES_IN_A_ROW = 6
SENSORS, MM_PER_SENSOR, MM_PER_PX, WALL_MM = 32, 1.3, 0.25, 2.3
LENGTH_MM, LANDMARKS_MM = 1500, (100, 550, 1000, 1400)
ZERO, OFFSET_COUNTS, NOISE_COUNTS, SENSOR_GAIN_ERROR = 32768, 17.0, 33.0, 0.01
LIFT_OFF_ERROR = 0.06  # a share
REFINEMENT = 0.75
CLEAR_MM = 140  # of the ends, and of one another: where flaws are put
RIG = Rig(
    Probe(
        sensors=SENSORS,
        wraps=True,
        mm_per_column=MM_PER_PX,
        mm_per_sensor=MM_PER_SENSOR,
        wall_mm=WALL_MM,
        polarity=1,
        start_sign=-1,
        end_height=ZERO,
        noise=NOISE_COUNTS,
    ),
    Steel(applied=19.0, knee=1.0),
    curved=True,
    lift_off=0.6,
    counts_per_mt=160.0,
)

Kind = Literal["crack", "pit", "thinning", "sheet", "support", "weld"]
SHEET = Shape("slot", math.inf, 40, -12, gap=0.1)
SUPPORT = Shape("slot", math.inf, 12, -8, gap=0.3)
WELD = Shape("bead", math.inf, 7, -0.8)
_GAP = Shape("slot", math.inf, 50, WALL_MM)  # between two tubes, so that each side of it is a tube's end


@dataclass(frozen=True)
class Feature:
    kind: Kind
    shape: Shape
    position_mm: float
    sensor: float = 0.0


@dataclass(frozen=True)
class Day:
    """How a pull differs from the usual. Each is a factor, but `wander`, which is a share of the speed."""

    speed: float = 1.0
    wander: float = 0.0
    gain: float = 1.0
    magnet: float = 1.0


USUAL_DAY = Day()


@cache
def _field(shape: Shape) -> Leakage:
    return solve_all([shape], RIG, 1.0 if shape.is_ring else REFINEMENT, cache_folder())[0]


def landmarks(places: Sequence[float] = LANDMARKS_MM) -> list[Feature]:
    """A sheet at the first and last of `places`, and supports between."""
    return [
        Feature("support", SUPPORT, at) if places[0] < at < places[-1] else Feature("sheet", SHEET, at)
        for at in places
    ]


def pull(rng: np.random.Generator, day: Day = USUAL_DAY, length_mm: float = LENGTH_MM) -> Floats:
    """Where the probe is at each column."""
    before, after = rng.uniform(20, 40, 2)
    columns = np.arange((length_mm + 80) / (MM_PER_PX * day.speed * (1 - day.wander)))
    sway = np.mean(
        [np.cos(2 * np.pi * (columns / rng.uniform(1200, 4000) + rng.random())) for _ in range(3)], axis=0
    )
    places = np.cumsum(MM_PER_PX * day.speed * (1 + day.wander * sway)) - before
    return np.asarray(places[places < length_mm + after])


def render(
    rng: np.random.Generator,
    features: Sequence[Feature],
    places: Floats,
    day: Day = USUAL_DAY,
    length_mm: float = LENGTH_MM,
) -> NDArray[np.uint16]:
    """One scan, with its own lift-off, sensor gains, sensor offsets and noise."""
    lift_off = round(RIG.lift_off * rng.normal(1, LIFT_OFF_ERROR), 2)
    edge = _GAP.width / 2
    ends = [
        RIG.read(_field(_GAP), np.maximum(inside + edge, 0), 0, lift_off)
        for inside in (places, length_mm - places)
    ]
    field = ends[0] - ends[1]
    for feature in features:
        field += RIG.read(_field(feature.shape), places - feature.position_mm, feature.sensor, lift_off)
    field *= day.magnet * rng.normal(1, SENSOR_GAIN_ERROR, (SENSORS, 1))
    field += rng.normal(0, OFFSET_COUNTS, (SENSORS, 1)) + rng.normal(0, NOISE_COUNTS, field.shape)
    return np.clip(np.round(ZERO + day.gain * field), 0, 2 * ZERO - 1).astype(np.uint16)


def random_flaw(rng: np.random.Generator, position_mm: float) -> Feature:
    kinds: list[Kind] = ["crack", "pit", "thinning"]
    kind, depth = kinds[rng.choice(3, p=(0.45, 0.45, 0.1))], rng.uniform(0.15, 0.8) * WALL_MM
    if kind == "crack":
        floor, length, width = (
            rng.choice(["slot", "thumbnail"]),
            rng.uniform(2, 10),
            np.exp(rng.uniform(-2.8, 0)),
        )
    elif kind == "pit":
        floor, length = rng.choice(["flat pit", "round pit", "dish"]), rng.uniform(1.5, 8)
        width = length * rng.uniform(0.85, 1.2)
    else:
        floor, length, width = "gradual", math.inf, rng.uniform(25, 120)
    length, width, depth = (round(float(size), 2) for size in (length, width, depth))
    shape = Shape(str(floor), length, width, depth, "inner" if rng.random() < 0.3 else "outer")
    return Feature(kind, shape, round(position_mm, 1), round(rng.uniform(0, SENSORS - 1), 1))


def _random_tube(rng: np.random.Generator) -> list[Feature]:
    """Up to three flaws, of which one may lie at a support. One tube in five has a weld."""
    free = np.arange(LANDMARKS_MM[0] + CLEAR_MM, LANDMARKS_MM[-1] - CLEAR_MM, 2 * CLEAR_MM) + rng.uniform(
        0, 30
    )
    spots = [
        rng.choice(LANDMARKS_MM[1:-1]) + rng.uniform(-8, 8) if rng.random() < 1 / 3 else None,
        *rng.permutation(free),
    ]
    places: list[float] = []
    for spot in (float(spot) for spot in spots if spot):
        if all(abs(spot - place) > CLEAR_MM for place in places):
            places.append(spot)
    count = rng.choice(4, p=(0.3, 0.3, 0.2, 0.2))
    welds = [at for at in places[count:] if np.abs(np.subtract(LANDMARKS_MM, at)).min() > CLEAR_MM / 2][
        : rng.random() < 0.2
    ]
    return [random_flaw(rng, at) for at in places[:count]] + [
        Feature("weld", WELD, round(at, 1)) for at in welds
    ]


def label_row(name: str, specimen: str, feature: Feature, places: Floats) -> str:
    shape, column = feature.shape, np.abs(places - feature.position_mm).argmin()
    described = ",,,,"
    if shape.depth > 0:
        sensor, length = ("", "") if shape.is_ring else (feature.sensor, shape.length)
        described = f"{sensor},{length},{shape.width},{shape.depth},{shape.side}"
    return f"{name}.png,{specimen},{feature.kind},{column},{described},{feature.position_mm}"


LABELS_HEADER = "image,specimen,kind,x_px,y_px,length_mm,width_mm,depth_mm,side,position_mm"
FACTS = f"mm_per_px = {MM_PER_PX}\nmm_per_sensor = {MM_PER_SENSOR}\nwall_mm = {WALL_MM}\nsimulated = true\n"
RECIPE = (
    'part_number = "HX-SIMULATED"\n\n[limits]\ndepth_percent = 40\n\n'
    f"[tube]\nlength_mm = {LENGTH_MM}\nlandmarks_mm = {list(LANDMARKS_MM)}\n"
)


def write_dataset(out: Path, seed: int, count: int = DEFAULT_COUNT) -> None:
    """A bundle of tubes, named by row and column, with its labels and a recipe."""
    out.mkdir(parents=True, exist_ok=True)
    lines = [LABELS_HEADER]
    for index in track(range(count), "Simulating tubes"):
        rng = np.random.default_rng([seed, index])
        name = f"R{index // TUBES_IN_A_ROW + 1:02}C{index % TUBES_IN_A_ROW + 1:02}"
        features, places = [*_random_tube(rng), *landmarks()], pull(rng)
        (out / f"{name}.png").write_bytes(png(render(rng, features, places)))
        lines += [label_row(name, f"seed{seed}-{name}", feature, places) for feature in features]
    write_atomic(out / "dataset.toml", FACTS.encode())
    write_atomic(out / "recipe.toml", RECIPE.encode())
    write_atomic(out / "labels.csv", "\n".join([*lines, ""]).encode())
