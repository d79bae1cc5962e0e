"""Cracks found against false calls, as the threshold falls."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score

from fluxglow.methods.fpi.regions import Floats, Ints
from fluxglow_training.fpi.table import RegionTable


@dataclass(frozen=True)
class Scores:
    """How a model scored a set of images. A score of 0 is never a call."""

    cracks: Floats  # the best on each crack; 0 if no candidate lay on it
    false_calls: Floats  # of each candidate that is no call on a crack
    images: Floats  # the best in each image
    cracked: np.typing.NDArray[np.bool_]  # for each image

    def froc(self) -> list[tuple[float, float, float]]:
        """False calls an image, share of cracks found, and threshold: a point for each crack's score."""
        levels = np.unique(self.cracks[self.cracks > 0])[::-1]
        return [(self.false_rate(t), float(np.mean(self.cracks >= t)), float(t)) for t in levels]

    def false_rate(self, threshold: float) -> float:
        return float(np.count_nonzero(self.false_calls >= threshold) / len(self.images))

    def threshold_at(self, false_rate: float) -> float:
        """The lowest threshold that gives at most `false_rate` false calls an image."""
        allowed = int(false_rate * len(self.images) + 1e-9)
        ranked = np.sort(self.false_calls)[::-1]
        return (float(ranked[allowed]) if allowed < len(ranked) else 0.0) + 1e-6

    def found_at(self, false_rate: float) -> int:
        return int(np.count_nonzero(self.cracks >= self.threshold_at(false_rate)))

    def image_ap(self) -> float | None:
        """Average precision in telling cracked images from sound ones, if there are both."""
        if self.cracked.all() or not self.cracked.any():
            return None
        return float(average_precision_score(self.cracked, self.images))


def best_of_each(family: Ints, scores: Floats) -> Ints:
    """The index of the highest score in each family. A mark and its parts make one call between them."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(family[order], return_index=True)[1]]


def scores_of(table: RegionTable, scores: Floats) -> Scores:
    """Gather `scores`, one for each row of `table`, by crack and by image."""
    counts = np.array([frame.cracks for frame in table.frames])
    cracks, images = np.zeros(counts.sum()), np.zeros(len(counts))
    numbers = (np.cumsum(counts) - counts)[table.image] + table.crack
    np.maximum.at(cracks, numbers[table.label], scores[table.label])
    np.maximum.at(images, table.image, scores)
    harmless = scores[~table.label]
    families = (table.image << 32 | table.family)[~table.label]
    return Scores(cracks, harmless[best_of_each(families, harmless)], images, counts > 0)
