"""Solved flaws as the probe would read them: on good days and bad, and with the solver a little wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from fluxglow.methods.mfl.tube.features import (
    LOPSIDED,
    Measured,
    Pull,
    local_filters,
    measure_local,
    measure_ring,
)
from fluxglow.methods.mfl.tube.search import find_signals
from fluxglow.methods.mfl.tube.track import SPEED_ERROR
from fluxglow.methods.mfl.tube.witness import GAIN_ERROR
from fluxglow.progress import track
from fluxglow_training.mfl.tube.leakage import Leakage
from fluxglow_training.mfl.tube.library import cache_folder, solve_all
from fluxglow_training.mfl.tube.rig import Rig
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.mfl.tube.solver import Floats

FOUND = 0.9  # of the pulls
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


@dataclass(frozen=True)
class Example:
    shape: Shape
    measured: Measured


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


def _local(
    field: Leakage,
    step: float,
    height: float,
    lift_off: float,
    given: Conditions,
    pull: Pull,
    rng: np.random.Generator,
) -> Measured | None:
    probe, reach = given.rig.probe, local_filters(given.rig.probe, pull.step_mm)[1]
    along = (np.arange(-reach, reach + 1) + rng.uniform(-0.5, 0.5)) * step
    read = height * given.rig.read(field, along, rng.uniform(-0.5, probe.sensors - 0.5), lift_off)
    if rng.random() < SUPPORT_SHARE:
        read += given.landmark * np.sin(along / (1.5 * probe.unit_mm) + rng.uniform(0, 2 * np.pi))
    read *= rng.normal(1, SENSOR_GAIN_ERROR, (probe.sensors, 1))
    read += rng.normal(0, pull.noise, read.shape)
    read -= read.mean(axis=0)
    found = find_signals(read, pull.noise, np.maximum(given.least, np.abs(read).max() / 4), probe.wraps)
    return measure_local(read, reach, found[0].sensor, probe, pull) if found else None


def _read(shape: Shape, field: Leakage, given: Conditions, rng: np.random.Generator) -> Measured | None:
    """On one pull, whose true step and gain are not quite those believed. None if it is not found."""
    pull = _pull(rng, given.rig)
    step = pull.step_mm * np.exp(rng.normal(0, np.hypot(pull.step_error, STRETCH_ERROR * given.misfit)))
    own_error = given.height_error * np.hypot(1, shape.width / (LONG * given.rig.probe.unit_mm))
    height = np.exp(rng.normal(0, np.hypot(pull.gain_error, max(HEIGHT_ERROR * given.misfit, own_error))))
    lift_off = given.rig.lift_off * np.exp(
        LIFT_OFF_STEP * round(rng.normal(0, LIFT_OFF_SPREAD) / LIFT_OFF_STEP)
    )
    if measured := (_ring if shape.is_ring else _local)(field, step, height, lift_off, given, pull, rng):
        spread = max(RESPONSE_ERROR * given.misfit, OWN_SHARE * own_error)
        errors = rng.normal(1, spread, len(measured.responses))
        return replace(measured, responses=measured.responses * errors)
    return None


def _batch(
    batch: Sequence[Shape], given: Conditions, folder: Path, seed: tuple[int, int]
) -> list[list[Measured]]:
    rng = np.random.default_rng(seed)
    with threadpool_limits(1):
        return [
            list(filter(None, (_read(shape, field, given, rng) for _ in range(given.pulls))))
            for shape, field in zip(batch, solve_all(batch, given.rig, given.refinement, folder), strict=True)
        ]


def make_examples(
    shapes: Sequence[Shape], given: Conditions, seed: int, task: str
) -> tuple[list[Example], list[Shape]]:
    """With the shapes that were often not found.

    A signal that is found at an edge of its flaw is left out: a station would call it lopsided.
    """
    starts = range(0, len(shapes), BATCH)
    jobs = (delayed(_batch)(shapes[at : at + BATCH], given, cache_folder(), (seed, at)) for at in starts)
    batches = track(Parallel(n_jobs=-1, return_as="generator")(jobs), task, len(starts))
    read = list(zip(shapes, (pulls for batch in batches for pulls in batch), strict=True))
    examples = [Example(shape, each) for shape, pulls in read for each in pulls if each.lopsided < LOPSIDED]
    return examples, [shape for shape, pulls in read if len(pulls) < FOUND * given.pulls]
