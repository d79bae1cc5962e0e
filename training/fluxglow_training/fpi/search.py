"""Choosing, from the training images, how candidates are to be found."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from fluxglow.errors import DataError, UnusableImageError
from fluxglow.fpi import paper
from fluxglow.fpi.contrast import binned, find_marks
from fluxglow.fpi.regions import Floats, full_scale, grey_of
from fluxglow.fpi.settings import ContrastSearch, PaperSearch
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import NO_CRACKS, read_whole
from fluxglow_training.fpi.truth import Truth

# In order of preference, which is mostly that of speed.
ROUTES = (("spots", 2), ("spots", 4), ("spots", 8), ("spots", 1), ("lines", 4), ("lines", 2), ("lines", 1))
TRIAL_IMAGES = 16
GOOD_SPAN = 0.8  # a search whose candidates span this much of the mean crack is taken at once
BETTER_SPAN = 0.04  # by which a search must beat one that is preferred to it
LEAST_STRENGTH = 1.5  # noise alone seldom makes a stronger mark
USUAL_CANDIDATES = 400
FAINTER = 4  # a crack this many times weaker than the weak ones in training is still a candidate


def paper_search(dataset: FpiDataset) -> PaperSearch:
    """The paper's threshold: from black if the ground stays well under it, else from the local ground."""

    def ground_is_lit(sample: FpiSample) -> bool:
        pixels = read_whole(sample)[0].pixels
        return bool(
            np.quantile(paper.ground_of(grey_of(pixels)), 0.8) > 0.7 * paper.LEVEL * full_scale(pixels)
        )

    some = dataset.samples[:: max(1, len(dataset.samples) // 6)]
    local = dataset.polarity == "dark" or any(map(ground_is_lit, some))
    return PaperSearch(polarity=dataset.polarity, level=paper.LEVEL, local=local)


@dataclass(frozen=True)
class Trial:
    """A search on one image."""

    spans: Floats  # for each crack, the share of it that its best candidate spans
    crack_strengths: Floats  # of those candidates
    crowd_strength: float  # that leaves the usual number of candidates


def _try(searches: list[ContrastSearch], sample: FpiSample) -> list[Trial]:
    frame, mask = read_whole(sample)
    grey, truth, trials = grey_of(frame.pixels), Truth(mask), []
    for search in searches:
        spans, strengths, crowd = np.zeros(len(truth.cracks)), np.zeros(len(truth.cracks)), 0.0
        try:
            marks = find_marks(binned(grey, search.cell), search)
        except UnusableImageError:
            pass  # flooded, so this search found nothing here
        else:
            hits = truth.hits(marks.regions)
            on = hits.crack >= 0
            np.maximum.at(spans, hits.crack[on], hits.span[on])
            np.maximum.at(strengths, hits.crack[on], marks.strength[on])
            crowd = float(np.sort(marks.strength)[:-USUAL_CANDIDATES].max(initial=0))
        trials.append(Trial(spans, strengths, crowd))
    return trials


def _mean_span(trials: list[Trial]) -> float:
    return float(np.concatenate([trial.spans for trial in trials]).mean())


def _thinned(search: ContrastSearch, trials: list[Trial]) -> ContrastSearch:
    """On a grainy ground, leave out the marks that are far weaker than any crack."""
    strengths = np.concatenate([trial.crack_strengths for trial in trials])
    weak = float(np.quantile(strengths[strengths > 0], 0.02)) if strengths.any() else 0.0
    crowd = float(np.median([trial.crowd_strength for trial in trials]))
    return search.model_copy(update={"least": max(LEAST_STRENGTH, min(crowd, weak / FAINTER))})


def default_search(dataset: FpiDataset, seed: int) -> ContrastSearch:
    """The quickest search that finds the labelled cracks in one piece."""
    shuffled = (
        dataset.samples[index] for index in np.random.default_rng(seed).permutation(len(dataset.samples))
    )
    cracked = list(islice((sample for sample in shuffled if sample.read()[1].any()), TRIAL_IMAGES))
    if not cracked:
        raise DataError(NO_CRACKS)
    searches = [
        ContrastSearch(route=route, cell=cell, polarity=dataset.polarity, least=LEAST_STRENGTH)
        for route, cell in ROUTES
    ]
    best: tuple[ContrastSearch, list[Trial]] | None = None
    for batch in (searches[:1], searches[1:4], searches[4:]):
        by_image = list(each(partial(_try, batch), cracked, "Choosing a search"))
        for search, trials in zip(batch, map(list, zip(*by_image, strict=True)), strict=True):
            if best is None or _mean_span(trials) > _mean_span(best[1]) + BETTER_SPAN:
                best = search, trials
        assert best is not None
        if _mean_span(best[1]) >= GOOD_SPAN:
            break
    assert best is not None
    return _thinned(*best)
