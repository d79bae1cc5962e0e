"""Whether a difference is more than the luck of which specimens were drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fluxglow_training.study.lab import Array

RESAMPLES = 1000


@dataclass(frozen=True)
class Difference:
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def within_noise(self) -> bool:
        return self.low <= 0 <= self.high

    def says(self, lower: str, noise: str, higher: str) -> str:
        return noise if self.within_noise else higher if self.value > 0 else lower

    def spelled(self, form: str = "+.3f", unit: str = "") -> str:
        interval = f"95% interval {self.low:{form}} to {self.high:{form}}"
        return f"{self.value:{form}}{unit} ({interval}{', within noise' if self.within_noise else ''})"


def paired_difference(specimens: Array, statistic: Callable[[Array], Array], seed: int) -> Difference:
    """Bootstrap whole specimens. `statistic` maps weights, one row a resample, to one difference each."""
    names, owner = np.unique(specimens, return_inverse=True)
    draws = np.random.default_rng(seed).multinomial(len(names), [1 / len(names)] * len(names), RESAMPLES)
    low, high = np.percentile(statistic(draws[:, owner]), [2.5, 97.5])
    return Difference(float(statistic(np.ones((1, len(owner))))[0]), float(low), float(high))


def rmse_difference(errors: Array, others: Array, specimens: Array, seed: int) -> Difference:
    """The RMSE of `errors` less that of `others`, made on the same images."""

    def statistic(weights: Array) -> Array:
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.sqrt(shares @ errors**2) - np.sqrt(shares @ others**2))

    return paired_difference(specimens, statistic, seed)
