"""Judging single trees, and choosing or weighting them by the result."""

from dataclasses import dataclass

import numpy as np

from fluxglow_training.fpi.trees import Confusion
from fluxglow_training.study.lab import Array

METRICS = ("precision", "recall", "f1", "f2", "accuracy", "overall")
WEIGHT_SCALE = 2.7  # the paper's; it cancels when the weights are made to sum to 1


def tree_metrics(counts: Confusion) -> dict[str, Array]:
    """The six metrics of each tree. F2 is 5PR / (4P + R); the paper misprints the 4 as 5."""
    tp, fp, fn, tn = counts.tp, counts.fp, counts.fn, counts.tn
    metrics = {
        "precision": tp / np.maximum(tp + fp, 1),
        "recall": tp / np.maximum(tp + fn, 1),
        "f1": 2 * tp / np.maximum(2 * tp + fp + fn, 1),
        "f2": counts.f2,
        "accuracy": (tp + tn) / (tp + fp + fn + tn),
    }
    return {**metrics, "overall": np.sum(list(metrics.values()), axis=0)}


@dataclass(frozen=True)
class Threshold:
    by: str  # `rank` drops this share of the trees; `value` drops those under this share of the best score
    percent: int

    def __str__(self) -> str:
        return f"{self.by}{self.percent}"

    def kept(self, scores: Array) -> Array:
        """The indices of the trees that stay. There is always one."""
        if self.by == "rank":
            return np.sort(np.argsort(scores, kind="stable")[len(scores) * self.percent // 100 :])
        return np.flatnonzero(scores >= self.level(scores))

    def level(self, scores: Array) -> float:
        """The score that a tree must reach."""
        if self.by == "rank":
            return float(scores[self.kept(scores)].min())
        return float(scores.max() * self.percent / 100)


THRESHOLDS = tuple(Threshold(by, percent) for by in ("rank", "value") for percent in (25, 50, 75))


def weights(performance: Array, power: int) -> Array:
    """W = (P / 2.7)^n, as shares of the vote."""
    raw = (performance / WEIGHT_SCALE) ** power
    return np.asarray(raw / raw.sum()) if raw.any() else np.full(len(raw), 1 / len(raw))


@dataclass(frozen=True)
class Retrained:
    trees: Array
    attempts: int
    short: int  # places that no new tree earned, and that the best of the rejected fill


def retrain(scores: Array, size: int, threshold: Threshold) -> Retrained:
    """Replace the dropped among the first `size` trees by later ones that reach the threshold.

    The later trees are the attempts, in the order grown; how many there are is the bound.
    """
    kept = threshold.kept(scores[:size])
    wanted = size - len(kept)
    earned = size + np.flatnonzero(scores[size:] >= threshold.level(scores[:size]))[:wanted]
    trees, short = np.r_[kept, earned], wanted - len(earned)
    if not short:
        return Retrained(trees, int(earned[-1]) - size + 1 if wanted else 0, 0)
    rejected = np.setdiff1d(np.arange(len(scores)), trees)
    best = rejected[np.argsort(-scores[rejected], kind="stable")[:short]]
    return Retrained(np.r_[trees, best], len(scores) - size, short)
