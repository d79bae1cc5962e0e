"""One turn of the A/B/C/D rotation: two groups grow the trees, one judges them, and one tests the forests."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import Confusion, Tree, confusion, grow_trees, votes
from fluxglow_training.study.fpi.learners import Derived, draw_learners
from fluxglow_training.study.fpi.merit import tree_metrics
from fluxglow_training.study.fpi.variants import SPLIT_LEARNERS, Committee, committees
from fluxglow_training.study.lab import Array, Lab

GROUPS = "ABCD"
BLOCK = 10  # trees to a job


@dataclass(frozen=True)
class RotationPlan:
    """Both are multiples of `BLOCK`, and there are at least as many attempts as trees."""

    trees: int
    attempts: int  # the bound on new trees, for a retrained forest


PAPER = RotationPlan(trees=100, attempts=400)
QUICK = RotationPlan(trees=20, attempts=40)


def roles(turn: int) -> tuple[list[int], int, int]:
    """The groups that grow, judge and test. The paper's third turn tests on D, where it grew; ours on B."""
    first, second, judging, testing = ((turn + step) % len(GROUPS) for step in range(len(GROUPS)))
    return [first, second], judging, testing


@dataclass(frozen=True)
class Nursery:
    """Grows any block of trees again at will, so that trees need never be stored."""

    features: Array
    labels: Array
    seed: tuple[int, int]

    def grow(self, block: int) -> list[Tree]:
        seed = int(np.random.default_rng([*self.seed, block]).integers(2**31))
        return grow_trees(self.features, self.labels, BLOCK, seed)

    def extended(self, derived: Derived) -> "Nursery":
        return Nursery(derived.extend(self.features), self.labels, self.seed)


def _judged_votes(nursery: Nursery, judging: Array, labels: Array, testing: Array, block: int) -> Array:
    """For each tree, its four confusion counts on the judging regions, then its votes on the test regions."""
    trees = nursery.grow(block)
    counts = confusion(trees, judging, labels)
    return np.column_stack([counts.tp, counts.fp, counts.fn, counts.tn, votes(trees, testing)]).astype("f4")


def _votes(nursery: Nursery, testing: Array, block: int) -> Array:
    return votes(nursery.grow(block), testing).astype("f4")


@dataclass(frozen=True)
class Rotation:
    nursery: Nursery
    derived: Derived
    metrics: dict[str, Array]  # of every tree, the attempts included
    committees: dict[str, Committee]
    tested: Array  # which rows of the table
    scores: dict[str, Array]  # of those rows, by each variant


def run_rotation(
    lab: Lab, table: RegionTable, groups: list[set[str]], turn: int, plan: RotationPlan, seed: int
) -> Rotation:
    growers, judge, tester = roles(turn)
    growing = table.of(set().union(*(groups[group] for group in growers)))
    judging, testing = table.of(groups[judge]), table.of(groups[tester]).features
    nursery = Nursery(growing.features, growing.label, (seed, turn))

    work = partial(_judged_votes, nursery, judging.features, judging.label, testing)
    blocks = range((plan.trees + plan.attempts) // BLOCK)
    grown = np.vstack(lab.map(work, blocks, f"Rotation {turn + 1}: trees, in tens"))
    metrics = tree_metrics(Confusion(*grown[:, :4].T.astype(float)))
    made = committees(metrics, plan.trees)
    scores = {name: _mean_vote(grown[each.trees, 4:], each.weights) for name, each in made.items()}

    derived = draw_learners(growing.features, growing.label, np.random.default_rng([seed, turn]))
    work = partial(_votes, nursery.extended(derived), derived.extend(testing))
    grown = np.vstack(lab.map(work, range(plan.trees // BLOCK), f"Rotation {turn + 1}: split learners"))
    scores[SPLIT_LEARNERS] = _mean_vote(grown, None)
    return Rotation(nursery, derived, metrics, made, np.isin(table.specimen, list(groups[tester])), scores)


def _mean_vote(tree_votes: Array, weights: Array | None) -> Array:
    return np.asarray(np.average(tree_votes.astype(float), axis=0, weights=weights))
