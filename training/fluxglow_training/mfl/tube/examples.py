"""Solved flaws as the probe would read them: on good days and bad, and with the solver a little wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from fluxglow.methods.mfl.tube.features import Measured, Pull, local_filters, measure_local, measure_ring
from fluxglow.methods.mfl.tube.search import FINEST, find_signals
from fluxglow.methods.mfl.tube.track import SPEED_ERROR
from fluxglow.methods.mfl.tube.witness import GAIN_ERROR
from fluxglow.progress import track
from fluxglow_training.mfl.tube.leakage import Leakage
from fluxglow_training.mfl.tube.library import cache_folder, solve_all
from fluxglow_training.mfl.tube.rig import Rig
from fluxglow_training.mfl.tube.shapes import Shape

BATCH = 20  # shapes to a job, and to a file in the cache
# Standard deviations and ranges, in logarithms.
LIFT_OFF_SPREAD, LIFT_OFF_STEP = 0.1, 0.02
SPEED_SPREAD = 0.12
STEP_ERRORS, GAIN_ERRORS, NOISES = (SPEED_ERROR, 0.09), (GAIN_ERROR, 0.15), (0.8, 1.7)
STEADY_SHARE = 0.35  # of pulls, in which the speed and gain are known as well as they can be
SENSOR_GAIN_ERROR = 0.004  # after the landmarks have shown each sensor's
SUPPORT_SHARE = 0.3  # of flaws, which lie at a landmark
# What the solver gets wrong, against its misfit to the labelled flaws: sizes along the tube, the height of
# the whole signal, and that of each response.
STRETCH_ERROR, HEIGHT_ERROR, RESPONSE_ERROR = 0.5, 0.6, 0.15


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


def _read(shape: Shape, field: Leakage, given: Conditions, rng: np.random.Generator) -> Measured | None:
    """None if the signal is lost in the noise."""
    rig, probe = given.rig, given.rig.probe
    pull = _pull(rng, rig)
    step = pull.step_mm * np.exp(rng.normal(0, np.hypot(pull.step_error, STRETCH_ERROR * given.misfit)))
    gain = np.exp(
        rng.normal(0, np.hypot(pull.gain_error, max(HEIGHT_ERROR * given.misfit, given.height_error)))
    )
    lift_off = rig.lift_off * np.exp(LIFT_OFF_STEP * round(rng.normal(0, LIFT_OFF_SPREAD) / LIFT_OFF_STEP))
    reach = round(field.reach / step) if shape.is_ring else local_filters(probe, pull.step_mm)[1]
    along = (np.arange(-reach, reach + 1) + rng.uniform(-0.5, 0.5)) * step
    if shape.is_ring:
        pull = replace(pull, noise=pull.noise / np.sqrt(probe.sensors))
        ring = gain * rig.counts_per_mt * field.radial(along, np.zeros(1), lift_off) + rng.normal(
            0, pull.noise, len(along)
        )
        found = find_signals(ring, pull.noise, np.array([np.abs(ring).max() / 20]), wraps=False)
        centred = (
            found and found[0].response > 0 and abs(found[0].column - reach) < max(found[0].scale, 2 * FINEST)
        )
        return measure_ring(ring[0], found[0].column, found[0].scale, pull) if centred else None
    read = gain * rig.read(field, along, rng.uniform(-0.5, probe.sensors - 0.5), lift_off)
    landmark = (
        given.landmark
        * (rng.random() < SUPPORT_SHARE)
        * np.sin(along / (1.5 * probe.unit_mm) + rng.uniform(0, 7))
    )
    read = (read + landmark) * rng.normal(1, SENSOR_GAIN_ERROR, (probe.sensors, 1))
    read += rng.normal(0, pull.noise, read.shape)
    read -= read.mean(axis=0)
    found = find_signals(read, pull.noise, np.array([np.abs(read).max() / 4]), probe.wraps)
    return measure_local(read, reach, found[0].sensor, probe, pull) if found else None


def _batch(batch: Sequence[Shape], given: Conditions, folder: Path, seed: tuple[int, int]) -> list[Example]:
    rng, examples = np.random.default_rng(seed), []
    with threadpool_limits(1):
        for shape, field in zip(batch, solve_all(batch, given.rig, given.refinement, folder), strict=True):
            for measured in filter(None, (_read(shape, field, given, rng) for _ in range(given.pulls))):
                errors = rng.normal(1, RESPONSE_ERROR * given.misfit, len(measured.responses))
                examples.append(Example(shape, replace(measured, responses=measured.responses * errors)))
    return examples


def make_examples(shapes: Sequence[Shape], given: Conditions, seed: int, task: str) -> list[Example]:
    starts = range(0, len(shapes), BATCH)
    jobs = (delayed(_batch)(shapes[at : at + BATCH], given, cache_folder(), (seed, at)) for at in starts)
    batches = Parallel(n_jobs=-1, return_as="generator")(jobs)
    return [example for batch in track(batches, task, len(starts)) for example in batch]
