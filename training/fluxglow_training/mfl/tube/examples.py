"""Solved flaws as the probe would read them: on good days and bad, and with the solver a little wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from fluxglow.methods.mfl.tube.calibration import GAIN_ERROR
from fluxglow.methods.mfl.tube.features import (
    LOCAL_SCALES,
    LOPSIDED,
    SINGLES,
    Measured,
    Pull,
    local_filters,
    measure_local,
    measure_ring,
    offsets_round,
)
from fluxglow.methods.mfl.tube.search import find_signals
from fluxglow.methods.mfl.tube.track import SPEED_ERROR
from fluxglow.runtime.progress import track
from fluxglow_training.mfl.tube.leakage import Leakage
from fluxglow_training.mfl.tube.library import TIGHT, cache_folder, solve_all
from fluxglow_training.mfl.tube.rig import Rig
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.mfl.tube.solver import Floats

Solved = Sequence[tuple[Shape, Leakage]]

FOUND = 0.88  # of the pulls in which the probe is not lifted
BATCH = 20  # shapes to a job, and to a file in the cache
# Standard deviations and ranges, in logarithms.
LIFT_OFF_SPREAD, LIFT_OFF_STEP = 0.1, 0.02
SPEED_SPREAD = 0.12
STEP_ERRORS, GAIN_ERRORS, NOISES = (SPEED_ERROR, 0.09), (GAIN_ERROR, 0.15), (0.8, 1.7)
STEADY_SHARE = 0.35  # of pulls, in which the speed and gain are known as well as they can be
SENSOR_GAIN_ERROR = 0.004  # after the landmarks have shown each sensor's
LONG = 250  # walls: past this, thinning's signal depends ever more on what lies round the tube
SUPPORT_SHARE = 0.3  # of flaws, which lie at a landmark
# What the solver gets wrong, against its misfit to the labelled flaws: sizes along the tube, the height of
# the whole signal, and that of each response.
STRETCH_ERROR, HEIGHT_ERROR, RESPONSE_ERROR = 0.5, 0.6, 0.15
# Of a ring's error in height, in each response. With less, the sizer tells the side of long thinning, and so
# its depth, from differences of shape that no solver gets right.
OWN_SHARE = 0.35
# What else it gets wrong varies smoothly from filter to filter and round the tube. These are the standard
# deviations of a tilt over the filters' scales, of one over the sensors, and of their product.
TILTS = (0.4, 0.5, 0.75)
# Of the pulls, the share in which a deposit lifts the probe, and by how many walls.
LIFTED_SHARE, LIFTS = 0.09, np.arange(0.05, 0.85, 0.05)
TIGHT_LIFTED_SHARE = 0.4  # for tight cracks, which are few, and look like shallow pits only when lifted
# And the share in which a local flaw is not alone and square to the tube: a crack runs at a slant, or
# shallower flaws lie within so many walls of it.
IRREGULAR_SHARE, MOST_SLANT_DEG, MOST_NEIGHBOURS, NEIGHBOUR_WALLS = 0.15, 60, 3, 2.0
HIDDEN_KEPT = 0.15  # of those that do not look lopsided: with all of them, few shallow flaws could pass


@dataclass(frozen=True)
class Example:
    shape: Shape
    measured: Measured
    lift: float = 0.0  # in walls, beyond the usual lift-off
    irregular: bool = False
    usable: bool = True  # to learn from

    @property
    def plain(self) -> bool:
        return not (self.lift or self.irregular)


@dataclass(frozen=True)
class Conditions:
    rig: Rig
    misfit: float
    height_error: float  # of the whole signal, where that is known to be more than the misfit says
    landmark: float  # the height of the tallest sheet or support
    least: Floats  # the thresholds of the search
    pulls: int  # of each shape
    refinement: float


def _pull(rng: np.random.Generator, rig: Rig) -> Pull:
    steady = rng.random() < STEADY_SHARE
    step_error, gain_error, noise = (
        np.exp(rng.uniform(*np.log(each))) for each in (STEP_ERRORS, GAIN_ERRORS, NOISES)
    )
    if steady:
        step_error, gain_error = STEP_ERRORS[0] * rng.uniform(1, 1.5), GAIN_ERRORS[0] * rng.uniform(1, 1.5)
    step = rig.probe.mm_per_column * np.exp(rng.normal(0, SPEED_SPREAD))
    return Pull(step, step_error, 1.0, gain_error, noise * rig.probe.noise)


def _ring(
    field: Leakage,
    step: float,
    height: float,
    lift_off: float,
    given: Conditions,
    pull: Pull,
    rng: np.random.Generator,
) -> Measured | None:
    reach, pull = (
        round(field.reach / step),
        replace(pull, noise=pull.noise / np.sqrt(given.rig.probe.sensors)),
    )
    along = (np.arange(-reach, reach + 1) + rng.uniform(-0.5, 0.5)) * step
    ring = height * given.rig.counts_per_mt * field.radial(along, np.zeros(1), lift_off)
    ring += rng.normal(0, pull.noise, len(along))
    found = find_signals(ring, pull.noise, np.maximum(given.least, np.abs(ring).max() / 20), wraps=False)
    if not found:
        return None
    measured = measure_ring(ring[0], found[0].column, found[0].scale, pull)
    return measured if abs(measured.column - reach) < found[0].scale else replace(measured, lopsided=1.0)


def _irregular(
    shape: Shape, field: Leakage, others: Solved, rig: Rig, rng: np.random.Generator
) -> Callable[[Floats, float, float], Floats]:
    """Like `Rig.read`. A slant shears the field, and neighbours add theirs; both are approximations."""
    wall, pitch = rig.probe.unit_mm, rig.probe.mm_per_sensor
    slant = np.tan(np.radians(rng.uniform(-1, 1) * MOST_SLANT_DEG)) * (shape.length > 3 * shape.width)
    shallower = [each for other, each in others if other.depth < shape.depth and other.side == shape.side]
    count = 0 if slant else min(rng.integers(1, MOST_NEIGHBOURS + 1), len(shallower))
    neighbours = [
        (shallower[at], *rng.uniform(-1, 1, 2) * NEIGHBOUR_WALLS * wall)
        for at in rng.permutation(len(shallower))[:count]
    ]

    def read(along: Floats, sensor: float, lift_off: float) -> Floats:
        rows = rig.read(field, along, sensor, lift_off)
        shifts = slant * np.clip(
            offsets_round(sensor, rig.probe) * pitch, -shape.length / 2, shape.length / 2
        )
        rows = np.array(
            [np.interp(along - shift, along, row) for shift, row in zip(shifts, rows, strict=True)]
        )
        return rows + sum(
            rig.read(each, along - x, sensor + y / pitch, lift_off) for each, x, y in neighbours
        )

    return read


def _local(
    source: Callable[[Floats, float, float], Floats],
    step: float,
    height: float,
    lift_off: float,
    given: Conditions,
    pull: Pull,
    rng: np.random.Generator,
) -> Measured | None:
    probe, reach = given.rig.probe, local_filters(given.rig.probe, pull.step_mm)[1]
    along = (np.arange(-reach, reach + 1) + rng.uniform(-0.5, 0.5)) * step
    read = height * source(along, rng.uniform(-0.5, probe.sensors - 0.5), lift_off)
    if rng.random() < SUPPORT_SHARE:
        read += given.landmark * np.sin(along / (1.5 * probe.unit_mm) + rng.uniform(0, 2 * np.pi))
    read *= rng.normal(1, SENSOR_GAIN_ERROR, (probe.sensors, 1))
    read += rng.normal(0, pull.noise, read.shape)
    read -= read.mean(axis=0)
    found = find_signals(read, pull.noise, np.maximum(given.least, np.abs(read).max() / 4), probe.wraps)
    return measure_local(read, found[0].column, found[0].sensor, probe, pull) if found else None


def _tilts(responses: int, misfit: float, rng: np.random.Generator) -> Floats:
    """A factor on each response of a local flaw."""
    scale, away = np.linspace(-1, 1, len(LOCAL_SCALES)), np.abs(SINGLES) / 3
    pools = responses // len(scale) - len(SINGLES)
    near, far = np.r_[away, np.ones(pools)][:, None], np.r_[0 * away, np.linspace(0.3, 1, pools)][:, None]
    terms = [(scale, scale**2 - 0.4), (near, 2 * far), (scale * near, scale * far)]
    logs = sum(
        rng.normal(0, tilt * misfit) * each for tilt, pair in zip(TILTS, terms, strict=True) for each in pair
    )
    return np.exp(logs).ravel()


def _lifted_share(shape: Shape, rig: Rig) -> float:
    return TIGHT_LIFTED_SHARE if shape.width < TIGHT[1] * rig.probe.unit_mm else LIFTED_SHARE


def _read(
    shape: Shape, field: Leakage, others: Solved, given: Conditions, rng: np.random.Generator
) -> Example | None:
    """On one pull, whose true step and gain are not quite those believed. None if it is not found."""
    pull = _pull(rng, given.rig)
    step = pull.step_mm * np.exp(rng.normal(0, np.hypot(pull.step_error, STRETCH_ERROR * given.misfit)))
    own_error = given.height_error * np.hypot(1, shape.width / (LONG * given.rig.probe.unit_mm))
    height = np.exp(rng.normal(0, np.hypot(pull.gain_error, max(HEIGHT_ERROR * given.misfit, own_error))))
    lift_off = given.rig.lift_off * np.exp(
        LIFT_OFF_STEP * round(rng.normal(0, LIFT_OFF_SPREAD) / LIFT_OFF_STEP)
    )
    room = max(field.wall.radius / 2 - lift_off, 0) / given.rig.probe.unit_mm  # in a narrow bore
    lift = min(rng.choice(LIFTS), room) if rng.random() < _lifted_share(shape, given.rig) else 0.0
    lift_off += lift * given.rig.probe.unit_mm
    irregular = not shape.is_ring and rng.random() < IRREGULAR_SHARE
    if shape.is_ring:
        measured = _ring(field, step, height, lift_off, given, pull, rng)
    else:
        source = (
            _irregular(shape, field, others, given.rig, rng) if irregular else partial(given.rig.read, field)
        )
        measured = _local(source, step, height, lift_off, given, pull, rng)
    if not measured:
        return None
    # A lone flaw's signal is lopsided only if it was found at an edge of the flaw, and tells nothing then.
    lopsided = measured.lopsided >= LOPSIDED
    usable = not lopsided if not irregular else lopsided or rng.random() < HIDDEN_KEPT
    errors = rng.normal(1, max(RESPONSE_ERROR * given.misfit, OWN_SHARE * own_error), len(measured.responses))
    errors *= 1 if shape.is_ring else _tilts(len(errors), given.misfit, rng)
    return Example(shape, replace(measured, responses=measured.responses * errors), lift, irregular, usable)


def _batch(
    batch: Sequence[Shape], given: Conditions, folder: Path, seed: tuple[int, int]
) -> list[list[Example]]:
    """Each pull has random numbers of its own, so that a last digit which changes one changes no other."""
    with threadpool_limits(1):
        solved = list(zip(batch, solve_all(batch, given.rig, given.refinement, folder), strict=True))
        return [
            [
                example
                for pull in range(given.pulls)
                if (example := _read(*each, solved, given, np.random.default_rng([*seed, number, pull])))
            ]
            for number, each in enumerate(solved)
        ]


def make_examples(
    shapes: Sequence[Shape], given: Conditions, seed: int, task: str
) -> tuple[list[Example], list[Shape]]:
    """With the shapes that were often not found."""
    starts = range(0, len(shapes), BATCH)
    jobs = (delayed(_batch)(shapes[at : at + BATCH], given, cache_folder(), (seed, at)) for at in starts)
    batches = track(Parallel(n_jobs=-1, return_as="generator")(jobs), task, len(starts))
    read = list(zip(shapes, (pulls for batch in batches for pulls in batch), strict=True))
    examples = [each for _, pulls in read for each in pulls if each.usable]
    fewest = {shape: FOUND * given.pulls * (1 - _lifted_share(shape, given.rig)) for shape in shapes}
    return examples, [shape for shape, pulls in read if len(pulls) < fewest[shape]]
