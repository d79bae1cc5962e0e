"""Mistyped sizes. One spoils the fit all round it, and shows as an error far outside its interval."""

import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.mfl.glcm import Floats
from fluxglow_training.mfl.calibrate import Choice

SUSPECT = 5  # half intervals
GROSS = 1.5  # a factor between label and estimate
MOST_SHARE = 0.05  # of the flaws may be left out; if more disagree, the model is as likely to be at fault
WORST = 0.7  # of the greatest error; a lesser one may be the work of that label, so it waits for a refit


def misses(sizes: Floats, choice: Choice) -> Floats:
    """Each held-out error, in half intervals; 0 where the size is not given."""
    return np.asarray(np.nan_to_num(np.abs(choice.estimates - sizes) / np.maximum(choice.halves, 1e-9)))


def grossest(sizes: dict[str, Floats], chosen: dict[str, Choice]) -> NDArray[np.intp]:
    """The rows whose labels are most surely wrong, the worst first."""
    errors = np.max(
        [
            np.where(
                misses(sizes[name], choice) >= SUSPECT, np.abs(np.log(choice.estimates / sizes[name])), 0
            )
            for name, choice in chosen.items()
        ],
        axis=0,
    )
    order = np.argsort(-errors, kind="stable")
    return order[: np.count_nonzero(errors >= max(np.log(GROSS), WORST * errors.max()))]
