"""Every forest that the study compares, as a choice among one rotation's trees."""

from dataclasses import dataclass

import numpy as np

from fluxglow_training.study.fpi.merit import METRICS, THRESHOLDS, retrain, weights
from fluxglow_training.study.lab import Array

POWERS = (1, 2, 3, 4, 8, 16)  # the paper does not say which n it tried
FULL = "full"
SPLIT_LEARNERS = "split-learners"
HALF = "control-half"  # half of the trees, taken blindly
RESEEDED = "control-reseeded"  # as many other trees
# What stands for each of the paper's three modifications.
REDUCED, WEIGHTED, RETRAINED = "reduced-f2-rank50", "weighted-n4", "retrained-f2-rank50"


@dataclass(frozen=True)
class Committee:
    trees: Array  # indices: the full forest comes first, then the attempts at better trees
    weights: Array | None = None
    attempts: int = 0
    short: int = 0  # trees under the threshold, kept because the attempts ran out


def committees(metrics: dict[str, Array], size: int) -> dict[str, Committee]:
    """By name, every variant that is made of ordinary trees."""
    full = np.arange(size)
    made = {FULL: Committee(full), HALF: Committee(full[: size // 2]), RESEEDED: Committee(size + full)}
    for power in POWERS:
        made[f"weighted-n{power}"] = Committee(full, weights(metrics["overall"][:size], power))
    for metric in METRICS:
        for threshold in THRESHOLDS:
            made[f"reduced-{metric}-{threshold}"] = Committee(threshold.kept(metrics[metric][:size]))
            again = retrain(metrics[metric], size, threshold)
            made[f"retrained-{metric}-{threshold}"] = Committee(
                again.trees, None, again.attempts, again.short
            )
    return made


NAMES = (*committees(dict.fromkeys(METRICS, np.ones(2)), 1), SPLIT_LEARNERS)
