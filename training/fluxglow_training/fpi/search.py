"""Suiting the search to the training images' resolution and grain."""

from itertools import islice

import numpy as np

from fluxglow.domain.errors import UnusableImageError
from fluxglow.methods.fpi import paper
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.contrast import binned, find_marks
from fluxglow.methods.fpi.regions import full_scale, grey_of
from fluxglow.methods.fpi.settings import LEAST_STRENGTH, ContrastSearch, PaperSearch, sign_of
from fluxglow.methods.fpi.sizing import measure
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.flaws import finest_width
from fluxglow_training.fpi.reading import read_whole
from fluxglow_training.fpi.truth import Truth

TRIAL_IMAGES = 12
# Widths are at half a mark's height, in the search's unit.
OVERSAMPLED = 5  # if nothing is narrower than this, an image loses nothing by being halved
WIDEST_CRACK = 11  # half of what the spot search takes for background
LEAST_AREA = 100_000  # no image is reduced to less
# A usual image keeps its strongest marks: one to every AREA_A_MARK square units, and at least FEWEST_MARKS.
FEWEST_MARKS, AREA_A_MARK = 150, 3000
MOST_LEAST = 8.0  # a mark of this strength is a candidate however crowded the surface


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


def _crack_widths(sample: FpiSample, sign: float) -> list[float]:
    """In pixels, of the largest cracks in an image."""
    frame, mask = read_whole(sample)
    cracks, grey = Truth(mask).cracks, grey_of(frame.pixels)
    return [measure(grey, cracks.cells(index), 1, sign).width for index in np.argsort(-cracks.sizes)[:3]]


def _finest(sample: FpiSample, search: ContrastSearch) -> float:
    pixels = read_whole(sample)[0].pixels
    try:
        found = find_candidates(pixels, grey_of(pixels), search)
    except UnusableImageError:
        return 0.0
    return finest_width(dict(zip(found.names, found.features.T, strict=True))) if found.count else 0.0


def _cell(samples: list[FpiSample], search: ContrastSearch) -> int:
    cracked = islice(
        filter(None, (_crack_widths(sample, sign_of(search)) for sample in samples)), TRIAL_IMAGES
    )
    widths = [width for own in cracked for width in own]
    finest = float(np.median([_finest(sample, search) for sample in samples[: TRIAL_IMAGES // 2]]))
    crack, area = float(np.median(widths or [finest])), samples[0].read()[1].size
    units = (
        unit
        for unit in (4, 2)
        if area / unit**2 >= LEAST_AREA
        and (min(finest, crack) >= OVERSAMPLED * unit / 2 or crack >= WIDEST_CRACK * unit / 2)
    )
    return 2 * next(units, 1)


def _crowd(sample: FpiSample, search: ContrastSearch) -> float:
    """The least strength that would leave the usual number of candidates."""
    grey = grey_of(read_whole(sample)[0].pixels)
    try:
        strengths = find_marks(binned(grey, search.cell), search).strength
    except UnusableImageError:  # the image is named when its candidates are sought
        return 0.0
    kept = max(FEWEST_MARKS, int(grey.size / search.unit**2 / AREA_A_MARK))
    return float(np.sort(strengths)[:-kept].max(initial=0))


def default_search(dataset: FpiDataset, seed: int) -> ContrastSearch:
    """Its cells are larger if all is wide, and it skips a grainy surface's specks."""
    shuffled = [
        dataset.samples[index] for index in np.random.default_rng(seed).permutation(len(dataset.samples))
    ]
    search = ContrastSearch(route="both", polarity=dataset.polarity, cell=2, least=LEAST_STRENGTH, revision=3)
    search = search.model_copy(update={"cell": _cell(shuffled, search)})
    crowd = np.median([_crowd(sample, search) for sample in shuffled[:TRIAL_IMAGES]])
    return search.model_copy(update={"least": float(np.clip(crowd, LEAST_STRENGTH, MOST_LEAST))})
