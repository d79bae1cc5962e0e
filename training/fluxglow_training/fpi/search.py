"""Choosing, from the training images, how candidates are to be found."""

import numpy as np

from fluxglow.fpi import paper
from fluxglow.fpi.regions import full_scale, grey_of
from fluxglow.fpi.settings import PaperSearch
from fluxglow_training.datasets.samples import FpiDataset


def paper_search(dataset: FpiDataset) -> PaperSearch:
    """The paper's threshold: from black if the ground stays well under it, else from the local ground."""

    def ground_is_lit() -> bool:
        for sample in dataset.samples[:: max(1, len(dataset.samples) // 6)]:
            pixels = sample.read()[0].pixels
            if np.quantile(paper.ground_of(grey_of(pixels)), 0.8) > 0.7 * paper.LEVEL * full_scale(pixels):
                return True
        return False

    local = dataset.polarity == "dark" or ground_is_lit()
    return PaperSearch(polarity=dataset.polarity, level=paper.LEVEL, local=local)
