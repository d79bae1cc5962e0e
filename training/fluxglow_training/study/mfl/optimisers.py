"""MFO, GWO, DPGWO and random search over subsets of features.

Each is an endless generator: it yields positions, one a row, and is sent their costs. So the caller can
step many runs together, share the fitting among them, and stop each at the same number of evaluations.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass

import numpy as np

from fluxglow_training.study.lab import Array

Subset = tuple[int, ...]
Steps = Generator[Array, Array, None]

FEWEST, MOST = 15, 21
LEADERS = 3  # alpha, beta and delta
REPRODUCTION = 0.45
DISEASE = 0.05
# The paper gives neither of these.
MATURE_AGE = 3
CROWDED = 1.25  # times the first population


@dataclass(frozen=True)
class Space:
    """A position, in [0, 1], is a priority for each feature and then one number for how many are kept.

    A wolf's steps vanish near zero, so a range with zero in its middle would stall the grey wolves.
    """

    features: int
    population: int
    iterations: int

    @property
    def evaluations(self) -> int:
        return self.population * self.iterations

    def scatter(self, rng: np.random.Generator, count: int) -> Array:
        return rng.random((count, self.features + 1))

    def subsets(self, positions: Array) -> list[Subset]:
        most = min(MOST, self.features)
        sizes = (FEWEST + positions[:, -1] * (most - FEWEST + 1)).astype(int).clip(max=most)
        orders = np.argsort(-positions[:, :-1], axis=1, kind="stable").tolist()
        return [tuple(sorted(order[:size])) for order, size in zip(orders, sizes, strict=True)]


class _Best:
    """The best few positions seen so far."""

    def __init__(self, count: int, width: int) -> None:
        self._count = count
        self.positions: Array = np.empty((0, width))
        self._costs: Array = np.empty(0)

    def offer(self, positions: Array, costs: Array) -> None:
        positions, costs = np.vstack([self.positions, positions]), np.r_[self._costs, costs]
        kept = np.argsort(costs, kind="stable")[: self._count]
        self.positions, self._costs = positions[kept], costs[kept]


def _hunt(wolves: Array, leaders: Array, elapsed: float, rng: np.random.Generator) -> Array:
    """Move each wolf to the mean of three places, one about each leader. Steps shrink as time runs out."""
    shape = (len(leaders), *wolves.shape)
    step = 2 * (1 - elapsed) * rng.uniform(-1, 1, shape)
    distance = np.abs(rng.uniform(0, 2, shape) * leaders[:, None] - wolves)
    return np.asarray((leaders[:, None] - step * distance).mean(axis=0).clip(0, 1))


def random_search(space: Space, rng: np.random.Generator) -> Steps:
    while True:
        yield space.scatter(rng, space.population)


def mfo(space: Space, rng: np.random.Generator) -> Steps:
    """Moths spiral about the best places found, of which ever fewer stay alight."""
    moths = space.scatter(rng, space.population)
    flames = _Best(len(moths), moths.shape[1])
    elapsed = 0.0
    while True:
        flames.offer(moths, (yield moths))
        elapsed += 1 / space.iterations
        alight = max(round(len(moths) - elapsed * (len(moths) - 1)), 1)
        followed = flames.positions[np.arange(len(moths)).clip(max=alight - 1)]
        turn = rng.uniform(-1 - elapsed, 1, moths.shape)
        moths = (followed + np.abs(followed - moths) * np.exp(turn) * np.cos(2 * np.pi * turn)).clip(0, 1)


def gwo(space: Space, rng: np.random.Generator) -> Steps:
    wolves = space.scatter(rng, space.population)
    leaders = _Best(LEADERS, wolves.shape[1])
    elapsed = 0.0
    while True:
        leaders.offer(wolves, (yield wolves))
        elapsed += 1 / space.iterations
        wolves = _hunt(wolves, leaders.positions, elapsed, rng)


@dataclass
class Pack:
    """DPGWO's changing population."""

    positions: Array
    lives: Array  # the iteration at which each wolf dies
    ages: Array

    def add(self, positions: Array, iteration: int, space: Space, rng: np.random.Generator) -> None:
        lives = rng.integers(iteration + 1, max(space.iterations, iteration + 1) + 1, len(positions))
        self.positions = np.vstack([self.positions, positions])
        self.lives = np.r_[self.lives, lives]
        self.ages = np.r_[self.ages, np.zeros(len(positions), dtype=int)]

    def keep(self, kept: Array) -> None:
        self.positions, self.lives, self.ages = self.positions[kept], self.lives[kept], self.ages[kept]

    def breed(self, costs: Array, leaders: Array, rng: np.random.Generator) -> Array:
        """Each of the three fittest mature wolves may have a cub: its genes and a leader's, one mutated."""
        order = np.argsort(costs, kind="stable")
        fittest = order[self.ages[order] >= MATURE_AGE][:LEADERS]
        parents = self.positions[fittest[rng.random(len(fittest)) < REPRODUCTION]]
        mates = leaders[rng.integers(len(leaders), size=len(parents))]
        cubs = np.where(rng.random(parents.shape) < 0.5, parents, mates)
        cubs[np.arange(len(cubs)), rng.integers(cubs.shape[1], size=len(cubs))] = rng.random(len(cubs))
        return cubs

    def renew(self, iteration: int, space: Space, rng: np.random.Generator) -> None:
        """Put a stranger in the place of each wolf whose life is over."""
        alive = self.lives > iteration
        self.keep(alive)
        self.add(space.scatter(rng, int((~alive).sum())), iteration, space, rng)

    def sicken(self, space: Space, rng: np.random.Generator) -> None:
        # The paper's equation 4 has the sick survive, which would kill 95% of the pack.
        if len(self.positions) > CROWDED * space.population:
            self.keep(rng.random(len(self.positions)) >= DISEASE)


def dpgwo(space: Space, rng: np.random.Generator) -> Steps:
    """GWO with life, maturity, reproduction and disease."""
    pack = Pack(np.empty((0, space.features + 1)), np.empty(0, dtype=int), np.empty(0, dtype=int))
    pack.add(space.scatter(rng, space.population), 0, space, rng)
    leaders = _Best(LEADERS, space.features + 1)
    spent = 0
    while True:
        costs = yield pack.positions
        leaders.offer(pack.positions, costs)
        # The clock counts evaluations, so a bigger pack gets no more of them than the other methods.
        spent += len(costs)
        iteration = spent // space.population
        pack.ages += 1
        cubs = pack.breed(costs, leaders.positions, rng)
        pack.positions = _hunt(pack.positions, leaders.positions, spent / space.evaluations, rng)
        pack.renew(iteration, space, rng)
        pack.sicken(space, rng)
        pack.add(cubs, iteration, space, rng)


OPTIMISERS: dict[str, Callable[[Space, np.random.Generator], Steps]] = {
    "MFO": mfo,
    "GWO": gwo,
    "DPGWO": dpgwo,
    "random": random_search,
}
