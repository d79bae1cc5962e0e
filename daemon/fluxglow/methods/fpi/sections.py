"""The image across and along each candidate, read once for all of its features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.contrast import Marks
from fluxglow.methods.fpi.regions import Floats
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.settings import ContrastSearch, sign_of
from fluxglow.methods.fpi.spines import Spines, trace

# Distances from the crest, in the search's unit.
SIDES = np.array([1, 2, 3, 4, 6, 9, 13], np.float32)
CENTRING = np.arange(-3, 4, dtype=np.float32)
BESIDE = 9  # where the colour of the background is read


@dataclass(frozen=True)
class Sections:
    """Levels are multiplied by `sign`, so that a mark is always higher than its background."""

    pixels: Pixels
    grey: Pixels
    sign: float
    unit: float
    spines: Spines  # on the crest
    relief: Floats  # of the crest over what lies just beside it: candidates by samples

    def across(self, offsets: Floats) -> Floats:
        """Offsets by candidates by samples."""
        return self.sign * self.spines.across(self.grey, offsets * self.unit)

    @cached_property
    def crest(self) -> Floats:
        return self.sign * values_at(self.grey, self.spines.points)

    @cached_property
    def sides(self) -> tuple[Floats, Floats]:
        left, right = np.split(self.across(np.append(-SIDES, SIDES)), 2)
        return left, right

    def colours_across(self, offsets: Floats) -> Floats:
        """At every other sample: offsets by RGB by candidates by samples."""
        spines = replace(
            self.spines, points=self.spines.points[:, 1::2], normals=self.spines.normals[:, 1::2]
        )
        levels = self.sign * spines.across(self.pixels, offsets * self.unit)
        # With the colours last, NumPy would work on three values at a time.
        return np.stack(list(np.moveaxis(levels, 3, 0)) if self.pixels.ndim == 3 else [levels] * 3, axis=1)

    @cached_property
    def colours(self) -> Floats:
        """Beside, on and beside the crest."""
        return self.colours_across(np.array([-BESIDE, 0, BESIDE], np.float32))

    @cached_property
    def added(self) -> Floats:
        """The light that the mark adds: RGB by candidates by every other sample."""
        left, crest, right = self.colours
        return np.asarray(np.maximum(crest - np.minimum(left, right), 0) + 0.5)


def sections_of(pixels: Pixels, grey: Pixels, marks: Marks, search: ContrastSearch) -> Sections:
    """Each sample of a spine is first moved onto the crest, to a fraction of a pixel."""
    sign, unit, spines = sign_of(search), search.unit, trace(marks.regions, marks.contrast**2)
    strip = sign * spines.across(grey, CENTRING * unit)
    strip -= strip.min(axis=0)
    relief = strip.max(axis=0) + 0.5
    weights = np.square(np.square(strip / relief)) + 1e-3
    shift = np.tensordot(CENTRING * unit, weights, 1) / weights.sum(axis=0)
    centred = replace(spines, points=spines.points + spines.normals * shift)
    return Sections(pixels, grey, sign, unit, centred, relief)
