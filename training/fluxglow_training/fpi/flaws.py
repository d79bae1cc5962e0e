"""What a data set's cracks look like: as labelled, and as guessed from its surface where few are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.candidates import Candidates
from fluxglow.methods.fpi.settings import ContrastSearch, CrackLook, Flaws, sign_of
from fluxglow_training.fpi.truth import Hits, Truth

MOST_EXAMPLES = 200
# A mark is as bright as a flaw from FAINTER times the quantile FAINT_SHARE of the cracks' heights.
FAINT_SHARE, FAINTER = 0.25, 0.8
GUESS_WEIGHT = 3  # the guess counts for as much as so many labelled cracks
# The ranges of the guess are wide on purpose. Lengths are in the search's unit.
GUESSED_LENGTH = (25, 250)
FINEST_WIDTH = (3, 6)  # the width of the finest marks in the images is clipped to this
GUESSED_WIDTH = (0.85, 2.2)  # times the finest width, so that no crack is sharper than the lens allows
FAINTEST_DARK = (0.1, 0.25)  # the share of the light that the faintest dark crack takes is clipped to this
DARK_RANGE = 4  # the strongest dark crack over the faintest
BRIGHT_RANGE = 5  # the brightest harmless mark holds the same penetrant, and is this many times the faintest
LEAST_GRAINS = 3  # but a crack is at least this many times the `grain` of the frame, or some 12 deviations


@dataclass(frozen=True)
class Appearance:
    crack: CrackLook
    level: float  # its height as a share of full scale, whatever the polarity
    red: float
    blue: float


def appearances(found: Candidates, hits: Hits, truth: Truth, sign: float) -> list[Appearance]:
    """Of each crack, from the candidate that follows it best. Only revision 2 has the features for this."""
    if "log_width" not in found.names:
        return []
    seen = []
    for number in np.unique(hits.crack[hits.crack >= 0]).tolist():
        own = np.flatnonzero(hits.crack == number)
        best = own[np.argmax((hits.span * hits.share**2)[own])]
        row = dict(zip(found.names, found.features[best].tolist(), strict=True))
        upper = max(row["along_upper"], 1.0)
        level = upper * np.exp(row["log_height"])
        crack = CrackLook(
            # A mask may be a box, or much longer than what shows.
            length_px=round(min(truth.length(number), 2 * np.exp(row["log_extent"])), 1),
            width_px=round(np.exp(row["log_narrow_width"]), 2),
            height=level if sign > 0 else upper * np.exp(row["log_height_to_ground"]),
        )
        seen.append(Appearance(crack, level, row["red_share"], row["blue_share"]))
    return seen


def finest_width(features: dict[str, NDArray[np.float32]]) -> float:
    """In pixels, that of the narrow ones among the stronger marks. Weak ones may be the sensor's noise."""
    heights = features["log_height"]
    if not len(heights):
        return 0.0
    return float(np.exp(np.quantile(features["log_narrow_width"][heights >= np.median(heights)], 0.1)))


def _guessed(
    marks: dict[str, NDArray[np.float32]], grain: float, finest: float, search: ContrastSearch
) -> list[Appearance]:
    """Cracks that would stand out among the harmless `marks`, which are each image's strongest."""

    def usual(name: str, otherwise: float) -> float:
        return float(np.median(marks[name])) if len(marks[name]) else otherwise

    strongest = float(np.exp(usual("log_height", -np.inf)))
    if sign_of(search) > 0:
        faintest = max(strongest / BRIGHT_RANGE, LEAST_GRAINS * grain, 1e-3)
        heights, ground = (min(faintest, 0.2), min(1.5 * BRIGHT_RANGE * faintest, 1)), 1.0
    else:
        contrast = float(np.exp(usual("log_height_to_ground", -1)))
        faintest = float(np.clip(contrast / DARK_RANGE, *FAINTEST_DARK))
        heights, ground = (faintest, min(DARK_RANGE * faintest, 0.8)), min(1.0, strongest / contrast) or 0.5
    narrowest = float(np.clip(finest / search.unit, *FINEST_WIDTH))
    ranges = np.array([GUESSED_LENGTH, GUESSED_WIDTH, heights]) * [
        [search.unit],
        [search.unit * narrowest],
        [1],
    ]
    low, high = np.log(ranges).T
    guesses = np.exp(np.random.default_rng(0).uniform(low, high, (MOST_EXAMPLES, 3))).tolist()
    colour = usual("red_share", 1 / 3), usual("blue_share", 1 / 3)
    return [
        Appearance(
            CrackLook(length_px=round(length, 1), width_px=round(width, 2), height=height),
            height * ground,
            *colour,
        )
        for length, width, height in guesses
    ]


def flaws_of(
    seen: Sequence[Appearance],
    marks: dict[str, NDArray[np.float32]],
    grain: float,
    finest: float,
    search: ContrastSearch,
) -> Flaws:
    """`marks` has the features of each image's strongest harmless mark, and `grain` is the frames' usual."""
    guessed = _guessed(marks, grain, finest, search)
    known = seen or guessed
    red, blue = np.median([(each.red, each.blue) for each in known], axis=0).tolist()
    count = round(MOST_EXAMPLES * len(seen) / (len(seen) + GUESS_WEIGHT))
    examples = [seen[index * len(seen) // count] for index in range(count)] + guessed[count:]
    return Flaws(
        colour=(red, 1 - red - blue, blue),
        faint=FAINTER * float(np.quantile([each.level for each in examples], FAINT_SHARE)),
        examples=[each.crack for each in examples],
    )
