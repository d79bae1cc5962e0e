"""Choosing, from the training images, how candidates are to be found."""

from dataclasses import astuple, dataclass
from itertools import islice

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.errors import DataError, UnusableImageError
from fluxglow.methods.fpi import paper
from fluxglow.methods.fpi.contrast import binned, find_marks
from fluxglow.methods.fpi.regions import Floats, full_scale, grey_of
from fluxglow.methods.fpi.settings import LEAST_STRENGTH, ContrastSearch, PaperSearch
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.reading import NO_CRACKS, read_whole
from fluxglow_training.fpi.truth import Truth

# Each route and cell, with the merit by which it must beat the first: it is slower, or sees less detail.
HANDICAPS = {
    ("spots", 2): 0.0,
    ("spots", 4): 0.05,
    ("spots", 8): 0.1,
    ("spots", 1): 0.1,
    ("lines", 2): 0.15,
    ("lines", 4): 0.25,
    ("lines", 1): 0.25,
}
MOST_LINE_CELLS = 6_000_000  # more would take seconds a frame
TRIAL_IMAGES = 16
GOOD_SPAN, GOOD_CONTRAST = 0.85, 2.5  # if the first search does this well, no other is tried
USUAL_CANDIDATES = 400
FAINTER = 4  # a crack this many times weaker than the weak ones in training is still a candidate


def paper_search(dataset: FpiDataset) -> PaperSearch:
    """The paper's threshold: from black if the background stays well under it, else from the background."""

    def background_is_lit(sample: FpiSample) -> bool:
        pixels = read_whole(sample)[0].pixels
        return bool(
            np.quantile(paper.background_of(grey_of(pixels)), 0.8) > 0.7 * paper.LEVEL * full_scale(pixels)
        )

    some = dataset.samples[:: max(1, len(dataset.samples) // 6)]
    local = dataset.polarity == "dark" or any(map(background_is_lit, some))
    return PaperSearch(polarity=dataset.polarity, level=paper.LEVEL, local=local)


@dataclass(frozen=True)
class Trial:
    """A search on some images. The arrays describe each crack's best candidate, and hold 0 if it had none."""

    span: Floats  # the share of the crack that it spans
    contrast: Floats
    strength: Floats
    standing: Floats  # one over its rank by strength among the image's harmless marks
    crowd: Floats  # for each image, the least strength that would leave the usual number of candidates

    @property
    def merit(self) -> float:
        return float(self.span.mean() + self.standing.mean())


def _try(search: ContrastSearch, grey: Pixels, truth: Truth) -> Trial:
    span, contrast, strength = np.zeros((3, len(truth.cracks)))
    nothing = Trial(span, contrast, strength, strength, np.zeros(1))
    if search.route == "lines" and grey.size > MOST_LINE_CELLS * search.cell**2:
        return nothing
    try:
        marks = find_marks(binned(grey, search.cell), search)
    except UnusableImageError:
        return nothing
    hits = truth.hits(marks.regions)
    on = hits.crack >= 0
    for best, values in (
        (span, hits.span),
        (contrast, marks.regions.highest(marks.contrast)),
        (strength, marks.strength),
    ):
        np.maximum.at(best, hits.crack[on], values[on])
    rank = 1 + (marks.strength[~hits.touches] > strength[:, None]).sum(axis=1)
    crowd = np.sort(marks.strength)[:-USUAL_CANDIDATES].max(initial=0)
    return Trial(span, contrast, strength, (strength > 0) / rank, np.array([crowd]))


def _trials(searches: list[ContrastSearch], samples: list[FpiSample]) -> dict[ContrastSearch, Trial]:
    def on_one(sample: FpiSample) -> list[Trial]:
        frame, mask = read_whole(sample)
        grey, truth = grey_of(frame.pixels), Truth(mask)
        return [_try(search, grey, truth) for search in searches]

    by_search = zip(*each(on_one, samples, "Choosing a search"), strict=True)
    return {
        search: Trial(*map(np.concatenate, zip(*map(astuple, trials), strict=True)))
        for search, trials in zip(searches, by_search, strict=True)
    }


def _thinned(search: ContrastSearch, trial: Trial) -> ContrastSearch:
    """On a grainy background, leave out the marks that are far weaker than any crack."""
    weak = float(np.quantile(trial.strength[trial.strength > 0], 0.02)) if trial.strength.any() else 0.0
    least = max(LEAST_STRENGTH, min(float(np.median(trial.crowd)), weak / FAINTER))
    return search.model_copy(update={"least": least})


def default_search(dataset: FpiDataset, seed: int) -> ContrastSearch:
    """The search that best finds the labelled cracks in one piece, and makes them stand out."""
    order = np.random.default_rng(seed).permutation(len(dataset.samples))
    shuffled = (dataset.samples[index] for index in order)
    cracked = list(islice((sample for sample in shuffled if sample.read()[1].any()), TRIAL_IMAGES))
    if not cracked:
        raise DataError(NO_CRACKS)
    handicaps = {
        ContrastSearch(
            route=route, cell=cell, polarity=dataset.polarity, least=LEAST_STRENGTH, revision=2
        ): handicap
        for (route, cell), handicap in HANDICAPS.items()
    }
    first, *others = handicaps
    trials = _trials([first], cracked)
    if trials[first].span.mean() < GOOD_SPAN or np.median(trials[first].contrast) < GOOD_CONTRAST:
        trials |= _trials(others, cracked)
    best = max(trials, key=lambda search: trials[search].merit - handicaps[search])
    return _thinned(best, trials[best])
