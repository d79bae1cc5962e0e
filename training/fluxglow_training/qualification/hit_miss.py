"""POD from hits and misses: a binomial model with likelihood-ratio bounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from fluxglow_training.qualification.pod import (
    RUN_OF_HITS,
    Floats,
    Pod,
    SizeAxis,
    checked_against_large_flaws,
    conclude,
    too_little,
)

Link = Literal["logit", "probit", "cloglog", "loglog"]


class _Curve(NamedTuple):
    """As scipy.stats has them, but without its checks, which would take most of a fit's time."""

    logcdf: Callable[[Floats], Floats]
    logsf: Callable[[Floats], Floats]
    ppf: Callable[[float], float]


def _log_gumbel_rise(x: Floats) -> Floats:
    return np.log(-np.expm1(-np.exp(x)))


_LINKS = {
    "logit": _Curve(special.log_expit, lambda x: special.log_expit(-x), special.logit),
    "probit": _Curve(special.log_ndtr, lambda x: special.log_ndtr(-x), special.ndtri),
    "cloglog": _Curve(_log_gumbel_rise, lambda x: -np.exp(x), stats.gumbel_l.ppf),
    "loglog": _Curve(lambda x: -np.exp(-x), lambda x: _log_gumbel_rise(-x), stats.gumbel_r.ppf),
}
_ADVISED = 60
_FEWEST_MISSES = 3  # a curve through one or two would give a smaller size than finding every flaw does
# The handbook's cut. The one-sided 2.706, like a Wald bound, gives a smaller size and flatters the system.
_CUT = 3.841458820694124
_CEILING_CUT = 2.705543454095404  # one-sided at 5%, since a ceiling can only lie under 100%
_STEEP = 8.0  # a slope to start from: a curve under a ceiling is often far steeper than the plain one
_IMPOSSIBLE = -1e9  # as a logarithm
_FAR = 50.0  # on the size axis; a bound beyond this is none


class _Likelihood:
    def __init__(self, x: Floats, hit: Floats, link: Link) -> None:
        self._x, self._hit, self._link = x, hit, _LINKS[link]
        # Nelder-Mead, since two of the links overflow far from the fit, where a gradient would be lost.
        options = {"xatol": 1e-8, "fatol": 1e-10, "maxiter": 2000}
        best = optimize.minimize(
            lambda b: self._deviance(*b), [0.1, 1], method="Nelder-Mead", options=options
        )
        self.intercept, self.slope, self.deviance = float(best.x[0]), float(best.x[1]), float(best.fun)
        self.flat_deviance = self._deviance(self._link.ppf(hit.mean()), 0)

    def _deviance(self, intercept: float, slope: float, ceiling: float = 1) -> float:
        at = intercept + slope * self._x
        with np.errstate(over="ignore", divide="ignore"):
            found = self._link.logcdf(at) + np.log(ceiling)
            missed = np.logaddexp(self._link.logsf(at) + np.log(ceiling), np.log(1 - ceiling))
        logs = self._hit @ np.maximum(found, _IMPOSSIBLE) + (1 - self._hit) @ np.maximum(missed, _IMPOSSIBLE)
        return -2 * float(logs)

    def _best_under(self, lowest: float, highest: float) -> tuple[float, float]:
        """The deviance and ceiling of the best curve that levels off between these."""
        starts = [
            (self.intercept, self.slope),
            *((-_STEEP * x, _STEEP) for x in np.quantile(self._x, (0.2, 0.5))),
        ]
        fits = [
            optimize.minimize(
                lambda b: self._deviance(*b),
                [*start, highest - 0.05],
                method="Nelder-Mead",
                bounds=[(None, None), (0, None), (lowest, highest)],
                options={"xatol": 1e-2, "fatol": 1e-3},
            )
            for start in starts
        ]
        best = min(fits, key=lambda fit: fit.fun)
        return float(best.fun), float(best.x[2])

    def ceiling(self) -> float | None:
        """Where detection levels off, if it clearly does, and that is not clearly over 90%."""
        deviance, ceiling = self._best_under(0.1, 1)
        if self.deviance - deviance < _CEILING_CUT or self._best_under(0.1, 0.9)[0] - deviance > _CEILING_CUT:
            return None
        return ceiling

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


def _unfit(sizes: Floats, hit: Floats) -> str | None:
    if hit.size and (hit == 1).all():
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
    if (miss := sizes[hit < 1].max()) <= (found := sizes[hit > 0].min()):
        return (
            f"Hits and misses are perfectly separated (largest miss {miss:.4g}, smallest hit "
            f"{found:.4g}), so the curve's slope is unknown; add flaws near those sizes."
        )
    if (misses := np.count_nonzero(hit < 1)) < _FEWEST_MISSES:
        return f"Only {misses} of {hit.size} flaws were missed, which cannot fix a curve; add smaller ones."
    return None


def _curve(size: Floats, hit: Floats, link: Link, log_size: bool | None) -> Pod:
    if why := _unfit(size, hit):
        return Pod("hit/miss", len(size), [why])
    axes = {log: SizeAxis(size, log) for log in ((False, True) if log_size is None else (log_size,))}
    fits = {log: _Likelihood(axis.x, hit, link) for log, axis in axes.items()}
    log = min(fits, key=lambda log: fits[log].deviance)
    fit, model = fits[log], f"hit/miss, {link} on {'log size' if log else 'size'}, likelihood-ratio bound"
    if fit.slope <= 0 or fit.flat_deviance - fit.deviance < _CUT:
        return Pod(model, len(size), ["Detection does not clearly rise with size, so no size can be stated."])
    pod = conclude(model, axes[log], fit.bounded, _ADVISED)
    if (ceiling := fit.ceiling()) is None:
        return checked_against_large_flaws(pod, size, hit)
    return pod.withheld(
        f"the curve does not fit. Detection levels off at about {ceiling:.0%}, which is not shown to be over "
        f"90%, and a flaw of {size[hit < 1].max():.4g} was missed. Find out why large flaws are missed"
    )


def fit_hit_miss(
    sizes: ArrayLike, hits: ArrayLike, link: Link = "logit", log_size: bool | None = False
) -> Pod:
    """Sizes are above 0. With `log_size` None, size or its logarithm is taken, whichever fits better.

    A flaw that was inspected several times counts once, and its hit is the share of times that it was found.
    """
    size, hit = np.asarray(sizes, dtype=float), np.asarray(hits, dtype=float)
    pod, run = _curve(size, hit, link, log_size), np.sort(size[size > size[hit < 1].max(initial=0)])
    if pod.a90_95 or len(run) < RUN_OF_HITS:
        return pod
    shown = float(run[RUN_OF_HITS - 1])
    note = (
        f"{RUN_OF_HITS} of {RUN_OF_HITS} flaws from {run[0]:.4g} to {shown:.4g} were found, and so was every "
        f"larger one. That demonstrates 90% at 95% confidence for {shown:.4g}."
    )
    return replace(pod, demonstrated=shown, notes=[*pod.notes, note])
