"""Learning a part's shape from a few part masks.

A pixel classifier learns from the masked images. It finds the part in the others, and the masks that are laid
over those teach it again, so that it meets every stain and exposure in the data. This is self-training.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.identity import BETTER_FIT
from fluxglow.methods.fpi.part import near_to
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.registration import MOST_STRAIN, Fit, Registration, differing_area
from fluxglow.methods.fpi.segmenter import LEVELS, point_features, segmented
from fluxglow.methods.fpi.settings import Segmenter
from fluxglow.methods.fpi.silhouette import Plane, Silhouette
from fluxglow_training.fpi.perceptron import Hyperparameters, fit_perceptron

CLASSIFIER = Hyperparameters(hidden_units=(24, 12), weight_decay=1e-3, updates=2500)
POINTS = 45_000  # that it learns from: a third each on the part, close to it, and anywhere off it
ROUNDS = 2  # of self-training
MOST_TEACHING = 24  # images in each round
BLACK = 0.1  # of the part's level
EXPOSURE, TINT = 0.15, 0.07  # deviations of the logarithms by which a point's light and colours are varied
USUAL_TURN = (-12, 12)  # degrees, that are tried first
# Shares of the part's area, in which a silhouette differs from the mask.
CLOSE_FIT = 0.004  # with less, no unusual angle is tried
SAME_PART = 0.1  # with more, two masks are of different shapes
FOUND = 0.25  # with more, the image does not show the part


@dataclass(frozen=True)
class MaskedOutline:
    """One mask, and the images in which it was found."""

    mask: Plane
    fits: dict[int, Fit]


def _taught(examples: list[tuple[Pixels, Plane]], black: float) -> Segmenter:
    rng, rows, labels = np.random.default_rng(0), [], []
    for small, mask in examples:
        features, on = point_features(small, black), mask > 0.5
        for pool in (on, ~on & (near_to(on.view(np.uint8)) > 0), ~on):
            if len(places := np.flatnonzero(pool)):
                chosen = rng.choice(places, POINTS // 3 // len(examples))
                rows.append(features.reshape(len(features), -1)[:, chosen].T)
                labels.append(on.ravel()[chosen])
    varied = np.concatenate(rows)
    varied[:, :LEVELS] += rng.normal(0, EXPOSURE, (len(varied), 1))
    varied[:, :3] += rng.normal(0, TINT, (len(varied), 3)) * (examples[0][0].ndim == 3)
    learnt = fit_perceptron(varied, np.concatenate(labels), None, CLASSIFIER, rng)
    return Segmenter(
        black=black, layers=[(weights.tolist(), bias.tolist()) for weights, bias in learnt.layers]
    )


class _Finder:
    def __init__(self, mask: Plane) -> None:
        self.mask, self._registration = mask, Registration(mask, MOST_STRAIN)
        self._near = near_to((mask > 0.5).view(np.uint8))

    def _tried(self, cover: Plane, degrees: tuple[float, float]) -> tuple[float, Fit]:
        fit = self._registration.fit(cover, degrees)
        close = cover * fit.motion.inverse.pull(self._near, cover.shape)
        return differing_area(self.mask, close, fit.motion) / float(self.mask.sum()), fit

    def fit(self, cover: Plane) -> tuple[float, Fit]:
        """With the share of the mask's area that differs. A symmetrical part gets the least angle."""
        usual = self._tried(cover, USUAL_TURN)
        turned = self._tried(cover, (-180, 180)) if usual[0] > CLOSE_FIT else usual
        return turned if turned[0] < BETTER_FIT * usual[0] else usual


def _best(finders: list[_Finder], cover: Plane) -> tuple[float, Fit, _Finder]:
    return min(((*finder.fit(cover), finder) for finder in finders), key=lambda found: found[0])


def learn_outlines(
    pictures: list[Pixels], masks: dict[int, Plane]
) -> tuple[Segmenter, list[Silhouette], list[MaskedOutline]]:
    """`pictures` are small and of one size, and `masks` are for some of them, by index."""
    finders: list[_Finder] = []
    for mask in masks.values():
        if not finders or _best(finders, mask)[0] > SAME_PART:
            finders.append(_Finder(mask))
    levels = [
        cv2.mean(grey_of(pictures[index]), (mask > 0.5).view(np.uint8))[0] for index, mask in masks.items()
    ]
    black = BLACK * float(np.median(levels)) + 0.5
    segmenter = _taught([(pictures[index], mask) for index, mask in masks.items()], black)
    teaching = pictures[:: -(-len(pictures) // MOST_TEACHING)]
    for _ in range(ROUNDS):
        found = [(small, *_best(finders, segmented(small, segmenter).cover)) for small in teaching]
        most = max(FOUND, float(np.quantile([difference for _, difference, *_ in found], 0.3)))
        laid = [
            (small, fit.motion.inverse.pull(finder.mask, small.shape))
            for small, difference, fit, finder in found
            if difference <= most
        ]
        segmenter = _taught(laid, black)
    seen = [segmented(small, segmenter) for small in pictures]
    outlines = {finder: MaskedOutline(finder.mask, {}) for finder in finders}
    for index, silhouette in enumerate(seen):
        difference, fit, finder = _best(finders, silhouette.cover)
        if difference < FOUND:
            outlines[finder].fits[index] = fit
    return segmenter, seen, list(outlines.values())
