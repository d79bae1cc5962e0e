"""Each variant against the full forest, over all four rotations."""

from dataclasses import dataclass

import numpy as np

from fluxglow_training.fpi.froc import Scores, scores_of
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.study.fpi.rotation import Rotation
from fluxglow_training.study.fpi.variants import FULL, NAMES
from fluxglow_training.study.lab import Array
from fluxglow_training.study.noise import Difference, paired_difference

PAPER_RATE = 0.42  # false calls an image at which the paper's forest finds 76%
RATES = (0.125, 0.25, 0.5, 1, 2, 4)  # the FROC score is the mean percentage of cracks found at these
TIE = 1e-6  # scores this close are one score


def froc_score(table: RegionTable, scores: Scores, weights: Array) -> Array:
    """The score for each row of `weights`, which says how many times each image counts."""
    images = len(table.frames)
    levels, level_of_crack = np.unique(scores.cracks, return_inverse=True)
    # For each image and each crack's score, the false calls that a threshold there would let through.
    calls = np.zeros((images, len(levels) + 1))
    reached = np.searchsorted(levels, scores.false_calls + TIE, side="right")
    np.add.at(calls, (table.image[~table.label], reached), 1)
    calls = calls[:, :0:-1].cumsum(axis=1)[:, ::-1]
    rates = (weights @ calls / weights.sum(axis=1, keepdims=True))[:, level_of_crack]
    found = np.mean([rates <= rate for rate in RATES], axis=0) * (scores.cracks > 0)
    counted = weights[:, np.repeat(np.arange(images), [frame.cracks for frame in table.frames])]
    return np.asarray(100 * (counted * found).sum(axis=1) / np.maximum(counted.sum(axis=1), 1))


@dataclass(frozen=True)
class StudyOutcome:
    pooled: Scores  # each image by the rotation that tests it
    turns: list[Scores]
    score: float
    gain: Difference  # over the full forest's score


def gain(table: RegionTable, scores: Scores, others: Scores, seed: int) -> Difference:
    specimens = np.array([frame.sample.specimen for frame in table.frames])
    return paired_difference(
        specimens,
        lambda weights: froc_score(table, scores, weights) - froc_score(table, others, weights),
        seed,
    )


def tested_scores(table: RegionTable, rotations: list[Rotation], name: str) -> Array:
    """Each region's score in the rotation that tests it."""
    scores = np.zeros(len(table.features))
    for rotation in rotations:
        scores[rotation.tested] = rotation.scores[name]
    return scores


def compare(
    table: RegionTable, tests: list[RegionTable], rotations: list[Rotation], seed: int
) -> dict[str, StudyOutcome]:
    """`tests` has the part of `table` that each rotation tests on."""
    full, outcomes = scores_of(table, tested_scores(table, rotations, FULL)), {}
    for name in NAMES:
        pooled = scores_of(table, tested_scores(table, rotations, name))
        turns = [scores_of(test, each.scores[name]) for test, each in zip(tests, rotations, strict=True)]
        score = float(froc_score(table, pooled, np.ones((1, len(table.frames))))[0])
        outcomes[name] = StudyOutcome(pooled, turns, score, gain(table, pooled, full, seed))
    return outcomes
