"""POD from a measured response (a-hat versus a): censored regression with Wald bounds."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, stats

from fluxglow_training.qualification.pod import (
    FEWEST,
    Floats,
    Pod,
    SizeAxis,
    checked_against_large_flaws,
    conclude,
    too_little,
)

_ADVISED = 40
_Z95 = float(stats.norm.ppf(0.95))


def _censored_regression(x: Floats, y: Floats, side: Floats) -> tuple[Floats, Floats]:
    """Estimates and covariance. `side` is -1 where the truth is `y` or less, 1 where more, and 0 if exact.

    The parameters are intercept, slope and 1, each over the scatter, in which the likelihood is concave.
    """
    design, exact = np.column_stack([-np.ones_like(x), -x, y]), side == 0
    signed = np.where(exact[:, None], design, -side[:, None] * design)
    last = np.array([0.0, 0.0, 1.0])

    def terms(parameters: Floats) -> tuple[float, Floats, Floats]:
        z, precision = signed @ parameters, abs(parameters[2])
        tail = stats.norm.logcdf(z)
        mills = np.exp(stats.norm.logpdf(z) - tail)
        cost = np.where(exact, z**2 / 2 - np.log(precision), -tail).sum()
        gradient = signed.T @ np.where(exact, z, -mills) - last * exact.sum() / parameters[2]
        bend = (signed.T * np.where(exact, 1, mills * (mills + z))) @ signed
        return float(cost), gradient, bend + np.diag(last) * exact.sum() / precision**2

    best = optimize.minimize(
        lambda p: terms(p)[:2], last, jac=True, hess=lambda p: terms(p)[2], method="trust-exact", tol=1e-8
    )
    return best.x, np.linalg.inv(terms(best.x)[2]).astype(float)


def fit_a_hat(
    sizes: ArrayLike,
    responses: ArrayLike,
    decision: float,
    *,
    floor: float | None = None,
    ceiling: float | None = None,
    log_size: bool = True,
    log_response: bool = False,
) -> Pod:
    """A flaw is found if its response is over `decision`. A response of NaN is one below the floor.

    Responses at or beyond `floor` and `ceiling` are censored. Those default to the least and the greatest.
    """
    size, response = np.asarray(sizes, dtype=float), np.asarray(responses, dtype=float)
    axes = f"{'log ' * log_response}response on {'log ' * log_size}size"
    model = f"a-hat versus a, {axes}, decision threshold {decision:.4g}, Wald bound"
    known = response[response > (0 if log_response else -np.inf)]
    low = known.min(initial=np.inf) if floor is None else floor
    high = known.max(initial=-np.inf) if ceiling is None else ceiling
    side = np.where(response >= high, 1.0, np.where(response > low, 0.0, -1.0))
    if why := too_little(size):
        return Pod(model, len(size), [why])
    if np.count_nonzero(side == 0) < FEWEST - 2 or len(np.unique(size[side == 0])) < 3:
        return Pod(model, len(size), ["Too few responses lie between the floor and the ceiling."])
    axis = SizeAxis(size, log_size)
    values = np.append(np.where(side < 0, low, np.minimum(response, high)), decision)
    values = np.log(values) if log_response else values
    values = (values - values[:-1].mean()) / values[:-1].std()
    y, threshold = values[:-1], values[-1]
    if abs(np.corrcoef(axis.x, y)[0, 1]) > 1 - 1e-10:
        return Pod(model, len(size), ["The responses have no scatter, so they give no probability."])
    (intercept, slope, precision), covariance = _censored_regression(axis.x, y, side)
    if slope < 2 * np.sqrt(covariance[1, 1]):
        return Pod(
            model, len(size), ["The response does not clearly rise with size, so no size can be stated."]
        )

    def bounded(probability: float) -> tuple[float, float]:
        x = (precision * threshold - intercept + stats.norm.ppf(probability)) / slope
        gradient = np.array([-1, -x, threshold]) / slope
        return x, x + _Z95 * np.sqrt(gradient @ covariance @ gradient)

    pod = conclude(model, axis, bounded, _ADVISED)
    return checked_against_large_flaws(pod, size, (response > decision).astype(float))
