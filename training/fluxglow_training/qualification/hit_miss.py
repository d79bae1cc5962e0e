"""POD from hits and misses: a binomial model with likelihood-ratio bounds."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, stats

from fluxglow_training.qualification.pod import Floats, Pod, SizeAxis, conclude, too_little

Link = Literal["logit", "probit", "cloglog", "loglog"]

_LINKS = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l, "loglog": stats.gumbel_r}
_ADVISED = 60
# The handbook's cut. The one-sided 2.706, like a Wald bound, gives a smaller size and flatters the system.
_CUT = 3.841458820694124
_FAR = 50.0  # on the size axis; a bound beyond this is none


class _Likelihood:
    def __init__(self, x: Floats, hit: NDArray[np.bool_], link: Link) -> None:
        self._hits, self._misses, self._link = x[hit], x[~hit], _LINKS[link]
        # Nelder-Mead, since two of the links overflow far from the fit, where a gradient would be lost.
        options = {"xatol": 1e-8, "fatol": 1e-10, "maxiter": 2000}
        best = optimize.minimize(
            lambda b: self._deviance(*b), [0.1, 1], method="Nelder-Mead", options=options
        )
        self.intercept, self.slope, self.deviance = float(best.x[0]), float(best.x[1]), float(best.fun)
        self.flat_deviance = self._deviance(self._link.ppf(hit.mean()), 0)

    def _deviance(self, intercept: float, slope: float) -> float:
        with np.errstate(over="ignore", divide="ignore"):
            hits = self._link.logcdf(intercept + slope * self._hits).sum()
            misses = self._link.logsf(intercept + slope * self._misses).sum()
        return min(-2 * float(hits + misses), 1e12)

    def bounded(self, probability: float) -> tuple[float, float]:
        level = float(self._link.ppf(probability))
        estimate = (level - self.intercept) / self.slope

        def excess(x: float) -> float:
            """Of the best curve that reaches `probability` at `x`."""
            search = optimize.minimize_scalar(
                lambda log_slope: self._deviance(level - np.exp(log_slope) * x, np.exp(log_slope)),
                bounds=(np.log(self.slope) - 9, np.log(self.slope) + 3),
            )
            return float(search.fun) - self.deviance - _CUT

        step = 0.5 / self.slope
        while excess(estimate + step) < 0:
            if (step := 2 * step) > _FAR:
                return estimate, np.inf
        return estimate, optimize.brentq(excess, estimate, estimate + step, xtol=1e-6)


def _unfit(sizes: Floats, hit: NDArray[np.bool_]) -> str | None:
    if hit.size and hit.all():
        sure = 0.05 ** (1 / hit.size)
        return (
            f"All {hit.size} flaws were found, so there is no curve to fit; add smaller ones. "
            f"Over these sizes together, {sizes.min():.4g} to {sizes.max():.4g}, "
            f"POD is {sure:.1%} or more at 95% confidence."
        )
    if few := too_little(sizes):
        return few
    if not hit.any():
        return "No flaw was found."
    if sizes[~hit].max() <= sizes[hit].min():
        return (
            f"Hits and misses are perfectly separated (largest miss {sizes[~hit].max():.4g}, smallest hit "
            f"{sizes[hit].min():.4g}), so the curve's slope is unknown; add flaws near those sizes."
        )
    return None


def fit_hit_miss(
    sizes: ArrayLike, hits: ArrayLike, link: Link = "logit", log_size: bool | None = False
) -> Pod:
    """Sizes are above 0. With `log_size` None, size or its logarithm is taken, whichever fits better."""
    size, hit = np.asarray(sizes, dtype=float), np.asarray(hits, dtype=bool)
    if why := _unfit(size, hit):
        return Pod("hit/miss", len(size), [why])
    axes = {log: SizeAxis(size, log) for log in ((False, True) if log_size is None else (log_size,))}
    fits = {log: _Likelihood(axis.x, hit, link) for log, axis in axes.items()}
    log = min(fits, key=lambda log: fits[log].deviance)
    fit, model = fits[log], f"hit/miss, {link} on {'log size' if log else 'size'}, likelihood-ratio bound"
    if fit.slope <= 0 or fit.flat_deviance - fit.deviance < _CUT:
        return Pod(model, len(size), ["Detection does not clearly rise with size, so no size can be stated."])
    return conclude(model, axes[log], fit.bounded, _ADVISED)
