"""How often `pod` gives an a90/95 on made-up trials, with and without its check of the fit."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from benchmarks.measure import Row
from fluxglow.runtime.progress import track
from fluxglow_training.qualification.hit_miss import fit_hit_miss

TRIALS = 100
SIZES = (0.3, 10)  # spread evenly in their logarithm; half of the flaws of size 1 are found


def rows() -> Iterator[Row]:
    for flaws in (60, 120):
        for ceiling, aim in ((1, "Nearly all"), (0.85, "None")):
            given = unchecked = 0
            for seed in track(range(5000, 5000 + TRIALS), f"Trials of {flaws} flaws"):
                rng = np.random.default_rng(seed)
                sizes = np.exp(rng.uniform(*np.log(SIZES), flaws))
                pod = fit_hit_miss(
                    sizes, rng.random(flaws) < ceiling * expit(4 * np.log(sizes)), log_size=True
                )
                given += pod.a90_95 is not None
                unchecked += any(level == 0.9 and bound <= sizes.max() for level, _, bound in pod.curve)
            work = f"Trials of {flaws} flaws that get an a90/95, where POD rises to {ceiling:.0%}"
            yield Row(work, 100 * given / TRIALS, "With no check", 100 * unchecked / TRIALS, "%", aim)
