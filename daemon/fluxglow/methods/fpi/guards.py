"""Calls that no score can clear.

A forest knows only marks like those that it was grown on, and its score may fall as a crack grows. Each guard
here rests on a measure that only rises, and calls whatever goes past the harmless marks of training.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fluxglow.methods.fpi.conspicuity import conspicuity
from fluxglow.methods.fpi.regions import Flags, Floats, Ints
from fluxglow.methods.fpi.settings import Flaws, Thresholds


class GuardedMarks(Protocol):
    """What the guards read of each candidate, as `Candidates` describes it."""

    @property
    def prominence(self) -> Floats: ...
    @property
    def lines(self) -> Floats: ...
    @property
    def suspicion(self) -> Floats: ...


@dataclass(frozen=True)
class GuardCalls:
    """An entry for each candidate."""

    excess: Floats  # of its conspicuity over the limits that hold for lines of any width, as a logarithm
    fine_line: Flags  # it is over the limit for fine lines
    larger: Flags  # it is longer or stronger than any harmless mark
    suspected: Flags  # by the network alone

    @property
    def line(self) -> Flags:
        return (self.excess > 0) | self.fine_line

    @property
    def called(self) -> Flags:
        return self.line | self.larger | self.suspected

    def plain(self, scores: Floats, thresholds: Thresholds) -> Flags:
        """Those that are cracks by their score, alone or with a limit on lines."""
        return scores >= np.where(self.line, thresholds.review, thresholds.fail)

    def doubt(self, own: Ints, score: float, thresholds: Thresholds) -> str | None:
        """Why the indication that the `own` candidates make may be no crack. None if it is one."""
        excess, scored = float(self.excess[own].max()), score >= thresholds.review
        is_line = self.line[own].any()
        if score >= thresholds.fail or (scored and is_line) or excess > math.log(thresholds.glaring):
            return None
        if scored:
            shown = math.floor(100 * score) / 100  # rounded up, it could read as the threshold does
            return f"may be a crack: it scores {shown:.2f}, and {thresholds.fail:.2f} would fail the part"
        if is_line:
            return "is a longer and brighter line than harmless marks were in the training images"
        if self.larger[own].any():
            return "is larger or stronger than any harmless mark in the training images"
        return "looks more like a crack, to the network, than harmless marks did in the training images"


def guard_calls(marks: GuardedMarks, thresholds: Thresholds, flaws: Flaws | None) -> GuardCalls:
    (size, contrast), limits = marks.prominence.T, np.array(thresholds.harmless)
    larger = np.all((size > limits[:, :1]) | (contrast > limits[:, 1:]), axis=0)
    excess, fine_line = np.full(len(larger), -np.inf), np.zeros(len(larger), bool)
    if flaws and thresholds.conspicuous:
        lines = conspicuity(marks.lines, flaws)
        excess = np.max(lines[:, :2] - thresholds.conspicuous, axis=1)
        fine_line = lines[:, 2] > _limit(thresholds.fine_line)
    return GuardCalls(excess, fine_line, larger, marks.suspicion > _limit(thresholds.suspicion))


def _limit(value: float | None) -> float:
    return math.inf if value is None else value
