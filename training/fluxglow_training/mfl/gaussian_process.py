"""The smooth base of the sizing model: a Gaussian process of bounded cost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from fluxglow.methods.mfl.glcm import Floats

COMPONENTS = 9
# More flaws than these refine the weights, at a cost in proportion to their number.
MAX_TUNED = 160
MAX_CENTRES = 256
TREND = 0.03  # prior variance of the linear part, which carries the model a little past its training range
# Where tuning starts: the sharpness of the first and last axes, the bumps' variance, and each noise's.
START_SHARPNESS, START_HEIGHT, START_NOISE = (0.3, 0.03), 1.0, 2e-3
PRIOR_WIDTH = 1.5  # of each log hyperparameter, about its start
PRIOR_REACH = 7  # the furthest that it may go, which keeps the covariance invertible
FLAWS_A_COMPONENT = 4  # with fewer, a component follows the noise


@dataclass(frozen=True)
class GaussianProcess:
    """A linear trend and Gaussian bumps, over the features as they lie on `axes`."""

    mean: Floats
    axes: Floats
    sharpness: Floats
    centres: Floats
    weights: Floats
    slope: Floats
    offset: float

    def predict(self, rows: Floats) -> Floats:
        z = (rows - self.mean) @ self.axes
        return np.asarray(
            self.offset + z @ self.slope + _bumps(z * self.sharpness, self.centres) @ self.weights
        )


def principal_axes(rows: Floats, count: int) -> Floats:
    """Axes on which the centred `rows` vary by one unit, the widest first."""
    _, spread, directions = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    kept = np.flatnonzero(spread > 1e-7 * spread[0])[:count]
    return np.asarray(directions[kept].T / spread[kept] * np.sqrt(len(rows)))


def _bumps(points: Floats, centres: Floats) -> Floats:
    squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * points @ centres.T
    return np.asarray(np.exp(-squares / 2))


def _tune(z: Floats, target: Floats, faintness: Floats) -> Floats:
    """The most probable sharpness on each axis, bump variance, and noise of strong and faint signals."""
    start = np.log([*np.geomspace(*START_SHARPNESS, z.shape[1]), START_HEIGHT, START_NOISE, START_NOISE])
    trend = TREND * (z @ z.T + 1)

    def cost(logs: Floats) -> tuple[float, Floats]:
        values = np.exp(logs)
        scaled, (height, steady, faint) = z * values[:-3], values[-3:]
        bumps = height * _bumps(scaled, scaled)
        factor, _ = cho_factor(bumps + trend + np.diag(steady + faint * faintness), True, check_finite=False)
        lower = np.tril(lapack.dpotri(factor, lower=True)[0])
        inverse = lower + np.tril(lower, -1).T
        pull = inverse @ target
        slack = (inverse - np.outer(pull, pull)) / 2
        weighted, diagonal = slack * bumps, np.diag(slack)
        by_axis = 2 * ((weighted @ scaled) * scaled).sum(axis=0) - 2 * weighted.sum(axis=0) @ scaled**2
        gradient = [*by_axis, weighted.sum(), steady * diagonal.sum(), faint * diagonal @ faintness]
        prior = (logs - start) / PRIOR_WIDTH
        value = target @ pull / 2 + np.log(np.diag(factor)).sum() + prior @ prior / 2
        return value, gradient + prior / PRIOR_WIDTH

    bounds = [(centre - PRIOR_REACH, centre + PRIOR_REACH) for centre in start]
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-4)
    return np.asarray(np.exp(best.x))


def _spread_over(order: Floats, count: int) -> NDArray[np.intp]:
    return np.argsort(order).take(np.linspace(0, len(order) - 1, min(len(order), count)).astype(np.intp))


def fit_process(rows: Floats, lift: Floats, target: Floats) -> GaussianProcess:
    """`rows` hold log amplitude and then the signal's shape; `lift` is how a lift-off error changes them.

    Each flaw is also shown with that change added and taken away, which teaches the model to ignore it.
    """
    mean = rows.mean(axis=0)
    shape = principal_axes(rows[:, 1:], min(COMPONENTS, len(rows) // FLAWS_A_COMPONENT))
    axes = np.zeros((rows.shape[1], shape.shape[1] + 1))
    axes[0, 0], axes[1:, 1:] = 1 / max(rows[:, 0].std(), 1e-6), shape
    level, unit = target.mean(), max(target.std(), 1e-6)
    z = (np.vstack([rows, rows + lift, rows - lift]) - mean) @ axes
    scaled = np.tile((target - level) / unit, 3)
    faintness = np.tile(np.exp(-2 * (rows[:, 0] - mean[0])), 3)  # faint signals are noisier, and weigh less
    some = _spread_over(rows[:, 0], MAX_TUNED)
    tuned = _tune(z[some], scaled[some], faintness[some])
    sharpness, (height, steady, faint) = tuned[:-3], tuned[-3:]
    centres = z[_spread_over(z[:, 0], MAX_CENTRES)] * sharpness
    # Bayesian linear regression on the bumps' eigenfunctions: the exact process when every row is a centre.
    strengths, modes = np.linalg.eigh(_bumps(centres, centres))
    modes = modes[:, strengths > 1e-8] * np.sqrt(height / strengths[strengths > 1e-8])
    line = np.sqrt(TREND) * np.column_stack([z, np.ones(len(z))])
    design = np.column_stack([_bumps(z * sharpness, centres) @ modes, line])
    trusted = design.T / (steady + faint * faintness)
    solved = unit * cho_solve(cho_factor(trusted @ design + np.eye(design.shape[1])), trusted @ scaled)
    weights, slope = modes @ solved[: modes.shape[1]], np.sqrt(TREND) * solved[modes.shape[1] :]
    return GaussianProcess(mean, axes, sharpness, centres, weights, slope[:-1], level + slope[-1])
