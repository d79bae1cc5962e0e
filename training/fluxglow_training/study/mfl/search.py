"""Stepping many optimiser runs together, so that they share the cores and every subset's score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fluxglow.runtime.progress import track
from fluxglow_training.study.lab import Array, Lab
from fluxglow_training.study.mfl.decision import RMSE_INNER
from fluxglow_training.study.mfl.optimisers import OPTIMISERS, Space, Subset

BATCH = 250  # a subset takes milliseconds or less, so they travel together


@dataclass
class SearchRun:
    """Every evaluation of one run, in order."""

    optimiser: str
    number: int
    subsets: list[Subset] = field(default_factory=list)
    responses: list[Array] = field(default_factory=list)

    @property
    def costs(self) -> Array:
        return np.array(self.responses)[:, RMSE_INNER]

    @property
    def best(self) -> int:
        return int(self.costs.argmin())


class _Stepper:
    def __init__(self, run: SearchRun, space: Space, seed: int) -> None:
        self._run, self._space = run, space
        # Runs of one number start from one population, whichever the optimiser: the rank tests pair them.
        self._steps = OPTIMISERS[run.optimiser](space, np.random.default_rng([seed, run.number]))
        self.asked = space.subsets(next(self._steps))

    def answer(self, known: dict[Subset, Array]) -> None:
        responses = [known[subset] for subset in self.asked]
        self._run.subsets += self.asked
        self._run.responses += responses
        left = self._space.evaluations - len(self._run.subsets)
        costs = np.array(responses)[:, RMSE_INNER]
        self.asked = self._space.subsets(self._steps.send(costs))[:left] if left else []


def search(
    lab: Lab,
    score: Callable[[Subset], Array],
    space: Space,
    wanted: Sequence[tuple[str, int]],
    seed: int,
    task: str = "",
) -> list[SearchRun]:
    """Make the `wanted` runs, each an optimiser and a number, with `space.evaluations` evaluations each."""
    runs = [SearchRun(*each) for each in wanted]
    steppers = [_Stepper(run, space, seed) for run in runs]
    known: dict[Subset, Array] = {}
    iterations = range(1, space.iterations + 1)
    for iteration in track(iterations, task) if task else iterations:
        # A pack that disease has thinned takes more than one step to spend an iteration's evaluations.
        while due := [
            stepper
            for stepper, run in zip(steppers, runs, strict=True)
            if len(run.subsets) < iteration * space.population
        ]:
            new = sorted({subset for stepper in due for subset in stepper.asked} - known.keys())
            known.update(zip(new, lab.map(score, new, batch=BATCH), strict=True))
            for stepper in due:
                stepper.answer(known)
    return runs
